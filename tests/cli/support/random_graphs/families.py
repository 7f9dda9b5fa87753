"""Graph generators. A family defines the initial value and the steps that extend a graph."""
from . import arithmetic, contractions, control, layout
from .arithmetic import ELEMENTWISE, ROWWISE
from .builder import Computation, Module

REDUCING = [arithmetic.reduce] * 3 + ROWWISE * 2
CONTRACTING = [contractions.dot] * 6 + [contractions.linear]
CONTROLLING = [control.loop] * 3 + [control.conditional] * 2


def array(c, dtype, sizes=(3, 100, 3000, 20_000, 70_000, 150_000, 350_000, 350_000)):
    rank = c.random.choice([1, 2, 2, 2, 3, 3, 4])
    return c.fresh(dtype, c.module.shape(rank, c.random.choice(sizes)))


def rows(c, dtype):
    """Long rows with their sums as outputs; random steps seldom reduce them."""
    width = c.module.shape(1, c.random.choice([130, 1025, 3001, 8195]))[0]
    x = c.fresh(dtype, (*c.module.shape(c.random.randint(0, 2), 300_000 // width), width))
    x = arithmetic.combine(c, x)
    c.module.required_outputs.append(arithmetic.apply_reduce(c, "add", x, [x.rank - 1]))
    return x


def product(c, dtype):
    return contractions.dot(c, array(c, dtype, (3, 100, 3000, 20_000, 70_000, 200_000)))


def repetition(c, dtype):
    return control.loop(c, array(c, dtype, (3, 40, 1000, 5000, 50_000)))


# Columns: the initializer, the steps, and the maximum step count.
FAMILIES = {
    "elementwise": (array, ELEMENTWISE, 14),
    "views": (array, ELEMENTWISE + layout.STEPS * 2, 10),
    "reductions": (array, ELEMENTWISE + REDUCING + layout.STEPS[:4], 7),
    "rows": (rows, ELEMENTWISE + REDUCING, 4),
    "dots": (product, ELEMENTWISE + CONTRACTING + layout.STEPS[:6], 4),
    "attention": (contractions.attention, ELEMENTWISE + layout.STEPS[:4], 2),
    "convolutions": (contractions.convolution, ELEMENTWISE + [contractions.pool] * 5, 3),
    "control": (repetition, ELEMENTWISE + CONTROLLING * 2, 4),
    "mixed": (array, ELEMENTWISE + layout.STEPS + REDUCING + CONTRACTING + CONTROLLING, 12),
}


def generate(family, seed):
    """The module's text, and the Values of its inputs and its outputs."""
    start, steps, maximum = FAMILIES[family]
    module = Module(seed * len(FAMILIES) + list(FAMILIES).index(family))
    c = Computation(module, entry=True)
    dtypes = ["f32"] * 6 + ["bf16", "bf16", "f16"] + ["s32"] * (start is not contractions.attention)
    first = start(c, c.random.choice(dtypes))
    outputs = [control.apply_steps(c, first, steps, c.random.randint(maximum // 3, maximum))]
    if c.pool and c.chance(0.5):
        outputs.append(control.apply_steps(c, c.random.choice(c.pool), steps, maximum // 2))
    # An output must be stored, which prevents some fusions, so most graphs get few of them.
    outputs += c.random.choices(c.pool + outputs, k=c.random.choice([0, 0, 1, 3]))
    outputs += module.required_outputs
    if len(outputs) > 1 or not c.lines[-1].startswith(f"{outputs[0].name} ") or c.chance(0.5):
        c.tuple(outputs)
    c.finish()
    return module.text(), module.inputs, outputs
