"""A short run of endings.py."""
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("NXCC_BUILD_DIR", HERE.parents[1] / "build"))


def test_mixed_terminations_leak_no_resources():
    result = subprocess.run([sys.executable, HERE / "endings.py", BUILD / "nxcc", "--count=25"],
                            capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "25 endings left: 0 processes, 0 locks, 0 partial files, 0 wrong" in result.stdout
