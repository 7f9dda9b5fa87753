"""Elementwise steps and reductions. Operands are first brought into each function's domain."""
import math

import numpy as np

from . import intervals, layout
from .builder import FLOATS, make_exact, format_list

FUNCTION_ULPS = 4  # what vector maths libraries promise
# Monotonic functions: how to compute each, and whether its argument must be positive.
FUNCTIONS = {
    "exponential": (np.exp, False),
    "exponential-minus-one": (np.expm1, False),
    "tanh": (np.tanh, False),
    "logistic": (lambda x: 1 / (1 + np.exp(-x)), False),
    "erf": (np.vectorize(math.erf, otypes=[float]), False),
    "log": (np.log, True),
    "log-plus-one": (np.log1p, True),
    "sqrt": (np.sqrt, True),
    "rsqrt": (lambda x: 1 / np.sqrt(x), True),
}
STAIRCASES = {"floor": np.floor, "ceil": np.ceil, "round-nearest-even": np.rint, "sign": np.sign}
ROUNDED = {"add": np.add, "subtract": np.subtract, "multiply": np.multiply}
EXTREMES = {"maximum": np.maximum, "minimum": np.minimum, "or": np.maximum, "and": np.minimum}
BITWISE = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}


def apply_binary(c, opcode, x, y):
    def rule(a, b):
        if opcode in ROUNDED:
            return intervals.arithmetic(a.dtype, *intervals.bound_monotonic(ROUNDED[opcode], a, b))
        if opcode == "divide" and a.dtype == "s32":
            return intervals.bound_monotonic(lambda p, q: np.trunc(p / q), a, b)
        if opcode == "divide":  # perhaps as a product with the reciprocal
            return intervals.approximate(a.dtype, *intervals.bound_monotonic(np.divide, a, b), 2)
        if opcode in BITWISE and a.dtype == "s32":
            return intervals.bitwise(BITWISE[opcode], a, b)
        if opcode == "xor":
            return intervals.bound_compare("NE", a, b)
        return intervals.bound_monotonic(EXTREMES[opcode], a, b)
    return c.op(x.dtype, opcode, [x, y], rule)


def function(c, opcode, x):
    def rule(a):
        ends = FUNCTIONS[opcode][0](a.lo), FUNCTIONS[opcode][0](a.hi)
        return intervals.approximate(a.dtype, np.minimum(*ends), np.maximum(*ends), FUNCTION_ULPS)
    return c.op(x.dtype, opcode, [x], rule)


def apply_convert(c, x, dtype):
    if dtype == x.dtype:
        return x
    x = limit_magnitude(c, x, 1000) if dtype in ("f16", "s32") else x
    return c.op(dtype, "convert", [x], lambda a: intervals.bound_convert(dtype, a))


def apply_compare(c, direction, x, y):
    return c.op("pred", "compare", [x, y], lambda a, b: intervals.bound_compare(direction, a, b),
                f"direction={direction}")


def apply_select(c, predicate, x, y):
    return c.op(x.dtype, "select", [predicate, x, y], intervals.bound_select)


def apply_clamp(c, x, limit):
    bounds = [c.constant(x.dtype, n) if c.chance(0.5) else c.splat(x, n) for n in (-limit, limit)]
    return c.monotonic("clamp", [bounds[0], x, bounds[1]], lambda low, a, high: a.clip(low, high))


def limit_magnitude(c, x, limit):
    """Bounds a value by scaling, which preserves more information than clamping."""
    if x.bound() <= limit:
        return x
    if x.dtype == "s32":
        return apply_clamp(c, x, limit)
    scale = 2.0 ** -min(math.ceil(math.log2(x.bound() / limit)), 14)
    return limit_magnitude(c, apply_binary(c, "multiply", x, c.splat(x, scale)), 1.01 * limit)


def make_positive(c, x):
    return apply_binary(c, "add", c.op(x.dtype, "abs", [x], intervals.absolute), c.splat(x, 1))


def to_numeric(c, x):
    return apply_convert(c, x, c.random.choice(["f32", "s32"])) if x.dtype == "pred" else x


def to_floating(c, x):
    return x if x.dtype in FLOATS else apply_convert(c, x, "f32")


