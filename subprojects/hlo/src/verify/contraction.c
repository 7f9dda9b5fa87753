/* Shape rules of dot and convolution. The operands and the result may all have different types. */
#include "rules.h"

[[nodiscard]] static bool check_product_types(struct verifier *v)
{
    unsigned classes = nx_is_complex(get_operand_shape(v, 0)->type) ? COMPLEXES : ORDERED;
    return expect_class(v, get_operand(v, 1), classes) && expect_class(v, get_result(v), classes);
}

/* Checks that `lhs` and `rhs` pair dimensions of equal size. `used` has a set for each operand. */
[[nodiscard]] static bool check_dimension_pairs(struct verifier *v, const char *lhs_name,
                                                struct hlo_ints lhs, const char *rhs_name,
                                                struct hlo_ints rhs, dim_set used[2])
{
    bool ok = expect_length(v, rhs_name, rhs, lhs.count) &&
              expect_dimensions(v, lhs_name, lhs, get_operand_shape(v, 0)->rank, &used[0]) &&
              expect_dimensions(v, rhs_name, rhs, get_operand_shape(v, 1)->rank, &used[1]);
    for (size_t i = 0; ok && i < lhs.count; i++)
        ok = expect_same_size(v, get_operand(v, 1), rhs.items[i], get_operand(v, 0), lhs.items[i]);
    return ok;
}

bool expect_product(struct verifier *v, dim_set used[2])
{
    return check_product_types(v) &&
           check_dimension_pairs(v, "lhs_batch_dims",
                                 hlo_get_ints(v->instruction, HLO_ATTR_LHS_BATCH), "rhs_batch_dims",
                                 hlo_get_ints(v->instruction, HLO_ATTR_RHS_BATCH), used) &&
           check_dimension_pairs(v, "lhs_contracting_dims",
                                 hlo_get_ints(v->instruction, HLO_ATTR_LHS_CONTRACTING),
                                 "rhs_contracting_dims",
                                 hlo_get_ints(v->instruction, HLO_ATTR_RHS_CONTRACTING), used);
}

void append_product_dimensions(struct dims *dims, const struct verifier *v, const dim_set used[2])
{
    struct hlo_ints batch = hlo_get_ints(v->instruction, HLO_ATTR_LHS_BATCH);
    for (size_t i = 0; i < batch.count; i++)
        append_dimension(dims, get_operand_shape(v, 0)->dims[batch.items[i]]);
    append_other_dimensions(dims, get_operand_shape(v, 0), used[0]);
    append_other_dimensions(dims, get_operand_shape(v, 1), used[1]);
}

bool verify_dot(struct verifier *v)
{
    dim_set used[2] = {0};
    if (!expect_product(v, used))
        return false;
    struct dims dims = {0};
    append_product_dimensions(&dims, v, used);
    return expect_array(v, get_result(v), v->instruction->shape->type, dims_to_ints(&dims));
}

[[nodiscard]] static bool read_labels(struct verifier *v, const char *name,
                                      enum hlo_attribute_key key, const int64_t **labels)
{
    size_t rank = get_operand_shape(v, 0)->rank;
    struct hlo_ints list = hlo_get_ints(v->instruction, key);
    *labels = list.items;
    return expect_length(v, name, list, rank) &&
           expect_dimensions(v, name, list, rank, &(dim_set){0});
}

[[nodiscard]] static bool expect_divides(struct verifier *v, const char *name, int64_t groups,
                                         const char *dimension_name, int64_t size)
{
    return size % groups == 0 ||
           nx_fail(v->error, "%s is %" PRId64 ", expected a divisor of the %s size, %" PRId64, name,
                   groups, dimension_name, size);
}

[[nodiscard]] static bool check_groups(struct verifier *v, const int64_t *input,
                                       const int64_t *kernel)
{
    static const char feature_attribute[] = "feature_group_count",
                      batch_attribute[] = "batch_group_count";
    const int64_t *lhs = get_operand_shape(v, 0)->dims, *rhs = get_operand_shape(v, 1)->dims;
    int64_t feature_groups = hlo_get_int(v->instruction, HLO_ATTR_FEATURE_GROUPS);
    int64_t batch_groups = hlo_get_int(v->instruction, HLO_ATTR_BATCH_GROUPS);
    if (!expect_range(v, feature_attribute, feature_groups, 1, INT32_MAX) ||
        !expect_range(v, batch_attribute, batch_groups, 1, feature_groups > 1 ? 1 : INT32_MAX) ||
        !expect_divides(v, feature_attribute, feature_groups, "input feature", lhs[input[1]]) ||
        !expect_divides(v, feature_attribute, feature_groups, "output feature", rhs[kernel[0]]) ||
        !expect_divides(v, batch_attribute, batch_groups, "batch", lhs[input[0]]) ||
        !expect_divides(v, batch_attribute, batch_groups, "output feature", rhs[kernel[0]]))
        return false;
    int64_t features = lhs[input[1]] / feature_groups;
    return rhs[kernel[1]] == features ||
           fail_unexpected_shape(v, get_operand(v, 1),
                                 "%" PRId64 " input features, in dimension %" PRId64, features,
                                 kernel[1]);
}

bool verify_convolution(struct verifier *v)
{
    const struct hlo_shape *lhs = get_operand_shape(v, 0), *rhs = get_operand_shape(v, 1);
    const int64_t *input = nullptr, *kernel = nullptr, *output = nullptr;
    struct dims positions;
    if (!check_product_types(v) || !expect_min_rank(v, get_operand(v, 0), 2) ||
        !expect_rank(v, get_operand(v, 1), lhs->rank) ||
        !read_labels(v, "the input's dim_labels", HLO_ATTR_CONV_INPUT_DIMS, &input) ||
        !read_labels(v, "the kernel's dim_labels", HLO_ATTR_CONV_KERNEL_DIMS, &kernel) ||
        !read_labels(v, "the output's dim_labels", HLO_ATTR_CONV_OUTPUT_DIMS, &output) ||
        !check_groups(v, input, kernel) ||
        !expect_window(v, (struct hlo_ints){input + 2, lhs->rank - 2}, &positions))
        return false;

    struct dims dims = shape_to_dims(lhs);
    dims.items[output[0]] =
        lhs->dims[input[0]] / hlo_get_int(v->instruction, HLO_ATTR_BATCH_GROUPS);
    dims.items[output[1]] = rhs->dims[kernel[0]];
    struct hlo_ints sizes = hlo_get_ints(v->instruction, HLO_ATTR_WINDOW_SIZE);
    for (size_t i = 0; i < positions.count; i++) {
        if (rhs->dims[kernel[2 + i]] != sizes.items[i])
            return fail_unexpected_shape(v, get_operand(v, 1),
                                         "the window's size %" PRId64 " in dimension %" PRId64,
                                         sizes.items[i], kernel[2 + i]);
        dims.items[output[2 + i]] = positions.items[i];
    }
    return expect_array(v, get_result(v), v->instruction->shape->type, dims_to_ints(&dims));
}
