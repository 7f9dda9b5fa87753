"""Opcodes and attributes that JAX does not emit but torch-xla and others do, as HLO text."""

import re

import numpy as np

from corpus import ELEMENTWISE, SUMS, Suite
from ops_elementwise import SPECIAL, all_pairs, nan

suite = Suite()
case = suite.case

TYPES = {"b": "pred", "i": "s", "u": "u", "f": "f"}


def binary(name, opcode, result="f32[]"):
    parameters = " a = f32[] parameter(0)\n b = f32[] parameter(1)\n"
    return f"{name} {{\n{parameters} ROOT r = {result} {opcode}\n}}\n"


SUM = binary("sum", "add(a, b)")


def module(body, computations="", **parameters):
    """An entry computation with these parameters, returning every instruction named out*."""
    lines = []
    for number, (name, x) in enumerate(parameters.items()):
        element = TYPES[x.dtype.kind] + ("" if x.dtype == bool else str(8 * x.dtype.itemsize))
        lines.append(f"{name} = {element}[{','.join(map(str, x.shape))}] parameter({number})")
    lines.append(body)
    if "ROOT" not in body:
        names, shapes = zip(*re.findall(r"^\s*(out\w*) = (.*?) [a-z][a-z0-9-]*\(", body, re.M))
        lines.append(f"ROOT result = ({', '.join(shapes)}) tuple({', '.join(names)})")
    return computations + "ENTRY main {\n" + "\n".join(lines) + "\n}\n", *parameters.values()


@case(SUMS)
def batch_norm_training(g):
    return module(
        """
        out0 = (f32[2,3,5,7], f32[3], f32[3]) batch-norm-training(x, scale, offset), \
            epsilon=0.01, feature_index=1
        out1 = (f32[2,3,5,7], f32[7], f32[7]) batch-norm-training(x, last, last), epsilon=1e-05, \
            feature_index=3
        """,
        x=g.normal(2, 3, 5, 7) + 0.5,
        scale=g.normal(3),
        offset=g.normal(3),
        last=g.normal(7),
    )


@case(SUMS)
def batch_norm_inference(g):
    return module(
        "ROOT y = f32[2,3,5,7] batch-norm-inference(x, scale, offset, mean, variance), "
        "epsilon=0.01, feature_index=1",
        x=g.normal(2, 3, 5, 7),
        scale=g.normal(3),
        offset=g.normal(3),
        mean=g.normal(3),
        variance=g.uniform(0.2, 2, 3),
    )


@case(SUMS)
def batch_norm_grad(g):
    x = g.normal(2, 3, 5, 7) + 0.5
    return module(
        "ROOT y = (f32[2,3,5,7], f32[3], f32[3]) batch-norm-grad(x, scale, mean, variance, dy), "
        "epsilon=0.01, feature_index=1",
        x=x,
        scale=g.normal(3),
        mean=x.mean((0, 2, 3)),
        variance=x.var((0, 2, 3)),
        dy=g.normal(2, 3, 5, 7),
    )


@case(ELEMENTWISE)
def map_scalar_function(g):
    return module(
        """
        out0 = f32[3,5] map(x, i), dimensions={0,1}, to_apply=scaled
        out1 = pred[3,5] map(x, y), dimensions={0,1}, to_apply=less
        """,
        binary("less", "compare(a, b), direction=LT", "pred[]")
        + """
        scaled {
          a = f32[] parameter(0)
          n = s32[] parameter(1)
          b = f32[] convert(n)
          t = f32[] tanh(a)
          ROOT r = f32[] multiply(t, b)
        }
        """,
        x=g.normal(3, 5),
        i=g.ints(-9, 9, 3, 5),
        y=g.normal(3, 5),
    )


@case(ELEMENTWISE)
def logistic(g):
    return module(
        "ROOT y = f32[43] logistic(x)",
        x=np.concatenate([SPECIAL, np.float32([200, -200]), g.normal(32, scale=4)]),
    )


@case()
def compare_total_order(g):
    values = np.append(SPECIAL, np.copysign(np.float32(nan), np.float32(-1)))
    a, b = all_pairs(values, values[1:])
    return module(
        "\n".join(
            f"out{d} = pred[10,9] compare(a, b), direction={d}, type=TOTALORDER"
            for d in ("EQ", "NE", "LT", "LE", "GT", "GE")
        ),
        a=a,
        b=b,
    )


@case()
def power_integer(g):
    a, b = all_pairs(np.int32([-3, -2, -1, 0, 1, 2, 7]), np.int32([-3, -2, 0, 1, 2, 5, 13, 31]))
    return module("ROOT y = s32[7,8] power(a, b)", a=a, b=b)


@case()
def clamp_scalar_bounds(g):
    return module(
        """
        out0 = f32[3,7] clamp(low, x, high)
        out1 = f32[3,7] clamp(high, x, low)
        """,
        low=np.float32(-0.5),
        x=g.normal(3, 7),
        high=np.float32(0.25),
    )


