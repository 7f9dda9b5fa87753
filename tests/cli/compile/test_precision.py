"""The precision flags against NumPy models of the rules in docs/precision.md."""
import numpy as np
import pytest
from hlo_runner import (LEVELS, compile_lines, draw_normal, format_combiner, round_to_format,
                        run_compiled, run_hlo)
from numpy.testing import assert_allclose, assert_array_equal

FORMATS = {"bf16": (8, 7), "fp16": (5, 10), "tf32": (8, 10), "fp8_e4m3": (4, 3, True)}
ALL = {"bf16": "--auto-cast=all", "fp16": "--auto-cast=all --auto-cast-type=fp16",
       "tf32": "--fp32-cast=all-fp32r", "fp8_e4m3": "--auto-cast=all --auto-cast-type=fp8_e4m3"}
DOT = "lhs_contracting_dims={1}, rhs_contracting_dims={0}"
EXEMPT = 'frontend_attributes={auto_cast="none"}'
NARROW_SUMS = "--disable-mixed-precision-accumulation"

pytestmark = pytest.mark.parametrize("level", LEVELS)


def assert_same_bits(actual, expected):
    assert_array_equal(actual, expected)
    assert_array_equal(np.signbit(actual) | np.isnan(actual),
                       np.signbit(expected) | np.isnan(actual))


def make_boundary_values():
    """Every bf16 and fp16 value, each point halfway between two tf32 or two fp16 values, and the
    f32 neighbours of all those. The halfway points of bf16 and fp8 are among them."""
    tf32_and_halves = (np.arange(1 << 20, dtype=np.uint32) << 12).view(np.float32)
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
    tiny = np.arange(-4096, 4096, dtype=np.float32) * np.float32(2.0 ** -25)
    bits = np.concatenate([tf32_and_halves, halves, tiny]).view(np.uint32)
    return np.concatenate([bits, bits + 1, bits - 1]).view(np.float32)


@pytest.mark.parametrize("name", FORMATS)
def test_rounding_is_exact_at_every_boundary(nxcc, level, name):
    x = make_boundary_values()
    actual = run_hlo(nxcc, f"ROOT y = f32[{x.size}] negate(x)", f"{level} {ALL[name]}", x=x)
    assert_same_bits(actual, -round_to_format(x, *FORMATS[name]))


@pytest.mark.parametrize("element", ["bf16", "f16"])
def test_only_fp8_narrows_sixteen_bit_operations(nxcc, level, element):
    bits = np.arange(1 << 16, dtype=np.uint16)
    lines = f"""h = {element}[65536] bitcast-convert(bits)
                n = {element}[65536] negate(h)
                ROOT y = f32[65536] convert(n), {EXEMPT}"""
    exact = -(bits.view(np.float16).astype(np.float32) if element == "f16" else
              (bits.astype(np.uint32) << 16).view(np.float32))
    assert_same_bits(run_hlo(nxcc, lines, f"{level} {ALL['fp8_e4m3']}", bits=bits),
                     round_to_format(exact, 4, 3, True))
    other = "fp16" if element == "bf16" else "bf16"
    assert_same_bits(run_hlo(nxcc, lines, f"{level} {ALL[other]}", bits=bits), exact)


@pytest.mark.parametrize("name", FORMATS)
def test_matmult_narrows_operands_and_nothing_else(nxcc, level, name):
    x, w = draw_normal(9, 40), draw_normal(40, 7, seed=1)
    lines = f"""d = f32[9,7] dot(x, w), {DOT}
                image = f32[9,1,40] reshape(x)
                kernel = f32[1,40,7] reshape(w)
                c = f32[9,1,7] convolution(image, kernel), window={{size=1}}, \
                    dim_labels=b0f_0io->b0f
                s = f32[9,40] add(x, x)
                ROOT t = (f32[9,7], f32[9,1,7], f32[9,40]) tuple(d, c, s)"""
    d, c, s = run_hlo(nxcc, lines, f"{level} --auto-cast=matmult --auto-cast-type={name}", x=x, w=w)
    expected = round_to_format(
        x, *FORMATS[name]).astype(np.float64) @ round_to_format(w, *FORMATS[name])
    assert np.abs(expected - x @ w).max() > 1e-3
    assert_allclose(d, expected, atol=1e-5)
    assert_allclose(c[:, 0], expected, atol=1e-5)
    assert_array_equal(s, x + x)


