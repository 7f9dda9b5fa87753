"""Data movement, contractions, reductions, sorting, control flow and random numbers."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from corpus import BF16, ELEMENTWISE, F16, F64, SUMS, Suite
from ops_elementwise import SPECIAL, bf16, bit_pattern, cast, f32, inf, nan

suite = Suite()
case = suite.case
i32 = np.int32

# Data movement


@case()
def broadcast(g):
    to = lax.broadcast_in_dim
    return (
        lambda s, v, m: (
            to(s, (3, 5), ()),
            to(v, (5, 3), (0,)),
            to(v, (2, 5, 5), (1,)),
            to(v, (5, 5), (1,)),
            to(m, (3, 2, 7, 4), (0, 2)),
            to(m[:, None], (3, 4, 7), (0, 1, 2)),
        ),
        g.normal(),
        g.normal(5),
        g.ints(-99, 99, 3, 7),
    )


@case()
def reshape(g):
    return (
        lambda x: (
            x.reshape(-1),
            x.reshape(7, 1, 15, 2),
            lax.reshape(x, (35, 6), (2, 0, 1)),
            x.T.reshape(10, 21).T.reshape(3, 70),
            x[1:2, 2:3, 3:4].reshape(()),
        ),
        g.normal(5, 6, 7),
    )


@case(x64=True)
def transpose(g):
    return (
        lambda m, cube, x, b, d: (
            m.T,
            cube.transpose(1, 2, 0),
            cube.transpose(2, 0, 1),
            x.transpose(4, 0, 5, 2, 1, 3),
            b.transpose(0, 2, 1),
            d.T,
        ),
        g.normal(37, 67),
        g.normal(3, 3, 3),
        g.ints(0, 999, 2, 3, 1, 5, 4, 3, dtype="int16"),
        g.bools(2, 9, 5),
        g.normal(3, 11, dtype="float64"),
    )


@case()
def reverse(g):
    return lambda x: [lax.rev(x, d) for d in ((0,), (2,), (0, 2), (0, 1, 2))], g.normal(3, 4, 7)


@case()
def slice_strided(g):
    return (
        lambda x: (
            lax.slice(x, (1, 0, 2), (4, 7, 9)),
            lax.slice(x, (0, 1, 2), (5, 7, 11), (2, 3, 4)),
            lax.slice(x, (4, 6, 0), (5, 7, 11), (1, 1, 20)),
            x[::-1, 1::2, ::-3],
        ),
        g.normal(5, 7, 11),
    )


@case()
def pad_edges_and_interior(g):
    return (
        lambda x, v, i: (
            lax.pad(x, v, ((1, 2, 0), (0, 3, 0))),
            lax.pad(x, v, ((0, 0, 1), (0, 0, 2))),
            lax.pad(i, np.int8(-7), ((2, 1, 2), (1, 0, 0), (0, 1, 3))),
        ),
        g.normal(3, 5),
        g.normal(),
        g.bits("int8", 2, 3, 1),
    )


@case()
def pad_negative(g):
    configs = (
        ((-1, -2, 0), (-3, 1, 0)),
        ((-1, 2, 1), (2, -4, 2)),
        ((-6, 3, 0), (-2, -2, 3)),
        ((-2, -3, 0), (0, 0, 0)),
    )
    return lambda x, v: [lax.pad(x, v, c) for c in configs], g.normal(5, 7), g.normal()


@case()
def concatenate(g):
    return (
        lambda a, b, c, p: (
            lax.concatenate([a, b, a], 1),
            lax.concatenate([c, a], 2),
            lax.concatenate([a, -a], 0),
            lax.concatenate([p[i:i + 1 + i % 3] for i in range(12)], 0),
        ),
        g.normal(3, 2, 5),
        g.normal(3, 7, 5),
        g.normal(3, 2, 1),
        g.bools(15),
    )


@case(x64=True)
def iota(g):
    at = lax.broadcasted_iota
    return (
        lambda: (
            [at("int32", (3, 5, 2), d) for d in range(3)],
            at("float32", (4, 7), 1),
            at("uint8", (2, 200), 1),
            at("int64", (5, 1), 0),
            at("float16", (9,), 0),
            cast(at(bf16, (3, 33), 1), f32),
        ),
    )


@case(x64=True)
def constants(g):
    """Every literal encoding; adding a zero parameter keeps each one in the graph."""
    values = [
        g.bits(t, 3, 5)
        for t in ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
    ]
    values += [
        np.append(SPECIAL, g.normal(12, scale=50, dtype="float64")).astype(t)
        for t in ("float16", "float32", "float64")
    ]
    values += [
        g.normal(7, 3, 41),
        np.float32([1.1754944e-38, 3.4028235e38, -1e-10]),
        np.int64(-(2**63)),
        np.uint64(2**64 - 1),
    ]
    narrow = [g.normal(2, 7, scale=4).astype(t) for t in (bf16, jnp.float8_e4m3fn, jnp.float8_e5m2)]
    mask = g.bools(5, 3)

    def program(zero):
        def literal(v):
            return lax.add(cast(zero, v.dtype), v)

        return (
            [literal(v) for v in values],
            [cast(literal(v), f32) for v in narrow],
            (zero == 0) & mask,
        )

    return program, i32(0)


@case()
def dynamic_slice_clamped(g):
    def program(x, starts, unsigned):
        def take(s):
            return lax.dynamic_slice(x, list(s), (2, 4, 3), allow_negative_indices=False)

        return [take(s) for s in starts], take(unsigned)

    return (
        program,
        g.normal(5, 7, 9),
        i32([[1, 2, 3], [4, 9, 7], [-1, -50, 2], [2**31 - 1, -(2**31), 6]]),
        np.uint32([2**32 - 1, 1, 200]),
    )


@case(x64=True)
def dynamic_update_slice_clamped(g):
    def program(x, update, starts):
        return [
            lax.dynamic_update_slice(x, update, list(s), allow_negative_indices=False)
            for s in starts
        ], x

    return (
        program,
        g.normal(5, 7, 9),
        g.normal(2, 7, 4),
        np.int64([[1, 0, 3], [4, 2, 7], [-1, -5, 2], [2**30, 0, -(2**30)]]),
    )


@case(donate=(0,))
def donated_buffer_read_after_update(g):
    return (
        lambda x, row, i: (lax.dynamic_update_slice(x, row, (i, 0))[::-1], x[2:4].T),
        g.normal(7, 5),
        g.normal(1, 5),
        i32(3),
    )


@case()
def passthrough_results(g):
    """Unused parameters, and results that are parameters, constants or repeats."""
    return (
        lambda a, unused, b: (b, a, b, f32(1.5), -a, a),
        g.normal(3, 5),
        g.normal(4),
        g.ints(0, 9, 2, 3),
    )


@case(ELEMENTWISE)
def scalars(g):
    return (
        lambda a, b, i, p: (
            a * b + 1,
            lax.exp(a),
            i * 3 - 1,
            ~p,
            jnp.where(p, a, b),
            jnp.dot(a[None], b[None]),
            a < b,
        ),
        g.normal(),
        g.normal(),
        i32(-7),
        np.True_,
    )


@case()
def zero_sized(g):
    def program(e, x, i):
        return (
            e + e,
            e.T,
            e.sum(0),
            e.sum(1),
            e.max(0, initial=-inf),
            e.T @ e,
            lax.concatenate([e, x], 0),
            lax.pad(e, f32(2), ((1, 1, 0), (0, 1, 0))),
            x[2:2],
            x[i],
            x.at[i].add(e),
            jnp.sort(e, 1),
        )

    return program, g.normal(0, 5), g.normal(3, 5), g.ints(0, 1, 0)


@case(ELEMENTWISE)
def optimization_barrier(g):
    def program(x, i):
        y, j = lax.optimization_barrier((x * 2, i + 1))
        return lax.optimization_barrier(y.T) + 1, j

    return program, g.normal(3, 5), g.ints(0, 9, 7)


# Gather and scatter. PROMISE_IN_BOUNDS emits the bare HLO, with XLA's own bounds rules.

BARE = lax.GatherScatterMode.PROMISE_IN_BOUNDS


def gather(x, indices, sizes, *numbers):
    return lax.gather(x, indices, lax.GatherDimensionNumbers(*numbers), sizes, mode=BARE)


@case()
def gather_embedding(g):
    return (
        lambda t, i: (
            t[i],
            t[:, i[0] % 7],
            t[i[0], i[1] % 7],
            jnp.take(t, i * 2, 0, fill_value=-1),
        ),
        g.normal(23, 7),
        g.ints(0, 23, 3, 5),
    )


@case()
def gather_windows(g):
    return (
        lambda x, i: (
            gather(x, i, (2, 3, 4), (0, 2, 4), (), (2, 0)),
            gather(x, i, (1, 5, 2), (1, 2), (0,), (0, 2)),
        ),
        g.normal(7, 5, 9),
        g.ints(0, 5, 3, 4, 2),
    )


@case(x64=True)
def gather_out_of_bounds(g):
    i = np.array([[-1, 2], [6, 8], [100, -100], [5, 6], [3, 7]])
    return (
        lambda x, *indices: [gather(x, i, (2, 3), (1, 2), (), (0, 1)) for i in indices],
        g.normal(7, 9),
        *(i.astype(t) for t in ("int32", "int64", "int8", "uint8")),
    )


@case()
def gather_batching_dims(g):
    return (
        lambda x, i, j: (
            jnp.take_along_axis(x, i, 2),
            gather(x, j, (1, 1, 3), (2,), (), (2,), (0, 1), (2, 0)),
            jax.vmap(lambda m, k: m[k % 5])(x, i[:, 0]),
        ),
        g.normal(3, 5, 7),
        g.ints(0, 7, 3, 5, 2),
        g.ints(-1, 7, 5, 4, 3, 1),
    )


def scatter(op, x, indices, updates, *numbers):
    return op(x, indices, updates, lax.ScatterDimensionNumbers(*numbers), mode=BARE)


@case()
def scatter_overwrite(g):
    return (
        lambda x, i, rows, p: (
            x.at[i].set(rows),
            x.T.at[:, i].set(rows.T),
            x.at[i, i % 5].set(rows[:, 0]),
            p.at[i].set(~p[:4]),
        ),
        g.normal(9, 5),
        i32([7, 0, 3, 4]),
        g.normal(4, 5),
        g.bools(9),
    )


@case(SUMS)
def scatter_combiners(g):
    def program(x, i, u, n):
        at = x.at[i]
        return (
            at.add(u),
            at.mul(u),
            at.min(u),
            at.max(u),
            at.subtract(u),
            jnp.zeros(7, "int32").at[i].add(n),
        )

    return program, g.normal(7, 3), g.ints(0, 6, 13), g.normal(13, 3), g.ints(-50, 50, 13)


@case(SUMS)
def scatter_windows(g):
    return (
        lambda x, i, u: scatter(lax.scatter_add, x, i, u, (0, 3), (1,), (2, 1)),
        g.normal(3, 5, 9),
        g.ints(0, 5, 4, 6, 2),
        g.normal(3, 4, 6, 2),
    )


@case()
def scatter_out_of_bounds(g):
    """A window that is even partly outside the operand is dropped whole."""
    return (
        lambda x, i, u: (
            scatter(lax.scatter_add, x, i, u, (1, 2), (), (0, 1)),
            scatter(lax.scatter_max, x, i, u[:, 0, 0], (), (0, 1), (0, 1)),
        ),
        g.ints(0, 9, 7, 9),
        i32([[-1, 2], [6, 1], [100, 0], [5, 6], [3, 7], [0, 0], [2, -(2**31)]]),
        g.ints(10, 99, 7, 2, 3),
    )


@case(SUMS)
def scatter_batching_dims(g):
    return (
        lambda x, i, u, j, v: (
            jax.vmap(lambda m, k, w: m.at[k].add(w))(x, i, u),
            scatter(lax.scatter_add, x, j, v, (2,), (), (2,), (0, 1), (2, 0)),
        ),
        g.normal(3, 5, 7),
        g.ints(0, 5, 3, 4),
        g.normal(3, 4, 7),
        g.ints(0, 5, 5, 4, 3, 1),
        g.normal(5, 4, 2, 3),
    )


# Dot


@case(SUMS)
def dot_matrix(g):
    return lambda a, b: a @ b, g.normal(67, 131), g.weight(131, 45)


@case(SUMS)
def dot_transposed_operands(g):
    def dot(a, b, i, j):
        return lax.dot_general(a, b, (((i,), (j,)), ((), ())), precision="highest")

    return (
        lambda a, at, b, bt: (
            dot(at, b, 0, 0),
            dot(a, bt, 1, 1),
            dot(at, bt, 0, 1),
            dot(a, a, 0, 0),
        ),
        g.normal(5, 19),
        g.normal(19, 5),
        g.normal(19, 7),
        g.normal(7, 19),
    )


@case(SUMS)
def dot_vectors(g):
    return (
        lambda m, u, v: (m @ v, u @ m, v @ v, lax.dot_general(u, v, (((), ()), ((), ())))),
        g.weight(13, 35),
        g.normal(13),
        g.normal(35),
    )


@case(SUMS)
def dot_batched(g):
    return (
        lambda a, b, c: (
            a @ b,
            lax.dot_general(a, c, (((3,), (0,)), ((1, 0), (3, 1)))),
            lax.dot_general(a, a, (((), ()), ((0, 1, 3),) * 2)),
        ),
        g.normal(2, 3, 5, 11),
        g.normal(2, 3, 11, 7),
        g.normal(11, 2, 4, 3),
    )


@case(SUMS)
def dot_multiple_contracting(g):
    return (
        lambda a, b: (
            lax.dot_general(a, b, (((3, 1), (0, 2)), ((), ()))),
            lax.dot_general(a, b, (((1, 3), (2, 0)), ((2,), (3,)))),
        ),
        g.normal(2, 5, 3, 7),
        g.normal(7, 4, 5, 3),
    )


@case()
def dot_integer(g):
    def wide(a, b):
        return lax.dot(a, b, preferred_element_type="int32")

    return (
        lambda a, b, u, i, j: (wide(a, b), wide(u, u.T), i @ j),
        g.bits("int8", 7, 67),
        g.bits("int8", 67, 5),
        g.bits("uint8", 3, 35),
        g.bits("int32", 3, 9),
        g.bits("int32", 9, 5),
    )


@case(BF16)
def dot_bf16(g):
    return (
        lambda a, b: cast(cast(a, bf16) @ cast(b, bf16), f32),
        g.normal(3, 9, 45),
        g.weight(45, 13),
    )


@case(SUMS, platform="tpu")
def dot_narrow_inputs_f32_result(g):
    """The inputs are representable in each narrow type, so only accumulation rounds."""

    def dot(a, b, t):
        return lax.dot(cast(a, t), cast(b, t), preferred_element_type=f32)

    def exact(x):
        return x.astype(jnp.float8_e4m3fn).astype("float32")

    return (
        lambda a, b: [dot(a, b, t) for t in (bf16, jnp.float16, jnp.float8_e4m3fn)],
        exact(g.normal(9, 71)),
        exact(g.normal(71, 5)),
    )


@case(F16, platform="tpu")
def dot_f16(g):
    return lambda a, b: a @ b, g.normal(7, 21, dtype="float16"), g.weight(21, 5).astype("float16")


@case(F64, x64=True)
def dot_and_reduce_f64(g):
    return (
        lambda a, b: (a @ b, a.sum(1)),
        g.normal(7, 33, dtype="float64"),
        g.normal(33, 5, dtype="float64"),
    )


# Convolution

NHWC, NCHW = ("NHWC", "HWIO", "NHWC"), ("NCHW", "OIHW", "NCHW")


def conv_case(
    name, input_shape, kernel_shape, layout, strides, padding, gradients=False, **options
):
    @case(SUMS, name=f"convolution_{name}")
    def _(g):
        def conv(x, w):
            return lax.conv_general_dilated(
                x, w, strides, padding, dimension_numbers=layout, **options
            )

        x, w = g.normal(*input_shape), g.normal(*kernel_shape, scale=0.25)
        if not gradients:
            return conv, x, w
        return (
            lambda x, w, dy: jax.vjp(conv, x, w)[1](dy),
            x,
            w,
            g.normal(*jax.eval_shape(conv, x, w).shape, scale=0.5),
        )


conv_case("1d_causal", (2, 17, 3), (4, 3, 5), ("NWC", "WIO", "NWC"), (1,), [(3, 0)])
conv_case("2d_same", (2, 9, 11, 3), (3, 2, 3, 5), NHWC, (1, 1), "SAME")
conv_case("2d_strided_nchw", (2, 3, 11, 14), (5, 3, 3, 4), NCHW, (2, 3), [(1, 2), (0, 3)])
conv_case("2d_pointwise", (1, 7, 5, 19), (1, 1, 19, 9), NHWC, (2, 1), "VALID")
conv_case(
    "3d",
    (2, 5, 7, 6, 3),
    (2, 3, 2, 3, 4),
    ("NDHWC", "DHWIO", "NDHWC"),
    (1, 2, 1),
    [(1, 0), (1, 1), (0, 2)],
)
conv_case(
    "kernel_dilation",
    (1, 13, 11, 3),
    (3, 2, 3, 5),
    NHWC,
    (1, 2),
    [(2, 2), (1, 0)],
    rhs_dilation=(2, 3),
)
conv_case(
    "input_dilation",
    (2, 4, 5, 3),
    (3, 4, 3, 5),
    NHWC,
    (1, 1),
    [(2, 1), (3, 3)],
    lhs_dilation=(2, 3),
)
conv_case(
    "negative_padding",
    (2, 7, 9, 3),
    (2, 3, 3, 2),
    NHWC,
    (3, 2),
    [(-1, 2), (1, -2)],
    lhs_dilation=(2, 3),
    rhs_dilation=(3, 2),
)
conv_case(
    "permuted_layout",
    (7, 3, 2, 9),
    (3, 5, 2, 4),
    ("WCNH", "IOHW", "CWNH"),
    (2, 1),
    [(0, 1), (2, 1)],
)
conv_case(
    "feature_groups", (2, 6, 7, 9), (15, 2, 3, 2), NCHW, (1, 1), "SAME", feature_group_count=3
)
conv_case("depthwise", (2, 9, 7, 5), (3, 3, 1, 10), NHWC, (2, 1), "SAME", feature_group_count=5)
conv_case("batch_groups", (6, 5, 7, 3), (2, 3, 3, 4), NHWC, (1, 1), "VALID", batch_group_count=2)
conv_case("gradients", (2, 9, 12, 3), (3, 2, 3, 5), NHWC, (2, 3), "SAME", True, rhs_dilation=(1, 2))
conv_case(
    "gradients_grouped",
    (3, 6, 7, 5),
    (9, 2, 3, 2),
    NCHW,
    (2, 1),
    "SAME",
    True,
    feature_group_count=3,
)


@case()
def convolution_int8(g):
    return (
        lambda x, w: lax.conv_general_dilated(
            x, w, (1, 2), "SAME", dimension_numbers=NHWC, preferred_element_type="int32"
        ),
        g.bits("int8", 2, 5, 7, 3),
        g.bits("int8", 3, 2, 3, 5),
    )


@case(BF16)
def convolution_bf16(g):
    return (
        lambda x, w: cast(
            lax.conv_general_dilated(
                cast(x, bf16), cast(w, bf16), (1, 1), "SAME", dimension_numbers=NHWC
            ),
            f32,
        ),
        g.normal(2, 5, 7, 3),
        g.weight(3, 2, 3, 5),
    )


# Reductions


@case(SUMS)
def reduce_sum(g):
    return (
        lambda x, long: (
            [x.sum(d) for d in (0, 1, 3, (0, 2), (1, 2, 3), None)],
            long.sum(),
            x[:, :, :1].sum(2),
        ),
        g.normal(3, 5, 7, 9, scale=0.3),
        g.uniform(0, 1, 2053),
    )


@case(SUMS)
def reduce_max_min_product(g):
    x = g.normal(5, 7)
    x[0, 3], x[2, 0], x[3] = nan, inf, -inf
    return (
        lambda x, y: (x.max(1), x.min(1), x.max(0), y.prod(1), (-y).max()),
        x,
        g.uniform(0.5, 1.5, 3, 11),
    )


@case(x64=True)
def reduce_integer_and_pred(g):
    def program(i, b, u, p):
        return (
            lax.reduce_sum(i, (1,)),
            lax.reduce_prod(i | 1, (0,)),
            lax.reduce_sum(b, (0, 1)),
            b.min(0),
            u.max(1),
            lax.reduce_and(i, (0,)),
            lax.reduce_or(b, (0,)),
            lax.reduce_xor(u, (1,)),
            p.all(0),
            (~p).any(1),
            p.sum(),
        )

    return (
        program,
        g.bits("int32", 3, 7),
        g.bits("int8", 3, 11),
        g.bits("uint64", 3, 5),
        g.bools(5, 9, p=0.85),
    )


@case()
def reduce_argmax(g):
    """The combiner prefers NaN, then the lower index, whatever the order of reduction."""
    ties = g.ints(0, 3, 5, 19, dtype="float32")
    ties[2, 7] = nan
    return (
        lambda x, t: (
            [x.argmax(d) for d in (0, 1, 2, None)],
            x.argmin(1),
            t.argmax(1),
            t.argmin(0),
        ),
        g.distinct(3, 5, 37),
        ties,
    )


@case(SUMS)
def reduce_custom_combiners(g):
    def program(x, i):
        variadic = lax.reduce(
            (x, i, x),
            (f32(0), i32(-999), f32(inf)),
            lambda a, b: (a[0] + b[0], lax.max(a[1], b[1]), lax.min(a[2], b[2])),
            (0, 2),
        )
        return variadic, lax.reduce(x, f32(0), lambda a, b: lax.sqrt(a * a + b * b), (1,))

    return program, g.normal(3, 5, 7), g.ints(-99, 99, 3, 5, 7)


@case(BF16)
def reduce_bf16(g):
    return (
        lambda x: (cast(lax.reduce_sum(cast(x, bf16), (1,)), f32), cast(cast(x, bf16).max(0), f32)),
        g.uniform(0, 2, 9, 7),
    )


@case(SUMS)
def softmax_with_masking(g):
    def program(x, keep):
        masked = jnp.where(keep, x, -inf)
        return jax.nn.softmax(masked), jax.nn.log_softmax(masked), jax.nn.logsumexp(x * 40, 0)

    return program, g.normal(5, 37, scale=2), g.bools(5, 37, p=0.7)


@case(SUMS, platform="tpu")
def reduce_window_cumulative(g):
    return (
        lambda x, i: (
            lax.cumsum(x, 1),
            lax.cumsum(x, 0, reverse=True),
            lax.cummax(x, 1),
            lax.cumprod(1 + x / 8, 1),
            lax.cumsum(i, 0),
        ),
        g.normal(5, 37),
        g.ints(-99, 99, 131),
    )


@case(SUMS)
def reduce_window_pooling(g):
    return (
        lambda x: (
            lax.reduce_window(x, -inf, lax.max, (1, 3, 2, 1), (1, 2, 2, 1), "SAME"),
            lax.reduce_window(x, inf, lax.min, (1, 2, 3, 2), (1, 3, 1, 1), "VALID"),
            lax.reduce_window(
                x, 0.0, lax.add, (1, 3, 3, 1), (1, 1, 2, 1), ((0, 0), (1, 2), (2, 0), (0, 0))
            )
            / 9,
        ),
        g.normal(2, 9, 11, 3),
    )


@case(SUMS)
def reduce_window_dilated(g):
    return (
        lambda x: (
            lax.reduce_window(x, 0.0, lax.add, (2, 3), (1, 2), ((1, 0), (2, 1)), (2, 3), (3, 2)),
            lax.reduce_window(x, -inf, lax.max, (3, 2), (2, 1), ((0, 1), (0, 0)), (1, 1), (2, 4)),
        ),
        g.normal(7, 9),
    )


@case()
def reduce_window_variadic(g):
    def larger(a, b):
        return lax.max(a[0], b[0]), lax.select(a[0] > b[0], a[1], b[1])

    return (
        lambda x, i: lax.reduce_window(
            (x, i), (f32(-inf), i32(-1)), larger, (2, 3), (2, 2), "SAME"
        ),
        g.distinct(7, 9),
        np.arange(63, dtype="int32").reshape(7, 9),
    )


@case(SUMS)
def select_and_scatter_pool_gradient(g):
    def gradient(x, dy, window, strides, padding):
        y, pullback = jax.vjp(
            lambda x: lax.reduce_window(x, -inf, lax.max, window, strides, padding), x
        )
        return pullback(dy[tuple(map(slice, y.shape))])

    return (
        lambda x, dy: (
            gradient(x, dy, (1, 2, 2, 1), (1, 2, 2, 1), "VALID"),
            gradient(x, dy, (1, 3, 4, 1), (1, 2, 1, 1), "SAME"),
        ),
        g.distinct(2, 7, 9, 3),
        g.normal(2, 7, 9, 3),
    )


# Sorting


@case()
def sort_axes(g):
    return (
        lambda x, u: (
            [lax.sort(x, d) for d in range(3)],
            jnp.sort(x, descending=True),
            lax.sort(u),
        ),
        g.distinct(3, 5, 37),
        g.bits("uint32", 301),
    )


@case()
def sort_stable_multiple_operands(g):
    return (
        lambda a, b, v: (
            lax.sort((a, v), 1, True, 1),
            lax.sort((a, b, v), 1, True, 2),
            jnp.argsort(a, 0),
        ),
        g.ints(0, 4, 3, 41),
        g.ints(-2, 2, 3, 41, dtype="int8"),
        g.normal(3, 41),
    )


@case()
def sort_special_values(g):
    return lambda x: (bit_pattern(lax.sort(x)), jnp.argsort(x)), g.rng.permutation(
        np.tile(SPECIAL, 3)
    )


@case()
def top_k(g):
    """Among equal inputs the lower index comes first."""
    return (
        lambda x, i, h: (lax.top_k(x, 5), lax.top_k(x[0, 0], 1), lax.top_k(i, 7), lax.top_k(h, 9)),
        g.distinct(2, 3, 41),
        g.ints(-3, 3, 3, 19),
        g.distinct(2, 9).astype("float16"),
    )


# Control flow


@case()
def while_data_dependent(g):
    def steps(n):
        return lax.while_loop(
            lambda s: s[0] != 1,
            lambda s: (jnp.where(s[0] % 2 == 0, s[0] // 2, 3 * s[0] + 1), s[1] + 1),
            (n, 0),
        )[1]

    return (
        lambda n, one, many: (steps(n), steps(one), jax.vmap(steps)(many)),
        i32(27),
        i32(1),
        g.ints(1, 50, 7),
    )


@case()
def while_permuted_state(g):
    """The body swaps, transposes and shifts its state, so updating it in place goes wrong."""

    def body(i, state):
        a, b, m, v = state
        return b, a + b, m.T + jnp.arange(5) * i, jnp.roll(v, 1).at[i].add(v[0])

    return (
        lambda n, *state: (lax.fori_loop(0, n, body, state), state[0]),
        i32(7),
        g.ints(0, 9, 3, 5),
        g.ints(0, 9, 3, 5),
        g.ints(0, 9, 5, 5),
        g.ints(0, 99, 11),
    )


@case(SUMS)
def while_nested_scan(g):
    def program(h, xs, w):
        def step(h, x):
            h = lax.fori_loop(0, 3, lambda _, h: jnp.tanh(0.7 * h @ w + x), h)
            return h, h.sum(0)

        return lax.scan(step, h, xs), lax.scan(step, h, xs, reverse=True)

    return program, g.normal(3, 7), g.normal(5, 3, 7), g.weight(7, 7)


@case(SUMS)
def conditional_two_way(g):
    def program(flags, x, y):
        def pick(p):
            return lax.cond(p, lambda: (x @ y, i32(1)), lambda: (x[:, :2] - 1, i32(2)))

        def step(v, p):
            return (lax.cond(p, lambda v: v * 2, lambda v: v[::-1] + 1, v), None)

        return pick(flags[0]), pick(flags[1]), lax.scan(step, x, flags)[0]

    return program, np.array([True, False, False, True, False]), g.normal(3, 5), g.normal(5, 2)


@case(ELEMENTWISE)
def call_nested(g):
    inner = jax.jit(lambda a, b: (a - 2 * b, a.T))
    outer = jax.jit(lambda a, b: inner(inner(a, b)[0], a))
    return (
        lambda a, b: (outer(a, b), outer(b, a), inner(a, a)),
        g.ints(-9, 9, 3, 5, dtype="float32"),
        g.normal(3, 5),
    )


# Random numbers


def random_integers(data):
    a, b, c, d = jax.random.split(jax.random.fold_in(jax.random.wrap_key_data(data), 7), 4)
    return (
        jax.random.key_data(a),
        jax.random.bits(a, (3, 7)),
        jax.random.bits(b, (5,), "uint8"),
        jax.random.randint(c, (11,), -5, 1000),
        jax.random.permutation(d, 13),
    )


@case()
def threefry_loop(g):
    return random_integers, g.bits("uint32", 2)


@case(platform="tpu")
def threefry_unrolled(g):
    return random_integers, g.bits("uint32", 2)


@case(SUMS)
def threefry_distributions(g):
    def program(seed, x):
        a, b, c = jax.random.split(jax.random.key(seed), 3)
        return (
            jax.random.uniform(a, (5, 7)),
            jax.random.normal(b, (3, 11)),
            jnp.where(jax.random.bernoulli(c, 0.75, x.shape), x / 0.75, 0),
        )

    return program, i32(2024), g.normal(5, 9)


# Linear algebra and spectra


@case(SUMS, platform="tpu")
def cholesky(g):
    m = g.weight(2, 5, 5)
    return lambda a: lax.linalg.cholesky(a), m @ m.transpose(0, 2, 1) + np.eye(5, dtype="float32")


@case(SUMS, platform="tpu")
def triangular_solve(g):
    solve = lax.linalg.triangular_solve
    return (
        lambda a, b, c: (
            solve(a, b, left_side=True, lower=True),
            solve(a, b, left_side=True, transpose_a=True),
            solve(a, c, lower=True, unit_diagonal=True),
        ),
        g.weight(2, 5, 5) + 2 * np.eye(5, dtype="float32"),
        g.normal(2, 5, 3),
        g.normal(2, 7, 5),
    )


@case(SUMS)
def fft(g):
    def program(x):
        spectrum, plane = jnp.fft.rfft(x), jnp.fft.fft2(x)
        return (
            spectrum.real,
            spectrum.imag,
            plane.real,
            jnp.fft.irfft(spectrum * spectrum),
            jnp.fft.ifft(plane).imag,
        )

    return program, g.normal(3, 12, scale=0.5)
