"""Converts each supported model type to a file that the commands can read."""
from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Protocol, Union

from ._command import StrPath
from ._jax import Convention, get_inner_lowered


class Lowered(Protocol):
    def as_text(self, dialect: str | None = ..., *, debug_info: bool = ...) -> str: ...


class Exported(Protocol):
    @property
    def mlir_module_serialized(self) -> bytes: ...


Model = Union[StrPath, bytes, bytearray, memoryview, Lowered, Exported]


def is_lowered(model: Any) -> bool:
    lowered = get_inner_lowered(model)
    return hasattr(lowered, "out_tree") and hasattr(lowered, "compiler_ir")


def serialize_model(model: Any) -> bytes | None:
    """Returns the serialized `model`, or None if it is a path."""
    if isinstance(model, (bytes, bytearray, memoryview)):
        return bytes(model)
    if isinstance(model, str) and ("\n" in model or model.rstrip().endswith("}")):
        return model.encode()
    if isinstance(model, (str, os.PathLike)):
        return None
    if hasattr(model, "mlir_module_serialized"):
        return bytes(model.mlir_module_serialized)
    if is_lowered(model):
        # debug_info emits the locations, which contain the labels and source lines.
        return str(get_inner_lowered(model).as_text(debug_info=True)).encode()
    raise TypeError("a model is a path, bytes, text, or what jax.jit(f).lower(...) or "
                    f"jax.export.export(...)(...) returns, not {type(model).__name__}")


def get_model_path(model: Any, directory: str) -> str:
    contents = serialize_model(model)
    if contents is None:
        return str(Path(model).absolute())
    path = Path(directory, "model.mlir" if hasattr(get_inner_lowered(model), "out_tree")
                else "model")
    path.write_bytes(contents)
    return str(path)


def get_convention(model: Model) -> Convention | None:
    if hasattr(model, "module_kept_var_idx"):
        return Convention.from_exported(model)
    return Convention.from_lowered(model) if is_lowered(model) else None
