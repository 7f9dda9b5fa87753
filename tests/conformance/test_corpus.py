"""Every case of the corpus, in both formats, on the reference kernels and on the fast ones."""
import os
import runpy
import subprocess
from pathlib import Path

import pytest

CORPUS = Path(__file__).resolve().parent
NXCC = Path(os.environ.get("NXCC_BUILD_DIR", CORPUS.parents[1] / "build")).resolve() / "nxcc"
CHECKER = runpy.run_path(str(CORPUS / "check"))
CASES = sorted(path.parent.relative_to(CORPUS).as_posix() for path in CORPUS.rglob("case.json"))


@pytest.fixture(autouse=True)
def without_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("NXCC_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="module")
def emulated_avx512():
    """Asserts that emulated AVX-512 is selected; otherwise another ISA would be tested silently."""
    name = "avx512_emulated"
    doctor = subprocess.run([NXCC, "doctor"], env={"NXCC_MAX_ISA": name}, capture_output=True)
    if name.encode() not in doctor.stdout:
        pytest.skip("needs AVX2, and a build with its tests and the doctor plugin")
    return name


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("model", CHECKER["MODELS"])
@pytest.mark.parametrize("case", CASES)
def test_matches_xla(case, model, level):
    CHECKER["check"](str(NXCC), CORPUS / case, model, [level])


@pytest.mark.parametrize("case", CASES)
def test_matches_xla_at_the_width_of_avx512(case, monkeypatch, emulated_avx512):
    monkeypatch.setenv("NXCC_MAX_ISA", emulated_avx512)
    CHECKER["check"](str(NXCC), CORPUS / case, "model.hlo", ["-O2"])


def test_checker_detects_a_wrong_result():
    with pytest.raises(CHECKER["Failure"], match="values differ"):
        CHECKER["check"](str(NXCC), CORPUS / "models/mlp", "model.hlo", ["--auto-cast=all"])
