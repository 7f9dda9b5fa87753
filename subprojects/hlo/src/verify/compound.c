/* Shape rules of the opcodes that the host expands before execution. */
#include "rules.h"

#include "hlo/compound.h"

bool verify_shuffle(struct verifier *v)
{
    struct hlo_ints dimensions = hlo_get_ints(v->instruction, HLO_ATTR_DIMENSIONS);
    return expect_dimensions(v, "dimensions", dimensions, get_operand_shape(v, 0)->rank,
                             &(dim_set){0}) &&
           (!hlo_is_rotation(v->instruction) ||
            expect_length(v, "shifts", hlo_get_ints(v->instruction, HLO_ATTR_SHIFTS),
                          dimensions.count)) &&
           verify_identity(v);
}

/* The callee of a scan takes a slice of each input, and then the carries. */
[[nodiscard]] static bool check_scan_parameters(struct verifier *v, size_t input_count, size_t axis)
{
    bool ok = expect_parameter_count(v, 0, v->instruction->operand_count);
    for (size_t i = 0; ok && i < v->instruction->operand_count; i++) {
        struct dims dims = {0};
        append_other_dimensions(&dims, get_operand_shape(v, i),
                                i < input_count ? (dim_set)1 << axis : 0);
        ok = expect_array(v, get_callee_parameter(v, 0, i), get_operand_shape(v, i)->type,
                          dims_to_ints(&dims));
    }
    return ok || add_callee_context(v, 0);
}

/* `step` is the callee's output for one index along `axis`. */
[[nodiscard]] static bool check_scan_output(struct verifier *v, struct named_shape step,
                                            struct named_shape stacked, size_t axis)
{
    if (!expect_class(v, step, ELEMENTS) || !expect_min_rank(v, step, axis))
        return add_callee_context(v, 0);
    struct dims dims = {0};
    for (size_t d = 0; d <= step.shape->rank; d++)
        append_dimension(&dims, d == axis ? get_operand_shape(v, 0)->dims[axis]
                                          : step.shape->dims[d - (d > axis)]);
    return expect_array(v, stacked, step.shape->type, dims_to_ints(&dims));
}

/* The operands are the inputs and then the carries; the results, the outputs and then the carries.
 */
bool verify_scan(struct verifier *v)
{
    int64_t carry_count = hlo_get_int(v->instruction, HLO_ATTR_CARRY_COUNT);
    size_t axis = 0, input_count = v->instruction->operand_count - (size_t)carry_count;
    bool ok = expect_range(v, "num_carries", carry_count, 0,
                           (int64_t)v->instruction->operand_count - 1) &&
              expect_one_dimension(v, get_operand_shape(v, 0)->rank, &axis);
    for (size_t i = 1; ok && i < input_count; i++)
        ok =
            expect_min_rank(v, get_operand(v, i), axis + 1) &&
            expect_same_size(v, get_operand(v, i), (int64_t)axis, get_operand(v, 0), (int64_t)axis);
    if (!ok || !check_scan_parameters(v, input_count, axis))
        return false;

    struct named_shape root = get_callee_result(v, 0);
    bool is_tuple = root.shape->type == NX_TUPLE;
    size_t count = is_tuple ? root.shape->element_count : 1;
    if (count < (size_t)carry_count) {
        fail_unexpected_shape(v, root, "an element for each of the %" PRId64 " carries",
                              carry_count);
        return add_callee_context(v, 0);
    }
    size_t output_count = count - (size_t)carry_count;
    ok = !is_tuple || expect_tuple(v, get_result(v), count);
    for (size_t i = 0; ok && i < count; i++) {
        struct named_shape stacked = is_tuple ? get_result_element(v, i) : get_result(v),
                           step = root;
        if (is_tuple)
            step = (struct named_shape){root.shape->elements[i], "root element", (int64_t)i};
        const struct hlo_shape *carry =
            i < output_count ? nullptr : get_operand_shape(v, input_count + i - output_count);
        ok = carry ? (expect_shape(v, step, carry) || add_callee_context(v, 0)) &&
                         expect_shape(v, stacked, carry)
                   : check_scan_output(v, step, stacked, axis);
    }
    return ok;
}

/* The group sizes are one vector, or one vector for each index along the outer dimensions. */
[[nodiscard]] static bool check_group_sizes(struct verifier *v,
                                            const struct hlo_ragged_info *ragged)
{
    const struct hlo_shape *sizes = get_operand_shape(v, 2);
    if (sizes->rank == 1)
        return true;
    struct dims dims = {0};
    for (size_t i = 0; i < ragged->outer_count; i++)
        append_dimension(&dims, get_operand_shape(v, 0)->dims[ragged->outer[i]]);
    append_dimension(&dims, sizes->dims[sizes->rank - 1]);
    return expect_array(v, get_operand(v, 2), sizes->type, dims_to_ints(&dims));
}

bool verify_ragged_dot(struct verifier *v)
{
    struct hlo_ints ragged_dims = hlo_get_ints(v->instruction, HLO_ATTR_LHS_RAGGED);
    struct hlo_ints group = hlo_get_ints(v->instruction, HLO_ATTR_RHS_GROUP);
    const struct hlo_shape *sizes = get_operand_shape(v, 2);
    dim_set used[2] = {0};
    if (!expect_product(v, used) || !expect_class(v, get_operand(v, 2), INTEGERS) ||
        !expect_min_rank(v, get_operand(v, 2), 1) ||
        !expect_length(v, "lhs_ragged_dims", ragged_dims, 1) ||
        !expect_dimensions(v, "lhs_ragged_dims", ragged_dims, get_operand_shape(v, 0)->rank,
                           &(dim_set){0}))
        return false;
    struct hlo_ragged_info ragged = hlo_get_ragged_info(v->instruction);
    if (!check_group_sizes(v, &ragged) ||
        !expect_length(v, "rhs_group_dims", group, ragged.mode == HLO_RAGGED_ROWS) ||
        !expect_dimensions(v, "rhs_group_dims", group, get_operand_shape(v, 1)->rank, &used[1]) ||
        (group.count > 0 && !expect_same_size(v, get_operand(v, 1), group.items[0],
                                              get_operand(v, 2), (int64_t)sizes->rank - 1)))
        return false;
    struct dims dims = {0};
    if (ragged.mode == HLO_RAGGED_CONTRACTION)
        append_dimension(&dims, sizes->dims[sizes->rank - 1]);
    append_product_dimensions(&dims, v, used);
    return expect_array(v, get_result(v), v->instruction->shape->type, dims_to_ints(&dims));
}
