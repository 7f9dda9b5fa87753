"""Elementwise operations, comparisons and conversions.

The checker treats -0 and +0 as equal and a compiler may skip a float narrowing
that is widened again, so signs and narrow floats are exposed as integer bits.
"""

import jax.numpy as jnp
import numpy as np
from jax import lax

from corpus import BF16, ELEMENTWISE, EXACT, F16, F64, Suite

suite = Suite()
case = suite.case

nan, inf = np.nan, np.inf
f32, bf16 = jnp.float32, jnp.bfloat16
SPECIAL = np.array([nan, inf, -inf, 0.0, -0.0, 1.0, -1.0, 2.5, -2.5], "float32")
INTS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
COMPARISONS = (lax.eq, lax.ne, lax.lt, lax.le, lax.gt, lax.ge)
cast = lax.convert_element_type


def sign_bit(x):
    return jnp.signbit(x) & ~jnp.isnan(x)


def bit_pattern(x):
    """The bits of a float, with every NaN mapped to 1."""
    unsigned = np.dtype(f"uint{8 * x.dtype.itemsize}")
    return jnp.where(x != x, unsigned.type(1), lax.bitcast_convert_type(x, unsigned))


def all_pairs(a, b):
    return np.meshgrid(a, b, indexing="ij")


def int_edges(dtype):
    info = np.iinfo(dtype)
    expected = (
        info.min,
        info.min + 1,
        -7,
        -2,
        -1,
        0,
        1,
        2,
        3,
        100,
        info.max // 2 + 1,
        info.max - 1,
        info.max,
    )
    return np.array(sorted({v for v in expected if v >= info.min}), dtype)


def unary_case(name, op, low, high, extremes):
    @case(ELEMENTWISE, name=name)
    def _(g):
        def program(x, edge):
            return op(x), op(edge), sign_bit(op(edge))

        return program, g.uniform(low, high, 7, 19), np.append(SPECIAL, np.float32(extremes))


unary_case("exponential", lax.exp, -12, 12, [80, 100, -200])
unary_case("exponential_minus_one", lax.expm1, -4, 4, [80, 100, -200])
unary_case("log", lax.log, 0.01, 40, [1e-30, 1e30])
unary_case("log_plus_one", lax.log1p, -0.95, 9, [1e30])
unary_case("sqrt", lax.sqrt, 0, 90, [1e-30, 1e30])
unary_case("rsqrt", lax.rsqrt, 0.01, 90, [1e-30, 1e30])
unary_case("cbrt", lax.cbrt, -90, 90, [-27, 1e30])
unary_case("sine", lax.sin, -7, 7, [100, -1000, 30000])
unary_case("cosine", lax.cos, -7, 7, [100, -1000, 30000])
unary_case("tan", lax.tan, -1.4, 1.4, [4, -100])
unary_case("tanh", lax.tanh, -6, 6, [20, -100, 1e30])
unary_case("erf", lax.erf, -4, 4, [10, -1e30])


@case(ELEMENTWISE)
def accuracy_near_zero(g):
    """Ratios, so that exp(x) - 1 and log(1 + x) cannot hide below atol."""
    x = (np.geomspace(1e-12, 0.1, 23) * [[1], [-1]]).astype("float32")
    return lambda x: [op(x) / x for op in (lax.expm1, lax.log1p, lax.tanh, lax.sin, lax.erf)], x


@case(ELEMENTWISE)
def decomposed_trigonometry(g):
    def program(x):
        return (
            lax.asin(x),
            lax.acos(x),
            lax.atan(4 * x),
            lax.sinh(3 * x),
            lax.cosh(3 * x),
            lax.asinh(5 * x),
            lax.acosh(3 + x),
            lax.atanh(x),
        )

    return program, g.uniform(-0.95, 0.95, 5, 9)


@case(ELEMENTWISE._replace(rtol=1e-4, atol=2e-5))
def decomposed_special_functions(g):
    def program(x, y):
        return (
            lax.erfc(2 * x),
            lax.erf_inv(x),
            lax.lgamma(y),
            lax.digamma(y),
            lax.exp2(y),
            lax.logistic(9 * x),
        )

    return program, g.uniform(-0.95, 0.95, 5, 9), g.uniform(0.6, 8, 3, 7)


@case()
def abs_negate_sign_is_finite(g):
    def program(x):
        return (
            [bit_pattern(op(x)) for op in (lax.abs, lax.neg, lax.sign)],
            lax.sign(x),
            lax.is_finite(x),
        )

    return program, np.append(SPECIAL, g.normal(14))


