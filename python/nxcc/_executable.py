"""A host NEFF that is loaded in this process, and the binding of arrays to its inputs."""
from __future__ import annotations

import ctypes
import importlib
import math
import os
import re
import sys
import threading
import weakref
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence

import numpy as np

from ._bridge import call_function, call_json_function, load_library, make_error
from ._command import Error

MAX_LISTED_INPUTS = 6
# From about this size, malloc() returns new pages, whose faults can cost more than the execution.
MIN_ENGINE_BUFFER_BYTES = 128 << 10


def get_dtype(spec: Mapping[str, Any]) -> Any:
    if spec["dtype"] in np.sctypeDict:
        return np.dtype(spec["dtype"])
    try:
        return np.dtype(getattr(importlib.import_module("ml_dtypes"), spec["dtype"]))
    except (ImportError, AttributeError) as error:
        raise make_error(f"{spec['name']} is {spec['dtype']}, which NumPy lacks: "
                         "install or upgrade ml_dtypes") from error


def format_name(spec: Mapping[str, Any]) -> str:
    return f"{spec['name']} ({spec['label']})" if spec["label"] else str(spec["name"])


def format_type(dtype: object, shape: Sequence[int]) -> str:
    return f"{dtype}[{','.join(map(str, shape))}]"


def convert_input(value: Any, spec: Mapping[str, Any]) -> Any:
    """Returns `value` as a contiguous, aligned array in native byte order. Its dtype and shape must
    be those of `spec`, since a silent conversion would hide a mistake."""
    array, dtype, shape = np.asarray(value), get_dtype(spec), tuple(spec["shape"])
    if array.dtype.hasobject:
        raise make_error(f"{format_name(spec)} is a {type(value).__name__}, "
                         "not an array of numbers")
    native_dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
    mismatches = ["shape"] * (array.shape != shape) + ["dtype"] * (native_dtype != dtype)
    if mismatches:
        raise make_error(f"wrong {' and '.join(mismatches)} for {format_name(spec)}: "
                         f"expected {format_type(dtype, shape)}, "
                         f"but was given {format_type(array.dtype, array.shape)}")
    return np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED"])


def allocate_engine_array(shape: tuple[int, ...], dtype: Any) -> Any:
    """Like np.empty(), but the memory returns to the engine's cache with the array's last view."""
    library, size, address = load_library(), math.prod(shape) * dtype.itemsize, ctypes.c_void_p()
    handle = library.nxcc_allocate_buffer(size, address)
    memory = (ctypes.c_char * size).from_address(address.value or 0)
    weakref.finalize(memory, library.nxcc_free_buffer, handle).atexit = False
    return np.ndarray(shape, dtype, memory)


def select_allocator(shape: tuple[int, ...], dtype: Any) -> Callable[..., Any]:
    if math.prod(shape) * dtype.itemsize >= MIN_ENGINE_BUFFER_BYTES:
        return allocate_engine_array
    return np.empty


