"""nxcc.emulate(): what `nxcc emulate` does, for a Python process that is already running."""
from __future__ import annotations

import atexit
import ctypes
import importlib
import os
import sys
import tempfile
from typing import Any, Mapping, Sequence

from ._bridge import call_json_function, find_adapter_directory
from ._check import Finding
from ._command import Error, StrPath, build_flags, find_program, remove_if_owner

WORKSPACE_VARIABLE = "NXCC_EMULATE_WORKSPACE"

# The arguments of the call that started an emulation in this process.
_active_settings: tuple[object, ...] | None = None


class EmulationReport:
    """An emulation's findings and memory; truthy if no finding is an error. `json` has every key of
    `nxcc emulate --summary`."""

    def __init__(self, summary: Mapping[str, Any], text: str) -> None:
        self.json = summary
        self.ok: bool = summary["ok"]
        self.graph_count: int = summary["graph_count"]
        self.peak_memory_bytes: list[int] = summary["peak_memory_bytes"]
        self.findings = [Finding.from_json(finding) for finding in summary["findings"]]
        self._text = text

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return self._text.rstrip("\n")


class Emulation:
    """The emulation that this process is part of. It lasts until the process exits."""

    def report(self) -> EmulationReport:
        """Returns the findings and the peak memory so far, including those of child processes."""
        return EmulationReport(**call_json_function("nxcc_summarize_emulation"))

    def __repr__(self) -> str:
        return repr(self.report())


def finish_emulation(directory: str, owner_pid: int) -> None:
    try:
        if os.getpid() == owner_pid:
            print(Emulation().report(), file=sys.stderr)
    finally:
        remove_if_owner(directory, owner_pid)


def apply_environment(settings: Sequence[str]) -> None:
    """Sets each "NAME=VALUE", and repeats the effect of those that were read at startup."""
    for setting in settings:
        name, _, value = setting.encode("latin-1").partition(b"=")
        os.environb[name] = value
    sys.path.append(os.environ["PYTHONPATH"].split(os.pathsep)[0])
    importlib.invalidate_caches()
    # The loader resolves a later dependency on this soname to the library that is already loaded.
    ctypes.CDLL(str(find_adapter_directory() / "nrt" / "libnrt.so.1"))
    if "jax" in sys.modules:
        # JAX looks for this namespace package only once, when it is imported.
        setattr(sys.modules["jax._src.xla_bridge"], "jax_plugins",
                importlib.import_module("jax_plugins"))
        sys.modules["jax"].config.update("jax_platforms", os.environ["JAX_PLATFORMS"])
        sys.modules["jax"].config.update("jax_enable_compilation_cache", False)


def emulate(*, target: str, cores: int | None = None, strict: bool = False,
            capture: StrPath | None = None, flags: Sequence[StrPath] = (),
            **options: object) -> Emulation:
    """Puts this process and its future children on virtual NeuronCores. Call it before JAX first
    uses a device. The report is printed on stderr at exit.

    Other keywords are compile's flags: auto_cast="matmult" is --auto-cast=matmult. If a parent
    process has started an emulation, this joins it, and its settings apply.
    """
    global _active_settings
    arguments = [os.fsencode(flag) for flag in build_flags(flags, {"target": target, **options})]
    capture_path = None if capture is None else os.fsencode(capture)
    settings = (arguments, cores or 0, bool(strict), capture_path)
    if _active_settings not in (None, settings):
        raise Error("this process already emulates other settings: restart it to change them")
    if os.environ.get(WORKSPACE_VARIABLE):
        return Emulation()
    if cores is not None and cores < 1:
        raise Error(f"cores is {cores}, but must be at least 1")
    xla_bridge = sys.modules.get("jax._src.xla_bridge")
    if xla_bridge and xla_bridge.backends_are_initialized():
        raise Error("JAX has already chosen its devices: restart Python, and call nxcc.emulate() "
                    "before the first JAX operation")
    adapter_directory = find_adapter_directory()
    if not (adapter_directory / "pjrt").is_dir():
        raise Error(f"{adapter_directory} lacks the PJRT plugin: install nxcc's emulate plugin")

    directory = tempfile.mkdtemp(prefix="nxcc-emulate-")
    try:
        paths = map(os.fsencode, (directory, find_program(), str(adapter_directory)))
        apply_environment(call_json_function("nxcc_start_emulation", *paths, *settings))
    except BaseException:
        os.environ.pop(WORKSPACE_VARIABLE, None)
        remove_if_owner(directory, os.getpid())
        raise
    atexit.register(finish_emulation, directory, os.getpid())
    _active_settings = settings
    return Emulation()
