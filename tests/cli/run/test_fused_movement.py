"""Gathers, concatenations and short rows in fused loops, each against NumPy."""
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hlo_runner import LEVELS, format_combiner, format_shape, run_hlo

DTYPES = [np.float32, np.float16, np.int8, np.int64]


def draw_integers(shape, dtype, low=0, high=8):
    """Returns small integers, on which the arithmetic of every type is exact."""
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def format_list(values):
    return "{" + ",".join(map(str, values)) + "}"


def assert_outputs(nxcc, lines, expected, computations="", **inputs):
    """`expected` maps the names of two or more instructions in `lines` to their values."""
    shapes = ", ".join(map(format_shape, expected.values()))
    text = "\n".join([*lines, f"ROOT all = ({shapes}) tuple({', '.join(expected)})"])
    for level in LEVELS:
        for name, actual in zip(expected, run_hlo(nxcc, text, level, computations, **inputs)):
            assert_array_equal(actual, expected[name], f"{name} at {level}")


def list_kernels(nxcc):
    """Returns the opcode of each kernel that m.neff runs."""
    profile = nxcc("run", "m.neff", "--random-inputs=0", "--profile").stdout
    return [line.split()[3] for line in profile.splitlines() if "%" in line]


def append_slice(lines, name, source, array, axis, start, stop, step=1):
    ranges = [(start, stop, step) if d == axis else (0, size, 1)
              for d, size in enumerate(array.shape)]
    result = array[tuple(slice(*bounds) for bounds in ranges)]
    text = format_list("[{}:{}:{}]".format(*bounds) for bounds in ranges)
    lines.append(f"{name} = {format_shape(result)} slice({source}), slice={text}")
    return result


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(5, 9, 1100), (70, 33, 13), (700, 9, 4)])
def test_concatenated_slices_along_every_axis(nxcc, dtype, shape):
    x, lines, expected = draw_integers(shape, dtype), [], {}
    for axis, size in enumerate(shape):
        lists = [[(1, size), (0, 1)], [(size - 1, size), (0, size, 2), (0, size), (1, 3)]]
        for number, slices in enumerate(lists):
            name = f"c{axis}_{number}"
            names = [f"{name}_{k}" for k in range(len(slices))]
            value = np.concatenate([append_slice(lines, piece, "x", x, axis, *bounds)
                                    for piece, bounds in zip(names, slices)], axis)
            lines += [f"{name} = {format_shape(value)} concatenate({', '.join(names)}), "
                      f"dimensions={{{axis}}}",
                      f"square_{name} = {format_shape(value)} multiply({name}, {name})"]
            expected[f"square_{name}"] = value * value
            if number:
                expected[name] = value
    assert_outputs(nxcc, lines, expected, x=x)
    assert set(list_kernels(nxcc)) == {"fusion"}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("widths", [(1, 1), (1, 1, 1), (1, 1, 1, 1), (3, 1), (2, 3, 2)])
def test_stack_of_computed_columns(nxcc, dtype, widths):
    x, lines, pieces = draw_integers((1301, sum(widths)), dtype), [], []
    for k, width in enumerate(widths):
        piece = append_slice(lines, f"s{k}", "x", x, 1, k, k + width)
        lines.append(f"p{k} = {format_shape(piece)} multiply(s{k}, s{k})")
        pieces.append(piece * piece)
    names = ", ".join(f"p{k}" for k in range(len(widths)))
    lines += [f"c = {format_shape(x)} concatenate({names}), dimensions={{1}}",
              f"d = {format_shape(x)} subtract(c, x)"]
    assert_outputs(nxcc, lines, {"d": np.concatenate(pieces, 1) - x, "p0": pieces[0]}, x=x)
    assert list_kernels(nxcc) == ["fusion"]


@pytest.mark.parametrize("dtype, index_dtype", [(np.float32, np.int32), (np.float16, np.int32),
                                                (np.int8, np.int32), (np.float32, np.int64)])