@case()
def rng_bit_generator_three_fry(g):
    return module(
        """
        out0 = (u64[2], u32[10]) rng-bit-generator(state), algorithm=rng_three_fry
        next = u64[2] get-tuple-element(out0), index=0
        out1 = (u64[2], u64[3,5]) rng-bit-generator(next), algorithm=rng_three_fry
        """,
        state=g.bits("uint64", 2),
    )


@case()
def rng_bit_generator_philox(g):
    return module(
        """
        out0 = (u64[3], u32[3,7]) rng-bit-generator(state), algorithm=rng_philox
        next = u64[3] get-tuple-element(out0), index=0
        out1 = (u64[3], u64[5]) rng-bit-generator(next), algorithm=rng_philox
        """,
        state=g.bits("uint64", 3),
    )


@case(SUMS._replace(rtol=0.05, atol=0.0))
def rng_moments(g):
    """The streams are the implementation's own, so only the first two moments are checked."""
    return module(
        """
        zero = f32[] constant(0)
        flat = f32[101,199] rng(a, b), distribution=rng_uniform
        bell = f32[101,199] rng(b, a), distribution=rng_normal
        first = (u64[2], u32[101,199]) rng-bit-generator(state), algorithm=rng_default
        bits = u32[101,199] get-tuple-element(first), index=1
        wide = f32[101,199] convert(bits)
        """
        + "".join(
            f"""
        {x}_squared = f32[101,199] multiply({x}, {x})
        out_{x} = f32[] reduce({x}, zero), dimensions={{0,1}}, to_apply=sum
        out_{x}_squared = f32[] reduce({x}_squared, zero), dimensions={{0,1}}, to_apply=sum
        """
            for x in ("flat", "bell", "wide")
        ),
        SUM,
        a=np.float32(2),
        b=np.float32(5),
        state=g.bits("uint64", 2),
    )


@case()
def tuple_nesting(g):
    return module(
        """
        empty = () tuple()
        inner = (f32[3,5], s32[7]) tuple(x, i)
        outer = ((f32[3,5], s32[7]), (), pred[]) tuple(inner, empty, p)
        copied = ((f32[3,5], s32[7]), (), pred[]) copy(outer)
        again = (f32[3,5], s32[7]) get-tuple-element(copied), index=0
        j = s32[7] get-tuple-element(again), index=1
        negated = s32[7] negate(j)
        seven = s32[] constant(7)
        last = (s32[], (f32[3,5], s32[7])) tuple(seven, again)
        ROOT result = (s32[7], (s32[], (f32[3,5], s32[7])), pred[]) tuple(negated, last, p)
        """,
        x=g.normal(3, 5),
        i=g.ints(-99, 99, 7),
        p=np.True_,
    )


@case()
def collectives_reduce_single_replica(g):
    return module(
        """
        out0 = f32[3,5] all-reduce(x), replica_groups={}, to_apply=sum
        out1 = (f32[3,5], f32[7]) all-reduce(x, y), replica_groups={{0}}, to_apply=sum
        out2 = f32[3,5] reduce-scatter(x), replica_groups={{0}}, dimensions={1}, to_apply=sum
        """,
        SUM,
        x=g.normal(3, 5),
        y=g.normal(7),
    )


@case()
def collectives_move_single_replica(g):
    return module(
        """
        out0 = f32[3,5] all-gather(x), replica_groups={{0}}, dimensions={0}
        out1 = f32[3,5] all-to-all(x), replica_groups={{0}}, dimensions={1}
        out2 = f32[3,5] collective-permute(x), source_target_pairs={{0,0}}
        out3 = u32[] replica-id()
        out4 = u32[] partition-id()
        """,
        x=g.normal(3, 5),
    )


@case()
def tokens_and_annotations(g):
    return module(
        """
        start = token[] after-all()
        joined = token[] after-all(start, start)
        negated = f32[3,5] negate(x), metadata={op_type="aten__neg" op_name="a \\"quoted\\", \
            {braced} name" source_file="model.py" source_line=12}
        out0 = f32[3,5] add-dependency(negated, joined)
        out1 = f32[3,5] custom-call(x), custom_call_target="Sharding", sharding={replicated}
        out2 = f32[3,5] abs(x), frontend_attributes={role="output"}, control-predecessors={negated}
        out3 = s32[] get-dimension-size(x), dimensions={1}
        """,
        x=g.normal(3, 5),
    )


@case()
def layouts_do_not_change_values(g):
    return module(
        """
        moved = f32[3,5,7]{0,2,1} copy(x)
        turned = f32[7,3,5]{0,2,1} transpose(moved), dimensions={2,0,1}
        out0 = f32[21,5]{1,0} reshape(turned)
        table = s32[2,3]{0,1} constant({{1, 2, 3}, {4, 5, 6}})
        total = s32[2,3]{0,1} add(table, i)
        out1 = s32[6]{0} reshape(total)
        out2 = f32[5,2]{0,1} transpose(y), dimensions={1,0}
        """,
        x=g.normal(3, 5, 7),
        i=g.ints(0, 99, 2, 3),
        y=g.normal(2, 5),
    )