@pytest.mark.parametrize("name", FORMATS)
def test_all_narrows_every_operand_and_result(nxcc, level, name):
    x, y, i = draw_normal(500), draw_normal(500, seed=1), np.arange(500, dtype=np.int32) + 70001
    lines = """c = f32[] constant(0.1)
               b = f32[500] broadcast(c), dimensions={}
               p = f32[500] multiply(x, y)
               s = f32[500] add(p, b)
               less = pred[500] compare(x, y), direction=LT
               j = s32[500] add(i, i)
               wide = f64[500] convert(i)
               ROOT t = (f32[500], pred[500], s32[500], f64[500], f32[500]) \
                   tuple(s, less, j, wide, x)"""
    s, less, j, wide, same = run_hlo(nxcc, lines, f"{level} {ALL[name]}", x=x, y=y, i=i)

    def r(value):
        return round_to_format(value, *FORMATS[name])
    assert_array_equal(s, r(r(r(x) * r(y)) + r(np.float32(0.1))))
    assert_array_equal(less, r(x) < r(y))
    assert_array_equal(j, i + i)
    assert_array_equal(wide, i)
    assert_array_equal(same, r(x))


def test_type_alone_casts_nothing(nxcc, level):
    x, w = draw_normal(4, 1), draw_normal(1, 4, seed=1)
    lines = f"ROOT d = f32[4,4] dot(x, w), {DOT}"
    assert_array_equal(run_hlo(nxcc, lines, f"{level} --auto-cast-type=fp8_e4m3", x=x, w=w), x * w)


@pytest.mark.parametrize("scope", ["matmult", "all"])
def test_exempt_operation_has_f32_operands_and_result(nxcc, level, scope):
    x, w = draw_normal(4, 1), draw_normal(1, 4, seed=1)
    lines = f"""cast = f32[4,4] dot(x, w), {DOT}
                exempt = f32[4,4] dot(x, w), {DOT}, {EXEMPT}
                ROOT t = (f32[4,4], f32[4,4]) tuple(cast, exempt)"""
    cast, exempt = run_hlo(nxcc, lines, f"{level} --auto-cast={scope}", x=x, w=w)
    product = round_to_format(x) * round_to_format(w)
    assert_array_equal(cast, round_to_format(product) if scope == "all" else product)
    assert_array_equal(exempt, x * w)


def test_cast_all_applies_inside_loops(nxcc, level):
    state = "(s32[], f32[8], f32[3,8])"
    computations = f"""
        body {{
          p = {state} parameter(0)
          i = s32[] get-tuple-element(p), index=0
          v = f32[8] get-tuple-element(p), index=1
          rows = f32[3,8] get-tuple-element(p), index=2
          zero = s32[] constant(0)
          one = s32[] constant(1)
          j = s32[] add(i, one)
          square = f32[8] multiply(v, v)
          row = f32[1,8] reshape(square)
          filled = f32[3,8] dynamic-update-slice(rows, row, i, zero)
          ROOT t = {state} tuple(j, square, filled)
        }}
        more {{
          p = {state} parameter(0)
          i = s32[] get-tuple-element(p), index=0
          n = s32[] constant(3)
          ROOT r = pred[] compare(i, n), direction=LT
        }}"""
    lines = f"""zero = s32[] constant(0)
                start = {state} tuple(zero, x, rows)
                w = {state} while(start), condition=more, body=body
                ROOT r = f32[3,8] get-tuple-element(w), index=2"""
    x = draw_normal(8)
    actual = run_hlo(nxcc, lines, f"{level} --auto-cast=all", computations, x=x,
                     rows=draw_normal(3, 8))
    for row in actual:
        x = round_to_format(round_to_format(x) ** 2)
        assert_array_equal(row, x)


def test_custom_call_is_one_operation(nxcc, level):
    x = draw_normal(2000)
    lines = 'ROOT y = f32[2000] custom-call(x), custom_call_target="AwsNeuronSilu"'
    actual = run_hlo(nxcc, lines, f"{level} --auto-cast=all", x=x)
    narrow = round_to_format(x).astype(np.float64)
    # A 1-ulp error in an f32 logistic occasionally changes a rounding.
    assert np.mean(actual == round_to_format(narrow / (1 + np.exp(-narrow)))) > 0.995


def make_cancelling_rows():
    """Pairs whose products need 16 bits, and a column that cancels the first 8 of them."""
    x = 1 + np.arange(128, dtype=np.float32).reshape(128, 1) / 128
    return np.hstack([x, -round_to_format(x * x)]), np.hstack([x, np.ones_like(x)])


