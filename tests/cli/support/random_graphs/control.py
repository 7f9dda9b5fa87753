"""Loops and conditionals whose state exercises buffer aliasing and reuse."""
import numpy as np

from . import arithmetic, contractions, layout
from .builder import Computation, Value, format_list, format_tuple

STATE_LIMIT = 4
SHAPE_KEEPING = arithmetic.ELEMENTWISE + arithmetic.ROWWISE + [
    layout.reverse, layout.roll, contractions.linear, contractions.linear]


def apply_steps(c, x, steps, count):
    """Applies random steps. A step that loses information, such as x - x, becomes dead code."""
    for _ in range(count):
        c.pool.append(x)
        pooled, expected = len(c.pool), len(c.module.required_outputs)
        result = c.random.choice(steps)(c, x)
        if result.is_tight() or not x.is_tight():
            x = result
        else:
            del c.pool[pooled:], c.module.required_outputs[expected:]
    return x


def copy_interval(value):
    """Returns the Value of a new instruction, with the current interval of another Value."""
    ends = value.lo, value.hi
    return Value(value.dtype, lambda: ends)


def clamp_to_limit(c, x):
    return arithmetic.apply_clamp(c, x, STATE_LIMIT) if x.bound() > STATE_LIMIT else x


def transform_state(c, x):
    """Applies random steps that preserve the type, the shape and the magnitude limit."""
    result = apply_steps(c, x, SHAPE_KEEPING, c.random.randint(0, 3))
    return clamp_to_limit(c, arithmetic.apply_convert(c, result, x.dtype))


def with_state(module, parts):
    c = Computation(module)
    return c, c.unpack(c.line(format_tuple(parts), "parameter", 0), parts)


def widen_state(value):
    """Returns an interval that covers every loop state, so the body's domain constraints hold."""
    limit = np.full(value.shape, float(STATE_LIMIT))
    return Value(value.dtype, lambda: (-limit, limit))


def build_loop_body(module, first):
    """The state is a counter, a sequence to read, a history to update, and carried values."""
    parts = [copy_interval(first[0])] + [widen_state(value) for value in first[1:]]
    c, (counter, sequence, history, *carried) = with_state(module, parts)
    c.pool += carried
    shape = carried[0].shape
    starts = [counter] + [c.constant("s32", 0)] * len(shape)

    def row_of(array):
        return layout.apply_reshape(c, layout.apply_dynamic_slice(c, array, starts, (1, *shape)),
                                    shape)

    new = arithmetic.apply_binary(c, "subtract", carried[0], row_of(sequence))
    new = transform_state(c, clamp_to_limit(c, new))
    written = layout.apply_dynamic_update(c, history, layout.apply_reshape(c, new, (1, *shape)),
                                          starts)
    # Reading the old history after the update forbids doing that update in place too early.
    candidates = [new, *carried, *carried, row_of(c.random.choice([history, written]))]
    following = c.random.sample([new] + c.random.sample(candidates, len(carried) - 1), len(carried))
    arrays = [written, sequence] if c.chance(0.2) else [sequence, written]
    results = [arithmetic.apply_binary(c, "add", counter, c.constant("s32", 1)), *arrays,
               *following]
    c.tuple(results)
    return c, parts, results


def loop(c, x):
    if x.size > 60_000 or x.rank > 4:
        return x
    x = clamp_to_limit(c, arithmetic.to_numeric(c, x))
    rows, trips = c.random.randint(1, 5), c.random.choice([0, 1, 2, 3, 4, 5])
    sequence = c.fresh(x.dtype, (rows, *x.shape))
    history = c.random.choice([sequence, c.splat(sequence, 0)])
    carried = [x] + [c.random.choice([x, clamp_to_limit(c, arithmetic.draw_operand(c, x))])
                     for _ in range(c.random.randint(0, 3))]
    state = first = [c.constant("s32", 0), sequence, history, *carried]

    body, parts, results = build_loop_body(c.module, first)
    for _ in range(trips):
        for part, value in zip(parts, state):
            part.rule = copy_interval(value).rule
        for value in body.values:
            value.evaluate()
        state = [copy_interval(value) for value in results]

    test, (counter, *_) = with_state(c.module, [copy_interval(value) for value in first])
    arithmetic.apply_compare(test, "LT", counter, test.constant("s32", trips))
    last = c.line(format_tuple(first), "while", c.tuple(first),
                  f"condition={test.finish()}, body={body.finish()}")
    final = c.unpack(last, [copy_interval(value) for value in state])
    c.pool += [sequence, *final]
    c.module.required_outputs += [final[2], final[-1]]
    return final[3]


def conditional(c, x):
    x = clamp_to_limit(c, arithmetic.to_numeric(c, x))
    operands = [x, clamp_to_limit(c, arithmetic.draw_operand(c, x))]
    names, outcomes = [], []
    for _ in range(c.random.choice([1, 2, 2, 3])):
        branch, parts = with_state(c.module, [copy_interval(value) for value in operands])
        branch.pool += parts
        candidates = parts + [transform_state(branch, part) for part in parts]
        outcomes.append(c.random.choices(candidates, k=2))
        branch.tuple(outcomes[-1])
        names.append(branch.finish())

    if len(names) == 2 and c.chance(0.7):
        taken = c.random.randrange(2)
        selector = c.known("pred", 1 - taken)
        attributes = f"true_computation={names[0]}, false_computation={names[1]}"
    else:
        index = c.random.randint(-1, len(names))
        taken, selector = index if 0 <= index < len(names) else -1, c.known("s32", index)
        attributes = f"branch_computations={format_list(names)}"
    arguments = ", ".join([selector.name] + [c.tuple(operands)] * len(names))
    result = c.line(format_tuple(operands), "conditional", arguments, attributes)
    first, second = c.unpack(result, [copy_interval(value) for value in outcomes[taken]])
    c.module.required_outputs.append(second)
    return first
