"""A network sharded randomly over ranks matches the unsharded network."""
import numpy as np
import pytest
from hlo_runner import LEVELS, run_hlo
from rank_runner import run_ranks

DOT = "lhs_contracting_dims={1}, rhs_contracting_dims={0}"


class Split:
    """Builds one rank's program. Its activation is replicated, or sharded by `rows` or
    `columns`."""

    def __init__(self, random):
        self.random = random
        self.width = int(random.choice([2, 3, 4, 8]))
        self.groups = random.permutation(self.width * random.integers(1, 3)).reshape(-1, self.width)
        self.listed = "replica_groups=" + str(self.groups.tolist()).translate(
            str.maketrans("[]", "{}"))
        self.lines, self.inputs, self.value, self.cut = [], {}, "x", "whole"

    def share(self, name, array, axis=None):
        """Distributes `array` within each group, sharded along `axis` or replicated."""
        pieces = [array] * self.width if axis is None else np.split(array, self.width, axis)
        positions = np.argsort(self.groups.ravel()) % self.width
        self.inputs[name] = np.stack([pieces[position] for position in positions])
        return name

    def emit(self, shape, text, cut):
        self.value, self.shape, self.cut = f"v{len(self.lines)}", list(shape), cut
        self.lines.append(f"{self.value} = f32{self.shape} {text}")

    def resized(self, axis, factor):
        return [int(round(size * factor)) if d == axis else size
                for d, size in enumerate(self.shape)]

    def gather(self):
        if self.cut != "whole":
            axis = ["rows", "columns"].index(self.cut)
            self.emit(self.resized(axis, self.width),
                      f"all-gather({self.value}), {self.listed}, dimensions={{{axis}}}", "whole")

    def rows_to_columns(self):
        rows, columns, n = self.shape[0], self.shape[1] // self.width, self.width
        self.emit(self.shape, f"all-to-all({self.value}), {self.listed}, dimensions={{1}}", None)
        self.emit([rows, n, columns], f"reshape({self.value})", None)
        self.emit([n, rows, columns], f"transpose({self.value}), dimensions={{1,0,2}}", None)
        self.emit([n * rows, columns], f"reshape({self.value})", "columns")

    def multiply(self, name, weight, axis, cut):
        columns = weight.shape[1] // (self.width if axis == 1 else 1)
        self.emit([self.shape[0], columns],
                  f"dot({self.value}, {self.share(name, weight, axis)}), {DOT}", cut)

    def add_up(self):
        axis = int(self.random.integers(3))
        if axis == 2:
            self.emit(self.shape, f"all-reduce({self.value}), {self.listed}, to_apply=add_f32",
                      "whole")
        else:
            self.emit(self.resized(axis, 1 / self.width),
                      f"reduce-scatter({self.value}), {self.listed}, dimensions={{{axis}}}, "
                      "to_apply=add_f32", ["rows", "columns"][axis])

    def layer(self, name, weight):
        choice = self.random.random()
        if choice < 0.25:
            self.gather()
        elif choice < 0.7 and self.cut == "rows":
            self.rows_to_columns()
        if self.cut == "columns":
            self.multiply(name, weight, 0, None)
            self.add_up()
        elif self.cut == "whole":
            self.multiply(name, weight, 1, "columns")
        else:
            self.multiply(name, weight, None, "rows")
        self.emit(self.shape, f"tanh({self.value})", self.cut)


@pytest.mark.parametrize("seed", range(24))
def test_random_tensor_parallel_split_produces_the_unsplit_result(nxcc, seed):
    random = np.random.default_rng(seed)
    split = Split(random)
    rows, *widths = (split.width * random.integers(1, 12, random.integers(5, 10))).tolist()
    x = random.normal(size=(rows, widths[0])).astype(np.float32)
    weights = {f"w{i}": random.normal(0, before ** -0.5, (before, after)).astype(np.float32)
               for i, (before, after) in enumerate(zip(widths, widths[1:]))}

    complete, value = [], "x"
    split.share("x", x)
    split.shape = list(x.shape)
    for name, weight in weights.items():
        shape = f"f32[{rows},{weight.shape[1]}]"
        complete += [f"d{name} = {shape} dot({value}, {name}), {DOT}",
                     f"t{name} = {shape} tanh(d{name})"]
        value = f"t{name}"
        split.layer(name, weight)
    split.gather()

    expected = run_hlo(nxcc, "\n".join(complete), "-O0", x=x, **weights)
    [actual] = run_ranks(nxcc, "\n".join(split.lines), LEVELS[seed % 2], **split.inputs)
    assert len(actual) == split.groups.size
    np.testing.assert_allclose(actual, [expected] * len(actual), atol=2e-5)
