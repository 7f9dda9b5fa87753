"""The -O2 fast paths, each against the reference kernels or NumPy."""
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hlo_runner import LEVELS, draw_normal, format_combiner, format_shape, run_hlo

ISAS = ["portable", "avx2", "avx512_emulated", "avx512"]
AWKWARD = [0.0, -0.0, np.nan, np.inf, -np.inf, 1e-40, 3e38, 65519, 65520, 247, 2.0 ** -10, 6e-8]


def append_results(lines, results):
    """`results` are (shape, name) pairs."""
    shapes, names = (", ".join(column) for column in zip(*results))
    return "\n".join([*lines, f"ROOT all = ({shapes}) tuple({names})"])


def expect_same_bits(nxcc, text, flags="", computations="", **inputs):
    """Asserts bitwise equal results at -O0 and -O2, ignoring NaN payloads."""
    plain, fast = (run_hlo(nxcc, text, f"{level} {flags}", computations, **inputs)
                   for level in LEVELS)
    for number, (actual, expected) in enumerate(zip(fast, plain)):
        assert_array_equal(actual, expected, f"output {number}")
        assert_array_equal(np.signbit(actual[expected == 0]), np.signbit(expected[expected == 0]))


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("element, cast", [("f32", None), ("f32", "bf16"), ("f32", "fp16"),
                                           ("f32", "fp8_e4m3"), ("u32", None)])
def test_fused_elementwise_chains(nxcc, isa, element, cast):
    nxcc.env["NXCC_MAX_ISA"] = isa
    rng, shape = random.Random(0), f"{element}[37,71]"
    x, y = draw_normal(2, 37, 71) * np.float32(4)
    x[:12, :12], y[:12, :12] = np.meshgrid(AWKWARD, AWKWARD)
    binary = ["add", "subtract", "multiply"] * 2
    if element == "f32":
        binary += ["divide", "maximum", "minimum"]
    else:
        x, y = x.view(np.uint32), y.view(np.uint32)
        binary += ["and", "or", "xor", "shift-left", "shift-right-logical"]
    lines, results = [], []
    for name, value in (("k", 3), ("l", 40)):
        lines += [f"{name}0 = {element}[] constant({value})",
                  f"{name} = {shape} broadcast({name}0), dimensions={{}}"]
    for chain in range(30):
        values = ["x", "y"]
        for link in range(6):
            operands = rng.sample([values[-1], rng.choice([*values, "k", "k", "l"])], 2)
            operation = f"{rng.choice(binary)}({', '.join(operands)})"
            if element == "f32" and rng.random() < 0.2:
                operation = f"{rng.choice(['negate', 'abs', 'abs', 'sqrt'])}({values[-1]})"
            values.append(f"v{chain}_{link}")
            lines.append(f"{values[-1]} = {shape} {operation}")
        results += [(shape, values[-1]), (shape, values[rng.randrange(2, 7)])]
    flags = f"--auto-cast=all --auto-cast-type={cast}" if cast else ""
    expect_same_bits(nxcc, append_results(lines, results), flags, x=x, y=y)


@pytest.mark.parametrize("element, cast", [("f32", "bf16"), ("f32", "fp16"), ("f32", "fp8_e4m3"),
                                           ("bf16", None), ("f16", None)])
def test_function_of_one_narrow_float_as_a_table(nxcc, element, cast):
    """Also includes a function of one value per row, which is too small for a lookup table."""
    x = draw_normal(130, 2048) * np.float32(3)
    x[0, :len(AWKWARD)] = AWKWARD
    x[1, 0] = np.uint32(0x7f800001).view(np.float32)
    shape = f"{element}[130,2048]"
    lines = [f"v0 = {shape} convert(x)", f"ks = {shape} broadcast(k0), dimensions={{}}",
             "top = f32[130] reduce(x, k), dimensions={1}, to_apply=maximum_f32",
             "half = f32[130] multiply(top, top)",
             "tops = f32[130,2048] broadcast(half), dimensions={0}"]
    steps = ["multiply(@, @)", "add(@, ks)", "sqrt(@)", "subtract(@, v0)", "floor(@)",
             "divide(v0, @)", "multiply(@, ks)", "maximum(@, v1)", "add(@, v3)"]
    lines += [f"v{i + 1} = {shape} {step.replace('@', f'v{i}')}" for i, step in enumerate(steps)]
    lines = [f"k0 = {element}[] convert(k)", *lines, "wide = f32[130,2048] convert(v9)",
             "y = f32[130,2048] subtract(wide, tops)", "z = f16[130,2048] convert(v6)"]
    flags = f"--auto-cast=all --auto-cast-type={cast}" if cast else ""
    expect_same_bits(nxcc, append_results(lines, [("f32[130,2048]", "y"), ("f16[130,2048]", "z")]),
                     flags, format_combiner("maximum"), x=x, k=np.array(0.3, np.float32))


