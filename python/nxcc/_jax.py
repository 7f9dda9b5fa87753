"""How the arguments and results of a JAX function map to its module's inputs and outputs."""
from __future__ import annotations

import sys
from dataclasses import dataclass, is_dataclass, replace
from functools import cached_property
from typing import Any, Callable, Mapping, Sequence

import numpy as np

from ._command import Error

# Maps a module's inputs to its outputs.
Runner = Callable[[list[Any]], list[Any]]


def get_jax() -> Any:
    """Returns the jax module, which a caller with a lowered function has already imported."""
    return sys.modules["jax"]


def is_key(dtype: Any) -> bool:
    return bool(get_jax().dtypes.issubdtype(dtype, get_jax().dtypes.prng_key))


def to_input(value: Any, dtype: Any) -> Any:
    """Applies only JAX's implicit conversions to `value`. nxcc reports any other dtype mismatch."""
    if dtype == get_jax().dtypes.float0:
        return np.zeros(np.shape(value), bool)
    if isinstance(value, getattr(get_jax(), "Ref", ())):
        value = value[...]
    if is_key(getattr(value, "dtype", np.int32)):
        return get_jax().random.key_data(value)
    array = np.asarray(value)
    if array.dtype != dtype and dtype == get_jax().dtypes.result_type(value):
        return array.astype(dtype)
    return array


def is_numeric(dtype: Any) -> bool:
    """Whether an array of `dtype` has the same representation in JAX and in the module."""
    return isinstance(dtype, np.dtype) and dtype != get_jax().dtypes.float0


def from_output(array: Any, dtype: Any) -> Any:
    if dtype == get_jax().dtypes.float0:
        return np.zeros(array.shape, dtype)
    return get_jax().random.wrap_key_data(array, impl=dtype._impl) if is_key(dtype) else array


def get_inner_lowered(model: Any) -> Any:
    """nnx.jit and equinox.filter_jit lower to a dataclass that wraps JAX's own Lowered."""
    return model.lowered if is_dataclass(model) and hasattr(model, "lowered") else model


@dataclass(frozen=True)
class SubstituteLowered:
    """Replaces the Lowered in a library's wrapper, so that the wrapper calls `function`."""

    function: Callable[..., Any]

    def compile(self, *_: object, **__: object) -> Callable[..., Any]:
        return self.function


@dataclass(frozen=True)
class Convention:
    """The module's operands are `leading`, the kept arguments, then `captured_refs`."""

    in_tree: Any
    out_tree: Any
    in_dtypes: Sequence[Any]
    out_dtypes: Sequence[Any]
    kept_indices: Sequence[int]  # JAX prunes the arguments that the function does not use
    leading: Sequence[Any]  # inputs that the module takes before the function's own
    captured_refs: Sequence[Any] = ()  # the jax.Ref objects in the function's closure
    # The index of each output that is the new value of a jax.Ref, and that operand's index.
    ref_updates: Sequence[tuple[int, int]] = ()
    wrapper: Any = None  # see get_inner_lowered()

    @classmethod
    def from_lowered(cls, model: Any) -> Convention:
        lowered = get_inner_lowered(model)
        constants = list(getattr(lowered._lowering, "const_args", ()))
        retained = sorted(lowered._lowering.compile_args["kept_var_idx"])
        captured_refs, operand_indices = lowered._lowering.compile_args.get("mut") or ((), ())
        # Lowered.out_info fails on the extra outputs of refs.
        out_avals = lowered._lowering.compile_args["global_out_avals"]
        return cls(lowered.in_tree, lowered.out_tree,
                   [leaf.dtype for leaf in lowered.in_tree.flatten_up_to(lowered.args_info)],
                   [aval.dtype for aval in out_avals[:lowered.out_tree.num_leaves]],
                   [i - len(constants) for i in retained if i >= len(constants)],
                   [constants[i] for i in retained if i < len(constants)], captured_refs,
                   [pair for pair in enumerate(operand_indices) if pair[1] is not None],
                   None if model is lowered else replace(model, lowered=None))

    @classmethod
    def from_exported(cls, exported: Any) -> Convention:
        """A multi-platform export takes a platform index; a non-CPU one avoids LAPACK calls."""
        others = [i for i, platform in enumerate(exported.platforms) if platform != "cpu"]
        return cls(exported.in_tree, exported.out_tree,
                   [leaf.dtype for leaf in exported.in_avals],
                   [leaf.dtype for leaf in exported.out_avals],
                   sorted(exported.module_kept_var_idx),
                   [np.int32(others[0])] if len(exported.platforms) > 1 else [])

    @cached_property
    def _operand_dtypes(self) -> list[tuple[Any, Any]]:
        """Each operand's dtype, and the same if it is numeric, else None."""
        dtypes = [*(constant.dtype for constant in self.leading),
                  *(self.in_dtypes[index] for index in self.kept_indices),
                  *(ref.dtype for ref in self.captured_refs)]
        return [(dtype, dtype if is_numeric(dtype) else None) for dtype in dtypes]

    @cached_property
    def _converted_outputs(self) -> list[tuple[int, Any]]:
        return [pair for pair in enumerate(self.out_dtypes) if not is_numeric(pair[1])]

    def accepts(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
        return bool(get_jax().tree_util.tree_structure((tuple(args), kwargs)) == self.in_tree)

    def _get_operands(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        leaves, tree = get_jax().tree_util.tree_flatten((tuple(args), dict(kwargs)))
        if tree != self.in_tree:
            raise Error("the arguments are not those that the function was lowered for\n"
                        f"  expected: {self.in_tree}\n  given:    {tree}\n"
                        "  hint: leave out static arguments")
        return [*self.leading, *[leaves[index] for index in self.kept_indices], *self.captured_refs]

    def _convert_operands(self, operands: Sequence[Any]) -> list[Any]:
        return [value if type(value) is np.ndarray and value.dtype is numeric_dtype
                else to_input(value, dtype)
                for value, (dtype, numeric_dtype) in zip(operands, self._operand_dtypes)]

    def flatten_inputs(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        return self._convert_operands(self._get_operands(args, kwargs))

    def _call_lowered(self, run: Runner, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        operands = self._get_operands(args, kwargs)
        outputs = run(self._convert_operands(operands))
        for output_index, operand_index in reversed(self.ref_updates):
            ref = operands[operand_index]
            ref[...] = from_output(outputs.pop(output_index), ref.dtype)
        for index, dtype in self._converted_outputs:
            outputs[index] = from_output(outputs[index], dtype)
        return self.out_tree.unflatten(outputs)

    def call(self, run: Runner, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Calls the function, with `run` as its compiled module."""
        if self.wrapper is None:
            return self._call_lowered(run, args, kwargs)

        def call_compiled(*inner_args: Any, **inner_kwargs: Any) -> Any:
            # The results become a model's parameters, which the library expects to be JAX arrays.
            return get_jax().device_put(self._call_lowered(run, inner_args, inner_kwargs))

        compiled = replace(self.wrapper, lowered=SubstituteLowered(call_compiled)).compile()
        return compiled(*args, **kwargs)