@pytest.mark.parametrize("components, channels", [(1, 1), (2, 2), (2, 3), (3, 4), (4, 5)])
def test_gather_at_computed_indices(nxcc, dtype, index_dtype, components, channels):
    """The gather has a batch dimension, and some indices are out of bounds on each side."""
    table = draw_integers((3, *(5, 6, 4, 3)[:components], channels), dtype)
    x = draw_integers((3, 411, components), index_dtype, -1, 5)
    x[0, :2, 0] = np.iinfo(np.int32).min // 2, np.iinfo(np.int32).max // 2
    weights = draw_integers((3, 411), dtype)
    starts = np.clip(x + x, 0, np.array(table.shape[1:-1]) - 1)
    windows = table[(np.arange(3)[:, None], *np.moveaxis(starts, -1, 0))]
    indexed, shape = format_list(range(1, components + 1)), format_shape(windows)
    lines = [f"indices = {format_shape(x)} add(x, x)",
             f"g = {shape} gather(table, indices), offset_dims={{2}}, "
             f"collapsed_slice_dims={indexed}, start_index_map={indexed}, index_vector_dim=2, "
             "operand_batching_dims={0}, start_indices_batching_dims={0}, "
             f"slice_sizes={format_list([1] * (components + 1) + [channels])}",
             f"w = {shape} broadcast(weights), dimensions={{0,1}}", f"y = {shape} multiply(g, w)"]
    assert_outputs(nxcc, lines, {"y": windows * weights[..., None], "g": windows},
                   table=table, x=x, weights=weights)
    assert set(list_kernels(nxcc)) == {"fusion"}


@pytest.mark.parametrize("width", [2, 3, 4, 5])
def test_transposes_and_reductions_of_short_rows(nxcc, width):
    x, y = draw_integers((4203, width), np.float32), draw_integers((width, 4203), np.float32)
    x[5, :2], x[6, -1], x[7], x[8, 0] = (np.inf, -np.inf), np.nan, -0.0, np.inf
    lines = [f"xt = {format_shape(y)} transpose(x), dimensions={{1,0}}",
             f"yt = {format_shape(x)} transpose(y), dimensions={{1,0}}", "k = f32[] constant(2)"]
    expected = {"xt": x.T, "yt": y.T}
    for name in ("add", "maximum", "minimum"):
        lines.append(f"{name}_x = f32[4203] reduce(x, k), dimensions={{1}}, to_apply={name}_f32")
        with np.errstate(invalid="ignore"):
            expected[f"{name}_x"] = getattr(np, name).reduce(x, 1, initial=2)
    assert_outputs(nxcc, lines, expected,
                   "".join(map(format_combiner, ("add", "maximum", "minimum"))), x=x, y=y)


def test_concatenated_scores_between_two_dots(nxcc):
    """The loop reads the scores outside its current rows, unlike the loop of an attention."""
    q, k = draw_integers((200, 8), np.float32), draw_integers((8, 300), np.float32)
    dims = "lhs_contracting_dims={1}, rhs_contracting_dims={0}"
    lines = [f"s = f32[200,300] dot(q, k), {dims}"]
    rolled = np.concatenate([append_slice(lines, "tail", "s", q @ k, 0, 150, 200),
                             append_slice(lines, "head", "s", q @ k, 0, 0, 150)])
    lines += ["c = f32[200,300] concatenate(tail, head), dimensions={0}",
              "w = f32[200,300] add(c, s)", f"y = f32[200,8] dot(w, v), {dims}"]
    assert_outputs(nxcc, lines, {"y": (rolled + q @ k) @ k.T, "q": q}, q=q, k=k, v=k.T.copy())


def test_pad_fills_every_border(nxcc):
    x, lines, expected = draw_integers((3, 5, 40), np.float32), ["k = f32[] constant(-1)"], {}
    rng = np.random.default_rng(0)
    for number in range(30):
        edges = rng.integers(-1, 3, (3, 2))
        value = np.pad(x, edges + 1, constant_values=-1)[1:-1, 1:-1, 1:-1]
        padding = "x".join(f"{low}_{high}" for low, high in edges)
        lines.append(f"p{number} = {format_shape(value)} pad(x, k), padding={padding}")
        expected[f"p{number}"] = value
    assert_outputs(nxcc, lines, expected, x=x)
