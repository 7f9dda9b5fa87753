"""Turns case definitions into case directories, with XLA:CPU as the oracle.

A case is a function of a seeded `Data` that returns `(program, *arguments)`.
The program is a JAX function (arguments may be pytrees) or a string of HLO text.
"""

import argparse
import fnmatch
import json
import re
import shutil
import zlib
from pathlib import Path
from typing import Callable, NamedTuple

import jax
import numpy as np
from jaxlib import _jax as xla

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")


class Tolerance(NamedTuple):
    rtol: float
    atol: float


EXACT = Tolerance(0.0, 0.0)
F64 = Tolerance(1e-11, 1e-12)
ELEMENTWISE = Tolerance(1e-5, 1e-6)
SUMS = Tolerance(5e-5, 2e-5)
MODEL = Tolerance(2e-4, 5e-5)
F16 = Tolerance(4e-3, 4e-3)
BF16 = Tolerance(3e-2, 3e-2)
BF16_MODEL = Tolerance(4e-2, 1e-1)


class Data:
    """Random arrays, seeded by the case's name."""

    def __init__(self, name):
        self.rng = np.random.default_rng(zlib.crc32(name.encode()))

    def normal(self, *shape, scale=1.0, dtype="float32"):
        return np.asarray(self.rng.standard_normal(shape) * scale, dtype)

    def uniform(self, low, high, *shape, dtype="float32"):
        return np.asarray(self.rng.uniform(low, high, shape), dtype)

    def weight(self, *shape):
        """Scaled so that contracting all but the last axis keeps unit variance."""
        return self.normal(*shape, scale=np.prod(shape[:-1]) ** -0.5)

    def distinct(self, *shape):
        """Well separated floats in random order, so that no comparison ties."""
        n = int(np.prod(shape))
        return ((self.rng.permutation(n) - n / 2 + 0.25) * (4 / n)).reshape(shape).astype("float32")

    def ints(self, low, high, *shape, dtype="int32"):
        return np.asarray(self.rng.integers(low, high, shape), dtype)

    def bits(self, dtype, *shape):
        """Integers from the whole range of the type."""
        info = np.iinfo(dtype)
        return np.asarray(self.rng.integers(info.min, info.max, shape, dtype, endpoint=True))

    def bools(self, *shape, p=0.5):
        return np.asarray(self.rng.random(shape) < p)


class Case(NamedTuple):
    define: Callable
    tolerance: Tolerance
    x64: bool  # trace with 64-bit types enabled
    platform: str  # whose JAX lowering rules to use; the oracle is always the CPU
    donate: tuple  # arguments whose buffers the results may reuse


class Suite(dict):
    """Cases by name. `@suite.case(...)` registers a function under its own name."""

    def case(self, tolerance=EXACT, *, name=None, x64=False, platform="cpu", donate=()):
        def register(define):
            key = name or define.__name__
            assert key not in self, f"two cases named {key}"
            self[key] = Case(define, tolerance, x64, platform, donate)
            return define

        return register


def to_text(module, style):
    """Prints in one of the three styles that XLA and the frameworks write."""
    options = xla.HloPrintOptions.short_parsable() if style == "short" else xla.HloPrintOptions()
    options.print_operand_shape = style == "operand-shapes"
    options.print_large_constants = True
    options.print_metadata = True
    return module.to_string(options)


def run_xla(proto, inputs, excess_precision):
    device = jax.devices()[0]
    options = xla.CompileOptions()
    options.env_option_overrides = [
        ("xla_allow_excess_precision", excess_precision),
        ("xla_cpu_enable_fast_min_max", False),
    ]
    with jax.enable_x64(True):
        executable = device.client.compile_and_load(
            xla.mlir.hlo_to_stablehlo(proto), [device], options
        )
        results = executable.execute([jax.device_put(x.copy(), device) for x in inputs])
        return [np.array(result, order="C") for result in results]