@case()
def conditional_pred_and_index(g):
    """An index outside the branches selects the last one."""

    def branch(name, op):
        return f"{name} {{\n a = f32[3,5] parameter(0)\n ROOT r = f32[3,5] {op}\n}}\n"

    return module(
        """
        out_yes = f32[3,5] conditional(yes, x, y), true_computation=negated, \
            false_computation=doubled
        out_no = f32[3,5] conditional(no, x, y), true_computation=negated, false_computation=doubled
        """
        + "".join(
            f"out_{i} = f32[3,5] conditional({i}, x, y, x), "
            "branch_computations={negated, doubled, flipped}\n"
            for i in ("first", "second", "below", "above")
        ),
        branch("negated", "negate(a)")
        + branch("doubled", "add(a, a)")
        + branch("flipped", "reverse(a), dimensions={1}"),
        yes=np.True_,
        no=np.False_,
        first=np.int32(0),
        second=np.int32(1),
        below=np.int32(-1),
        above=np.int32(3),
        x=g.normal(3, 5),
        y=g.normal(3, 5),
    )


@case()
def gather_index_vector_dim(g):
    return module(
        """
        out0 = f32[2,4,7] gather(x, i), offset_dims={2}, collapsed_slice_dims={0}, \
            start_index_map={0}, index_vector_dim=2, slice_sizes={1,7}
        out1 = f32[3,4] gather(x, i), offset_dims={0}, collapsed_slice_dims={1}, \
            start_index_map={1,0}, index_vector_dim=0, slice_sizes={3,1}
        out2 = f32[9] gather(x, k), offset_dims={0}, collapsed_slice_dims={1}, \
            start_index_map={1}, index_vector_dim=0, slice_sizes={9,1}
        """,
        x=g.normal(9, 7),
        i=g.ints(0, 7, 2, 4, dtype="int64"),
        k=np.int32(5),
    )


@case(SUMS)
def scatter_variadic_index_vector_dim(g):
    return module(
        """
        out0 = (f32[7,5], s32[7,5]) scatter(x, n, i, u, m), update_window_dims={}, \
            inserted_window_dims={0,1}, scatter_dims_to_operand_dims={1,0}, index_vector_dim=0, \
            to_apply=both
        out1 = f32[7,5] scatter(x, i, rows), update_window_dims={2}, inserted_window_dims={0}, \
            scatter_dims_to_operand_dims={0}, index_vector_dim=2, to_apply=sum
        """,
        SUM
        + """
        both {
          a = f32[] parameter(0)
          b = s32[] parameter(1)
          c = f32[] parameter(2)
          d = s32[] parameter(3)
          total = f32[] add(a, c)
          most = s32[] maximum(b, d)
          ROOT r = (f32[], s32[]) tuple(total, most)
        }
        """,
        x=g.normal(7, 5),
        n=g.ints(0, 50, 7, 5),
        i=g.ints(0, 5, 2, 9),
        u=g.normal(9),
        m=g.ints(0, 99, 9),
        rows=g.normal(2, 9, 5),
    )


@case(SUMS)
def convolution_window_reversal(g):
    return module(
        "ROOT y = f32[2,5,7,4] convolution(x, w), "
        "window={size=3x2 stride=1x2 pad=1_1x0_0 rhs_reversal=1x1}, dim_labels=bf01_oi01->bf01",
        x=g.normal(2, 3, 7, 9),
        w=g.normal(5, 3, 3, 2, scale=0.25),
    )


@case(SUMS)
def select_and_scatter_padded(g):
    return module(
        """
        zero = f32[] constant(0)
        out0 = f32[7,9] select-and-scatter(x, dy, zero), \
            window={size=3x3 stride=2x2 pad=1_1x1_1}, select=at_least, scatter=sum
        out1 = f32[7,9] select-and-scatter(y, dy, zero), \
            window={size=3x2 stride=2x2 pad=1_1x0_1}, select=at_most, scatter=sum
        """,
        SUM
        + binary("at_least", "compare(a, b), direction=GE", "pred[]")
        + binary("at_most", "compare(a, b), direction=LE", "pred[]"),
        x=g.distinct(7, 9) - 3,
        y=g.distinct(7, 9) + 3,
        dy=g.normal(4, 5),
    )


@case()
def sort_descending_and_smallest_k(g):
    return module(
        """
        out0 = f32[5,13] sort(x), dimensions={0}, to_apply=greater
        out1 = (f32[5,3], s32[5,3]) topk(x), k=3, largest=false
        """,
        binary("greater", "compare(a, b), direction=GT, type=TOTALORDER", "pred[]"),
        x=g.distinct(5, 13),
    )