class Executable:
    """Threads may share an Executable."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._handle = call_function("nxcc_load_program", os.fsencode(path))
        # Not at exit, when a daemon thread may still be executing it.
        weakref.finalize(self, load_library().nxcc_free_program, self._handle).atexit = False
        self._execute_program = load_library().nxcc_execute_program
        description = call_json_function("nxcc_describe_program", self._handle)
        self._rank_count: int = description["rank_count"]
        self._input_specs = description["inputs"]
        self._input_types = [(tuple(spec["shape"]), get_dtype(spec)) for spec in self._input_specs]
        output_types = [(tuple(spec["shape"]), get_dtype(spec)) for spec in description["outputs"]]
        self._output_count = len(output_types)
        self._output_allocations = [(select_allocator(shape, dtype), shape, dtype)
                                    for shape, dtype in output_types] * self._rank_count
        self._bindings: dict[tuple[str, ...], list[int]] = {}

    def _list_inputs(self, indices: Sequence[int]) -> str:
        specs = [self._input_specs[index] for index in indices[:MAX_LISTED_INPUTS]]
        lines = [f"{format_name(spec)}: {format_type(spec['dtype'], spec['shape'])}"
                 for spec in specs]
        if len(indices) > len(specs):
            lines.append(f"and {len(indices) - len(specs)} more, which `nxcc neff-info` lists")
        return "".join(f"\n  {line}" for line in lines)

    def _bind_keys(self, keys: Sequence[str]) -> list[int]:
        """Returns, for each input, the index of its key in `keys`, by the rules of `nxcc run`."""
        all_inputs = range(len(self._input_specs))
        matches = [call_json_function("nxcc_find_inputs", self._handle, os.fsencode(key))
                   for key in keys]
        key_indices: dict[int, int] = {}
        # A key with fewer matches goes first, and so disambiguates those after it.
        for key_index in sorted(range(len(keys)), key=lambda index: len(matches[index])):
            key, candidates = keys[key_index], matches[key_index]
            unbound = [index for index in candidates if index not in key_indices]
            if len(unbound) == 1:
                key_indices[unbound[0]] = key_index
            elif len(candidates) > 1:
                raise make_error(f"{key} is ambiguous: it fits {len(candidates)} inputs"
                                 f"{self._list_inputs(candidates)}")
            elif candidates:
                raise make_error(f"two arrays fit {format_name(self._input_specs[candidates[0]])}: "
                                 f"{keys[key_indices[candidates[0]]]} and {key}")
            else:
                message = (f"{key} fits no input of {self._path}, which takes:"
                           f"{self._list_inputs(all_inputs)}")
                # JAX prunes unused arguments, which renumbers the others.
                if re.fullmatch(r"input\d+", key):
                    raise make_error(message)
                print(f"warning: {message}", file=sys.stderr)
        missing = [index for index in all_inputs if index not in key_indices]
        if missing:
            raise make_error(f"{self._path}: {len(missing)} of {len(all_inputs)} inputs "
                             f"{'is' if len(missing) == 1 else 'are'} missing:"
                             f"{self._list_inputs(missing)}")
        return [key_indices[index] for index in all_inputs]

    def order_inputs(self, ordered: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
        """Returns a value for each input. The keys of `ordered` are input0, input1 and so on."""
        keys = (*(f"input{index}" for index in range(len(ordered))), *named)
        if keys not in self._bindings:
            self._bindings[keys] = self._bind_keys(keys)
        values = [*ordered, *named.values()]
        return [values[index] for index in self._bindings[keys]]

    def run(self, values: Sequence[Any]) -> list[list[Any]]:
        """Executes with `values` as the inputs of every rank. Returns the outputs of each rank."""
        return self._execute(self._convert_inputs(values) * self._rank_count)

    def run_on_ranks(self, rank_values: Sequence[Sequence[Any]]) -> list[list[Any]]:
        if len(rank_values) != self._rank_count:
            raise make_error(f"the program has {self._rank_count} ranks, "
                             f"but was given {len(rank_values)}")
        inputs = []
        for rank, values in enumerate(rank_values):
            try:
                inputs += self._convert_inputs(values)
            except Error as error:
                raise make_error(f"rank {rank}: {error}") from None
        return self._execute(inputs)

    def _convert_inputs(self, values: Sequence[Any]) -> list[Any]:
        """Returns one rank's inputs as arrays that the engine can read, with few copies."""
        input_count = len(self._input_specs)
        if len(values) != input_count:
            raise make_error(f"{self._path}: expected {input_count} "
                             f"input{'s' * (input_count != 1)}, but was given {len(values)}"
                             f"{self._list_inputs(range(input_count))}")
        return [array if array.shape == shape and array.dtype == dtype
                and (flags := array.flags).c_contiguous and flags.aligned
                else convert_input(value, spec)
                for value, array, (shape, dtype), spec
                in zip(values, map(np.asarray, values), self._input_types, self._input_specs)]

    def _execute(self, inputs: list[Any]) -> list[list[Any]]:
        """`inputs` has the arrays of each rank in turn. Returns the outputs of each rank."""
        is_main_thread = threading.current_thread() is threading.main_thread()
        try:
            outputs = [allocate(shape, dtype)
                       for allocate, shape, dtype in self._output_allocations]
            # After SIGINT, Python runs its handler. If that raises nothing, the execution restarts.
            while not self._execute_program(self._handle, inputs, outputs, is_main_thread):
                pass
        except (RuntimeError, MemoryError) as error:
            raise make_error(error) from None
        if self._rank_count == 1:
            return [outputs]
        count = self._output_count
        return [outputs[rank * count:(rank + 1) * count] for rank in range(self._rank_count)]
