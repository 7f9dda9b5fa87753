"""Kernels against NumPy, at sizes that cross the edges of blocks, tiles and threads' shares.

Most data are small integers, so that every order of summing gives the same result.
"""
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hlo_runner import LEVELS, compile_lines, draw_normal, format_combiner, format_shape, run_hlo

pytestmark = pytest.mark.parametrize("level", LEVELS)

ARGMAX = """argmax {
 a = f32[] parameter(0)
 i = s32[] parameter(1)
 b = f32[] parameter(2)
 j = s32[] parameter(3)
 keep = pred[] compare(a, b), direction=GE
 value = f32[] select(keep, a, b)
 index = s32[] select(keep, i, j)
 ROOT both = (f32[], s32[]) tuple(value, index)
}
"""
AT_LEAST = """at_least {
 a = f32[] parameter(0)
 b = f32[] parameter(1)
 ROOT c = pred[] compare(a, b), direction=GE
}
"""
TWO_KEYS = """two_keys {
 a = s32[] parameter(0)
 b = s32[] parameter(1)
 c = f32[] parameter(2)
 d = f32[] parameter(3)
 less = pred[] compare(a, b), direction=LT
 tied = pred[] compare(a, b), direction=EQ
 more = pred[] compare(c, d), direction=GT
 decides = pred[] and(tied, more)
 ROOT first = pred[] or(less, decides)
}
"""


def draw_small(*shape, dtype="float32", seed=0):
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(dtype)


def format_list(numbers):
    return "{" + ",".join(map(str, numbers)) + "}"


def assert_cases(nxcc, level, cases, lines="", computations="", **inputs):
    """`cases` maps each operation to the array that it must give."""
    for number, (operation, expected) in enumerate(cases.items()):
        lines += f"\nr{number} = {format_shape(expected)} {operation}"
    shapes = ", ".join(map(format_shape, cases.values()))
    names = ", ".join(f"r{number}" for number in range(len(cases)))
    actual = run_hlo(nxcc, f"{lines}\nROOT all = ({shapes}) tuple({names})", level, computations,
                     **inputs)
    for (operation, expected), result in zip(cases.items(), actual if len(cases) > 1 else [actual]):
        assert_array_equal(result, expected, operation)


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64"])
def test_data_movement(nxcc, level, dtype):
    x = np.random.default_rng(0).integers(0, 250, (3, 131, 70, 5)).astype(dtype)
    cases = {f"transpose(x), dimensions={format_list(order)}": x.transpose(order)
             for order in itertools.permutations(range(4))}
    cases["reverse(x), dimensions={1,3}"] = x[:, ::-1, :, ::-1]
    cases["slice(x), slice={[1:3], [0:131:2], [3:70], [0:5]}"] = x[1:, ::2, 3:]
    cases["concatenate(x, x), dimensions={3}"] = np.concatenate([x, x], 3)
    assert_cases(nxcc, level, cases, x=x)


@pytest.mark.parametrize("dtype, element", [("float32", "f32"), ("int32", "s32"), ("uint8", "u8")])
def test_reduce_any_dimensions(nxcc, level, dtype, element):
    x = draw_small(3, 37, 2, 1100, dtype=dtype)
    cases = {f"reduce(x, zero), dimensions={format_list(axes)}, to_apply=add_{element}":
             x.sum(axes, dtype) for count in range(5)
             for axes in itertools.combinations(range(4), count)}
    assert_cases(nxcc, level, cases, f"zero = {element}[] constant(0)",
                 format_combiner("add", element), x=x)


@pytest.mark.parametrize("shape, axis", [((2, 9001), 1), ((300, 70), 1), ((70, 1100), 0)])
def test_argmax_finds_the_first(nxcc, level, shape, axis):
    x = np.random.default_rng(0).integers(0, shape[axis] // 3, shape).astype(np.float32)
    retained = shape[1 - axis]
    lines = f"""low = f32[] constant(-inf)
        none = s32[] constant(-1)
        i = s32[{shape[0]},{shape[1]}] iota(), iota_dimension={axis}
        r = (f32[{retained}], s32[{retained}]) reduce(x, i, low, none), dimensions={{{axis}}},
            to_apply=argmax"""
    assert_cases(nxcc, level, {"get-tuple-element(r), index=1": x.argmax(axis).astype(np.int32)},
                 lines,
                 ARGMAX, x=x)


@pytest.mark.parametrize("shape", [(1, 200003, 1), (3, 50, 1030), (2, 300, 3)])
def test_cumulative_sums(nxcc, level, shape):
    x, n = draw_small(*shape), shape[1]
    scan = "reduce-window(x, zero), window={{size=1x{}x1 pad=0_0x{}_{}x0_0}}, to_apply=add_f32"
    cases = {scan.format(n, n - 1, 0): x.cumsum(1),
             scan.format(n, 0, n - 1): x[:, ::-1].cumsum(1)[:, ::-1]}
    assert_cases(nxcc, level, cases, "zero = f32[] constant(0)", format_combiner("add"), x=x)


def make_windows(x, fill):
    """[batch, height, width, feature, 3, 3], for a stride of 2 and a padding of 1."""
    padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=fill)
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))[:, ::2, ::2]


