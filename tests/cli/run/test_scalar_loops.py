"""Loops that run as register programs must give what the reference kernels give."""
import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hlo_runner import LEVELS, TYPES, compile_lines, format_combiner, run_compiled, run_hlo

SHAPES = [(), (), (2,), (3,), (2, 3), (3, 3), (40,), (40,), (10, 3)]
REPLACE = "replace {\n a = s32[] parameter(0)\n ROOT b = s32[] parameter(1)\n}\n"


def format_list(numbers):
    return ",".join(map(str, numbers))


def format_shapes(shapes):
    return "(" + ", ".join(f"s32[{format_list(shape)}]" for shape in shapes) + ")"


class Body:
    """A random computation of s32, from a tuple to a tuple."""

    def __init__(self, rng, module, shapes, depth):
        self.rng, self.module, self.depth = rng, module, depth
        self.lines, self.values = [f"p = {format_shapes(shapes)} parameter(0)"], {}
        self.state = self.take_apart("p", shapes)

    def line(self, shape, operation):
        self.lines.append(f"v{len(self.lines)} = {shape} {operation}")
        return f"v{len(self.lines) - 1}"

    def add(self, shape, operation):
        name = self.line(f"s32[{format_list(shape)}]", operation)
        self.values.setdefault(tuple(shape), []).append(name)
        return name

    def take_apart(self, name, shapes):
        return [self.add(shape, f"get-tuple-element({name}), index={i}")
                for i, shape in enumerate(shapes)]

    def pack(self, shapes, first=()):
        names = [*first, *map(self.pick, shapes[len(first):])]
        return self.line(format_shapes(shapes), f"tuple({', '.join(names)})")

    def constant(self, value):
        return self.add((), f"constant({value})")

    def pick(self, shape):
        if tuple(shape) not in self.values:
            broadcast = self.add(shape, f"broadcast({self.pick(())}), dimensions={{}}")
            return self.add(shape,
                            f"add({broadcast}, {self.add(shape, 'iota(), iota_dimension=0')})")
        return self.rng.choice(self.values[tuple(shape)][-4:])

    def index(self, shape=()):
        """Returns an index that may be out of bounds."""
        bound = self.constant(self.rng.choice([3, 11, 50]))
        bound = self.line(f"s32[{format_list(shape)}]", f"broadcast({bound}), dimensions={{}}")
        index = self.add(shape, f"remainder({self.pick(shape)}, {bound})")
        if self.rng.randrange(2):
            return index
        zero = self.line(f"s32[{format_list(shape)}]",
                         f"broadcast({self.constant(0)}), dimensions={{}}")
        negative = self.line(f"pred[{format_list(shape)}]",
                             f"compare({index}, {zero}), direction=LT")
        from_the_end = self.add(shape, f"add({index}, {bound})")
        return self.add(shape, f"select({negative}, {from_the_end}, {index})")

    def arithmetic(self):
        shape = self.rng.choice(SHAPES[:7])
        opcode = self.rng.choice(["add", "add", "subtract", "multiply", "xor", "maximum"])
        self.add(shape, f"{opcode}({self.pick(shape)}, {self.pick(shape)})")

    def tiny_tensors(self):
        pick, add = self.pick, self.add
        self.rng.choice([
            lambda: add((2, 3), f"dot({pick((2, 3))}, {pick((3, 3))}), lhs_contracting_dims={{1}}, "
                        f"rhs_contracting_dims={{{self.rng.randrange(2)}}}"),
            lambda: add((3,), f"dot({pick((2, 3))}, {pick((3, 2))}), lhs_batch_dims={{1}}, "
                        "rhs_batch_dims={0}, lhs_contracting_dims={0}, rhs_contracting_dims={1}"),
            lambda: add((3,), f"reduce({pick((2, 3))}, {pick(())}), dimensions={{0}}, "
                        "to_apply=add_s32"),
            lambda: add((), f"reduce({pick((40,))}, {pick(())}), dimensions={{0}}, "
                        "to_apply=add_s32"),
            lambda: add((3, 3), f"transpose({pick((3, 3))}), dimensions={{1,0}}"),
            lambda: add((3,), f"pad({pick((2,))}, {pick(())}), padding=0_0_1"),
            lambda: add((3,), f"slice({pick((40,))}), slice={{[5:14:3]}}"),
            lambda: add((40,), f"reverse({pick((40,))}), dimensions={{0}}"),
            lambda: add((3, 3), f"concatenate({pick((1, 3))}, {pick((2, 3))}), dimensions={{0}}"),
        ])()

    def window(self):
        complete, part = self.rng.choice([((40,), (2,)), ((3,), (2,)), ((10, 3), (2, 3)),
                                          ((3, 3), (2, 3)), ((40,), (20,))])
        starts = ", ".join(self.index() for _ in complete)
        if self.rng.randrange(2):
            self.add(part, f"dynamic-slice({self.pick(complete)}, {starts}), "
                     f"dynamic_slice_sizes={{{format_list(part)}}}")
        else:
            self.add(complete,
                     f"dynamic-update-slice({self.pick(complete)}, {self.pick(part)}, {starts})")

    def rows(self):
        complete = self.rng.choice([(10, 3), (3, 3)])
        operands = f"{self.pick(complete)}, {self.index((2,))}"
        if self.rng.randrange(2):
            self.add((2, 3), f"gather({operands}), offset_dims={{1}}, collapsed_slice_dims={{0}}, "
                     "start_index_map={0}, index_vector_dim=1, slice_sizes={1,3}")
        else:
            self.add(complete,
                     f"scatter({operands}, {self.pick((2, 3))}), update_window_dims={{1}}, "
                     "inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, "
                     f"index_vector_dim=1, to_apply={self.rng.choice(['add_s32', 'replace'])}")

    def choice(self):
        shapes = [(), *self.rng.choices(SHAPES, k=3)]
        selector, count = self.index(), self.rng.choice([2, 3])
        names = [Body(self.rng, self.module, shapes, self.depth + 1).finish(shapes)
                 for _ in range(count)]
        branches = f"branch_computations={{{', '.join(names)}}}"
        if count == 2:
            selector = self.line("pred[]", f"compare({selector}, {self.constant(0)}), direction=GT")
            branches = f"true_computation={names[0]}, false_computation={names[1]}"
        operands = ", ".join(self.pack(shapes) for _ in names)
        name = self.line(format_shapes(shapes), f"conditional({selector}, {operands}), {branches}")
        self.take_apart(name, shapes)

    def loop(self, shapes=None):
        shapes = shapes or [(), *self.rng.choices(SHAPES, k=3)]
        body, test = (Body(self.rng, self.module, shapes, self.depth + 1) for _ in "bt")
        count = body.add((), f"add({body.state[0]}, {body.constant(1)})")
        limit = test.constant(self.rng.choice([0, 3, 4, 7]))
        test.line("pred[]", f"compare({test.state[0]}, {limit}), "
                  f"direction={self.rng.choice(['LT', 'LT', 'NE'])}")
        initial = self.pack(shapes, [self.constant(0)])
        name = self.line(format_shapes(shapes),
                         f"while({initial}), body={body.finish(shapes, [count])}, "
                         f"condition={test.register()}")
        return self.take_apart(name, shapes)

    def finish(self, shapes, first=()):
        steps = [self.arithmetic] * 3 + [self.tiny_tensors, self.window] * 2 + [self.rows]
        steps += [self.choice, self.loop] * (self.depth < 3)
        for _ in range(self.rng.randrange(24 // self.depth ** 2 + 1)):
            self.rng.choice(steps)()
        self.pack(shapes, first)
        return self.register()

    def register(self):
        self.module.append(f"c{len(self.module)} {{\n" + "\n".join(self.lines) + "\n}\n")
        return f"c{len(self.module) - 1}"


@pytest.mark.parametrize("seed", range(6))
def test_random_loops(nxcc, seed):
    rng, module, results = random.Random(seed), [format_combiner("add", "s32"), REPLACE], []
    entry = Body(rng, module, SHAPES, 0)
    for _ in range(12):
        entry.values = {shape: [name] for shape, name in zip(SHAPES, entry.state)}
        results += entry.loop(SHAPES)
    inputs = {f"x{i}": np.array(np.random.default_rng([seed, i]).integers(-99, 99, shape), np.int32)
              for i, shape in enumerate(SHAPES)}
    entry.lines[0] = f"p = {format_shapes(SHAPES)} tuple({', '.join(inputs)})"
    entry.pack(SHAPES * 12, results)
    plain, fast = (run_hlo(nxcc, "\n".join(entry.lines), level, "".join(module), **inputs)
                   for level in LEVELS)
    for name, actual, expected in zip(results, fast, plain):
        assert_array_equal(actual, expected, name)


def make_scalar_loop(element, count, operations):
    """A loop that applies each (result type, operation) to x[i] and y[i]."""
    types = [element, element, *(result for result, _ in operations)]
    state = "s32[], " + ", ".join(f"{each}[{count}]" for each in types)
    start = f"p = ({state}) parameter(0)\ni = s32[] get-tuple-element(p), index=0\n"
    body, entry = [start, "one = s32[] constant(1)\nnext = s32[] add(i, one)"], []
    for index, name in enumerate("ab", 1):
        body += [f"{name}s = {element}[{count}] get-tuple-element(p), index={index}",
                 f"{name} = {element}[1] dynamic-slice({name}s, i), dynamic_slice_sizes={{1}}"]
    body.append("less = pred[1] compare(a, b), direction=LT")
    for k, (result, operation) in enumerate(operations):
        body += [f"r{k} = {result}[1] {operation}",
                 f"o{k} = {result}[{count}] get-tuple-element(p), index={k + 3}",
                 f"n{k} = {result}[{count}] dynamic-update-slice(o{k}, r{k}, i)"]
        entry.append(f"n{k} = {result}[{count}] convert(x)")
    names = ", ".join(f"n{k}" for k in range(len(operations)))
    body.append(f"ROOT t = ({state}) tuple(next, as, bs, {names})")
    entry += ["zero = s32[] constant(0)", f"t = ({state}) tuple(zero, x, y, {names})",
              f"ROOT w = ({state}) while(t), body=body, condition=test"]
    test = f"{start}n = s32[] constant({count})\nROOT c = pred[] compare(i, n), direction=LT"
    return "\n".join(entry), "body {\n" + "\n".join(body) + "\n}\ntest {\n" + test + "\n}\n"


@pytest.mark.parametrize("dtype", TYPES)
def test_every_operation_on_edge_case_values(nxcc, dtype):
    element, kind = TYPES[dtype], np.dtype(dtype).kind
    binary = ["and", "or", "xor"] * (kind != "f") + ["maximum", "minimum"]
    binary += ["add", "subtract", "multiply", "divide", "remainder"] * (kind != "b")
    binary += ["shift-left", "shift-right-logical", "shift-right-arithmetic"] * (kind in "iu")
    unary = {"f": ["negate", "abs", "sqrt", "exponential", "log", "floor"], "b": ["not"],
             "i": ["negate", "abs", "not"], "u": ["not"]}[kind]
    operations = [(element, f"{opcode}(a, b)") for opcode in binary]
    operations += [(element, f"{opcode}(a)") for opcode in unary]
    operations += [(element, "select(less, b, a)")]
    operations += [("pred", f"compare(a, b), direction={direction}")
                   for direction in ("EQ", "NE", "LT", "LE", "GT", "GE")]
    operations += [(other, "convert(a)") for other in TYPES.values()]
    values = ([0, -0.0, 1, -2.5, 7, 60000, np.inf, -np.inf, np.nan] if kind == "f"
              else [0, 1, -1, 7, -9, 31, 32, 64, 200, -2 ** 31, -2 ** 63])
    x, y = (grid.ravel().astype(dtype) for grid in np.meshgrid(values, values))
    lines, computations = make_scalar_loop(element, x.size, operations)
    plain, fast = (run_hlo(nxcc, lines, level, computations, x=x, y=y)[3:] for level in LEVELS)
    for operation, actual, expected in zip(operations, fast, plain):
        assert_array_equal(actual, expected, str(operation))
        assert_array_equal(np.signbit(actual[expected == 0]), np.signbit(expected[expected == 0]),
                           str(operation))


def test_profile_shows_a_loop_of_scalars_as_one_kernel(nxcc):
    x = np.arange(50, dtype=np.float32)
    lines, computations = make_scalar_loop("f32", 50, [("f32", "add(a, b)")])
    compile_lines(nxcc, lines, "-O2", computations, x=x, y=x)
    assert_array_equal(run_compiled(nxcc, x=x, y=x)[3], 2 * x)
    profile = nxcc("run", "m.neff", "x.npy", "y.npy", "--output-dir=out", "--profile").stdout
    assert " while " in profile and "dynamic-slice" not in profile