@case()
def rounding(g):
    def program(x):
        results = (
            lax.floor(x),
            lax.ceil(x),
            lax.round(x, lax.RoundingMethod.AWAY_FROM_ZERO),
            lax.round(x, lax.RoundingMethod.TO_NEAREST_EVEN),
        )
        return results, [sign_bit(r) for r in results]

    hard = np.float32(
        [0.3, 0.49999997, 0.5, 0.50000006, 1.5, 3.5, 4.5, 8388607.5, 8388609, 3e9, 1e30]
    )
    return program, np.concatenate([SPECIAL, hard, -hard, g.normal(16, scale=9)])


@case(ELEMENTWISE)
def arithmetic_f32(g):
    return (
        lambda a, b: (a + b, a - b, a * b, a / b, lax.max(a, b), lax.min(a, b)),
        g.normal(3, 5, 37),
        g.normal(3, 5, 37),
    )


@case(ELEMENTWISE)
def arithmetic_special_values(g):
    def program(a, b):
        results = a + b, a - b, a * b, a / b
        return results, [sign_bit(r) for r in results]

    return program, *all_pairs(SPECIAL, SPECIAL[:-1])


@case()
def identities_that_do_not_hold(g):
    """x - x, x * 0, x / x and x == x are not constants for NaN and infinity."""
    return lambda x: (x - x, x * 0, x / x, x == x, x != x, x >= x), SPECIAL[:7]


@case()
def maximum_minimum_nan(g):
    return lambda a, b: (lax.max(a, b), lax.min(a, b), lax.max(a, f32(0))), *all_pairs(
        SPECIAL, SPECIAL[:-1]
    )


@case(ELEMENTWISE)
def power(g):
    exponents = np.float32([nan, inf, -inf, 0, 1, -1, 2, 3, -3, 0.5, -1.5])
    return (
        lambda a, b, c, d: (lax.pow(a, b), lax.pow(c, d), a**3, a**-2, a**0.5, 2.0**b),
        g.uniform(0.1, 5, 5, 7),
        g.uniform(-3, 3, 5, 7),
        *all_pairs(SPECIAL, exponents),
    )


def binary_case(name, op, tolerance):
    @case(tolerance, name=name)
    def _(g):
        return (
            lambda a, b, c, d: (op(a, b), op(c, d), sign_bit(op(c, d))),
            g.normal(5, 11, scale=20),
            g.normal(5, 11, scale=3),
            *all_pairs(SPECIAL, SPECIAL[:-1]),
        )


binary_case("atan2", lax.atan2, ELEMENTWISE)
binary_case("remainder_float", lax.rem, EXACT)


@case()
def select_and_clamp(g):
    def program(p, scalar, x, y, low, i):
        return (
            lax.select(p, x, y),
            lax.select(scalar, x, y),
            lax.select(p, i, -i),
            lax.select(p, i > 0, y > 0),
            lax.clamp(f32(-0.5), x, f32(0.75)),
            lax.clamp(low, x, low + 1),
            lax.clamp(-3, i, 4),
        )

    x = g.normal(5, 7)
    x[1, :3] = nan, inf, -inf
    return (
        program,
        g.bools(5, 7),
        np.False_,
        x,
        g.normal(5, 7),
        g.ints(-2, 1, 5, 7, dtype="float32"),
        g.ints(-9, 9, 5, 7),
    )


def mixed_math(a, b):
    positive = lax.abs(b) + 0.5
    return (
        a + b,
        a - b,
        a * b,
        a / positive,
        lax.max(a, b),
        lax.exp(a),
        lax.log(positive),
        lax.tanh(a),
        lax.sqrt(positive),
        lax.rsqrt(positive),
        lax.sin(a),
        lax.cos(a),
        lax.pow(positive, a),
        -a,
    )


@case(F16)
def math_f16(g):
    return (
        mixed_math,
        g.uniform(-2, 2, 5, 13, dtype="float16"),
        g.uniform(-2, 2, 5, 13, dtype="float16"),
    )


@case(BF16)
def math_bf16(g):
    return (
        lambda a, b: [cast(r, f32) for r in mixed_math(cast(a, bf16), cast(b, bf16))],
        g.uniform(-2, 2, 5, 13),
        g.uniform(-2, 2, 5, 13),
    )


@case(F64, x64=True)
def math_f64(g):
    return (
        lambda a, b: (
            mixed_math(a, b),
            lax.expm1(a),
            lax.log1p(b * b),
            lax.atan2(a, b),
            lax.floor(9 * a),
        ),
        g.normal(5, 13, dtype="float64"),
        g.normal(5, 13, dtype="float64"),
    )


def integer_case(dtype):
    @case(name=f"integer_arithmetic_{dtype}", x64=dtype.endswith("64"))
    def _(g):
        """Wraparound, division by zero and MIN / -1."""

        def program(a, b):
            signed = (lax.abs(a),) if dtype[0] == "i" else ()
            return (
                a + b,
                a - b,
                a * b,
                lax.div(a, b),
                lax.rem(a, b),
                lax.max(a, b),
                lax.min(a, b),
                -a,
                lax.sign(a),
                signed,
            )

        return program, *all_pairs(np.append(int_edges(dtype), g.bits(dtype, 2)), int_edges(dtype))


