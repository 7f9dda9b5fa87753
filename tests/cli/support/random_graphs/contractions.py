"""Dots, attention, convolutions and pooling."""
import itertools
import math

import numpy as np

from . import arithmetic, intervals, layout
from .builder import MAX_ELEMENTS, format_list

MOST_PRODUCTS = 20_000_000


def draw_result_type(c, x):
    return "f32" if x.dtype in ("bf16", "f16") and c.chance(0.3) else x.dtype


def draw_factor(c, x):
    return arithmetic.limit_magnitude(c, arithmetic.to_numeric(c, x), 4)


def apply_dot(c, x, y, batch, contracting, dtype):
    """`batch` and `contracting` are lists of pairs: an axis of x, an axis of y."""
    right = [x.rank + d for d in range(y.rank)]
    for i, j in batch + contracting:
        right[j] = i
    paired = [i for i, _ in batch + contracting]
    result = [i for i, _ in batch] + [d for d in [*range(x.rank), *right] if d not in paired]
    terms = math.prod(x.shape[i] for i, _ in contracting)

    def function(a, b):
        return np.einsum(a, range(x.rank), b, right, result, optimize=not batch)

    attributes = ", ".join(f"{side}_{role}_dims={format_list(pair[k] for pair in pairs)}"
                           for role, pairs in (("batch", batch), ("contracting", contracting))
                           for k, side in enumerate(("lhs", "rhs")))
    if dtype == "f16" and function(*(intervals.get_magnitude(v.lo, v.hi)
                                     for v in (x, y))).max() > 6e4:
        dtype = "f32"
    return c.op(dtype, "dot", [x, y], lambda a,
                b: intervals.bound_bilinear(dtype, function, terms, a, b),
                attributes)


