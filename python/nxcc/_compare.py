"""nxcc.compare(), and the comparison that it returns."""
from __future__ import annotations

import html
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping, Sequence

from ._command import StrPath, build_flags, make_temp_directory, run_nxcc
from ._compile import save_array
from ._model import Model, get_convention, get_model_path

COLUMNS = ("scope", "iteration", "rank", "error", "min", "max", "nans", "infinities")


def format_cell(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.3g}" if isinstance(value, float) else str(value)


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `nxcc compare`. Each key of its JSON, such as `scopes`, is an attribute."""

    json: Mapping[str, Any]

    def __getattr__(self, name: str) -> Any:
        try:
            return self.__dict__["json"][name]
        except KeyError:
            raise AttributeError(name) from None

    def __bool__(self) -> bool:
        return bool(self.passed)

    def _format_rows(self) -> list[list[str]]:
        """Returns the header and the rows of the table, without the columns that are empty."""
        columns = [name for name in COLUMNS if any(row[name] is not None for row in self.scopes)]
        return [columns, *([format_cell(row[name]) for name in columns] for row in self.scopes)]

    def __repr__(self) -> str:
        rows = self._format_rows()
        widths = [max(map(len, column)) for column in zip(*rows)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*lines, "", self.summary])

    def _repr_html_(self) -> str:
        header, *rows = self._format_rows()
        lines = ["<tr>" + "".join(f"<th>{name}</th>" for name in header) + "</tr>"]
        site = self.first_non_finite or self.first_mismatch or {}
        for scope, cells in zip(self.scopes, rows):
            is_cause = all(scope[key] == site.get(key) for key in ("scope", "iterations", "rank"))
            lines.append(('<tr style="font-weight: bold">' if is_cause else "<tr>") + "".join(
                f'<td style="text-align: left">{html.escape(cell)}</td>' for cell in cells)
                + "</tr>")
        return f"<table>{''.join(lines)}</table><pre>{html.escape(self.summary)}</pre>"


def save_expected(expect: Any, is_jax_model: bool, directory: str) -> str:
    """Returns the path for --expect. `expect` is a path, an array, or a collection of arrays."""
    if isinstance(expect, (str, Path)):
        return str(expect)
    if is_jax_model:
        expect = sys.modules["jax"].tree_util.tree_leaves(expect)
    path = Path(directory, "expected")
    path.mkdir()
    for index, array in enumerate(expect if isinstance(expect, (list, tuple)) else [expect]):
        save_array(path / f"output{index}.npy", array)
    return str(path)


def compare(model: Model, *args: Any, target: str, kwargs: Mapping[str, Any] | None = None,
            expect: Any = None, keep_f32: str | Sequence[str] = (), dump: str | Sequence[str] = (),
            flags: Sequence[StrPath] = (), **options: object) -> Comparison:
    """Runs `model` on `args` uncast and cast, and locates the cause of a difference.

    `args` and `kwargs` are those of a lowered JAX function; for any other model, `args` are arrays
    in input order. `expect` holds a device's outputs. Other keywords are the command's flags:
    auto_cast="all" is --auto-cast=all. A mismatch is a result, and raises no Error.
    """
    arguments = build_flags(flags, {"target": target, **options})
    for flag, patterns in (("--keep-f32", keep_f32), ("--dump", dump)):
        arguments += [f"{flag}={pattern}"
                      for pattern in ([patterns] if isinstance(patterns, str) else patterns)]
    convention = get_convention(model)
    inputs = convention.flatten_inputs(args, kwargs or {}) if convention and (args or kwargs) \
        else args
    with make_temp_directory() as directory:
        paths = [Path(directory, f"argument{index}.npy") for index in range(len(inputs))]
        for path, array in zip(paths, inputs):
            save_array(path, array)
        if expect is not None:
            arguments.append(f"--expect={save_expected(expect, bool(convention), directory)}")
        result = run_nxcc(
            ["compare", get_model_path(model, directory), *paths, "--json", *arguments], directory)
    if not result.has_result():
        raise result.to_error()
    sys.stderr.write(result.errors)
    return Comparison(json.loads(result.output))
