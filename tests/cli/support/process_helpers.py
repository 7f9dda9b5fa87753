"""Helpers for the tests of the core, which drive the plugins of tests/plugins."""
import contextlib
import json
import shutil
import subprocess
import time
from pathlib import Path

from project_paths import BUILD

TEST_PLUGINS = BUILD / "tests" / "plugins"


def install_plugins(nxcc, *names, directory="plugins", file_name=None):
    """Copies test plugins into a directory, and adds that to the end of the search path."""
    target = nxcc.directory / directory
    target.mkdir(exist_ok=True)
    for name in names:
        shutil.copy(TEST_PLUGINS / f"{name}.so", target / (file_name or f"{name}.so"))
    previous = nxcc.env.get("NXCC_PLUGIN_PATH")
    nxcc.env["NXCC_PLUGIN_PATH"] = f"{previous}:{target}" if previous else str(target)
    return target


def write_script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def run_with_report(nxcc, *argv, **options):
    """Runs nxcc with --report, and returns the result and the report."""
    result = nxcc("--report=report.json", *argv, **options)
    return result, json.loads((nxcc.directory / "report.json").read_text())


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"condition is still false after {seconds} s"
        time.sleep(0.01)


def get_marker(nxcc):
    """Returns an argument that the trial plugin ignores, and that identifies this test's
    processes."""
    return f"marker={nxcc.directory}."


def find_marked_processes(nxcc):
    actual = []
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if get_marker(nxcc).encode() in (entry / "cmdline").read_bytes():
                actual.append(int(entry.name))
    return actual


def get_first_child(pid):
    """Returns the PID of the oldest child of `pid`."""
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])


@contextlib.contextmanager
def start_trial(nxcc, *steps, program=None, ready="ready", **options):
    """Starts `nxcc trial STEPS`, and waits until a step has written the file `ready`."""
    defaults = dict(stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    command = [*(program or [nxcc.path]), "trial", get_marker(nxcc), *steps]
    with subprocess.Popen(command, cwd=nxcc.directory, env=nxcc.env, text=True,
                          start_new_session=True, **{**defaults, **options}) as process:
        try:
            wait_until((nxcc.directory / ready).exists)
            yield process
        finally:
            process.kill()
