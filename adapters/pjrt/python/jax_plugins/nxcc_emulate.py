"""Lowering rules for what JAX cannot lower for `neuron`: callbacks and linear algebra.

Each becomes a host callback, a custom call that nxcc's PJRT plugin forwards to this module. JAX
finds the module only under `nxcc emulate`, which puts its directory on Python's path.
"""
from __future__ import annotations

import concurrent.futures
import ctypes
import dataclasses
import functools
import itertools
import pathlib
import traceback
import weakref
from typing import Any, Callable, Sequence

import jax
import numpy as np
from jax._src import callback, checkify, core, debugging, dtypes, xla_bridge
from jax._src.interpreters import mlir
from jax._src.lax import linalg

PLATFORM = "neuron"
LIBRARY_PATH = pathlib.Path(__file__).parents[2] / "libnxcc_pjrt.so"
# The primitives that have no rule for `neuron`, or whose rule is a custom call that only XLA has.
LINALG_PRIMITIVES = ("eig_p", "eigh_p", "geqp3_p", "geqrf_p", "hessenberg_p",
                     "householder_product_p", "schur_p", "svd_p", "tridiagonal_p")


class CallbackArray(ctypes.Structure):
    """struct pjrt_callback_array."""

    _fields_ = [("data", ctypes.c_void_p), ("size", ctypes.c_size_t)]


def get_numpy_dtype(aval: Any) -> Any:
    return np.dtype(bool) if aval.dtype == dtypes.float0 else aval.dtype


def view_array(array: CallbackArray, aval: Any) -> Any:
    """Returns a NumPy view of `array`, which is valid only during the callback."""
    dtype = get_numpy_dtype(aval)
    if array.size != aval.size * dtype.itemsize:
        raise RuntimeError(f"an array has {array.size} bytes, expected those of {aval.str_short()}")
    memory = (ctypes.c_char * array.size).from_address(array.data) if array.size else bytearray()
    return np.frombuffer(memory, dtype).reshape(aval.shape)


@dataclasses.dataclass(eq=False)
class HostCallback:
    """A Python function of NumPy arrays, with the types of its operands and results."""

    function: Callable[..., Sequence[Any]]
    operand_avals: Sequence[Any]
    result_avals: Sequence[Any]
    has_token: bool  # if true, the operands and the results each start with an empty array

    def __call__(self, arrays: list[CallbackArray]) -> None:
        operand_count = len(self.operand_avals)
        if self.has_token:
            del arrays[operand_count + 1], arrays[0]
        avals = [*self.operand_avals, *self.result_avals]
        views = [view_array(array, aval) for array, aval in zip(arrays, avals, strict=True)]
        # The function may keep its operands.
        results = self.function(*(view.copy() for view in views[:operand_count]))
        if len(results) != len(self.result_avals):
            raise RuntimeError("Mismatched number of outputs from callback. "
                               f"Expected: {len(self.result_avals)}, Actual: {len(results)}")
        for index, (result, view) in enumerate(zip(results, views[operand_count:])):
            value = dtypes.canonicalize_value(np.asarray(result))
            for name in ("shape", "dtype"):
                expected, actual = getattr(self.result_avals[index], name), getattr(value, name)
                if actual != expected:
                    raise RuntimeError(f"Incorrect output {name} for return value #{index}: "
                                       f"Expected: {expected}, Actual: {actual}")
            if value.dtype != dtypes.float0:
                view[...] = value


# The lowering, and then the executable, owns each callback.
callbacks_by_id: weakref.WeakValueDictionary[int, HostCallback] = weakref.WeakValueDictionary()
callback_ids = itertools.count()


def handle_callback(callback_id: int, arrays: Any, array_count: int, message: int,
                    capacity: int) -> bool:
    """Runs a callback for the plugin. No exception may propagate into C."""
    try:
        host_callback = callbacks_by_id.get(callback_id)
        if host_callback is None:
            raise LookupError(f"callback {callback_id} was not lowered in this process")
        host_callback(arrays[:array_count] if array_count else [])
        return True
    except BaseException as exception:
        text = "".join(traceback.format_exception_only(type(exception), exception)).strip()
        # Decoding drops a character that the truncation splits.
        text = text.encode(errors="replace")[:capacity - 1].decode(errors="ignore")
        encoded = text.encode() + b"\0"
        ctypes.memmove(message, encoded, len(encoded))
        return False


