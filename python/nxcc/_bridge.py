"""Loads libnxcc_python.so, which runs the engine in this process. See adapters/python/bridge.h."""
from __future__ import annotations

import ctypes
import functools
import json
from ctypes import c_bool, c_char_p, c_size_t, c_void_p, py_object
from pathlib import Path
from typing import Any

from ._command import Error, command, find_program

FAILURE_STATUS = 70
LIBRARY_PATH = Path("python", "libnxcc_python.so")
# Each function's result type, then its parameter types.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "nxcc_load_program": (c_void_p, c_char_p),
    "nxcc_free_program": (None, c_void_p),
    "nxcc_describe_program": (py_object, c_void_p),
    "nxcc_find_inputs": (py_object, c_void_p, c_char_p),
    "nxcc_allocate_buffer": (c_void_p, c_size_t, ctypes.POINTER(c_void_p)),
    "nxcc_free_buffer": (None, c_void_p),
    "nxcc_execute_program": (c_bool, c_void_p, py_object, py_object, c_bool),
    "nxcc_start_emulation": (py_object, c_char_p, c_char_p, c_char_p, py_object, c_size_t, c_bool,
                             c_char_p),
    "nxcc_summarize_emulation": (py_object,),
}


@functools.cache
def find_adapter_directory() -> Path:
    """Returns lib/nxcc/adapters, which is a sibling of the directory of nxcc's own plugins."""
    for plugin_directory in command("plugins")["directories"]:
        directory = Path(plugin_directory["path"]).resolve().parent / "adapters"
        if (directory / LIBRARY_PATH).exists():
            return directory
    raise Error(f"the installation of {find_program()} lacks adapters/{LIBRARY_PATH}: "
                "install the same release of nxcc as this module, with its run plugin")


@functools.cache
def load_library() -> ctypes.PyDLL:
    try:
        library = ctypes.PyDLL(str(find_adapter_directory() / LIBRARY_PATH))
    except OSError as error:
        raise Error(f"cannot load nxcc's library: {error}") from error
    for name, (result_type, *parameter_types) in SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result_type, parameter_types
    return library


def make_error(message: object) -> Error:
    """Returns an Error for a failure in this process, with the status that a command would have."""
    return Error(str(message), status=FAILURE_STATUS)


def call_function(name: str, *arguments: object) -> Any:
    try:
        return getattr(load_library(), name)(*arguments)
    except RuntimeError as error:
        raise make_error(error) from None


def call_json_function(name: str, *arguments: object) -> Any:
    return json.loads(call_function(name, *arguments))