def lower(name, case):
    """Returns the unoptimised HloModuleProto, its text, and the flat inputs."""
    with jax.enable_x64(case.x64):
        program, *arguments = case.define(Data(name))
        inputs = [np.array(x, order="C") for x in jax.tree.leaves(arguments)]
        if isinstance(program, str):
            module = xla.hlo_module_from_text(f"HloModule {name}\n{program}")
            return (
                module.as_serialized_hlo_module_proto(),
                to_text(module, "operand-shapes"),
                inputs,
            )
        program.__name__ = name
        traced = jax.jit(program, keep_unused=True, donate_argnums=case.donate).trace(*arguments)
        computation = traced.lower(lowering_platforms=(case.platform,)).compiler_ir("hlo")
    style = ("default", "short")[zlib.crc32(name.encode()) & 1]
    return (
        computation.as_serialized_hlo_module_proto(),
        to_text(computation.get_hlo_module(), style),
        inputs,
    )


def validate(text, inputs, expected, tolerance):
    """Rejects a case that is malformed, vacuous, or too tight for XLA itself."""
    assert "{...}" not in text, "a constant was elided"
    assert not re.search(r'(^\d+ |source_file=)"/', text, re.M), "absolute path in the metadata"
    for array in inputs + expected:
        assert array.dtype.kind in "biuf", f"{array.dtype} does not fit a plain .npy"
        if array.dtype in (np.float32, np.float64):
            subnormal = (array != 0) & (np.abs(array) < np.finfo(array.dtype).tiny)
            assert not subnormal.any(), "subnormal value: implementations may flush it"
    reparsed = xla.hlo_module_from_text(text).as_serialized_hlo_module_proto()
    second = run_xla(reparsed, inputs, excess_precision=True)
    for i, (actual_value, expected_value) in enumerate(zip(second, expected, strict=True)):
        if expected_value.dtype.kind != "f":
            np.testing.assert_array_equal(actual_value, expected_value, f"output {i}", strict=True)
            continue
        np.testing.assert_allclose(actual_value, expected_value, *tolerance, err_msg=f"output {i}",
                                   strict=True)
        largest = np.abs(expected_value[np.isfinite(expected_value)]).max(initial=0)
        assert largest == 0 or largest > 10 * tolerance.atol, f"output {i} drowns in atol"


def write_case(directory, case):
    proto, text, inputs = lower(directory.name, case)
    expected = run_xla(proto, inputs, excess_precision=False)
    validate(text, inputs, expected, case.tolerance)
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    (directory / "model.hlo").write_bytes(proto)
    (directory / "model.txt").write_text(text.rstrip() + "\n")
    for stem, arrays in (("input", inputs), ("expected", expected)):
        for i, array in enumerate(arrays):
            np.save(directory / f"{stem}{i}.npy", array)
    opcodes = sorted(set(re.findall(r"^ +(?:ROOT )?\S+ = .*? ([a-z][a-z0-9-]*)\(", text, re.M)))
    (directory / "case.json").write_text(
        json.dumps({**case.tolerance._asdict(), "opcodes": opcodes}) + "\n"
    )


def main(groups):
    """Command line: writes each `{group: cases}` to OUTDIR/group/name. Returns the exit status."""
    parser = argparse.ArgumentParser(description="Write conformance cases.")
    parser.add_argument("outdir", type=Path)
    parser.add_argument("--only", metavar="GLOB", action="append", help="match name or group/name")
    args = parser.parse_args()
    written = failed = 0
    for group, cases in groups.items():
        for name, case in cases.items():
            if not any(
                fnmatch.fnmatchcase(s, p)
                for s in (name, f"{group}/{name}")
                for p in args.only or "*"
            ):
                continue
            try:
                write_case(args.outdir / group / name, case)
                written += 1
            except Exception as error:
                print(f"FAIL {group}/{name}: {type(error).__name__}: {error}", flush=True)
                failed += 1
    print(f"{written} written, {failed} failed")
    return 1 if failed or not written else 0
