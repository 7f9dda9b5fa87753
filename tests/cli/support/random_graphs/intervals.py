"""Interval arithmetic in float64, widened by what each operation may get wrong.

Every function takes objects with `lo` and `hi` arrays and returns a (lo, hi) pair. The bounds are
rigorous for any order of summation, fused multiply-adds, and bf16 or f16 intermediates that are
either rounded or kept in f32. Arithmetic on small integers is exact in every such order, so
there the interval is a point, and one misplaced element in a sum of 300,000 is seen.
"""
import numpy as np

ROUNDOFF = 2.0**-24  # of f32
TINY = 2.0**-125  # f32 subnormals may be flushed
FORMATS = {"f32": (24, -125), "bf16": (8, -125), "f16": (11, -13)}  # precision, least exponent
GRAIN = 4  # multiples of 1 / GRAIN count as integers


def round_to_type(values, dtype):
    precision, minimum = FORMATS[dtype]
    exponent = np.maximum(np.frexp(values)[1], minimum) - precision
    return np.ldexp(np.rint(np.ldexp(values, -exponent)), exponent)


def get_magnitude(lo, hi):
    return np.maximum(np.abs(lo), np.abs(hi))


def is_integral(lo, hi):
    return (lo == hi) & (np.rint(lo * GRAIN) == lo * GRAIN)


def bound_stored(dtype, lo, hi, error=0.0):
    """The result of an operation that f32 computes to within `error`."""
    if dtype not in FORMATS:
        return lo, hi
    error = np.where(np.isfinite(lo), error, 0)
    lo, hi = lo - error, hi + error
    if dtype == "f32":
        return lo, hi
    return np.minimum(lo, round_to_type(lo, dtype)), np.maximum(hi, round_to_type(hi, dtype))


def approximate(dtype, lo, hi, ulps):
    return bound_stored(dtype, lo, hi, 2 * ulps * ROUNDOFF * get_magnitude(lo, hi) + TINY)


def arithmetic(dtype, lo, hi):
    """The result of one addition or multiplication."""
    size = get_magnitude(lo, hi)
    exact = is_integral(lo, hi) & (size * GRAIN < 2**24)
    return bound_stored(dtype, lo, hi, np.where(exact, 0, 2 * ROUNDOFF * size + TINY))


def bound_monotonic(function, a, b):
    """For a function that is monotonic in each argument, whichever way."""
    results = [function(x, y) for x in (a.lo, a.hi) for y in (b.lo, b.hi)]
    return np.minimum.reduce(results), np.maximum.reduce(results)


def absolute(x):
    return np.maximum(np.maximum(x.lo, -x.hi), 0), get_magnitude(x.lo, x.hi)


def periodic(dtype, function, x):
    middle, radius = function((x.lo + x.hi) / 2), (x.hi - x.lo) / 2
    return bound_stored(dtype, middle - radius, middle + radius, 8 * ROUNDOFF)


def bitwise(function, a, b):
    certain = (a.lo == a.hi) & (b.lo == b.hi)
    result = function(a.lo.astype(np.int64), b.lo.astype(np.int64)).astype(np.float64)
    bound = 2 * np.maximum(get_magnitude(a.lo, a.hi), get_magnitude(b.lo, b.hi)) + 1
    return np.where(certain, result, -bound), np.where(certain, result, bound)


def bound_compare(direction, a, b):
    """Returns the interval [0, 1] where the operand errors make the comparison undecidable."""
    if direction in ("GT", "GE"):
        return bound_compare(direction.replace("G", "L"), b, a)
    if direction == "NE":
        lo, hi = bound_compare("EQ", a, b)
        return 1 - hi, 1 - lo
    bounds = {"LT": (a.hi < b.lo, a.lo < b.hi),
              "LE": (a.hi <= b.lo, a.lo <= b.hi),
              "EQ": ((a.hi <= b.lo) & (b.hi <= a.lo), (a.lo <= b.hi) & (b.lo <= a.hi))}
    certainly, maybe = bounds[direction]
    return certainly * 1.0, maybe * 1.0


def bound_select(p, a, b):
    open_ = p.lo != p.hi
    return (np.where(open_, np.minimum(a.lo, b.lo), np.where(p.lo, a.lo, b.lo)),
            np.where(open_, np.maximum(a.hi, b.hi), np.where(p.lo, a.hi, b.hi)))


def bound_convert(dtype, x):
    if dtype == "pred":
        return ((x.lo > 0) | (x.hi < 0)) * 1.0, ((x.lo != 0) | (x.hi != 0)) * 1.0
    if dtype == "s32":
        return np.trunc(x.lo), np.trunc(x.hi)
    return round_to_type(x.lo, dtype), round_to_type(x.hi, dtype)


def summation_error(terms, total_magnitude, operands):
    grain = GRAIN ** len(operands)
    if all(is_integral(x.lo, x.hi).all()
           for x in operands) and np.all(total_magnitude * grain < 2**24):
        return 0.0
    return np.expm1((terms + 1) * ROUNDOFF) * total_magnitude + TINY * terms


def bound_sum(dtype, function, terms, x):
    """`function` adds up at most `terms` elements for each result."""
    error = summation_error(terms, function(get_magnitude(x.lo, x.hi)), [x])
    return bound_stored(dtype, function(x.lo), function(x.hi), error)


def bound_bilinear(dtype, function, terms, a, b):
    """`function` adds up at most `terms` products for each result."""
    middle_a, middle_b = (a.lo + a.hi) / 2, (b.lo + b.hi) / 2
    middle = function(middle_a, middle_b)
    largest = function(get_magnitude(a.lo, a.hi), get_magnitude(b.lo, b.hi))
    radius = np.maximum(largest - function(np.abs(middle_a), np.abs(middle_b)), 0)
    if dtype == "s32":
        return np.ceil(middle - radius), np.floor(middle + radius)
    return bound_stored(dtype, middle - radius, middle + radius,
                        summation_error(terms, largest, [a, b]))