def iota(c, dtype, shape, axis):
    ones = [n if d == axis else 1 for d, n in enumerate(shape)]
    counts = np.broadcast_to(np.arange(shape[axis]).reshape(ones) * 1.0, shape)
    counts = intervals.round_to_type(counts, dtype) if dtype in FLOATS else counts
    return c.add(make_exact(dtype, counts), "iota", "", f"iota_dimension={axis}")


def draw_operand(c, x):
    """A value of the same type and shape, in one of the forms that fusion reads differently."""
    form = c.random.choice(["earlier"] * 3 + ["broadcast"] * 3 + ["iota", "view", "slice", "new"])
    previous = [value for value in c.pool if value.shape == x.shape]
    if form == "earlier" and previous:
        return apply_convert(c, c.random.choice(previous), x.dtype)
    if form == "broadcast":
        axes = layout.draw_axes(c, x.rank)
        return c.broadcast(c.fresh(x.dtype, [x.shape[d] for d in axes]), x.shape, axes)
    if form == "iota" and x.rank and x.dtype != "pred":
        return iota(c, x.dtype, x.shape, c.random.randrange(x.rank))
    if form == "view":
        order = c.random.sample(range(x.rank), x.rank)
        source = c.fresh(x.dtype, [x.shape[order.index(d)] for d in range(x.rank)])
        return layout.apply_transpose(c, source, order)
    if form == "slice" and x.rank:
        source = c.fresh(x.dtype, [*x.shape[:-1], x.shape[-1] + 3])
        ranges = [slice(0, n) for n in x.shape[:-1]] + [slice(1, x.shape[-1] + 1)]
        return layout.apply_slice(c, source, ranges)
    return c.fresh(x.dtype, x.shape)


def combine(c, x):
    if x.dtype == "pred":
        return apply_binary(c, c.random.choice(list(BITWISE)), x, draw_operand(c, x))
    opcodes = [*ROUNDED, *ROUNDED, "maximum", "minimum", "divide"] + [*BITWISE] * (x.dtype == "s32")
    opcode = c.random.choice(opcodes)
    identity = c.splat(x, c.random.choice([0, 1, -1, 2])) if c.chance(0.1) else None
    x, y = c.random.sample([limit_magnitude(c, x, 200),
                            limit_magnitude(c, identity or draw_operand(c, x), 200)], 2)
    return apply_binary(c, opcode, x, make_positive(c, y) if opcode == "divide" else y)


def unary(c, x):
    if x.dtype == "pred":
        return c.op("pred", "not", [x], lambda a: (1 - a.hi, 1 - a.lo))
    opcode = c.random.choice(["abs", "negate", "clamp"] + [*STAIRCASES] * (x.dtype in FLOATS))
    if opcode == "abs":
        return c.op(x.dtype, opcode, [x], intervals.absolute)
    if opcode == "negate":
        return c.op(x.dtype, opcode, [x], lambda a: (-a.hi, -a.lo))
    return apply_clamp(c, x, 2) if opcode == "clamp" else c.monotonic(opcode, [x],
                                                                      STAIRCASES[opcode])


def transcendental(c, x):
    if c.module.whole_numbers and c.chance(0.8):
        return combine(c, x)
    x = limit_magnitude(c, to_floating(c, x), 8)
    opcode = c.random.choice([*FUNCTIONS, "sine", "cosine"])
    if opcode in FUNCTIONS:
        return function(c, opcode, make_positive(c, x) if FUNCTIONS[opcode][1] else x)
    wave = np.sin if opcode == "sine" else np.cos
    return c.op(x.dtype, opcode, [x], lambda a: intervals.periodic(a.dtype, wave, a))


def convert(c, x):
    return apply_convert(c, x, c.random.choice(["f32", "f32", "bf16", "f16", "s32", "pred"]))


def select(c, x):
    if x.dtype == "pred":
        x, predicate = c.fresh(c.random.choice([*FLOATS, "s32"]), x.shape), x
    else:
        predicate = apply_compare(c, c.random.choice(["LT", "LE", "GT", "GE", "EQ", "NE"]), x,
                                  draw_operand(c, x))
        c.pool.append(predicate)
    return apply_select(c, predicate, *c.random.sample([x, draw_operand(c, x)], 2))


