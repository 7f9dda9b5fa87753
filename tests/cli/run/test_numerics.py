"""Long reductions and extreme floating-point values, at every optimization level."""
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hlo_runner import LEVELS, format_combiner, format_shape, run_hlo

pytestmark = pytest.mark.parametrize("level", LEVELS)

LOG_ADD_EXP = """own {
 a = T[] parameter(0)
 b = T[] parameter(1)
 high = T[] maximum(a, b)
 low = T[] minimum(a, b)
 gap = T[] subtract(low, high)
 ratio = T[] exponential(gap)
 more = T[] log-plus-one(ratio)
 ROOT c = T[] add(high, more)
}
"""
# Associative, but not commutative: each pair is the function x -> scale * x + shift.
COMPOSE = """own {
 a = f32[] parameter(0)
 b = f32[] parameter(1)
 c = f32[] parameter(2)
 d = f32[] parameter(3)
 scale = f32[] multiply(a, c)
 moved = f32[] multiply(b, c)
 shift = f32[] add(moved, d)
 ROOT both = (f32[], f32[]) tuple(scale, shift)
}
"""


def format_window(size, low, high, stride=1):
    return f"window={{size={size}x1 stride={stride}x1 pad={low}_{high}x0_0}}"


def make_sliding_windows(x, size, low, high, stride, fill):
    """[position, lane, tap]"""
    padded = np.pad(x, [(low, high), (0, 0)], constant_values=fill)
    return np.lib.stride_tricks.sliding_window_view(padded, size, 0)[::stride]


@pytest.mark.parametrize("lanes", [1, 9])
@pytest.mark.parametrize("element, n, allowed", [("bf16", 1000, 0.1), ("f16", 20000, 0.026),
                                                 ("f32", 100000, 5.7e-6)])
