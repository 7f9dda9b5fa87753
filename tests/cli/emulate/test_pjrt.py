"""The PJRT plugin under JAX. Importing JAX is slow, so one process runs all of pjrt_cases.py."""
import json
import re
from pathlib import Path

import pytest
from conftest import Nxcc
from installation import get_build_option

CASES_PATH = Path(__file__).with_name("pjrt_cases.py")
CASES_TEXT = CASES_PATH.read_text()

pytestmark = pytest.mark.skipif(get_build_option("b_sanitize") != "none",
                                reason="Python cannot load a library built with sanitizers")


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory, jax_python):
    directory = tmp_path_factory.mktemp("pjrt")
    # The status is 70 because two cases compile graphs that the target refuses.
    Nxcc(directory)("emulate", "--target", "trn2", "--cores", 8, "--summary", "summary.json",
                    "--", jax_python, CASES_PATH, status=70)
    return directory


@pytest.mark.parametrize("name", re.findall(r"^def (case_\w+)", CASES_TEXT, re.MULTILINE))
def test_case_passes(output_directory, name):
    error = json.loads((output_directory / "results.json").read_text())[name]
    assert error is None, error


@pytest.mark.parametrize("operation, call", [
    ("debug_print", 'debug.print("end'),
    ("pure_callback", "pure_callback(np.flipud"),
    ("eigh", "jnp.linalg.eigvalsh("),
    ("svd", "jnp.linalg.svdvals("),
    ("geqrf", "jnp.linalg.qr("),
])
def test_host_callback_is_warning_at_its_line(output_directory, operation, call):
    findings = json.loads((output_directory / "summary.json").read_text())["findings"]
    line_number = CASES_TEXT[:CASES_TEXT.index(call)].count("\n") + 1
    matches = [finding for finding in findings if finding["cause"].startswith(operation + " ")]
    assert {(finding["severity"], finding["rule"]) for finding in matches} == {
        ("warning", "host-callback")}
    assert f'pjrt_cases.py:{line_number}"' in json.dumps(matches)


def test_run_refuses_program_with_callback(nxcc, tmp_path):
    (tmp_path / "model.hlo").write_text("""HloModule m
        ENTRY e { x = f32[2] parameter(0)
          ROOT y = f32[2] custom-call(x), custom_call_target="nxcc.host_callback",
            backend_config="0 pure_callback" }""")
    nxcc("compile", "model.hlo", "--framework", "XLA", "--target", "trn2", "--output", "model.neff")
    result = nxcc("run", "model.neff", "--random-inputs", 1, "--output-dir", "outputs", status=None)
    assert result.returncode != 0 and "has host callbacks" in result.stderr