@pytest.mark.parametrize("element, cast", [("f32", "--auto-cast=all"), ("bf16", "")])
def test_operation_feeding_a_sum_preserves_f32_unless_disabled(nxcc, level, element, cast):
    x, y = make_cancelling_rows()
    lines = f"""a = {element}[128,2] convert(x)
                b = {element}[128,2] convert(y)
                p = {element}[128,2] multiply(a, b)
                zero = {element}[] constant(0)
                s = {element}[128] reduce(p, zero), dimensions={{1}}, to_apply=add_{element}
                sums = f32[128] convert(s)
                products = f32[128,2] convert(p)
                ROOT t = (f32[128], f32[128,2]) tuple(sums, products)"""
    adder = format_combiner("add", element)
    sums, products = run_hlo(nxcc, lines, f"{level} {cast}", adder, x=x, y=y)
    assert np.count_nonzero(sums) > 100
    assert_array_equal(sums, round_to_format((x * y).sum(1)))
    assert_array_equal(products, round_to_format(x * y))
    sums, _ = run_hlo(nxcc, lines, f"{level} {cast} {NARROW_SUMS}", adder, x=x, y=y)
    assert_array_equal(sums, 0)


def test_bf16_sum_is_rounded_once_unless_disabled(nxcc, level):
    lines = """h = bf16[3] convert(x)
               zero = bf16[] constant(0)
               s = bf16[] reduce(h, zero), dimensions={0}, to_apply=add_bf16
               ROOT y = f32[] convert(s)"""
    # Adding 0.25 to either neighbour is lost to rounding.
    x, adder = np.float32([256, 0.25, -256]), format_combiner("add", "bf16")
    assert run_hlo(nxcc, lines, level, adder, x=x) == 0.25
    assert run_hlo(nxcc, lines, f"{level} {NARROW_SUMS}", adder, x=x) == 0


def test_bf16_softmax_sums_in_f32_unless_disabled(nxcc, level):
    lines = """h = bf16[200,15] convert(x)
               s = bf16[200,15] custom-call(h), custom_call_target="AwsNeuronSoftmax", \
                   backend_config="1"
               ROOT y = f32[200,15] convert(s)"""
    x = round_to_format(draw_normal(200, 15))
    e = np.exp(x.astype(np.float64))
    once = round_to_format(e / e.sum(1, keepdims=True))
    assert np.mean(run_hlo(nxcc, lines, level, x=x) == once) > 0.995
    narrow = run_hlo(nxcc, lines, f"{level} {NARROW_SUMS}", x=x)
    assert np.mean(narrow == once) < 0.8
    assert_allclose(narrow, once, rtol=0.05)


@pytest.mark.parametrize("flags", ["", NARROW_SUMS])
def test_bf16_matmul_and_batch_norm_always_sum_in_f32(nxcc, level, flags):
    lines = f"""row = bf16[1,1024] convert(x)
                column = bf16[1024,1] reshape(row)
                d = bf16[1,1] dot(row, column), {DOT}
                one = bf16[1] constant({{1}})
                n = (bf16[1,1024], bf16[1], bf16[1]) batch-norm-training(row, one, one), \
                    epsilon=0.1, feature_index=0
                mean = bf16[1] get-tuple-element(n), index=1
                total = f32[1,1] convert(d)
                wide = f32[1] convert(mean)
                ROOT t = (f32[1,1], f32[1]) tuple(total, wide)"""
    total, mean = run_hlo(nxcc, lines, f"{level} {flags}", x=np.ones((1, 1024), np.float32))
    assert total == 1024 and mean == 1


TRANSPOSED = """t = f32[1,6] transpose(x), dimensions={1,0}
                n = f32[6,1] negate(x)
                ROOT r = (f32[1,6], f32[6,1]) tuple(t, n)"""
SPECIALS = np.array([[np.inf], [-np.inf], [np.nan], [1e5], [np.pi], [-0.0]], np.float32)


@pytest.mark.parametrize("flags, form", [
    ("--fp32-cast=matmult", (5, 10)),
    ("--fp32-cast=matmult --enable-saturate-infinity", (5, 10, True)),
    ("--fast-math fp32-cast-matmult-bf16 fast-relayout", (8, 7)),
    ("--fast-math fp32-cast-matmult-bf16 fast-relayout --enable-saturate-infinity", (8, 7, True)),
    ("--fast-math fast-relayout-fp8e4", (4, 3, True)),
    ("--enable-saturate-infinity", (8, 23, True)),
    ("--auto-cast=matmult", (8, 23)),
])
def test_transposes_round_and_saturate_and_arithmetic_does_not(nxcc, level, flags, form):
    transposed, negated = run_hlo(nxcc, TRANSPOSED, f"{flags} {level}", x=SPECIALS)
    assert_same_bits(transposed.T, round_to_format(SPECIALS, *form))
    assert_same_bits(negated, -SPECIALS)