def test_custom_reducer_does_not_stall(nxcc, level, element, n, allowed, lanes):
    """The bounds are twice the largest error that XLA makes. A chain in bf16 is off by 2.7."""
    counts = np.arange(1, n + 1)[:, None].repeat(lanes, 1)
    cases = {"reduce(y, start), dimensions={0}": counts[-1],
             f"reduce-window(y, start), {format_window(n, n - 1, 0)}": counts,
             f"reduce-window(y, start), {format_window(n, 0, n - 1)}": counts[::-1],
             f"reduce-window(y, start), {format_window(n // 2, 0, 0, n // 2)}": counts[
                 [n // 2 - 1] * 2]}
    for operation, count in cases.items():
        dims = ",".join(map(str, count.shape))
        actual = run_hlo(nxcc, f"""y = {element}[{n},{lanes}] convert(x)
            start = {element}[] constant(-inf)
            r = {element}[{dims}] {operation}, to_apply=own
            ROOT wide = f32[{dims}] convert(r)""", level, LOG_ADD_EXP.replace("T[", element + "["),
                         x=np.zeros((n, lanes), np.float32))
        assert_allclose(actual, np.log(count), 0, allowed, err_msg=operation)


@pytest.mark.parametrize("lanes", [1, 11])
@pytest.mark.parametrize("size, low, high, stride", [(333, 332, 0, 1), (333, 0, 332, 1),
                                                     (70, 40, 55, 3), (None, 0, 0, 1)])
def test_long_reductions_preserve_their_order(nxcc, level, lanes, size, low, high, stride):
    rng = np.random.default_rng(0)
    scales = rng.choice([-1, 1], (333, lanes)).astype(np.float32)
    shifts = rng.integers(-4, 5, scales.shape).astype(np.float32)
    taps = [make_sliding_windows(x, size or 333, low, high, stride, fill)
            for x, fill in ((scales, 1), (shifts, 0))]
    expected = np.full(taps[0].shape[:2], 5, np.float32)
    for tap in range(size or 333):
        expected = expected * taps[0][..., tap] + taps[1][..., tap]
    expected = expected if size else expected[0]
    operation = "reduce-window" if size else "reduce"
    extent = format_window(size, low, high, stride) if size else "dimensions={0}"
    _, actual = run_hlo(nxcc, f"""one = f32[] constant(1)
        five = f32[] constant(5)
        ROOT r = ({format_shape(expected)}, {format_shape(expected)})
        {operation}(scales, shifts, one, five),
            {extent}, to_apply=own""", level, COMPOSE, scales=scales, shifts=shifts)
    assert_array_equal(actual, expected)


def test_long_sums_have_no_drift_or_intermediate_overflow(nxcc, level):
    x = np.full((2, 65536), 0.1, np.float32)
    x[1] = np.repeat([3e38, -3e38, 0, 0], 16384)
    actual = run_hlo(nxcc, """zero = f32[] constant(0)
        ROOT r = f32[2] reduce(x, zero), dimensions={1}, to_apply=add_f32""", level,
                     format_combiner("add"), x=x)
    assert_allclose(actual, [6553.6, 0], 1e-6)


@pytest.mark.parametrize("weight", [np.inf, np.nan])
@pytest.mark.parametrize("groups, dilation", [(1, 1), (16, 1), (1, 2)])
def test_infinite_weight_makes_nan_of_padding(nxcc, level, weight, groups, dilation):
    x, w = np.ones((2, 19, 19, 16), np.float32), np.ones((3, 3, 16 // groups, 16), np.float32)
    w[0, 0, 0, 5] = weight
    side = 18 * dilation + 1
    actual = run_hlo(nxcc, f"""ROOT y = f32[2,{side},{side},16] convolution(x, w),
        window={{size=3x3 pad=1_1x1_1 lhs_dilate={dilation}x{dilation}}},
        dim_labels=b01f_01io->b01f, feature_group_count={groups}""", level, x=x, w=w)
    expected = np.full((2, side, side), np.nan, np.float32)
    expected[:, 1::dilation, 1::dilation] = weight
    assert_array_equal(actual[..., 5], expected)
    assert np.isfinite(np.delete(actual, 5, 3)).all()


def test_subnormal_exponentials(nxcc, level):
    x = np.linspace(-110, -86, 97, dtype=np.float32)
    actual = run_hlo(nxcc, "ROOT y = f32[97] exponential(x)", level, x=x)
    assert_allclose(actual, np.exp(x.astype(np.float64)), 4e-7, 2.0 ** -149)


@pytest.mark.parametrize("mantissa, expected", [(0, np.inf), (1, np.nan)])
def test_format_without_a_mantissa_has_no_nan(nxcc, level, mantissa, expected):
    actual = run_hlo(nxcc, "ROOT y = f32[3] reduce-precision(x), exponent_bits=5, "
                     f"mantissa_bits={mantissa}", level, x=np.float32([np.nan, -np.nan, 2]))
    assert_array_equal(actual, [expected, expected, 2])


@pytest.mark.parametrize("dtype, element", [("float16", "f16"), ("float32", "f32"),
                                            ("float64", "f64")])
def test_extremes_preserve_nan_and_order_zeros(nxcc, level, dtype, element):
    """The expected values are from XLA's CPU backend and its constant folder."""
    a = np.tile(np.array([0.0, -0.0, np.nan, 1, -0.0, 0.0], dtype), 7)
    b = np.tile(np.array([-0.0, 0.0, 1, np.nan, -0.0, 0.0], dtype), 7)
    high = np.tile([0.0, 0.0, np.nan, np.nan, -0.0, 0.0], 7)
    low = np.tile([-0.0, -0.0, np.nan, np.nan, -0.0, 0.0], 7)
    cases = {"maximum(a, b)": high, "minimum(a, b)": low,
             "clamp(a, b, top)": high, "clamp(bottom, a, b)": low,
             f"reduce(pairs, bottom), dimensions={{1}}, to_apply=maximum_{element}": high,
             f"reduce(pairs, top), dimensions={{1}}, to_apply=minimum_{element}": low}
    lines = [f"top = {element}[] constant(inf)", f"bottom = {element}[] constant(-inf)"]
    lines += [f"r{i} = {format_shape(a)} {operation}" for i, operation in enumerate(cases)]
    lines += [f"ROOT all = ({', '.join([format_shape(a)] * 6)}) tuple(r0, r1, r2, r3, r4, r5)"]
    results = run_hlo(nxcc, "\n".join(lines), level,
                      format_combiner("maximum", element) + format_combiner("minimum", element),
                      a=a, b=b, pairs=np.stack([a, b], 1))
    for (operation, expected), actual in zip(cases.items(), results):
        assert_array_equal(actual, expected, operation)
        assert_array_equal(np.signbit(actual[expected == 0]), np.signbit(expected[expected == 0]),
                           operation)
