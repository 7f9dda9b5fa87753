"""The golden jobs, and the effect of the precision flags on computed values."""
import re

import numpy as np
import pytest
from compile_helpers import compile_model, format_negate, list_files, read_log, save_layer_inputs

GOLDEN = ["--pipeline", "compile", "XLAInferGoldens", "BIRSim"]
TRANSPOSE = """HloModule transpose
ENTRY main {
  x = f32[2,2] parameter(0)
  ROOT y = f32[2,2] transpose(x), dimensions={1,0}
}
"""


def test_generated_inputs_pass_and_each_outputs_error_is_printed(nxcc):
    result = compile_model(nxcc, *GOLDEN)
    lines = re.findall(r"(output\d) .*max absolute error .*within", result.stdout + result.stderr)
    assert lines == ["output0", "output1"]
    assert list_files(nxcc.directory) == {"model.hlo", "file.neff", "log-neuron-cc.txt"}


def test_images_alone_compare_and_the_files_hold_the_values(nxcc):
    x, w = save_layer_inputs(nxcc.directory)
    compile_model(nxcc, "--images", "x.npy", "w.npy", "--temp-dir=work", "--jobs=1")
    work = nxcc.directory / "work"
    np.testing.assert_array_equal(np.load(work / "value_input1-000.npy"), w)
    for name in ("value_output0.npy", "output0-birsim.npy"):
        np.testing.assert_allclose(np.load(work / name), x @ w, atol=1e-4)


def test_mismatch_reports_the_instruction_and_the_cast_and_writes_no_neff(nxcc):
    flags = [*GOLDEN, "--auto-cast=matmult", "--auto-cast-type=fp8_e4m3"]
    result = compile_model(nxcc, *flags, status=70)
    assert re.search(r"first instruction.*product.*layer/matmul.*layer.py:7", result.stderr)
    assert re.search(r"casts that contribute most.*\n.*product.*layer.py:7", result.stderr)
    assert not (nxcc.directory / "file.neff").exists() and "PASS" not in result.stdout
    for leniency in (["--atol=100"], ["--tolerance", "0", "100"],
                     ["--internal-disable-birsim-validation"]):
        compile_model(nxcc, *flags, *leniency)


def test_relative_tolerance_is_a_fraction_or_a_percentage(nxcc):
    np.save(nxcc.directory / "x.npy", np.full(4, 1 + 2**-9, np.float32))
    for flags, status in [("--rtol=0.002", 0), ("--rtol=0.001", 70), ("--tolerance 0.2 0", 0),
                          ("--tolerance 0.1 0", 70)]:
        compile_model(nxcc, "--auto-cast=all", "--images=x.npy", *flags.split(), status=status,
                      model=format_negate("f32"))


def test_wrong_images_are_explained(nxcc):
    x, _ = save_layer_inputs(nxcc.directory)
    assert "takes 2" in compile_model(nxcc, "--images", "x.npy", status=70).stderr
    stderr = compile_model(nxcc, "--images", "w.npy", "x.npy", status=70).stderr
    assert "f32[32,16]" in stderr and "f32[8,32]" in stderr
    x[0, 0] = np.nan
    np.save(nxcc.directory / "x.npy", x)
    assert "x.npy holds 1 NaN" in compile_model(nxcc, "--images", "x.npy", "w.npy").stderr


def test_saved_inputs_of_a_type_that_numpy_lacks_serve_as_images(nxcc):
    compile_model(nxcc, *GOLDEN, "SaveTemps", model=format_negate("bf16"))
    assert "bfloat16" in (nxcc.directory / "value_input0-000.npy.meta").read_text()
    compile_model(nxcc, *GOLDEN, "SaveTemps", "--images=value_input0-000.npy",
                  model=format_negate("bf16"))


def test_image_in_the_working_directory_is_not_overwritten(nxcc):
    image = nxcc.directory / "value_output0.npy"
    np.save(image, np.ones(4, np.float32))
    compile_model(nxcc, f"--images={image.name}", "--temp-dir=.", model=format_negate("f32"))
    np.testing.assert_array_equal(np.load(image), 1)


def test_numerical_debug_mode_preserves_intermediate_values(nxcc):
    x, w = save_layer_inputs(nxcc.directory)
    compile_model(nxcc, "--internal-compiler-debug-mode-numerical", "--temp-dir=work", "--images",
                  "x.npy", "w.npy")
    name = re.search(r"(value_intermediate\d+.npy) is curve", read_log(nxcc))[1]
    np.testing.assert_allclose(np.load(nxcc.directory / "work" / name), np.tanh(x @ w), atol=1e-4)


EXACT, IN_FP16, IN_BF16 = 1 + 2**-9 + 2**-20, 1 + 2**-9, 1


@pytest.mark.parametrize("flags, expected", [
    ("--auto-cast=matmult", EXACT),
    ("--fp32-cast=matmult", IN_FP16),
    ("--fp32-cast=matmult --fast-math no-fast-relayout", EXACT),
    ("--fast-math fp32-cast-matmult-bf16", EXACT),
    ("--fast-math fp32-cast-matmult-bf16 fast-relayout", IN_BF16),
    ("--fast-math fp32-cast-matmult-fp16 all", IN_FP16),
    ("--fast-math none fast-relayout-fp32r", IN_FP16),
    ("--fast-math fp32-cast-matmult fast-relayout-fp32", EXACT),
    ("--fast-math all --auto-cast=none", EXACT),
])
def test_which_flags_make_a_transpose_lossy(nxcc, flags, expected):
    np.save(nxcc.directory / "x.npy", np.full((2, 2), EXACT, np.float32))
    compile_model(nxcc, *flags.split(), model=TRANSPOSE)
    nxcc("run", "file.neff", "x.npy", "--output-dir=out")
    assert np.load(nxcc.directory / "out/output0.npy")[0, 1] == expected


@pytest.mark.parametrize("target, finite", [("trn1", True), ("trn2", False)])
def test_saturation_has_no_effect_on_trn2(nxcc, target, finite):
    np.save(nxcc.directory / "x.npy", np.full((2, 2), np.inf, np.float32))
    compile_model(nxcc, "--enable-saturate-infinity", "--fp32-cast=matmult", model=TRANSPOSE,
                  target=target)
    nxcc("run", "file.neff", "x.npy", "--output-dir=out")
    assert np.isfinite(np.load(nxcc.directory / "out/output0.npy")).all() == finite
