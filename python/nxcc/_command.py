"""Runs one nxcc command, and turns its failure into an exception."""
from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping, Sequence, Union

StrPath = Union[str, "os.PathLike[str]"]


class Error(Exception):
    """A command failed. The message is its stderr.

    `report` is the JSON of `--report`, `status` the exit status, and `output` what it printed on
    stdout. They are empty or None if nxcc did not get that far.
    """

    def __init__(self, message: str, report: Mapping[str, Any] | None = None,
                 status: int | None = None, output: str = "") -> None:
        super().__init__(message)
        self.report = report or {}
        self.status = status
        self.output = output


@dataclass(frozen=True)
class CommandResult:
    status: int
    output: str
    errors: str
    report: Mapping[str, Any]

    def to_error(self) -> Error:
        message = self.errors.strip() or f"nxcc exited with status {self.status}"
        return Error(message, self.report, self.status, self.output)

    def has_result(self) -> bool:
        """Whether the command finished and reported no error. Its status may still be non-zero,
        as diff's is for two different models."""
        return (self.report.get("ending") in ("success", "failure") and bool(self.output)
                and self.report.get("error") is None)

    def require_success(self) -> CommandResult:
        if self.status != 0:
            raise self.to_error()
        sys.stderr.write(self.errors)
        return self


def find_program() -> str:
    """The nxcc that was installed with this module comes before any other on PATH."""
    sibling_paths = [str(prefix / "bin") for prefix in list(Path(__file__).resolve().parents)[3:5]]
    path = os.pathsep.join([*sibling_paths, os.environ.get("PATH", os.defpath)])
    name = os.environ.get("NXCC") or "nxcc"
    program = shutil.which(name, path=path)
    if not program:
        raise Error(f"cannot find the program {name}: put it on PATH, or set NXCC to its path")
    return os.path.abspath(program)


def build_flags(flags: Sequence[StrPath], options: Mapping[str, object]) -> list[str]:
    """auto_cast="all" is --auto-cast=all. True is a bare flag, and False or None is no flag."""
    if isinstance(flags, str):
        raise TypeError("flags must be a list of arguments; use shlex.split() on a string")
    arguments = [os.fspath(argument) for argument in flags]
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            arguments.append(flag)
        elif isinstance(value, (list, tuple)):
            arguments += [flag, *map(str, value)] if value else []
        elif value is not None and value is not False:
            arguments.append(f"{flag}={value}")
    return arguments


def make_temp_directory() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="nxcc-python-")


def remove_if_owner(directory: str, owner: int) -> None:
    """Removes `directory` only in the process `owner`: a forked child shares it with its parent."""
    if os.getpid() == owner:
        shutil.rmtree(directory, ignore_errors=True)


def run_nxcc(arguments: Sequence[StrPath], directory: str, cwd: str | None = None) -> CommandResult:
    """Runs nxcc with `arguments`. `directory` receives the report, and is private to this call."""
    report = Path(directory, "report.json")
    argv = [find_program(), f"--report={report}", *(os.fspath(argument) for argument in arguments)]
    with subprocess.Popen(argv, cwd=cwd, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, encoding="utf-8", errors="replace") as child:
        try:
            output, errors = child.communicate()
        except BaseException:
            # On SIGTERM, nxcc terminates its children and restores its backup files.
            child.terminate()
            child.communicate()
            raise
    properties = json.loads(report.read_bytes()) if report.exists() else {}
    return CommandResult(child.returncode, output, errors, properties)


def command(*arguments: StrPath) -> dict[str, Any]:
    """Runs any command that takes --json, such as command("neff-info", path), and parses that.

    A negative result, such as two models that differ, is returned. An error raises Error.
    """
    with make_temp_directory() as directory:
        command_result = run_nxcc([arguments[0], "--json", *arguments[1:]], directory)
    if command_result.status != 0 and not command_result.has_result():
        raise command_result.to_error()
    sys.stderr.write(command_result.errors)
    response: dict[str, Any] = json.loads(command_result.output)
    return response
