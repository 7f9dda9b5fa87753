"""Every compile failure reports its cause and preserves existing files."""
import json
import os
import resource
import signal

import pytest
from compile_helpers import LAYER, STANDARD_JOBS, compile_model, list_files

EARLIER = b"an earlier result"
ELIDED = """HloModule elided
ENTRY main {
  ROOT weights = f32[64] constant({...})
}
"""


@pytest.fixture
def earlier(nxcc):
    path = nxcc.directory / "file.neff"
    path.write_bytes(EARLIER)
    yield path
    assert path.read_bytes() == EARLIER


@pytest.mark.parametrize("job", [*STANDARD_JOBS, "NeffWrapper", "SaveTemps"])
@pytest.mark.parametrize("kind, code", [("abort", "F134"), ("kill", "F137"), ("segv", "F139")])
def test_injected_crash_reports_its_job_and_leaves_no_files(nxcc, earlier, kind, code, job):
    result = compile_model(nxcc, f"--internal-inject-error={kind}:{job}", "--crash-dir=crashes",
                           "--report=crashes.json", "--enable-internal-neff-wrapper", "--pipeline",
                           "compile", "SaveTemps", status=70)
    assert f"[{code}]" in result.stderr and job in result.stderr
    assert "PASS" not in result.stdout
    assert json.loads((nxcc.directory / "crashes.json").read_text())["code"] == code
    saved = {"sg00", "io_transposes.json"} if job == "SaveTemps" else set()
    assert set(os.listdir(nxcc.directory)) == saved | {
        "model.hlo", "file.neff", "log-neuron-cc.txt", "crashes", "crashes.json"}


def test_crash_reports_the_instruction_and_preserves_the_model(nxcc):
    result = compile_model(nxcc, "--internal-inject-error=kill", "--crash-dir=crashes", status=70)
    for arguments in ("HLOToTensorizer", "verify", "product", "layer.py:7"):
        assert arguments in result.stderr
    [copy] = (nxcc.directory / "crashes").rglob("model.hlo")
    assert copy.read_text() == LAYER


@pytest.mark.parametrize("flag, job", [("--internal-inject-error", "HLOToTensorizer"),
                                       ("--internal-inject-error=error:Kelper", "Kelper")])
def test_injected_error_is_an_internal_compiler_error(nxcc, earlier, flag, job):
    result = compile_model(nxcc, flag, status=70)
    assert "An Internal Compiler Error has occurred" in result.stderr and job in result.stderr
    assert "[F1" not in result.stderr


def test_injected_hang_times_out(nxcc, earlier):
    result = compile_model(nxcc, "--internal-inject-error=hang:Kelper", "--timeout=3", status=70)
    assert "Kelper" in result.stderr and "[F137]" not in result.stderr


def test_false_value_disables_fault_injection(nxcc):
    compile_model(nxcc, "--internal-inject-error=off")


def test_output_may_be_discarded(nxcc):
    compile_model(nxcc, "-o", "/dev/null")
    assert list_files(nxcc.directory) == {"model.hlo", "log-neuron-cc.txt"}


@pytest.mark.parametrize("output", ["model.hlo", "./link", "hard"])
def test_output_may_not_be_the_model(nxcc, output):
    model = nxcc.directory / "model.hlo"
    model.write_text(LAYER)
    (nxcc.directory / "link").symlink_to("model.hlo")
    os.link(model, nxcc.directory / "hard")
    assert "same file" in compile_model(nxcc, "-o", output, status=70).stderr
    with open(model) as stdin:
        nxcc("compile", "-", "--target=trn1", "-o", output, stdin=stdin, status=70)
    assert model.read_text() == LAYER


@pytest.mark.parametrize("output", ["missing/out.neff", ".", "model.hlo/out.neff"])
def test_unwritable_output_is_rejected_before_any_job(nxcc, output):
    result = compile_model(nxcc, "-o", output, "--internal-inject-error=abort", status=70)
    assert f"cannot write {output}" in result.stderr and "[F134]" not in result.stderr


def test_full_device_is_reported(nxcc):
    result = compile_model(nxcc, "-o", "/dev/full", status=70)
    assert "No space left" in result.stderr and "PASS" not in result.stdout


@pytest.mark.parametrize("disposition", [signal.SIG_IGN, signal.SIG_DFL])
def test_write_that_fails_midway_leaves_the_previous_output(nxcc, earlier, disposition):
    def limit_files():
        signal.signal(signal.SIGXFSZ, disposition)
        resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))

    result = compile_model(nxcc, "--logfile=/dev/null", preexec_fn=limit_files, status=70,
                           restore_signals=False)
    assert "cannot write file.neff" in result.stderr
    assert list_files(nxcc.directory) == {"model.hlo", "file.neff"}


def test_invalid_model_gets_a_message_and_no_banner(nxcc, earlier):
    wrong = LAYER.replace("f32[8] reduce", "f32[9] reduce").replace("f32[8])", "f32[9])")
    result = compile_model(nxcc, model=wrong, status=70)
    assert all(arguments in result.stderr for arguments in ("model.hlo", "rows", "NCC_EVRF064"))
    assert "[F1" not in result.stderr
    assert "absent.hlo" in nxcc("compile", "absent.hlo", "--target=trn1", status=70).stderr


def test_elided_constants_verify_but_do_not_compile(nxcc, earlier):
    compile_model(nxcc, "--pipeline=verify", model=ELIDED)
    for pipeline in ("compile", "XLAInferGoldens"):
        stderr = compile_model(nxcc, f"--pipeline={pipeline}", model=ELIDED, status=70).stderr
        assert "weights" in stderr and "large_constants" in stderr


def test_internal_error_is_located_in_its_job(nxcc):
    error = compile_model(nxcc, "--internal-inject-error", "error:Kelper", status=70).stderr
    assert "Error location: Kelper\n" in error