# A pjrt_callback_handler. The plugin keeps its address, so it must never be collected.
callback_handler = ctypes.CFUNCTYPE(
    ctypes.c_bool, ctypes.c_uint64, ctypes.POINTER(CallbackArray), ctypes.c_size_t,
    ctypes.c_void_p, ctypes.c_size_t)(handle_callback)


def emit_callback(ctx: Any, function: Callable[..., Sequence[Any]], token: Any,
                  operands: Sequence[Any], operand_avals: Sequence[Any],
                  result_avals: Sequence[Any], *, has_side_effect: bool,
                  **_: Any) -> tuple[Sequence[Any], Any, HostCallback]:
    """Implements JAX's emit_python_callback(). Outside shard_map, `function` gets global arrays."""
    host_callback = HostCallback(function, [core.physical_aval(aval) for aval in operand_avals],
                                 [core.physical_aval(aval) for aval in result_avals], bool(token))
    callback_id = next(callback_ids)
    callbacks_by_id[callback_id] = host_callback
    ctx.module_context.add_host_callback(host_callback)
    tokens = [token] if token else []
    result_types = [mlir.aval_to_ir_type(ctx.module_context, aval) for aval in result_avals]
    results = mlir.custom_call(
        "nxcc.host_callback", operands=[*tokens, *operands],
        result_types=[*(value.type for value in tokens), *result_types],
        backend_config=f"{callback_id} {ctx.primitive or 'a callback'}",
        has_side_effect=has_side_effect).results
    return list(results)[len(tokens):], results[0] if token else None, host_callback


def select_emitter(original: Callable[..., Any]) -> Callable[..., Any]:
    """Returns an emit_python_callback() that calls `original` for the other platforms."""
    @functools.wraps(original)
    def emit(ctx: Any, callback: Any, *args: Any, **kwargs: Any) -> Any:
        if tuple(ctx.module_context.platforms) == (PLATFORM,):
            return emit_callback(ctx, callback, *args, **kwargs)
        return original(ctx, callback, *args, **kwargs)
    return emit


def lower_to_cpu(ctx: Any, *operands: Any, **params: Any) -> Sequence[Any]:
    """Lowers a primitive to a callback that runs it on JAX's CPU back end, which calls LAPACK."""
    bind = jax.jit(functools.partial(ctx.primitive.bind, **params))

    def compute(*arrays: Any) -> Sequence[Any]:
        with jax.enable_x64(True), jax.debug_nans(False), jax.debug_infs(False):
            results = bind(*jax.device_put(arrays, jax.local_devices(backend="cpu")[0]))
            return [np.asarray(result) for result in jax.tree.leaves(results)]

    def compute_in_thread(*arrays: Any) -> Sequence[Any]:
        # A new thread has none of the caller's trace, mesh or default device.
        with concurrent.futures.ThreadPoolExecutor(1) as executor:
            return executor.submit(compute, *arrays).result()

    return emit_callback(ctx, compute_in_thread, None, operands, ctx.avals_in, ctx.avals_out,
                         has_side_effect=False)[0]


def initialize() -> None:
    """JAX calls this when it discovers plugins. The environment registers the platform itself."""
    ctypes.CDLL(str(LIBRARY_PATH)).nxcc_pjrt_set_callback_handler(callback_handler)
    # JAX accepts rules only for a known platform, and reads the environment after this call.
    xla_bridge._nonexperimental_plugins.add(PLATFORM)
    callback.emit_python_callback = select_emitter(callback.emit_python_callback)
    rules = {
        debugging.debug_callback_p: debugging.debug_callback_lowering,
        debugging.debug_print_p: debugging.debug_print_lowering_rule,
        checkify.check_p: checkify.check_lowering_rule,
        **{getattr(linalg, name): lower_to_cpu for name in LINALG_PRIMITIVES},
    }
    for primitive, rule in rules.items():
        # A cached rule would be one function for all its uses, with one source line.
        mlir.register_lowering(primitive, rule, platform=PLATFORM, cacheable=False)