def apply_reduce(c, opcode, x, axes):
    attributes = f"dimensions={format_list(axes)}, to_apply={c.module.combiner(opcode, x.dtype)}"
    if opcode != "add":
        lowest = {"pred": 0, "s32": -2**31}.get(x.dtype, -math.inf)
        highest = {"pred": 1, "s32": 2**31 - 1}.get(x.dtype, math.inf)
        start = c.constant(x.dtype, lowest if EXTREMES[opcode] is np.maximum else highest)
        return c.monotonic("reduce", [x, start],
                           lambda a, _: EXTREMES[opcode].reduce(a, tuple(axes)), attributes)
    terms = math.prod(x.shape[d] for d in axes)
    if x.dtype in ("f16", "s32"):
        x = limit_magnitude(c, x, 30000 / terms if x.dtype == "f16" else 1000)
    return c.op(x.dtype, "reduce", [x, c.constant(x.dtype, 0)],
                lambda a, _: intervals.bound_sum(a.dtype, lambda v: v.sum(tuple(axes)), terms, a),
                attributes)


def draw_reduction_axes(c, x):
    """Returns random reduction axes: rows, columns, all, or any subset."""
    all_items = list(range(x.rank))
    return c.random.choice([all_items[-1:], all_items[-1:], all_items[-2:], all_items[:1],
                            all_items,
                            layout.draw_axes(c, x.rank, 1)])


def draw_reduction(c, x, axes):
    opcodes = ["and", "or"] if x.dtype == "pred" else ["add", "add", "maximum", "minimum"]
    return apply_reduce(c, c.random.choice(opcodes), x, axes)


def reduce(c, x):
    return draw_reduction(c, x, draw_reduction_axes(c, x))


def broadcast_reduced(c, statistic, x, axes):
    """Broadcasts to the shape of `x`, sometimes through a dimension of 1, as frameworks do."""
    c.pool.append(statistic)
    if c.chance(0.5):
        retained = layout.apply_reshape(c, statistic,
                                        [1 if d in axes else n for d, n in enumerate(x.shape)])
        statistic = layout.apply_reshape(c, retained, statistic.shape)
    return c.broadcast(statistic, x.shape, [d for d in range(x.rank) if d not in axes])


def recentre(c, x):
    x = to_numeric(c, x)
    axes = draw_reduction_axes(c, x)
    return apply_binary(c, "subtract", x, broadcast_reduced(c, draw_reduction(c, x, axes), x, axes))


def softmax_along(c, x, axes):
    shifted = apply_binary(c, "subtract", x,
                           broadcast_reduced(c, apply_reduce(c, "maximum", x, axes), x, axes))
    powers = function(c, "exponential", shifted)
    return apply_binary(c, "divide", powers,
                        broadcast_reduced(c, apply_reduce(c, "add", powers, axes), x, axes))


def softmax(c, x):
    return softmax_along(c, limit_magnitude(c, to_floating(c, x), 3), draw_reduction_axes(c, x))


def layer_norm(c, x):
    x = limit_magnitude(c, to_floating(c, x), 8)
    axes = draw_reduction_axes(c, x)

    def mean(value):
        total = apply_reduce(c, "add", value, axes)
        count = min(math.prod(x.shape[d] for d in axes), 60000)  # within f16
        return apply_binary(c, "divide", total, c.splat(total, count))

    if c.chance(0.7):
        x = apply_binary(c, "subtract", x, broadcast_reduced(c, mean(x), x, axes))
    squares = c.op(x.dtype, "multiply", [x, x], lambda a, _: intervals.arithmetic(
        a.dtype, *np.square(intervals.absolute(a))))
    variance = mean(squares)
    scale = function(c, "rsqrt", apply_binary(c, "add", variance, c.splat(variance, 0.25)))
    return apply_binary(c, "multiply", x, broadcast_reduced(c, scale, x, axes))


def duplicate(c, x):
    """Emits identical or nearly identical instructions, to test common subexpression
    elimination."""
    x = limit_magnitude(c, to_numeric(c, x), 100)
    y = limit_magnitude(c, draw_operand(c, x), 100)
    second = apply_binary(c, "subtract", *c.random.sample([x, y], 2))
    return apply_binary(c, "multiply", apply_binary(c, "subtract", x, y), second)


ELEMENTWISE = [combine] * 5 + [unary, unary, transcendental, transcendental, convert, select,
                               select, duplicate]
ROWWISE = [recentre, recentre, softmax, layer_norm]
