"""Fixtures for the tests that use nxcc as a user does. NXCC_BUILD_DIR names the build to test."""
import os
import signal
import subprocess

import pytest
from project_paths import BUILD

# nxcc honours signals that were ignored at its start, as they are under nohup or a shell's `&`.
for name in ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGTSTP", "SIGTTIN", "SIGTTOU"):
    if signal.getsignal(signal.Signals[name]) == signal.SIG_IGN:
        signal.signal(signal.Signals[name], signal.SIG_DFL)


class Nxcc:
    """Runs the built nxcc in a temporary directory, without the caller's NXCC_ variables."""

    def __init__(self, directory):
        self.path = BUILD / "nxcc"
        self.directory = directory
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("NXCC_")}
        self.env.update(TMPDIR=str(directory), NXCC_BACKEND="host")

    def __call__(self, *argv, status=0, env=None, program=None, **options):
        """Asserts the exit status unless it is None. A None in `env` unsets that variable."""
        merged = {k: str(v) for k, v in {**self.env, **(env or {})}.items() if v is not None}
        defaults = dict(cwd=self.directory, capture_output=True, text=True, timeout=300)
        if "input" not in options:
            defaults["stdin"] = subprocess.DEVNULL
        command = [str(argument) for argument in (program or self.path, *argv)]
        result = subprocess.run(command, env=merged, **{**defaults, **options})
        if status is not None:
            assert result.returncode == status, f"{command}\n{result.stdout}\n{result.stderr}"
        return result


@pytest.fixture
def nxcc(tmp_path):
    return Nxcc(tmp_path)


@pytest.fixture(scope="session")
def jax_python():
    """The path of a Python interpreter with JAX installed."""
    if not os.environ.get("NXCC_JAX_PYTHON"):
        pytest.skip("needs JAX: run scripts/install-jax")
    return os.environ["NXCC_JAX_PYTHON"]


@pytest.fixture
def in_scratch(tmp_path, monkeypatch):
    """Changes to `tmp_path`, so that the test and nxcc resolve relative paths identically."""
    monkeypatch.chdir(tmp_path)
