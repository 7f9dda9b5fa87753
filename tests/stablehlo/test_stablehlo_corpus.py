"""Every serialization of every StableHLO case matches XLA's results."""
import json
import os
import runpy
import subprocess
from pathlib import Path

import pytest

CORPUS = Path(__file__).resolve().parent
NXCC = Path(os.environ.get("NXCC_BUILD_DIR", CORPUS.parents[1] / "build")).resolve() / "nxcc"
CHECKER = runpy.run_path(str(CORPUS.parent / "conformance" / "check"))
JAX_PYTHON = os.environ.get("NXCC_JAX_PYTHON")


def find_models(root):
    return [f"{path.parent.relative_to(root)}/{form}" for path in sorted(root.rglob("case.json"))
            for form in json.loads(path.read_text())["forms"]]


@pytest.fixture(autouse=True)
def without_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("NXCC_")]:
        monkeypatch.delenv(name)


def check_model(model, level):
    flags = json.loads((model.parent / "case.json").read_text())["forms"][model.name]
    CHECKER["check"](str(NXCC), model.parent, model.name, [level, *flags])


@pytest.mark.parametrize("form", find_models(CORPUS))
def test_matches_xla(form):
    """All forms share one lowering, so one of them is enough for the second level."""
    check_model(CORPUS / form, "-O0")
    if form.endswith("/model.mlir"):
        check_model(CORPUS / form, "-O2")


@pytest.mark.skipif(not JAX_PYTHON, reason="needs JAX: run scripts/install-jax")
def test_current_jax_output_matches_xla(tmp_path):
    subprocess.run([JAX_PYTHON, CORPUS / "from_jax.py", tmp_path], check=True)
    forms = find_models(tmp_path)
    assert len(forms) >= 45
    for form in forms:
        print(form)
        check_model(tmp_path / form, "-O2")
