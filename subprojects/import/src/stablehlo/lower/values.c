/* Lowers operators without regions that differ slightly from the equivalent HLO opcode. */
#include "lower/lowering.h"

#include <inttypes.h>

/* A splat becomes a broadcast scalar, so its size does not depend on the tensor's shape. */
struct hlo_instruction *shlo_make_constant(struct lowering *lowering, struct mlir_tensor *tensor)
{
    const void *elements = mlir_get_elements(lowering->file, lowering->operation->position, tensor);
    const struct hlo_shape *shape = tensor->shape;
    bool needs_broadcast = tensor->is_splat && hlo_count_elements(shape) != 1;
    if (needs_broadcast)
        shape = hlo_make_array_shape(lowering->arena, shape->type, (struct hlo_ints){0});
    struct hlo_instruction *constant =
        hlo_emit_instruction(&lowering->builder, HLO_CONSTANT, shape, nullptr, 0);
    if (elements)
        constant->literal = nx_copy_array(lowering->arena, &elements, 1, sizeof elements);
    return needs_broadcast ? HLO_EMIT(&lowering->builder, HLO_BROADCAST, tensor->shape, constant)
                           : constant;
}

struct hlo_instruction *shlo_make_index(struct lowering *lowering, int64_t value)
{
    return hlo_emit_scalar(&lowering->builder, NX_S32, (double)value);
}

void shlo_lower_constant(struct lowering *lowering)
{
    lowering->main_instruction =
        shlo_make_constant(lowering, shlo_get_attribute(lowering, "value", MLIR_TENSOR)->tensor);
    shlo_set_result(lowering, 0, lowering->main_instruction);
}

struct hlo_instruction *shlo_make_compare(struct lowering *lowering, enum hlo_direction direction,
                                          struct hlo_instruction *x, struct hlo_instruction *y)
{
    struct hlo_instruction *compare =
        HLO_EMIT(&lowering->builder, HLO_COMPARE,
                 hlo_change_element_type(lowering->arena, x->shape, NX_PRED), x, y);
    hlo_set_int(lowering->arena, compare, HLO_ATTR_DIRECTION, direction);
    return compare;
}

static enum hlo_direction get_comparison_direction(struct lowering *lowering)
{
    static const enum hlo_direction directions[] = {HLO_EQ, HLO_NE, HLO_GE, HLO_GT, HLO_LE, HLO_LT};
    return directions[shlo_get_enumerator(lowering, "comparison_direction", "EQ NE GE GT LE LT",
                                          -1)];
}

void shlo_set_comparison(struct lowering *lowering, struct hlo_instruction *compare)
{
    enum comparison_type { NO_TYPE, FLOAT, TOTAL_ORDER, SIGNED, UNSIGNED, WEAK_ORDER };
    hlo_set_int(lowering->arena, compare, HLO_ATTR_DIRECTION, get_comparison_direction(lowering));
    int64_t order = shlo_get_enumerator(
        lowering, "compare_type", "NOTYPE FLOAT TOTALORDER SIGNED UNSIGNED WEAKORDER", NO_TYPE);
    enum nx_type type = compare->operands[0]->shape->type;
    enum nx_type_class class = nx_types[type].class;
    if ((order == UNSIGNED && class == NX_CLASS_SIGNED) ||
        (order == SIGNED && class == NX_CLASS_UNSIGNED))
        shlo_fail_invalid(lowering, "the comparison type contradicts the operand type %s",
                          nx_types[type].name);
    hlo_set_int(lowering->arena, compare, HLO_ATTR_TOTAL_ORDER,
                order == TOTAL_ORDER && nx_is_float(type));
    hlo_set_int(lowering->arena, compare, HLO_ATTR_WEAK_ORDER,
                order == WEAK_ORDER && nx_is_float(type));
}

