"""The fast convolutions against the reference kernel. Small integers make every sum exact."""
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hlo_runner import format_shape, run_hlo


def draw_axis(rng, max_length):
    """Returns a random input size, the output size, and the window attributes."""
    while True:
        size, taps = rng.integers(1, max_length), rng.integers(1, 5)
        stride, base, gaps = rng.choice([1, 1, 1, 2, 2, 3, 4], 3)
        low, high = rng.choice([0, 0, 1, 2, 5, -1, -2], 2)
        capacity = (size - 1) * base + low + high - (taps - 1) * gaps
        if capacity >= 0:
            return size, capacity // stride + 1, {
                "size": taps, "stride": stride, "pad": f"{low}_{high}", "lhs_dilate": base,
                "rhs_dilate": gaps, "rhs_reversal": rng.integers(2)}


def apply_layout(rng, labels, sizes):
    """Uses the supplied order, which needs no staging copy, with probability 0.5."""
    order = rng.permutation(len(sizes)) if rng.integers(2) else range(len(sizes))
    return "".join(labels[d] for d in order), [sizes[d] for d in order]


def draw_convolution(rng):
    rank = rng.integers(1, 4)
    sizes, results, fields = zip(*(draw_axis(rng, [0, 200, 16, 6][rank]) for _ in range(rank)))
    groups = rng.choice([1, 1, 1, 2, 5, 19, 32])
    inputs, outputs = (rng.choice([1, 3, 8, 20, 150] if groups == 1 else [1, 1, 2, 5, 9])
                       for _ in "io")
    batch, kind = rng.integers(1, 3), rng.choice(["feature", "batch"])
    digits = "012"[:rank]
    x_labels, x = apply_layout(rng, f"b{digits}f",
                               [batch, *sizes, inputs * groups] if kind == "feature"
                               else [batch * groups, *sizes, inputs])
    w_labels, w = apply_layout(rng, f"{digits}io",
                               [*(axis["size"] for axis in fields), inputs, outputs * groups])
    y_labels, y = apply_layout(rng, f"b{digits}f", [batch, *results, outputs * groups])
    window = " ".join(f"{key}={'x'.join(str(axis[key]) for axis in fields)}" for key in fields[0])
    return x, w, y, (f"window={{{window}}}, dim_labels={x_labels}_{w_labels}->{y_labels}, "
                     f"{kind}_group_count={groups}")


def compare_levels(nxcc, cases):
    rng = np.random.default_rng(0)
    inputs, lines, shapes = {}, [], []
    for i, (x, w, y, attributes) in enumerate(cases):
        for name, dims in ((f"x{i}", x), (f"w{i}", w)):
            inputs[name] = rng.integers(-3, 4, dims).astype(np.float32)
        shapes.append(format_shape(np.empty(y, np.float32)))
        lines.append(f"y{i} = {shapes[-1]} convolution(x{i}, w{i}), {attributes}")
    names = ", ".join(f"y{i}" for i in range(len(cases)))
    text = "\n".join([*lines, f"ROOT all = ({', '.join(shapes)}) tuple({names})"])
    plain, fast = (run_hlo(nxcc, text, level, **inputs) for level in ("-O0", "-O2"))
    for line, actual, expected in zip(lines, fast, plain):
        assert_array_equal(actual, expected, line)


@pytest.mark.parametrize("seed, isa", enumerate(["portable", "avx2", "avx512_emulated", "avx512"]))
def test_random_convolutions(nxcc, seed, isa):
    nxcc.env["NXCC_MAX_ISA"] = isa
    rng = np.random.default_rng(seed)
    compare_levels(nxcc, [draw_convolution(rng) for _ in range(80)])


def test_convolutions_large_enough_for_onednn(nxcc):
    compare_levels(nxcc, [
        ([2, 40, 37, 48], [3, 3, 48, 64], [2, 40, 37, 64],
         "window={size=3x3 pad=1_1x1_1}, dim_labels=b01f_01io->b01f"),
        ([2, 40, 72, 72], [72, 40, 3, 3], [2, 72, 36, 36],
         "window={size=3x3 stride=2x2 pad=1_2x1_2 rhs_dilate=2x2}, dim_labels=bf01_oi01->bf01"),
        ([1, 4100, 64], [5, 64, 64], [1, 4096, 64], "window={size=5}, dim_labels=b0f_0io->b0f"),
        ([1, 14, 14, 14, 32], [3, 3, 3, 32, 32], [1, 14, 14, 14, 32],
         "window={size=3x3x3 pad=1_1x1_1x1_1}, dim_labels=b012f_012io->b012f")])