ROUNDS = """rounds {
 p = (s32[], u32[3001], u32[3001], u32[3]) parameter(0)
 i = s32[] get-tuple-element(p), index=0
 x0 = u32[3001] get-tuple-element(p), index=1
 y0 = u32[3001] get-tuple-element(p), index=2
 counts = u32[3] get-tuple-element(p), index=3
 width = u32[] constant(32)
""" + "".join(f"""
 one{n} = u32[1] slice(counts), slice={{[{n}:{n + 1}]}}
 r{n} = u32[] reshape(one{n})
 s{n} = u32[] subtract(width, r{n})
 rs{n} = u32[3001] broadcast(r{n}), dimensions={{}}
 ss{n} = u32[3001] broadcast(s{n}), dimensions={{}}
 x{n + 1} = u32[3001] add(x{n}, y{n})
 keyed{n} = u32[3001] add(x{n + 1}, rs{n})
 left{n} = u32[3001] shift-left(y{n}, rs{n})
 right{n} = u32[3001] shift-right-logical(y{n}, ss{n})
 turned{n} = u32[3001] or(left{n}, right{n})
 y{n + 1} = u32[3001] xor(x{n + 1}, turned{n})""" for n in range(3)) + """
 step = s32[] constant(1)
 next = s32[] add(i, step)
 ROOT t = (s32[], u32[3001], u32[3001], u32[3]) tuple(next, keyed2, y3, counts)
}
five {
 p = (s32[], u32[3001], u32[3001], u32[3]) parameter(0)
 i = s32[] get-tuple-element(p), index=0
 limit = s32[] constant(5)
 ROOT c = pred[] compare(i, limit), direction=LT
}
"""


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("first, counts", [(0, [13, 15, 26]), (3, [0, 7, 40])])
def test_short_loop_of_threefry_rounds(nxcc, isa, first, counts):
    nxcc.env["NXCC_MAX_ISA"] = isa
    x, y = draw_normal(2, 3001).view(np.uint32)
    state = "(s32[], u32[3001], u32[3001], u32[3])"
    expect_same_bits(nxcc, f"""first = s32[] constant({first})
        t = {state} tuple(first, x, y, counts)
        ROOT w = {state} while(t), body=rounds, condition=five""", "", ROUNDS,
                     x=x, y=y, counts=np.uint32(counts))
    profile = nxcc("run", "m.neff", "--random-inputs=1", "--output-dir=out", "--profile").stdout
    assert " while " not in profile and " compare " not in profile


@pytest.mark.parametrize("shape", [(3, 700, 24), (2, 300, 144), (5, 9, 1000), (2, 5000, 3)])
def test_broadcasts_that_repeat_from_tile_to_tile(nxcc, shape):
    x = draw_normal(*shape)
    inputs = {"x": x, "a": draw_normal(shape[0], shape[2], seed=1),
              "b": draw_normal(shape[2], seed=2),
              "c": draw_normal(shape[0], seed=3)}
    lines = [f"{name}s = {format_shape(x)} broadcast({name}), dimensions={{{dimensions}}}"
             for name, dimensions in (("a", "0,2"), ("b", "2"), ("c", "0"))]
    lines += [f"u = {format_shape(x)} subtract(x, as)", f"v = {format_shape(x)} multiply(u, bs)",
              f"w = {format_shape(x)} add(v, cs)"]
    expected = (x - inputs["a"][:, None]) * inputs["b"] + inputs["c"][:, None, None]
    assert_array_equal(run_hlo(nxcc, "\n".join(lines), "-O2", **inputs), expected)


def test_dots_that_are_not_products_of_matrices(nxcc):
    x, y, z = (draw_normal(*shape).round() for shape in [(5, 7, 3), (3, 9, 5), (3, 5, 7)])
    batch = "lhs_batch_dims={2,0}, rhs_batch_dims={0,2}"
    lines = [f"outer = f32[3,5,7,9] dot(x, y), {batch}",
             "inner = f16[5,3] dot(x, z), lhs_batch_dims={0,2}, rhs_batch_dims={1,0}, "
             "lhs_contracting_dims={1}, rhs_contracting_dims={2}"]
    expect_same_bits(nxcc,
                     append_results(lines, [("f32[3,5,7,9]", "outer"), ("f16[5,3]", "inner")]),
                     x=x, y=y, z=z)