void shlo_lower_compare(struct lowering *lowering)
{
    if (nx_is_complex(lowering->operation->operands[0]->shape->type) &&
        get_comparison_direction(lowering) > HLO_NE) {
        struct hlo_instruction *x = shlo_get_operand(lowering, 0),
                               *y = shlo_get_array_operand(lowering, 1);
        shlo_find_attribute(lowering, "compare_type");
        shlo_set_result(lowering, 0,
                        shlo_compare_complex(lowering, get_comparison_direction(lowering), x, y));
        return;
    }
    shlo_lower_directly(lowering);
    shlo_set_comparison(lowering, lowering->main_instruction);
}

struct hlo_instruction *shlo_emit_broadcast_in_dim(struct lowering *lowering,
                                                   struct hlo_instruction *x, struct hlo_ints dims,
                                                   struct hlo_ints mapping)
{
    if (mapping.count != x->shape->rank)
        shlo_fail_invalid(lowering,
                          "expected %zu broadcast dimensions, one per operand dimension, found %zu",
                          x->shape->rank, mapping.count);
    int64_t retained_dims[HLO_MAX_RANK], targets[HLO_MAX_RANK], permutation[HLO_MAX_RANK],
        sorted[HLO_MAX_RANK];
    size_t rank = 0;
    for (size_t d = 0; d < mapping.count; d++) {
        int64_t target = mapping.items[d];
        if (target < 0 || (size_t)target >= dims.count || hlo_ints_find(mapping, target) != (int)d)
            shlo_fail_invalid(lowering,
                              "expected distinct broadcast dimensions below %zu, found %" PRId64,
                              dims.count, target);
        if (x->shape->dims[d] == 1 && dims.items[target] != 1)
            continue;
        retained_dims[rank] = x->shape->dims[d];
        targets[rank++] = target;
    }
    /* XLA's broadcast preserves dimension order, so transpose first. */
    for (size_t target = 0, count = 0; target < dims.count; target++) {
        int from = hlo_ints_find((struct hlo_ints){targets, rank}, (int64_t)target);
        if (from >= 0) {
            permutation[count] = from;
            sorted[count++] = (int64_t)target;
        }
    }
    x = hlo_emit_reshape(&lowering->builder, x, (struct hlo_ints){retained_dims, rank});
    x = hlo_emit_transpose(&lowering->builder, x, (struct hlo_ints){permutation, rank});
    return hlo_emit_broadcast(&lowering->builder, x, dims, (struct hlo_ints){sorted, rank});
}

void shlo_lower_broadcast_in_dim(struct lowering *lowering)
{
    shlo_set_result(
        lowering, 0,
        shlo_emit_broadcast_in_dim(lowering, shlo_get_array_operand(lowering, 0),
                                   hlo_get_dims(shlo_get_array_result_shape(lowering, 0)),
                                   shlo_get_list(lowering, "broadcast_dimensions")));
}

/* stablehlo.broadcast prepends the new dimensions. */
void shlo_lower_broadcast(struct lowering *lowering)
{
    struct hlo_instruction *x = shlo_get_array_operand(lowering, 0);
    struct hlo_ints leading_sizes = shlo_get_list(lowering, "broadcast_sizes");
    int64_t dims[HLO_MAX_RANK], mapping[HLO_MAX_RANK];
    size_t rank = leading_sizes.count + x->shape->rank;
    if (rank != shlo_get_array_result_shape(lowering, 0)->rank)
        shlo_fail_invalid(lowering, "expected a result of rank %zu", rank);
    for (size_t d = 0; d < rank; d++) {
        dims[d] = d < leading_sizes.count ? leading_sizes.items[d]
                                          : x->shape->dims[d - leading_sizes.count];
        mapping[d] = (int64_t)d;
    }
    shlo_set_result(
        lowering, 0,
        hlo_emit_broadcast(&lowering->builder, x, (struct hlo_ints){dims, rank},
                           (struct hlo_ints){mapping + leading_sizes.count, x->shape->rank}));
}

void shlo_lower_barrier(struct lowering *lowering)
{
    shlo_emit_results(lowering, HLO_OPT_BARRIER,
                      VALUES(shlo_pack_values(lowering, shlo_get_all_operands(lowering))));
}