@pytest.mark.parametrize("shape", [(2, 9, 11, 300), (5, 20, 601, 1)])
def test_max_pool_and_its_gradient(nxcc, level, shape):
    x = draw_small(*shape)
    taps = make_windows(x, -np.inf).reshape(*make_windows(x, 0).shape[:4], 9)
    locations = make_windows(np.arange(x.size).reshape(shape), 0).reshape(taps.shape)
    dy = draw_small(*taps.shape[:4], seed=1)
    dx = np.zeros(x.size, np.float32)
    np.add.at(dx, np.take_along_axis(locations, taps.argmax(4)[..., None], 4)[..., 0], dy)
    window = "window={size=1x3x3x1 stride=1x2x2x1 pad=0_0x1_1x1_1x0_0}"
    cases = {f"reduce-window(x, low), {window}, to_apply=maximum_f32": taps.max(4),
             f"select-and-scatter(x, dy, zero), {window}, select=at_least, scatter=add_f32":
             dx.reshape(shape)}
    assert_cases(nxcc, level, cases, "low = f32[] constant(-inf)\nzero = f32[] constant(0)",
                 format_combiner("add") + format_combiner("maximum") + AT_LEAST, x=x, dy=dy)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64"])
def test_contractions(nxcc, level, dtype):
    a, b = draw_small(2, 131, 300, dtype=dtype), draw_small(2, 261, 300, dtype=dtype, seed=1)
    x, w = draw_small(2, 13, 11, 37, dtype=dtype), draw_small(3, 3, 37, 261, dtype=dtype, seed=1)
    cases = {"dot(a, b), lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={2}, "
             "rhs_contracting_dims={2}": a @ b.transpose(0, 2, 1),
             "convolution(x, w), window={size=3x3 stride=2x2 pad=1_1x1_1}, "
             "dim_labels=b01f_01io->b01f": np.einsum("bhwiyx,yxio->bhwo", make_windows(x, 0), w)}
    assert_cases(nxcc, level, cases, a=a, b=b, x=x, w=w)


@pytest.mark.parametrize("length", [50, 3001])
def test_sort_and_topk(nxcc, level, length):
    major, minor = draw_small(3, length,
                              dtype="int32"), draw_normal(3, length).round(1) + np.float32(0)
    order = np.lexsort((-minor, major))
    best = np.argsort(-minor, kind="stable")[:, :7].astype(np.int32)
    lines = f"""s = ({format_shape(major)}, {format_shape(minor)}) sort(major, minor),
        dimensions={{1}},
            to_apply=two_keys
        t = (f32[3,7], s32[3,7]) topk(minor), k=7, largest=true"""
    cases = {"get-tuple-element(s), index=1": np.take_along_axis(minor, order, 1),
             "get-tuple-element(t), index=1": best}
    assert_cases(nxcc, level, cases, lines, TWO_KEYS, major=major, minor=minor)


@pytest.mark.parametrize("shape", [(1, 1), (6, 1024), (37, 210), (5, 10007)])
def test_fft_of_any_length(nxcc, level, shape):
    x = draw_small(*shape, dtype="float64")
    expected = np.fft.rfft2(x)
    half = format_shape(expected.real)
    real, imaginary, back = run_hlo(nxcc, f"""
        z = c128{half[3:]} fft(x), fft_type=RFFT, fft_length={format_list(shape)}
        re = {half} real(z)
        im = {half} imag(z)
        back = {format_shape(x)} fft(z), fft_type=IRFFT, fft_length={format_list(shape)}
        ROOT all = ({half}, {half}, {format_shape(x)}) tuple(re, im, back)""", level, x=x)
    assert_allclose(real + 1j * imaginary, expected, atol=1e-9)
    assert_allclose(back, x, atol=1e-12)


@pytest.mark.parametrize("axis", [1, 3])
def test_batch_norm_far_from_zero(nxcc, level, axis):
    x = draw_normal(4, 5, 67, 9) + np.float32(1000)
    ones = np.ones(x.shape[axis], np.float32)
    _, mean, variance = run_hlo(nxcc, f"""
        ROOT y = ({format_shape(x)}, {format_shape(ones)}, {format_shape(ones)})
            batch-norm-training(x, ones, ones), epsilon=0.001, feature_index={axis}""",
                                level, x=x, ones=ones)
    others = tuple({0, 1, 2, 3} - {axis})
    assert_allclose(mean, x.mean(others, np.float64), rtol=1e-6)
    assert_allclose(variance, x.var(others, np.float64), rtol=1e-5)


def test_threads_do_not_change_results(nxcc, level):
    x = draw_normal(700, 900)
    compile_lines(nxcc, """zero = f32[] constant(0)
        one = f32[] constant(1)
        noise = f32[700,900] rng(zero, one), distribution=rng_normal
        columns = f32[900] reduce(x, zero), dimensions={0}, to_apply=add_f32
        rows = f32[700] reduce(x, zero), dimensions={1}, to_apply=add_f32
        ROOT all = (f32[700,900], f32[900], f32[700]) tuple(noise, columns, rows)""",
                  level, format_combiner("add"), x=x)
    np.save(nxcc.directory / "x.npy", x)
    for threads in (1, 3):
        nxcc("run", "m.neff", "x.npy", f"--output-dir={threads}", f"--jobs={threads}")
    for name in ("output0.npy", "output1.npy", "output2.npy"):
        assert_array_equal(*(np.load(nxcc.directory / directory / name) for directory in "13"))
