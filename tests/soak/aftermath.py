"""Detects resources that a command leaked. Each function returns one line per fault."""

import contextlib
import functools
import json
import os
import signal
import subprocess
import time
from pathlib import Path

EARLIER = b"an earlier output"


@functools.cache
def compute_mock_neff(model: str, level: str) -> bytes:
    """Returns the mock compiler's output for a model."""
    checksum = subprocess.run("cksum", input=model, text=True, capture_output=True).stdout
    return f"{checksum.strip()} {level}\n".encode() + bytes(60000)


def list_children(pid: int) -> list[int]:
    try:
        return [int(argument) for path in Path(f"/proc/{pid}/task").glob("*/children")
                for argument in path.read_text().split()]
    except OSError:
        return []


def find_leaked_processes(timeout: float = 15) -> list[str]:
    """Waits for the descendants, which are reparented to this process, and kills the remaining
    ones."""
    deadline = time.monotonic() + timeout
    left: list[str] = []
    while True:
        try:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
        except ChildProcessError:
            return left
        for pid in list_children(os.getpid()) if time.monotonic() > deadline else []:
            left.append(repr(Path(f"/proc/{pid}/cmdline").read_bytes()))
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
        time.sleep(0.002)


def find_leaked_locks(*directories: Path) -> list[str]:
    actual = [path for directory in directories for path in directory.rglob("*") if path.is_file()
              and (path.name.endswith("lock") or path.parent.name == "locks")]
    for path in actual:
        path.unlink()  # or it would be counted again after the next command
    return [str(path) for path in actual]


def is_json(path: Path) -> bool:
    with contextlib.suppress(ValueError):
        return json.loads(path.read_bytes()) is not None
    return False


def find_partial_files(directory: Path, cache: Path, outputs: dict[Path, bytes]) -> list[str]:
    """`outputs` has the expected contents of each file, unless it is absent or unmodified."""
    faults = [f"temporary {path}" for path in (directory / "tmp").iterdir()
              if not path.name.startswith("nxcc-crash-")]
    faults += [f"half a reproducer {path}" for path in directory.glob("tmp/nxcc-crash-*")
               if not (path / "replay.sh").exists() or not (path / "report.json").exists()]
    for path in [*directory.rglob("*"), *cache.rglob("*")]:
        if ".nxcc" in path.name or path.suffix in (".tmp", ".part"):
            faults.append(f"temporary {path}")
            if path.is_file():
                path.unlink()
        elif path.suffix == ".json" and not is_json(path):
            faults.append(f"not JSON {path}")
    return faults + [f"not whole {path}" for path, complete in outputs.items()
                     if path.exists() and path.read_bytes() not in (complete, EARLIER)]


def find_invalid_aws_entries(root: Path) -> list[str]:
    faults = []
    for entry in root.glob("*/MODULE_*"):
        model, neff = (entry / "model.hlo_module.pb").read_text(), entry / "model.neff"
        if (entry / "model.done").exists() and not (
                neff.exists() and neff.read_bytes() == compute_mock_neff(model, "-O1")):
            faults.append(f"done without its NEFF {entry}")
        if (entry / "model.log").exists() and "tanh" not in model:
            faults.append(f"a passing fault is stored {entry}: {(entry / 'model.log').read_text()}")
    return faults