/* Ignores the third operand, which duplicates the result shape. */
void shlo_lower_rng(struct lowering *lowering)
{
    hlo_set_int(lowering->arena,
                shlo_emit_results(lowering, HLO_RNG, shlo_get_operands(lowering, 0, 2)),
                HLO_ATTR_DISTRIBUTION,
                shlo_get_enumerator(lowering, "rng_distribution", "INVALID UNIFORM NORMAL", -1));
}

void shlo_lower_rng_bit_generator(struct lowering *lowering)
{
    shlo_lower_directly(lowering);
    hlo_set_int(lowering->arena, lowering->main_instruction, HLO_ATTR_RNG_ALGORITHM,
                shlo_get_enumerator(lowering, "rng_algorithm", "DEFAULT THREE_FRY PHILOX", -1));
}

void shlo_lower_fft(struct lowering *lowering)
{
    shlo_lower_directly(lowering);
    hlo_set_int(lowering->arena, lowering->main_instruction, HLO_ATTR_FFT_TYPE,
                shlo_get_enumerator(lowering, "fft_type", "FFT IFFT RFFT IRFFT", -1));
}

void shlo_lower_triangular_solve(struct lowering *lowering)
{
    shlo_lower_directly(lowering);
    hlo_set_int(lowering->arena, lowering->main_instruction, HLO_ATTR_TRANSPOSE_A,
                shlo_get_enumerator(lowering, "transpose_a",
                                    "TRANSPOSE_INVALID NO_TRANSPOSE TRANSPOSE ADJOINT", -1));
}

/* Lowers to a gather of single indices along `dim`, with `batch_dims` leading batch dimensions. */
void shlo_lower_index_select(struct lowering *lowering)
{
    struct hlo_instruction *x = shlo_get_array_operand(lowering, 0),
                           *indices = shlo_get_array_operand(lowering, 1);
    size_t rank = x->shape->rank, index_rank = indices->shape->rank;
    int64_t axis = shlo_get_integer(lowering, "dim"),
            batch = shlo_get_integer(lowering, "batch_dims");
    axis += axis < 0 ? (int64_t)rank : 0;
    batch += batch < 0 ? (int64_t)index_rank : 0;
    if (batch < 0 || batch > axis || (size_t)axis >= rank || (size_t)batch > index_rank)
        shlo_fail_invalid(lowering,
                          "expected batch_dims <= dim, and both within the operands' ranks");
    int64_t sizes[HLO_MAX_RANK], window[HLO_MAX_RANK], leading[HLO_MAX_RANK];
    size_t count = 0;
    for (int64_t d = 0; d < (int64_t)rank; d++) {
        leading[d] = d;
        sizes[d] = d < batch || d == axis ? x->shape->dims[d] > 0 : x->shape->dims[d];
        if (d >= batch && d != axis)
            window[count++] = d < axis ? d : d - 1 + (int64_t)index_rank - batch;
    }
    struct hlo_instruction *gather = shlo_emit_results(lowering, HLO_GATHER, VALUES(x, indices));
    struct hlo_ints batch_dimensions = {leading, (size_t)batch};
    hlo_set_ints(lowering->arena, gather, HLO_ATTR_SLICE_SIZES, (struct hlo_ints){sizes, rank});
    hlo_set_ints(lowering->arena, gather, HLO_ATTR_WINDOW_DIMS, (struct hlo_ints){window, count});
    hlo_set_ints(lowering->arena, gather, HLO_ATTR_COLLAPSED_DIMS, HLO_INTS(axis));
    hlo_set_ints(lowering->arena, gather, HLO_ATTR_INDEX_MAP, HLO_INTS(axis));
    hlo_set_ints(lowering->arena, gather, HLO_ATTR_OPERAND_BATCHING_DIMS, batch_dimensions);
    hlo_set_ints(lowering->arena, gather, HLO_ATTR_INDICES_BATCHING_DIMS, batch_dimensions);
    hlo_set_int(lowering->arena, gather, HLO_ATTR_INDEX_VECTOR_DIM, (int64_t)index_rank);
}