def dot(c, x):
    """Any axes of x in any role, against an operand in any layout, on either side."""
    x = draw_factor(c, x)
    axes = c.random.sample(range(x.rank), x.rank)
    contracting = [axes.pop() for _ in range(min(c.random.choice([0, 1, 1, 1, 1, 2]), len(axes)))]
    batch = [axes.pop() for _ in range(min(c.random.choice([0, 0, 1, 1, 2]), len(axes)))]
    shared = [x.shape[d] for d in batch + contracting]
    capacity = min(MOST_PRODUCTS // x.size, MAX_ELEMENTS // math.prod(shared),
                   MAX_ELEMENTS // math.prod(x.shape[d] for d in batch + axes))
    free = c.module.shape(c.random.choice([0, 1, 1, 1, 2]) if x.rank < 4 else 1,
                          c.random.choice([capacity, min(capacity, 70), min(capacity, 5)]))
    lengths = [*shared, *free]
    order = c.random.sample(range(len(lengths)), len(lengths))
    y = c.fresh(x.dtype, [lengths[k] for k in order])
    if y.rank and c.chance(0.3):
        y = draw_factor(c, arithmetic.draw_operand(c, y))
    pairs = [(d, order.index(k)) for k, d in enumerate(batch + contracting)]
    if c.chance(0.5):
        x, y, pairs = y, x, [(j, i) for i, j in pairs]
    return apply_dot(c, x, y, pairs[:len(batch)], pairs[len(batch):], draw_result_type(c, x))


def linear(c, x):
    """A product that keeps the shape."""
    if not x.rank or x.shape[-1] > 70:
        return x
    x = draw_factor(c, x)
    weights = c.fresh(x.dtype, [x.shape[-1]] * 2)
    return apply_dot(c, x, weights, [], [(x.rank - 1, c.random.randrange(2))], x.dtype)


def attention(c, dtype):
    heads, width = c.random.choice([1, 2, 3, 8]), c.random.choice([1, 8, 17, 64])
    queries = c.module.shape(1, c.random.choice([1, 40, 130, 130, 520, 520]))[0]
    capacity = MAX_ELEMENTS // (heads * max(queries, width))
    keys = c.module.shape(1, min(capacity, c.random.choice([3, 70, 1100, 1100])))[0]
    head_axis = c.random.randrange(2)

    def projection(tokens, depth=width):
        return c.fresh(dtype, [tokens, heads, depth] if head_axis else [heads, tokens, depth])

    scores = apply_dot(c, projection(queries), projection(keys), [(head_axis, head_axis)], [(2, 2)],
                       dtype)
    scores = arithmetic.apply_binary(c, "multiply", scores, c.splat(scores, 0.25))
    if c.chance(0.5):
        rows, columns = (arithmetic.iota(c, "s32", (queries, keys), axis) for axis in (0, 1))
        mask = c.broadcast(arithmetic.apply_compare(c, "GE", rows, columns), scores.shape, [1, 2])
        hidden = c.splat(scores, c.random.choice([-1e4, -np.inf]))
        masked = arithmetic.apply_select(c, mask, arithmetic.limit_magnitude(c, scores, 5), hidden)
        weights = arithmetic.softmax_along(c, masked, [2])
    elif c.module.whole_numbers:  # with no softmax, the result is exact
        weights = arithmetic.apply_binary(c, "maximum", scores, arithmetic.draw_operand(c, scores))
    else:
        weights = arithmetic.softmax_along(c, arithmetic.limit_magnitude(c, scores, 5), [2])
    if c.chance(0.2):
        c.pool += [scores, weights]
    values, token_axis = projection(keys, c.random.choice([width, width, 5, 33])), 1 - head_axis
    if c.chance(0.5):
        return apply_dot(c, values, weights, [(head_axis, 0)], [(token_axis, 2)], dtype)
    return apply_dot(c, weights, values, [(0, head_axis)], [(2, token_axis)], dtype)


class Window:
    """One spatial dimension of a convolution or a pooling."""

    def __init__(self, c, length):
        self.size = c.random.choice([1, 2, 3, 3, 3, 5])
        self.stride = c.random.choice([1, 1, 1, 2, 2, 3])
        self.lhs_dilate, self.rhs_dilate = (2 if c.chance(0.12) else 1 for _ in range(2))
        paddings = [0, self.size // 2, self.size // 2, 3, -(length > 3)]
        self.low, self.high = c.random.choices(paddings, k=2)
        padded = (length - 1) * self.lhs_dilate + 1 + self.low + self.high
        extent = (self.size - 1) * self.rhs_dilate + 1
        self.high += max(extent - padded, 0)
        self.count = max(padded - extent, 0) // self.stride + 1
        self.pad = f"{self.low}_{self.high}"


def format_window(windows):
    fields = ("size", "stride", "pad", "lhs_dilate", "rhs_dilate")
    return "window={" + " ".join(
        f"{field}={'x'.join(str(getattr(w, field)) for w in windows)}" for field in fields) + "}"


def iterate_taps(array, windows, filler):
    """Yields each window offset with its slice of the array's last dimensions."""
    config = [(0, 0, 0)] * (array.ndim - len(windows))
    array = layout.pad_array(array, filler,
                             config + [(w.low, w.high, w.lhs_dilate - 1) for w in windows])
    for position in itertools.product(*(range(w.size) for w in windows)):
        starts = [offset * w.rhs_dilate for offset, w in zip(position, windows)]
        yield position, array[(..., *(slice(offset, offset + (w.count - 1) * w.stride + 1, w.stride)
                                      for offset, w in zip(starts, windows)))]


def convolve(image, kernel, windows, groups):
    """In the layouts (batch, feature, spatial...) and (output, input, spatial...)."""
    batch, outputs = len(image), len(kernel)
    total = sum(kernel[(..., *position)].reshape(groups, outputs // groups, -1)
                @ seen.reshape(batch, groups, kernel.shape[1], -1)
                for position, seen in iterate_taps(image, windows, 0))
    return total.reshape(batch, outputs, *(w.count for w in windows))


def convolution(c, dtype):
    rank = c.random.choice([1, 2, 2, 2, 3])
    lengths = [min(n, 70) for n in c.module.shape(rank, c.random.choice([30, 300, 1500]))]
    windows = [Window(c, n) for n in lengths]
    groups = c.random.choice([1, 1, 1, 2, 3, 16])
    area = math.prod(w.size for w in windows)
    capacity = MOST_PRODUCTS // (2 * groups * area * math.prod(w.count for w in windows))
    features = c.module.shape(2, min(capacity, c.random.choice([2, 300, 4000])))
    ins, outs = (min(n, 70 // groups) for n in features)
    spatial = "012"[:rank]

    def arrangement(first, second):
        """Labels in the reference's order, and as the instruction has them."""
        plain = first + second + spatial
        last = first + spatial + second if first == "b" else spatial + second + first
        shuffled = "".join(c.random.sample(plain, rank + 2))
        return plain, c.random.choice([plain, last, last, shuffled])

    def operand(labels, shape):
        value = c.fresh(dtype, [shape[labels[0].index(label)] for label in labels[1]])
        return draw_factor(c, arithmetic.unary(c, value)) if c.chance(0.3) else value

    image, kernel, result = arrangement("b", "f"), arrangement("o", "i"), arrangement("b", "f")

    def function(a, b):
        a, b = (np.einsum(f"{supplied}->{plain}".translate(letters), array)
                for array, (plain, supplied) in ((a, image), (b, kernel)))
        return np.einsum("->".join(result).translate(letters), convolve(a, b, windows, groups))

    letters = str.maketrans("012", "xyz")
    x = operand(image, [c.random.randint(1, 3), groups * ins, *lengths])
    y = operand(kernel, [groups * outs, ins, *(w.size for w in windows)])
    wide = "f32" if dtype == "f16" and area * ins > 3000 else draw_result_type(c, x)
    return c.op(wide, "convolution", [x, y],
                lambda a, b: intervals.bound_bilinear(wide, function, area * ins, a, b),
                f"{format_window(windows)}, dim_labels={image[1]}_{kernel[1]}->{result[1]}, "
                f"feature_group_count={groups}")


def pool(c, x):
    x = draw_factor(c, arithmetic.to_floating(c, x))
    windows = [Window(c, n) for n in x.shape]
    if (not x.rank or math.prod(w.size for w in windows) > 30
            or math.prod(w.count for w in windows) > MAX_ELEMENTS):
        return x
    opcode, start = c.random.choice([("add", 0), ("maximum", -8)])
    operands = [x, c.constant(x.dtype, start)]
    attributes = f"{format_window(windows)}, to_apply={c.module.combiner(opcode, x.dtype)}"

    def function(array, *_):
        seen = [part for _, part in iterate_taps(array, windows, start)]
        return sum(seen) if opcode == "add" else np.maximum.reduce(seen)

    if opcode == "maximum":
        return c.monotonic("reduce-window", operands, function, attributes)
    return c.op(x.dtype, "reduce-window", operands,
                lambda a, _: intervals.bound_sum(a.dtype, function, 30, a), attributes)
