"""nxcc.compile(), and the program that it returns."""
from __future__ import annotations

import json
import os
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any, Sequence

import numpy as np

from ._command import Error, StrPath, run_nxcc, build_flags, make_temp_directory, remove_if_owner
from ._executable import Executable
from ._jax import Convention
from ._model import Model, get_convention, get_model_path


def save_array(path: Path, value: Any) -> None:
    array = np.asarray(value)
    if array.dtype.hasobject:
        raise Error(f"{path.stem} is a {type(value).__name__}, not an array of numbers")
    np.save(path, array)
    # An .npy header does not identify ml_dtypes types, so a .meta file records the dtype.
    if array.dtype.kind == "V":
        Path(f"{path}.meta").write_text(json.dumps({"ml_dtype": array.dtype.name}))


def save_images(images: Any, convention: Convention | None, directory: str) -> Any:
    """Returns compile()'s `images` with each array replaced by the path of a file in `directory`.
    For a JAX function, they may also be its arguments."""
    values = images if isinstance(images, (list, tuple)) else [images]
    if images is None or all(isinstance(value, (str, os.PathLike)) for value in values):
        return images
    if convention and not any(isinstance(value, (str, os.PathLike)) for value in values) \
            and convention.accepts(values, {}):
        values = convention.flatten_inputs(values, {})
    paths = []
    for index, value in enumerate(values):
        is_path = isinstance(value, (str, os.PathLike))
        paths.append(Path(value) if is_path else Path(directory, f"image{index}.npy"))
        if not is_path:
            save_array(paths[-1], value)
    return paths


class Program:
    """A NEFF at `path`. One from the host back end can be called. `messages` is compile's stdout.
    """

    def __init__(self, path: StrPath, convention: Convention | None = None,
                 messages: str = "") -> None:
        self.path = Path(path).absolute()
        self.messages = messages
        self._convention = convention
        self._executable: Executable | None = None
        self._file_version: tuple[int, ...] | None = None

    def __repr__(self) -> str:
        return f"nxcc.Program({str(self.path)!r})"

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_executable": None}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Runs the program. For a JAX function, arguments and results are its pytrees. Any other
        model takes arrays by position or key, and returns a list of outputs (one list per rank if
        there are several ranks)."""
        executable = self._load_executable()
        if self._convention:
            return self._convention.call(lambda values: executable.run(values)[0], args, kwargs)
        results = executable.run(executable.order_inputs(args, kwargs) if kwargs else args)
        return results[0] if len(results) == 1 else results

    def on_ranks(self, inputs: Sequence[Sequence[Any]]) -> list[list[Any]]:
        """Runs a per-rank module on `inputs[rank]`, and returns the outputs of each rank."""
        return self._load_executable().run_on_ranks(inputs)

    def _load_executable(self) -> Executable:
        """Loads the NEFF at the first call, and again after the file has been replaced."""
        try:
            status = os.stat(self.path)
            version: tuple[int, ...] | None = status.st_ino, status.st_size, status.st_ctime_ns
        except OSError:
            version = self._file_version
        if self._executable is None or version != self._file_version:
            self._executable, self._file_version = Executable(self.path), version
        return self._executable


def compile(model: Model, *, target: str, output: StrPath | None = None,
            flags: Sequence[StrPath] = (), **options: object) -> Program:
    """Compiles a model. Without `output`, the NEFF lasts as long as the Program.

    Other keywords are compile's flags: auto_cast="matmult" is --auto-cast=matmult. `images`
    takes arrays as well as paths.
    """
    convention = get_convention(model)
    directory = tempfile.mkdtemp(prefix="nxcc-python-")
    try:
        program = Program(output or Path(directory, "model.neff"), convention)
        with make_temp_directory() as work:
            options["images"] = save_images(options.get("images"), convention, work)
            arguments = build_flags(flags, {"target": target, **options})
            argv = ["compile", get_model_path(model, work), "--framework=XLA",
                    f"--output={program.path}"]
            # A failure's reproducer includes the log. A --logfile in `flags` overrides this one.
            command_result = run_nxcc([*argv, f"--logfile={work}/log-neuron-cc.txt", *arguments],
                                      work)
        program.messages = command_result.require_success().output
    except BaseException:
        shutil.rmtree(directory)
        raise
    weakref.finalize(program, remove_if_owner, directory, os.getpid())
    return program


def load(path: StrPath) -> Program:
    """Returns a Program for the existing NEFF at `path`."""
    return Program(path)