def test_saturation_survives_a_second_rounding(nxcc, level):
    flags = f"--fast-math fp32-cast-all fast-relayout-fp32r --enable-saturate-infinity {level}"
    transposed, _ = run_hlo(nxcc, TRANSPOSED, flags, x=SPECIALS)
    assert_same_bits(transposed.T, round_to_format(SPECIALS, 8, 7, True))


def test_upcast_makes_everything_f32(nxcc, level):
    lines = """c = (bf16[2], f64[2]) constant(({0.5, 3}, {0.1, 0.2}))
               small = bf16[2] get-tuple-element(c), index=0
               large = f64[2] get-tuple-element(c), index=1
               b = bf16[2] convert(h)
               p = bf16[2] multiply(b, small)
               bits = u16[2] bitcast-convert(b)
               z = c128[2] complex(large, large)
               re = f64[2] real(z)
               ROOT t = (bf16[2], f64[2], u16[2], s32[2]) tuple(p, re, bits, i)"""
    h, i = draw_normal(2), np.array([1 << 30, 1], np.int32)
    compile_lines(nxcc, lines, f"{level} --upcast-all-to-fp32", h=h.astype(np.float16), i=i)
    p, re, bits, same = run_compiled(nxcc, h=h, i=i)
    assert p.dtype == re.dtype == np.float32
    assert_array_equal(p, h * np.float32([0.5, 3]))
    assert_array_equal(re, np.float32([0.1, 0.2]))
    assert_array_equal(bits, round_to_format(h).view(np.uint32) >> 16)
    assert_array_equal(same, i)


def test_auto_cast_narrows_again_after_the_upcast(nxcc, level):
    x = draw_normal(50)
    flags = f"{level} --upcast-all-to-fp32 --auto-cast=all"
    compile_lines(nxcc, "ROOT y = f64[50] negate(x)", flags, x=x.astype(np.float64))
    assert_array_equal(run_compiled(nxcc, x=x), -round_to_format(x))


def test_relabel_changes_only_magnitudes_above_240(nxcc, level):
    lines = """f = f8e4m3fn[256] bitcast-convert(bits)
               decoded = f32[256] convert(f)
               c = f8e4m3fn[2] constant({240, 256})
               constants = f32[2] convert(c)
               ROOT t = (f32[256], f32[2], f8e4m3fn[256]) tuple(decoded, constants, f)"""
    bits = np.arange(256, dtype=np.uint8)
    plain, _, _ = run_hlo(nxcc, lines, level, bits=bits)
    flags = f"{level} --experimental-unsafe-fp8e4m3fn-as-fp8e4m3"
    decoded, constants, same = run_hlo(nxcc, lines, flags, bits=bits)
    magnitude = bits & 0x7F
    expected = np.select([magnitude < 0x78, magnitude == 0x78],
                         [plain, np.copysign(np.inf, plain)], np.nan)
    assert plain[0x7E] == 448
    assert_array_equal(decoded, expected)
    assert_array_equal(constants, [240, np.inf])
    assert_array_equal(same.view(np.uint8), bits)


def test_log_lists_what_was_cast(nxcc, level):
    lines = f"""a = f32[2,2] dot(x, x), {DOT}, \
                    metadata={{op_name="net/query" source_file="net.py" source_line=3}}
                ROOT spared = f32[2,2] dot(a, x), {DOT}, {EXEMPT}"""
    compile_lines(nxcc, lines, f"{level} --auto-cast=matmult --auto-cast-type=fp16",
                  x=draw_normal(2, 2))
    log = (nxcc.directory / "log-neuron-cc.txt").read_text()
    assert "cast to fp16: a (net/query at net.py:3)" in log
    assert "operations cast: 1, dot 1" in log and "spared" not in log


@pytest.mark.parametrize("flags, precision, is_cast", [
    ("--auto-cast=matmult", "highest", False),
    ("--auto-cast=all --compiler-version=2.29", "highest", False),
    ("--auto-cast=matmult", "high", True),
    ("--auto-cast=matmult --compiler-version=2.28", "highest", True),
])
def test_highest_precision_dot_is_not_cast_from_2_29(nxcc, level, flags, precision, is_cast):
    x, w = draw_normal(9, 40), draw_normal(40, 7, seed=1)
    lines = f"ROOT d = f32[9,7] dot(x, w), {DOT}, operand_precision={{{precision},{precision}}}"
    expected = round_to_format(x, 8, 7) @ round_to_format(w, 8, 7) if is_cast else x @ w
    assert_allclose(run_hlo(nxcc, lines, f"{level} {flags}", x=x, w=w), expected, atol=1e-5)