def shift_case(width):
    @case(name=f"shifts_{width}bit", x64=width == 64)
    def _(g):
        """Includes negative amounts and amounts of the width or more."""

        def program(*pairs):
            shifts = lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic
            return [op(a, b) for a, b in pairs for op in shifts]

        amounts = np.array([0, 1, 3, width - 1, width, width + 1, 127, -1, -128])
        return program, *(
            all_pairs(int_edges(t), amounts.astype(t)) for t in (f"int{width}", f"uint{width}")
        )


for dtype in INTS:
    integer_case(dtype)
for width in (8, 16, 32, 64):
    shift_case(width)


@case()
def integer_division_by_constants(g):
    def program(a, u):
        return (
            [op(a, np.int32(d)) for d in (1, -1, 4, -8, 7) for op in (lax.div, lax.rem)],
            [op(u, np.uint32(d)) for d in (16, 7) for op in (lax.div, lax.rem)],
            a // 3,
            a % -5,
        )

    return program, np.append(int_edges("int32"), g.bits("int32", 9)), int_edges("uint32")


@case(x64=True)
def bitwise(g):
    return (
        lambda *pairs: [(a & b, a | b, a ^ b, ~a) for a, b in pairs],
        (g.bools(3, 7), g.bools(3, 7)),
        *((g.bits(t, 3, 7), g.bits(t, 3, 7)) for t in ("int8", "uint16", "int32", "uint64")),
    )


@case(x64=True)
def count_bits(g):
    return lambda *xs: [(lax.population_count(x), lax.clz(x)) for x in xs], *map(int_edges, INTS)


@case(x64=True)
def compare_float(g):
    return (
        lambda *pairs: [op(a, b) for a, b in pairs for op in COMPARISONS],
        *(
            all_pairs(SPECIAL.astype(t), SPECIAL[:-1].astype(t))
            for t in ("float16", "float32", "float64")
        ),
    )


@case(x64=True)
def compare_integer(g):
    return (
        lambda *pairs: [op(a, b) for a, b in pairs for op in COMPARISONS],
        (g.bools(3, 7), g.bools(3, 7)),
        *(all_pairs(int_edges(t), int_edges(t)[1:]) for t in ("int8", "uint32", "int64", "uint64")),
    )


@case(x64=True)
def convert_signed_to_integer(g):
    return lambda *xs: [cast(x, t) for x in xs for t in INTS + ("bool",) if t != x.dtype], *map(
        int_edges, INTS[:4]
    )


@case(x64=True)
def convert_unsigned_to_integer(g):
    return lambda *xs: [cast(x, t) for x in xs for t in INTS + ("bool",) if t != x.dtype], *map(
        int_edges, INTS[4:]
    )


@case(x64=True)
def convert_from_pred(g):
    return (
        lambda p: (
            [cast(p, t) for t in INTS + ("float16", "float32", "float64")],
            bit_pattern(cast(p, bf16)),
        ),
        g.bools(3, 7),
    )


@case(x64=True)
def convert_integer_to_float(g):
    def program(*xs):
        return [
            (cast(x, "float16"), cast(x, f32), cast(x, "float64"), bit_pattern(cast(x, bf16)))
            for x in xs
        ]

    ties = np.array([257, 259, 2049, 2051, 65519, 65520, 16777217, 16777219])
    return program, *(np.append(int_edges(t), ties.astype(t)) for t in INTS)


def float_to_integer_case(dtype):
    @case(name=f"convert_{np.dtype(dtype).name}_to_integer", x64=True)
    def _(g):
        """Truncates towards zero, saturates, and sends NaN to 0."""
        values = np.array(
            [
                0.5,
                0.99,
                1.5,
                127.5,
                128,
                129,
                255.5,
                256,
                32767,
                32768,
                65535,
                65536,
                2147483520,
                2**31,
                2**32,
                5e9,
                2.0**63,
                1e19,
                2.0**64,
                1e30,
            ]
        )
        with np.errstate(over="ignore"):
            x = np.concatenate([SPECIAL, values, -values]).astype(dtype)
        x = x.astype("float32") if dtype == bf16 else x
        return lambda x: [cast(cast(x, dtype), t) for t in INTS + ("bool",)], x


for dtype in ("float16", bf16, "float32", "float64"):
    float_to_integer_case(dtype)


