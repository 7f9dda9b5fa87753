"""Writes HLO text, and evaluates each instruction to intervals as it is added."""
import math
import random

import numpy as np

from . import intervals

FLOATS = tuple(intervals.FORMATS)
MAX_ELEMENTS = 400_000
LENGTHS = (1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 100, 127, 128, 129, 255, 256,
           257, 511, 513, 768, 1000, 1023, 1024, 1025, 2047, 2049, 3001, 4096, 4099, 8195)


def format_list(numbers):
    return "{" + ",".join(map(str, numbers)) + "}"


def format_shape(dtype, shape):
    return f"{dtype}[{','.join(map(str, shape))}]"


def format_tuple(values):
    return f"({', '.join(value.text for value in values)})"


def format_literal(dtype, array):
    if array.ndim:
        return format_list(format_literal(dtype, part) for part in array)
    if dtype == "pred":
        return "true" if array else "false"
    return str(int(array)) if dtype == "s32" else repr(float(array))


class Value:
    """An array-valued instruction. `rule` gives its interval from those of its operands."""

    def __init__(self, dtype, rule, operands=()):
        self.name, self.dtype, self.rule, self.operands = None, dtype, rule, operands
        self.evaluate()
        self.shape, self.rank, self.size = self.lo.shape, self.lo.ndim, self.lo.size
        self.text = format_shape(dtype, self.shape)

    def evaluate(self):
        with np.errstate(invalid="ignore"):  # the error of an infinite mask is computed, not used
            self.lo, self.hi = (np.asarray(end, np.float64) for end in self.rule(*self.operands))

    def bound(self):
        return float(intervals.get_magnitude(self.lo, self.hi).max())

    def is_tight(self):
        """Returns true if most intervals are narrow relative to the differences between
        elements."""
        middle = (self.lo + self.hi) / 2
        scale = middle.std() if self.size > 1 else abs(middle.item())
        return np.mean(self.hi - self.lo < scale / 4) > 0.6


def make_exact(dtype, array):
    return Value(dtype, lambda: (array, array))


class Module:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.RandomState(seed)
        self.whole_numbers = self.random.random() < 0.5
        self.computations, self.combiners, self.inputs = [], {}, []
        self.required_outputs = []  # values that must be among the outputs
        self.names = 0

    def name(self, stem):
        self.names += 1
        return f"{stem}.{self.names}"

    def data(self, dtype, shape):
        if dtype == "pred":
            return self.numbers.randint(0, 2, shape) * 1.0
        if dtype == "s32" or self.whole_numbers:
            return self.numbers.randint(-3, 4, shape) * 1.0
        return intervals.round_to_type(self.numbers.uniform(-2, 2, shape), dtype)

    def shape(self, rank, maximum):
        """Lengths near powers of two, with as many elements as fit in `most`."""
        shape = []
        for left in range(rank, 0, -1):
            fitting = [n for n in LENGTHS if n * math.prod(shape) <= max(maximum, 1)]
            shape.append(self.random.choice(fitting[-3:] if left == 1 else fitting))
        self.random.shuffle(shape)
        return tuple(shape)

    def combiner(self, opcode, dtype):
        if (opcode, dtype) not in self.combiners:
            name = self.combiners[opcode, dtype] = self.name(opcode)
            self.computations.append(
                f"{name} {{\n  a = {dtype}[] parameter(0)\n  b = {dtype}[] parameter(1)\n"
                f"  ROOT c = {dtype}[] {opcode}(a, b)\n}}\n")
        return self.combiners[opcode, dtype]

    def text(self):
        return "HloModule random\n\n" + "\n".join(self.computations)


class Computation:
    def __init__(self, module, entry=False):
        self.module, self.random, self.entry = module, module.random, entry
        self.lines, self.values = [], []
        self.pool = []  # values that later instructions may use again

    def chance(self, probability):
        return self.random.random() < probability

    def line(self, shape, opcode, arguments, attributes=""):
        name = self.module.name(opcode)
        self.lines.append(f"{name} = {shape} {opcode}({arguments}), {attributes}".rstrip(", "))
        return name

    def add(self, value, opcode, arguments, attributes=""):
        value.name = self.line(value.text, opcode, arguments, attributes)
        self.values.append(value)
        return value

    def op(self, dtype, opcode, operands, rule, attributes=""):
        names = ", ".join(operand.name for operand in operands)
        return self.add(Value(dtype, rule, operands), opcode, names, attributes)

    def monotonic(self, opcode, operands, function, attributes=""):
        """Adds an exact operation that is non-decreasing in each operand."""
        def rule(*xs):
            return function(*(x.lo for x in xs)), function(*(x.hi for x in xs))
        return self.op(operands[0].dtype, opcode, operands, rule, attributes)

    def constant(self, dtype, array):
        array = np.asarray(array, np.float64)
        array = np.asarray(intervals.round_to_type(array, dtype)) if dtype in FLOATS else array
        return self.add(make_exact(dtype, array), "constant", format_literal(dtype, array))

    def broadcast(self, x, shape, dimensions):
        ones = [shape[d] if d in dimensions else 1 for d in range(len(shape))]
        return self.monotonic("broadcast", [x], lambda a: np.broadcast_to(a.reshape(ones), shape),
                              f"dimensions={format_list(dimensions)}")

    def splat(self, like, number):
        return self.broadcast(self.constant(like.dtype, number), like.shape, [])

    def known(self, dtype, array):
        """Adds a known value, as a parameter where possible, to prevent constant folding."""
        if not self.entry:
            return self.constant(dtype, array)
        self.module.inputs.append(make_exact(dtype, array))
        return self.add(self.module.inputs[-1], "parameter", len(self.module.inputs) - 1)

    def fresh(self, dtype, shape):
        if math.prod(shape) <= 300 and self.chance(0.2):
            return self.constant(dtype, self.module.data(dtype, shape))
        if self.entry or math.prod(shape) <= 5000:
            return self.known(dtype, self.module.data(dtype, shape))
        axis = self.random.randrange(len(shape))
        vector = self.constant(dtype, self.module.data(dtype, [shape[axis]]))
        return self.broadcast(vector, shape, [axis])

    def tuple(self, values):
        return self.line(format_tuple(values), "tuple", ", ".join(value.name for value in values))

    def unpack(self, source, parts):
        """The elements of the tuple named `source`, for which `parts` are the Values."""
        return [self.add(part, "get-tuple-element", source, f"index={i}")
                for i, part in enumerate(parts)]

    def finish(self):
        """Makes the last instruction the root, and returns the computation's name."""
        name = self.module.name("computation")
        body = "".join(f"  {line}\n" for line in self.lines[:-1]) + f"  ROOT {self.lines[-1]}\n"
        self.module.computations.append(f"{'ENTRY ' * self.entry}{name} {{\n{body}}}\n")
        return name
