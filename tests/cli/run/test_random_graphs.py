"""-O0 and -O2 on random graphs: both must stay within the error that the operations allow.

NXCC_SEEDS=200 tries seeds 0 to 199 in each family, and NXCC_SEEDS=17:18 only seed 17.
"""
import os

import numpy as np
import pytest
from random_graphs import arithmetic, intervals
from random_graphs.families import FAMILIES, generate

SEEDS = range(*map(int, os.environ.get("NXCC_SEEDS", "15").split(":")))
NUMPY_TYPES = {"f32": "<f4", "f16": "<f2", "bf16": "|V2", "s32": "<i4", "pred": "|b1"}
# Compile flags, and for each its run configurations: thread count and ISA limit.
VARIANTS = [(["-O0"], [(1, None)]),
            (["-O2", "--allocator=coloring"], [(1, None), (3, None), (3, "avx512_emulated")]),
            (["-O2", "--allocator=linear_scan"], [(3, None)])]


def encode_array(dtype, values):
    if dtype == "bf16":
        return np.asarray(values.astype("<f4").view("<u4") >> 16, "<u2").view("V2")
    return values.astype(NUMPY_TYPES[dtype])


def decode_array(array):
    if array.dtype.kind == "V":
        array = np.asarray(array.view("<u2").astype("<u4") << np.uint32(16)).view("<f4")
    return array.astype(np.float64)


def compute_results(nxcc, text, inputs, count):
    """The outputs of each variant, with its description. `inputs` are (dtype, values) pairs."""
    (nxcc.directory / "model.txt").write_text(text)
    files = [f"input{i}.npy" for i in range(len(inputs))]
    for file, (dtype, values) in zip(files, inputs):
        np.save(nxcc.directory / file, encode_array(dtype, values))
    for flags, runs in VARIANTS:
        nxcc("compile", "model.txt", "--target", "trn1", "-o", "m.neff", *flags)
        for jobs, isa in runs:
            # A second execution starts with the arena and output contents of the first.
            repeat = 2 if jobs > 1 else 1
            nxcc("run", "m.neff", *files, "--output-dir", "out", "--jobs", jobs, "--repeat", repeat,
                 env={"NXCC_MAX_ISA": isa})
            outputs = [np.load(nxcc.directory / "out" / f"output{i}.npy") for i in range(count)]
            yield f"{' '.join(flags)} --jobs {jobs} {isa or ''}", outputs


def find_violation(value, array):
    """Returns a description of the interval violation in `array`, or None."""
    if (array.dtype.str, array.shape) != (NUMPY_TYPES[value.dtype], value.shape):
        return f"is {array.dtype.str}{array.shape}"
    actual = decode_array(array)
    wrong = np.argwhere(~((value.lo <= actual) & (actual <= value.hi)))
    if not len(wrong):
        return None
    offset = tuple(wrong[0])
    return (
        f"has {len(wrong)} wrong elements of {value.size}; at {offset} it is {actual[offset]!r}, "
        f"outside [{value.lo[offset]!r}, {value.hi[offset]!r}]")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("family", FAMILIES)
def test_random_graph(nxcc, family, seed):
    text, inputs, expected = generate(family, seed)
    print(f"NXCC_SEEDS={seed}:{seed + 1} repeats this; the graph is {nxcc.directory}/model.txt")
    for variant, outputs in compute_results(nxcc, text, [(x.dtype, x.lo) for x in inputs],
                                            len(expected)):
        for i, (value, array) in enumerate(zip(expected, outputs)):
            error = find_violation(value, array)
            assert not error, f"{variant}: output {i} ({value.name}, {value.text}) {error}"
    for path in nxcc.directory.rglob("*.npy"):
        path.unlink()


@pytest.mark.parametrize("family", FAMILIES)
def test_interval_bounds_are_tight(family):
    """Wide intervals accept any result. These must detect a result shifted by one index."""
    outputs = [value for seed in range(12) for value in generate(family, seed)[2]
               if np.ptp(value.lo) > 0]
    assert all(np.isfinite(value.hi - value.lo).all() for value in outputs)
    detected = [np.any((shifted < value.lo) | (shifted > value.hi))
                for value in outputs for shifted in [np.roll((value.lo + value.hi) / 2, 1)]]
    assert np.mean(detected) >= 0.9


SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -1, 0.5, -0.5, 1.5, 2.5, -2.5, 1e-4, -1e-4, 9, -9,
           20, -20, 80, -80, 89, 200, -200, 3e4, -3e4]
EXACT = ["abs", "negate", *arithmetic.STAIRCASES, "round-nearest-afz"]
INEXACT = [*arithmetic.FUNCTIONS, "sine", "cosine"]
BINARY = [*arithmetic.ROUNDED, "divide", "maximum", "minimum", "power", "remainder"]


def make_special_values_graph(dtype):
    """Every operation on its own, as (shape, expression) outputs of the parameters x and y."""
    n = len(SPECIAL)
    square = f"[{n},{n}]"
    outputs = [(dtype + square, f"{opcode}(x)") for opcode in EXACT + INEXACT]
    outputs += [(dtype + square, f"{opcode}(x, y)") for opcode in BINARY]
    outputs += [(dtype + square, "clamp(y, x, start)"), ("pred" + square, "is-finite(x)")]
    outputs += [("pred" + square, f"compare(x, y), direction={direction}")
                for direction in ("LT", "LE", "GT", "GE", "EQ", "NE")]
    outputs += [(other + square, "convert(x)") for other in NUMPY_TYPES]
    outputs += [(f"{dtype}[{n}]", f"reduce(x, start), dimensions={{{axis}}}, to_apply={opcode}")
                for opcode in ("maximum", "minimum") for axis in (0, 1)]
    lines = ["HloModule special"]
    for opcode in ("maximum", "minimum"):
        lines += [f"{opcode} {{", f"a = {dtype}[] parameter(0)", f"b = {dtype}[] parameter(1)",
                  f"ROOT c = {dtype}[] {opcode}(a, b)", "}"]
    lines += ["ENTRY main {", f"x = {dtype}{square} parameter(0)",
              f"y = {dtype}{square} parameter(1)", f"start = {dtype}[] constant(2)"]
    lines += [f"o{i} = {shape} {expression}" for i, (shape, expression) in enumerate(outputs)]
    shapes = ", ".join(shape for shape, _ in outputs)
    names = ", ".join(f"o{i}" for i in range(len(outputs)))
    return "\n".join(lines + [f"ROOT all = ({shapes}) tuple({names})", "}"]), outputs


@pytest.mark.parametrize("dtype", intervals.FORMATS)
def test_special_values(nxcc, dtype):
    """NaN, infinities and extremes, absent from the random graphs, agree at both levels."""
    text, outputs = make_special_values_graph(dtype)
    x, y = np.meshgrid(*[intervals.round_to_type(np.array(SPECIAL), dtype)] * 2)
    (_, reference), *others = compute_results(nxcc, text, [(dtype, x), (dtype, y)], len(outputs))
    precision, minimum = intervals.FORMATS[dtype]
    rtol = max(4 * arithmetic.FUNCTION_ULPS * intervals.ROUNDOFF, 2.0 ** (1 - precision))
    atol = 2.0 ** (minimum - precision) if dtype == "f16" else intervals.TINY
    for variant, arrays in others:
        for (_, expression), actual, expected in zip(outputs, arrays, reference):
            exact = expression.split("(")[0] not in [*INEXACT, "divide", "power"]
            np.testing.assert_allclose(decode_array(actual), decode_array(expected),
                                       0 if exact else rtol,
                                       0 if exact else atol, err_msg=f"{variant}: {expression}")