def rounding_probes(dtype):
    """f32 values on, and one step either side of, the rounding boundaries of a narrower type."""
    info = jnp.finfo(dtype)
    eps, root = float(info.eps), float(info.max)
    step = eps * 2.0 ** np.floor(np.log2(root))
    points = [1 + eps / 2, 1 + 3 * eps / 2, 2 - eps / 2, root, root + step / 2]
    if dtype != bf16:
        points += [k * float(info.smallest_subnormal) for k in (0.5, 1, 1.5, 2.5)] + [
            float(info.tiny),
            1e30,
        ]
    points = np.float32(points)
    near = np.concatenate([points, np.nextafter(points, f32(0)), np.nextafter(points, f32(inf))])
    return np.concatenate([SPECIAL, near, -near]).astype("float32")


def narrow_float_case(name, dtype):
    @case(name=f"convert_{name}")
    def _(g):
        """Narrowing rounds to nearest even; widening is exact."""
        codes = (
            np.arange(256, dtype="uint8")
            if np.dtype(dtype).itemsize == 1
            else g.bits("uint16", 301)
        )
        if dtype == bf16:
            codes |= np.uint16(0x80)  # no f32 subnormals
        return (
            lambda x, codes: (
                bit_pattern(cast(x, dtype)),
                cast(lax.bitcast_convert_type(codes, dtype), f32),
            ),
            np.append(rounding_probes(dtype), g.normal(40, scale=5)),
            codes,
        )


narrow_float_case("f16", jnp.float16)
narrow_float_case("bf16", bf16)
narrow_float_case("f8e4m3fn", jnp.float8_e4m3fn)
narrow_float_case("f8e5m2", jnp.float8_e5m2)


@case()
def convert_between_narrow_floats(g):
    types = jnp.float16, bf16, jnp.float8_e4m3fn, jnp.float8_e5m2

    def program(i, *codes):
        values = [lax.bitcast_convert_type(c, t) for c, t in zip(codes, types)]
        return (
            [bit_pattern(cast(v, t)) for v in values for t in types if t != v.dtype],
            [(bit_pattern(cast(i, v.dtype)), cast(v, "int8")) for v in values[2:]],
        )

    x = np.append(SPECIAL, g.normal(60) * np.geomspace(1e-4, 1e4, 60))
    every_byte = np.arange(256, dtype="uint8")
    return (
        program,
        g.ints(-300, 300, 33),
        *(x.astype(t).view("uint16") for t in types[:2]),
        every_byte,
        every_byte,
    )


@case(x64=True)
def convert_f64(g):
    def program(x, single, half):
        return (
            cast(x, f32),
            cast(x, "float16"),
            bit_pattern(cast(x, bf16)),
            cast(single, "float64"),
            cast(half, "float64"),
        )

    x = np.concatenate(
        [
            SPECIAL,
            [1 + 2.0**-24, 1 + 3 * 2.0**-24, 1e300, -1e300, 1e-300],
            g.normal(21, dtype="float64"),
        ]
    )
    return (
        program,
        x,
        np.append(SPECIAL, g.normal(8)),
        np.append(SPECIAL, g.normal(8)).astype("float16"),
    )


@case(x64=True)
def bitcast_same_width(g):
    to = lax.bitcast_convert_type
    return (
        lambda x, d, h, i: (
            to(x, "int32"),
            to(to(x, "uint32") ^ np.uint32(1 << 31), f32),
            to(d, "uint64"),
            to(h, "int16"),
            to(i, "uint8"),
        ),
        g.normal(3, 7),
        g.normal(5, dtype="float64"),
        g.normal(2, 5, dtype="float16"),
        g.bits("int8", 9),
    )


@case(x64=True)
def bitcast_other_width(g):
    to = lax.bitcast_convert_type
    return (
        lambda x, b, w: (
            to(x, "uint8"),
            to(x, "int16"),
            to(b, "int32"),
            to(w, "uint64"),
            to(w[0, 0], "uint16"),
        ),
        g.normal(3, 5),
        g.bits("uint8", 3, 7, 4),
        g.bits("uint32", 5, 2),
    )


@case()
def reduce_precision(g):
    x = np.concatenate(
        [rounding_probes(jnp.float16), rounding_probes(bf16), g.normal(31, scale=30)]
    )
    return lambda x: [
        lax.reduce_precision(x, e, m)
        for e, m in ((8, 7), (5, 10), (8, 10), (4, 3), (5, 2), (8, 23))
    ], x


@case(ELEMENTWISE)
def complex_arithmetic(g):
    def program(a, b, c, d):
        z, w = lax.complex(a, b), lax.complex(c, d)
        return [(r.real, r.imag) for r in (z + w, z * jnp.conj(w), z / w, jnp.exp(z))], jnp.abs(z)

    return (
        program,
        g.uniform(-1, 1, 3, 7),
        g.uniform(-1, 1, 3, 7),
        g.uniform(0.5, 1.5, 3, 7),
        g.uniform(-1, 1, 3, 7),
    )
