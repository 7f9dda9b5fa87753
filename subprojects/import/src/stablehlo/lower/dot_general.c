/* Lowers dot_general. Since StableHLO 1.26, further operands may hold block scales, zero points and
 * sparsity indices of either factor. Such a factor is expanded to a dense tensor before the dot. */
#include "base/number.h"
#include "hlo/blocks.h"
#include "lower/formulas.h"

#include <inttypes.h>
#include <stdckdint.h>

constexpr int FACTOR_COUNT = 2;

/* Returns the entry of attribute `name` for the factor `side`, or nullptr. */
static const struct mlir_attribute *find_factor_config(struct lowering *lowering, const char *name,
                                                       const char *side)
{
    const struct mlir_attribute *config = shlo_find_attribute(lowering, name);
    /* VHLO represents an absent attribute as the type none. */
    if (!config || config->kind == MLIR_TYPE)
        return nullptr;
    return mlir_find_member(shlo_get_attribute(lowering, name, MLIR_DICTIONARY), side,
                            MLIR_DICTIONARY);
}

static int64_t get_config_integer(struct lowering *lowering, const struct mlir_attribute *config,
                                  const char *name, int64_t minimum, int64_t maximum)
{
    const struct mlir_attribute *member = mlir_find_member(config, name, MLIR_INTEGER);
    if (!member || member->integer < minimum || member->integer > maximum)
        shlo_fail_invalid(lowering, "expected %s to be an integer from %" PRId64 " to %" PRId64,
                          name, minimum, maximum);
    return member->integer;
}

/* Returns the list `name`, which is empty or has `rank` items. */
static struct hlo_ints get_config_list(struct lowering *lowering,
                                       const struct mlir_attribute *config, const char *name,
                                       size_t rank)
{
    const struct mlir_attribute *member = mlir_find_member(config, name, MLIR_LIST);
    if (!member)
        member = mlir_find_member(config, name, MLIR_INTEGERS);
    struct hlo_ints list = {};
    if (member && (!mlir_attribute_to_integers(lowering->file, lowering->operation->position,
                                               member, &list) ||
                   (list.count != 0 && list.count != rank)))
        shlo_fail_invalid(lowering, "expected %s to be a list of %zu integers", name, rank);
    return list;
}

/* Returns the operand whose index is the member `name` of `config`. */
static value get_config_operand(struct lowering *lowering, const struct mlir_attribute *config,
                                const char *name)
{
    return shlo_get_array_operand(
        lowering, (size_t)get_config_integer(lowering, config, name, FACTOR_COUNT,
                                             (int64_t)lowering->operation->operand_count - 1));
}

static bool is_valid_layout(struct hlo_block_layout layout, int64_t size, int64_t scale_count)
{
    if (size == 0)
        return true;
    if (layout.size <= 0 || (int64_t)nx_divide_up((size_t)size, (size_t)layout.size) > scale_count)
        return false;
    int64_t period;
    return layout.stride <= 1 ||
           (layout.step > 0 && layout.size % layout.step == 0 && layout.stride % layout.step == 0 &&
            !ckd_mul(&period, layout.size / layout.step, layout.stride) && size % period == 0);
}

static void read_block_layouts(struct lowering *lowering, const struct mlir_attribute *config,
                               const struct hlo_shape *factor, const struct hlo_shape *scales,
                               struct hlo_block_layout layouts[HLO_MAX_RANK])
{
    if (scales->rank != factor->rank)
        shlo_fail_invalid(lowering, "expected scales of rank %zu, found rank %zu", factor->rank,
                          scales->rank);
    struct hlo_ints sizes = get_config_list(lowering, config, "block_sizes", factor->rank),
                    strides = get_config_list(lowering, config, "strides", factor->rank),
                    steps = get_config_list(lowering, config, "steps", factor->rank);
    for (size_t d = 0; d < factor->rank; d++) {
        layouts[d] = (struct hlo_block_layout){
            .size = sizes.count ? sizes.items[d] : factor->dims[d] / NX_MAX(scales->dims[d], 1),
            .stride = strides.count ? strides.items[d] : 1,
            .step = steps.count ? steps.items[d] : 0,
        };
        if (!is_valid_layout(layouts[d], factor->dims[d], scales->dims[d]))
            shlo_fail_invalid(lowering,
                              "%" PRId64 " blocks of size %" PRId64 " and stride %" PRId64
                              " do not tile dimension %zu, of size %" PRId64,
                              scales->dims[d], layouts[d].size, layouts[d].stride, d,
                              factor->dims[d]);
    }
}

/* Returns (x - zero point) * scale, in the type of `x`. */
static value apply_block_scales(struct lowering *lowering, value x,
                                const struct mlir_attribute *config)
{
    struct hlo_builder *b = &lowering->builder;
    struct hlo_ints dims = hlo_get_dims(x->shape);
    enum nx_type type = x->shape->type;
    value scales = get_config_operand(lowering, config, "scale_idx");
    struct hlo_block_layout layouts[HLO_MAX_RANK];
    read_block_layouts(lowering, config, x->shape, scales->shape, layouts);
    if (mlir_find_member(config, "zero_idx", MLIR_INTEGER)) {
        value zeros = get_config_operand(lowering, config, "zero_idx");
        if (!hlo_ints_equal(hlo_get_dims(zeros->shape), hlo_get_dims(scales->shape)))
            shlo_fail_invalid(lowering, "expected zero points with the dimensions of the scales");
        x = SUB(x, hlo_emit_block_broadcast(b, hlo_emit_convert(b, zeros, type), dims, layouts));
    }
    return MUL(x, hlo_emit_block_broadcast(b, hlo_emit_convert(b, scales, type), dims, layouts));
}