AS_JAX_PICKS = """pick {
 a = f32[] parameter(0)
 i = s32[] parameter(1)
 b = f32[] parameter(2)
 j = s32[] parameter(3)
 better = pred[] compare(a, b), direction=BETTER
 is_nan = pred[] compare(a, a), direction=NE
 keep = pred[] or(better, is_nan)
 value = f32[] select(keep, a, b)
 tied = pred[] compare(a, b), direction=EQ
 earlier = pred[] compare(i, j), direction=LT
 wins_tie = pred[] and(tied, earlier)
 keep_index = pred[] or(keep, wins_tie)
 index = s32[] select(keep_index, i, j)
 ROOT both = (f32[], s32[]) tuple(value, index)
}
"""


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("better, start, find", [("GT", "-inf", np.argmax),
                                                 ("LT", "inf", np.argmin)])
@pytest.mark.parametrize("shape, axis", [((6, 70001), 1), ((90, 40), 0)])
def test_argmax_finds_the_first_nan_or_extreme(nxcc, level, better, start, find, shape, axis):
    x = draw_normal(*shape).round()
    lines = np.moveaxis(x, axis, 1)
    lines[1, [17, 33]], lines[2], lines[3, 5] = np.nan, float(start), -float(start)
    retained = shape[1 - axis]
    value, index = run_hlo(nxcc, f"""start = f32[] constant({start})
        zero = s32[] constant(0)
        i = s32[{shape[0]},{shape[1]}] iota(), iota_dimension={axis}
        ROOT r = (f32[{retained}], s32[{retained}]) reduce(x, i, start, zero),
        dimensions={{{axis}}},
            to_apply=pick""", level, AS_JAX_PICKS.replace("BETTER", better), x=x)
    assert_array_equal(index, find(x, axis))
    assert_array_equal(value, lines[np.arange(retained), index])


