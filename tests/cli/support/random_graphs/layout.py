"""Steps that move elements without changing them. Each takes a computation and a value."""
import math

import numpy as np

from .builder import MAX_ELEMENTS, format_list


def draw_axes(c, rank, minimum=0):
    return sorted(c.random.sample(range(rank), c.random.randint(min(minimum, rank), rank)))


def apply_reshape(c, x, shape):
    return c.monotonic("reshape", [x], lambda a: a.reshape(shape))


def apply_transpose(c, x, order):
    return c.monotonic("transpose", [x], lambda a: a.transpose(order),
                       f"dimensions={format_list(order)}")


def apply_slice(c, x, ranges):
    text = format_list(f"[{r.start}:{r.stop}:{r.step or 1}]" for r in ranges)
    return c.monotonic("slice", [x], lambda a: a[tuple(ranges)], f"slice={text}") if ranges else x


def apply_concatenate(c, parts, axis):
    return c.monotonic("concatenate", parts, lambda *arrays: np.concatenate(arrays, axis),
                       f"dimensions={{{axis}}}")


def pad_array(array, filler, config):
    """XLA's pad, where `config` has (low, high, interior) for each axis."""
    for axis, (low, high, interior) in enumerate(config):
        array = np.moveaxis(array, axis, 0)
        broadcast = (len(array) - 1) * (interior + 1) + 1
        before, after = max(low, 0), max(high, 0)
        result = np.full((before + broadcast + after, *array.shape[1:]), filler, np.float64)
        result[before:before + broadcast:interior + 1] = array
        array = np.moveaxis(result[before - low:len(result) - (after - high)], 0, axis)
    return array


def reshape(c, x):
    """Merges, splits or regroups dimensions."""
    shape = list(x.shape)
    if x.rank > 1 and c.chance(0.7):
        offset = c.random.randrange(x.rank - 1)
        shape[offset:offset + 2] = [shape[offset] * shape[offset + 1]]
    if shape and len(shape) < 5 and c.chance(0.7):
        offset = c.random.randrange(len(shape))
        factor = c.random.choice([n for n in range(1, 300) if shape[offset] % n == 0])
        shape[offset:offset + 1] = c.random.sample([factor, shape[offset] // factor], 2)
    return apply_reshape(c, x, shape)


def transpose(c, x):
    return apply_transpose(c, x, c.random.sample(range(x.rank), x.rank))


def reverse(c, x):
    axes = draw_axes(c, x.rank, 1)
    return c.monotonic("reverse", [x], lambda a: np.flip(a, axes),
                       f"dimensions={format_list(axes)}")


def slice_(c, x):
    def part(n):
        start = c.random.randint(0, n // 3)
        return slice(start, n - c.random.randint(0, n // 3), c.random.choice([1, 1, 1, 2, 3]))
    return apply_slice(c, x, [part(n) if c.chance(0.6) else slice(0, n) for n in x.shape])


def pad(c, x):
    def edges(n):
        minimum = -2 if n > 4 else 0
        return c.random.randint(minimum, 3), c.random.randint(minimum, 3), int(c.chance(0.2))
    config = [edges(n) if c.chance(0.6) else (0, 0, 0) for n in x.shape]
    size = math.prod(n + low + high + (n - 1) * gap for n, (low, high, gap) in zip(x.shape, config))
    if not x.rank or size > MAX_ELEMENTS:
        return x
    text = "x".join("_".join(map(str, axis)) for axis in config)
    return c.monotonic("pad", [x, c.fresh(x.dtype, ())], lambda a, b: pad_array(a, b, config),
                       f"padding={text}")


def concatenate(c, x):
    if not x.rank or 3 * x.size > MAX_ELEMENTS:
        return x
    axis = c.random.randrange(x.rank)
    other = [c.random.randint(1, n) if d == axis else n for d, n in enumerate(x.shape)]
    parts = [x, c.fresh(x.dtype, other), x][:c.random.randint(2, 3)]
    return apply_concatenate(c, c.random.sample(parts, len(parts)), axis)


def roll(c, x):
    """Preserves the shape, so that it detects incorrect in-place reuse of the operand buffer."""
    if not x.rank or max(x.shape) < 2:
        return x
    axis = c.random.choice([d for d, n in enumerate(x.shape) if n > 1])
    cut = c.random.randrange(1, x.shape[axis])
    halves = [apply_slice(c, x, [half if d == axis else slice(0, n) for d, n in enumerate(x.shape)])
              for half in (slice(cut, x.shape[axis]), slice(0, cut))]
    return apply_concatenate(c, halves, axis)


def broadcast(c, x):
    if x.rank >= 5:
        return x
    axis = c.random.randint(0, x.rank)
    shape = x.shape[:axis] + c.module.shape(1, min(MAX_ELEMENTS // x.size, 300)) + x.shape[axis:]
    return c.broadcast(x, shape, [d for d in range(len(shape)) if d != axis])


def window(starts, sizes, shape):
    firsts = [min(max(int(start), 0), n - size) for start, size, n in zip(starts, sizes, shape)]
    return tuple(slice(first, first + size) for first, size in zip(firsts, sizes))


def apply_dynamic_slice(c, x, starts, sizes):
    return c.monotonic("dynamic-slice", [x, *starts], lambda a,
                       *offset: a[window(offset, sizes, a.shape)],
                       f"dynamic_slice_sizes={format_list(sizes)}")


def apply_dynamic_update(c, x, update, starts):
    def function(array, part, *offset):
        array = array.copy()
        array[window(offset, part.shape, array.shape)] = part
        return array
    return c.monotonic("dynamic-update-slice", [x, update, *starts], function)


def dynamic(c, x):
    """A dynamic slice or update, whose start may need clamping."""
    if not x.rank:
        return x
    sizes = [c.random.choice([n, c.random.randint(1, n)]) for n in x.shape]
    starts = [c.known("s32", c.random.randint(-1, n)) for n in x.shape]
    if c.chance(0.5):
        return apply_dynamic_slice(c, x, starts, sizes)
    return apply_dynamic_update(c, x, c.fresh(x.dtype, sizes), starts)


STEPS = [reshape, reshape, transpose, transpose, reverse, slice_, pad, concatenate, roll, broadcast,
         dynamic]