/* Moves each element of `x` to its index within its group, and fills the group with zeros. */
static value densify_factor(struct lowering *lowering, value x, const struct mlir_attribute *config)
{
    struct hlo_builder *b = &lowering->builder;
    struct hlo_ints dims = hlo_get_dims(x->shape);
    get_config_integer(lowering, config, "num_non_zero", 1, 1);
    int64_t dimension =
                get_config_integer(lowering, config, "dimension", 0, (int64_t)dims.count - 1),
            group_size = get_config_integer(lowering, config, "block_size", 2, INT32_MAX),
            stride =
                get_config_integer(lowering, config, "stride", 1, NX_MAX(dims.items[dimension], 1));
    value indices = get_config_operand(lowering, config, "idx");
    if (!hlo_ints_equal(hlo_get_dims(indices->shape), dims) || !nx_is_integer(indices->shape->type))
        shlo_fail_invalid(lowering,
                          "expected one integer sparsity index for each element of the factor, "
                          "found %s; packed indices are not supported",
                          hlo_shape_to_text(lowering->file->scratch, indices->shape));
    int64_t *dense_dims =
        nx_copy_array(lowering->file->scratch, dims.items, dims.count, sizeof *dims.items);
    if (dims.items[dimension] % stride != 0 ||
        ckd_mul(&dense_dims[dimension], dims.items[dimension], group_size))
        shlo_fail_invalid(lowering,
                          "sparsity groups of size %" PRId64 " and stride %" PRId64
                          " do not tile dimension %" PRId64,
                          group_size, stride, dimension);
    const struct hlo_shape *dense_shape = hlo_make_array_shape(
        lowering->arena, x->shape->type, (struct hlo_ints){dense_dims, dims.count});
    if (!hlo_check_shape(dense_shape, lowering->file->error))
        mlir_throw_error(lowering->file, lowering->operation->position);
    if (hlo_count_elements(dense_shape) == 0)
        return hlo_emit_splat(b, dense_shape, 0);

    struct hlo_extents extents = hlo_get_extents(dims, (size_t)dimension);
    int64_t row_count = extents.outer * (dims.items[dimension] / stride),
            column_count = stride * extents.inner;
    struct hlo_ints stored_dims = HLO_INTS(row_count, column_count),
                    group_dims = HLO_INTS(row_count, group_size, column_count);
    x = hlo_emit_broadcast(b, hlo_emit_reshape(b, x, stored_dims), group_dims, HLO_INTS(0, 2));
    indices = hlo_emit_reshape(b, hlo_emit_convert(b, indices, NX_S32), stored_dims);
    indices = hlo_emit_broadcast(b, indices, group_dims, HLO_INTS(0, 2));
    value positions = hlo_emit_instruction(b, HLO_IOTA, indices->shape, nullptr, 0);
    hlo_set_ints(lowering->arena, positions, HLO_ATTR_DIMENSIONS, HLO_INTS(1));
    return hlo_emit_reshape(b, replace_where(lowering, x, COMPARE(indices, NE, positions), 0),
                            hlo_get_dims(dense_shape));
}

/* Returns the type in which factors are expanded: that of the result, but at least f32 if any
 * operand is a float. */
static enum nx_type get_expansion_type(struct lowering *lowering)
{
    enum nx_type type = shlo_get_array_result_shape(lowering, 0)->type;
    for (size_t i = 0; i < lowering->operation->operand_count; i++) {
        enum nx_type operand_type = shlo_get_array_operand(lowering, i)->shape->type;
        if (nx_is_float(operand_type) && type != NX_F64 && !nx_is_complex(type))
            type = operand_type == NX_F64 ? NX_F64 : NX_F32;
    }
    return type;
}

void shlo_lower_dot_general(struct lowering *lowering)
{
    static const char *const sides[FACTOR_COUNT] = {"lhs", "rhs"};
    bool has_extra_operands = lowering->operation->operand_count > FACTOR_COUNT, has_config = false;
    value factors[FACTOR_COUNT];
    for (size_t i = 0; i < FACTOR_COUNT; i++) {
        const struct mlir_attribute *scaling = find_factor_config(lowering, "block_scaling_config",
                                                                  sides[i]),
                                    *sparsity =
                                        find_factor_config(lowering, "sparsity_config", sides[i]);
        factors[i] = shlo_get_array_operand(lowering, i);
        if (has_extra_operands)
            factors[i] =
                hlo_emit_convert(&lowering->builder, factors[i], get_expansion_type(lowering));
        if (scaling)
            factors[i] = apply_block_scales(lowering, factors[i], scaling);
        if (sparsity)
            factors[i] = densify_factor(lowering, factors[i], sparsity);
        has_config |= scaling || sparsity;
    }
    if (has_extra_operands && !has_config)
        shlo_fail_invalid(lowering,
                          "expected 2 operands without block_scaling_config or "
                          "sparsity_config, found %u",
                          lowering->operation->operand_count);
    const struct hlo_shape *shape = shlo_get_array_result_shape(lowering, 0);
    if (!has_config) {
        shlo_lower_directly(lowering);
        return;
    }
    value dot = shlo_emit_instruction(
        lowering, HLO_DOT, hlo_change_element_type(lowering->arena, shape, factors[0]->shape->type),
        VALUES(factors[0], factors[1]));
    shlo_set_result(lowering, 0, hlo_emit_convert(&lowering->builder, dot, shape->type));
}