def make_transforms(x, rank):
    """Returns forward and inverse real and complex FFTs of x, with complex arithmetic between
    them."""
    full, lengths = format_shape(x)[3:], f"fft_length={{{','.join(map(str, x.shape[-rank:]))}}}"
    half = format_shape(x[..., :x.shape[-1] // 2 + 1])[3:]
    lines = [f"h = c64{half} fft(x), fft_type=RFFT, {lengths}", f"hh = c64{half} multiply(h, h)",
             f"r = f32{full} fft(hh), fft_type=IRFFT, {lengths}", f"size = f32{half} abs(h)",
             f"z = c64{full} complex(x, y)", f"f = c64{full} fft(z), fft_type=FFT, {lengths}",
             f"g = c64{full} fft(z), fft_type=IFFT, {lengths}", f"re = f32{full} real(f)",
             f"im = f32{full} imag(g)"]
    return append_results(lines, [(f"f32{half}", "size"),
                                  *((f"f32{full}", name) for name in ("r", "re", "im"))])


@pytest.mark.parametrize("isa, shape, rank", [
    ("portable", (19, 400), 1), ("avx2", (19, 512), 1),
    ("avx512_emulated", (35, 2 * 3 * 7 * 31), 1), ("avx512", (3, 10, 18), 2),
    ("avx2", (2, 5, 4, 6), 3), ("avx2", (1, 2), 1), ("avx2", (9, 45), 1)])
def test_single_precision_transforms(nxcc, isa, shape, rank):
    nxcc.env["NXCC_MAX_ISA"] = isa
    x, y = draw_normal(2, *shape)
    plain, fast = (run_hlo(nxcc, make_transforms(x, rank), level, x=x, y=y) for level in LEVELS)
    for actual, expected in zip(fast, plain):
        assert_allclose(actual, expected, 0, 2e-6 * np.abs(expected).max())


def test_infinities_spread_through_a_transform_alike(nxcc):
    x, y = draw_normal(2, 9, 64)
    x[3, 5], x[4, 0] = np.inf, np.nan
    expect_same_bits(nxcc, make_transforms(x, 1), x=x, y=y)


@pytest.mark.parametrize("left, right", [(np.int8, np.int8), (np.uint8, np.int8),
                                         (np.uint8, np.uint8)])
@pytest.mark.parametrize("size", [5, 1024, 2500])
def test_dots_of_bytes_are_exact(nxcc, left, right, size):
    def extremes(dtype, *shape):
        limits = np.iinfo(dtype)
        largest = limits.min if limits.min else limits.max
        odd = np.random.default_rng(0).random(shape) < 0.05
        return np.where(odd, limits.max - 2, largest).astype(dtype)

    x, w = extremes(left, 2, size, 9), extremes(right, 2, 11, size)
    summed = ("lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={1}, "
              "rhs_contracting_dims={2}")
    lines = [f"a = s32[2,{size},9] convert(x)", f"b = s32[2,11,{size}] convert(w)",
             f"widened = s32[2,9,11] dot(a, b), {summed}",
             f"narrow = s32[2,9,11] dot(x, w), {summed}"]
    text = append_results(lines, [("s32[2,9,11]", "widened"), ("s32[2,9,11]", "narrow")])
    for actual in run_hlo(nxcc, text, "-O2", x=x, w=w):
        assert_array_equal(actual,
                           np.einsum("bkm,bnk->bmn", x.astype(np.int64), w.astype(np.int64)))


@pytest.mark.parametrize("width", [2, 3, 4, 5, 7])
def test_fused_views_with_short_rows(nxcc, width):
    x, y = draw_normal(37, 8), draw_normal(301, 8, seed=1)
    full = f"f32[37,301,{width}]"
    text = f"""a = f32[37,{width}] slice(x), slice={{[0:37], [1:{1 + width}]}}
        b = f32[301,{width}] slice(y), slice={{[0:301], [0:{width}]}}
        down = {full} broadcast(a), dimensions={{0,2}}
        across = {full} broadcast(b), dimensions={{1,2}}
        d = {full} subtract(down, across)
        zero = f32[] constant(0)
        s = f32[37,301] reduce(d, zero), dimensions={{2}}, to_apply=add_f32
        spread = {full} broadcast(s), dimensions={{0,1}}
        ROOT r = {full} multiply(d, spread)"""
    d = x[:, None, 1:1 + width] - y[None, :, :width]
    actual = run_hlo(nxcc, text, "-O2", format_combiner("add"), x=x, y=y)
    assert_allclose(actual, d * d.sum(-1, keepdims=True), rtol=1e-5, atol=1e-5)


def make_masked_attention(element, order, queries, keys):
    full = f"f32[2,{queries},{keys}]"
    batch = "lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={2}"
    return f"""scores = {full} dot(q, k), {batch}, rhs_contracting_dims={{2}}
        mask = pred[2,{queries},{keys}] broadcast(m), dimensions={{1,2}}
        low = f32[] constant(-1e9)
        hidden = {full} broadcast(low), dimensions={{}}
        bounded = {full} tanh(scores)
        masked = {full} select(mask, {order})
        top = f32[2,{queries}] reduce(masked, low), dimensions={{2}}, to_apply=maximum_f32
        tops = {full} broadcast(top), dimensions={{0,1}}
        below = {full} subtract(masked, tops)
        e = {full} exponential(below)
        weights = {element}[2,{queries},{keys}] convert(e)
        values = {element}[2,{keys},20] convert(v)
        ROOT r = f32[2,{queries},20] dot(weights, values), {batch}, rhs_contracting_dims={{1}}"""


@pytest.mark.parametrize("element", ["f32", "bf16"])
@pytest.mark.parametrize("inverted", [False, True])
@pytest.mark.parametrize("kind", ["causal", "padded", "a blind row", "a stray", "hidden infinity"])
def test_attention_skips_only_masked_elements(nxcc, element, inverted, kind):
    queries, keys = 600, 700
    q, k, v = draw_normal(2, queries, 16), draw_normal(2, keys, 16, seed=1), draw_normal(2, keys,
                                                                                         20, seed=2)
    seen = np.tri(queries, keys, dtype=bool)
    if kind == "padded":
        seen[:, 257:] = False
    elif kind == "a blind row":
        seen[100] = False
    elif kind == "a stray":
        seen[70, 650] = True
    elif kind == "hidden infinity":
        v[1, 690, 3], k[0, 680] = np.inf, np.nan
    text = make_masked_attention(element, "hidden, bounded" if inverted else "bounded, hidden",
                                 queries, keys)
    plain, fast = (run_hlo(nxcc, text, level, format_combiner("maximum"), q=q, k=k, v=v,
                           m=seen ^ inverted)
                   for level in LEVELS)
    assert "kind=kCustom" in nxcc("show", "m.neff", "--as-stored").stdout
    assert np.isnan(plain).sum() == (queries if kind == "hidden infinity" else 0)
    assert_allclose(fast, plain, atol=1e-4 if element == "f32" else 2e-2)
