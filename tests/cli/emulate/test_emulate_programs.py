"""Whole JAX programs under `nxcc emulate` and nxcc.emulate()."""
import json
import re

import numpy as np
import pytest
from installation import get_build_option
from project_paths import SOURCE

pytestmark = pytest.mark.skipif(get_build_option("b_sanitize") != "none",
                                reason="an uninstrumented Python cannot load the adapters")

ABRUPT_EXIT_SCRIPT = """
import os
import jax, jax.numpy as jnp, numpy as np
x = jax.device_put(np.ones(1 << 18, np.float32), jax.devices()[1])
os.environ["NEURON_CC_FLAGS"] = "--auto-cast=all --auto-cast-type=bf16"
print(len(jax.devices()), float(jnp.float32(1 + 2 ** -10) * jnp.float32(3)), flush=True)
jnp.fft.fft(np.ones(8, np.complex64))
os._exit(0)
"""
NOTEBOOK_SCRIPT = """
import jax, numpy as np, nxcc
emulation = nxcc.emulate(target="trn1", cores=3, strict=True)
nxcc.emulate(target="trn1", cores=3, strict=True)
assert [device.platform for device in jax.devices()] == ["neuron"] * 3
jax.jit(lambda x: jax.debug.print("value {}", x))(np.float32(2))
assert emulation.report().ok
for call in (lambda: jax.numpy.fft.fft(np.ones(8)), lambda: nxcc.emulate(target="trn2")):
    try:
        call()
    except Exception as error:
        print(error)
report = emulation.report()
assert not report and report.findings[0].code == "NCC_EVRF004" and report.peak_memory_bytes[0] > 0
"""


def test_visible_cores_changed_flags_and_exit_without_cleanup(nxcc, jax_python):
    (nxcc.directory / "script.py").write_text(ABRUPT_EXIT_SCRIPT)
    result = nxcc("emulate", "--target=trn2", "--summary=summary.json", "--", jax_python,
                  "script.py", env={"NEURON_RT_VISIBLE_CORES": "1,3"}, status=70)
    assert result.stdout == "2 3.0\n"
    assert "script.py:7\n  error [NCC_EVRF004]" in result.stderr
    peaks = json.loads((nxcc.directory / "summary.json").read_text())["peak_memory_bytes"]
    assert peaks[0] == peaks[2] == 0 < peaks[1] and peaks[3] == 1 << 20


def test_python_function(nxcc, jax_python):
    result = nxcc("-c", NOTEBOOK_SCRIPT, program=jax_python, env={
        "NXCC": nxcc.path, "PYTHONPATH": SOURCE / "python", "PYTHONDONTWRITEBYTECODE": "1"})
    for expected in ("value 2.0", "trn1 would refuse", "already emulates other settings"):
        assert expected in result.stdout
    assert "on trn1: 2 errors, 2 warnings" in result.stderr
    assert not list(nxcc.directory.glob("nxcc-emulate-*"))


def test_example_has_the_losses_of_the_cpu_back_end(nxcc, jax_python):
    example = SOURCE / "examples" / "train_sharded.py"
    emulated = nxcc("emulate", "--target=trn2", "--cores=8", "--", jax_python, example).stdout
    assert emulated.startswith("8 neuron devices, mesh {'fsdp': 4, 'tensor': 2}")
    reference = nxcc(example, program=jax_python, env={"JAX_PLATFORMS": "cpu"}).stdout
    losses, expected = (np.float64(re.findall(r"loss (.*)", output))
                        for output in (emulated, reference))
    assert len(losses) == 50 and losses[-1] < 0.7 * losses[0]
    np.testing.assert_allclose(losses, expected, rtol=1e-4)
