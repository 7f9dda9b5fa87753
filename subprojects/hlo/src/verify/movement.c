/* Rules of the opcodes that rearrange elements without computing on them. */
#include "rules.h"

#include <stdlib.h>

#include "base/number.h"

[[nodiscard]] static bool expect_result_dims(struct verifier *v, struct hlo_ints dims)
{
    return expect_results(v, 1, dims);
}

/* Checks only the element type, for an opcode whose result alone specifies the dimensions. */
[[nodiscard]] static bool expect_same_type(struct verifier *v)
{
    enum nx_type type = get_operand_shape(v, 0)->type;
    return v->instruction->shape->type == type ||
           fail_unexpected_shape(v, get_result(v), "an array of %s", nx_types[type].name);
}

[[nodiscard]] static bool expect_same_element_count(struct verifier *v)
{
    size_t size = hlo_count_elements(get_operand_shape(v, 0));
    return hlo_count_elements(v->instruction->shape) == size ||
           fail_unexpected_shape(v, get_result(v), "%zu elements, as in operand 0", size);
}

[[nodiscard]] static bool read_per_dimension_list(struct verifier *v, const char *name,
                                                  enum hlo_attribute_key key, struct hlo_ints *list)
{
    *list = hlo_get_ints(v->instruction, key);
    return expect_length(v, name, *list, get_operand_shape(v, 0)->rank);
}

bool verify_iota(struct verifier *v)
{
    return expect_class(v, get_result(v), NUMBERS) &&
           expect_one_dimension(v, v->instruction->shape->rank, &(size_t){0});
}

bool verify_broadcast(struct verifier *v)
{
    struct hlo_ints mapping;
    bool ok =
        expect_same_type(v) &&
        read_per_dimension_list(v, "dimensions", HLO_ATTR_DIMENSIONS, &mapping) &&
        expect_dimensions(v, "dimensions", mapping, v->instruction->shape->rank, &(dim_set){0});
    for (size_t d = 0; ok && d < mapping.count; d++)
        ok = expect_same_size(v, get_result(v), mapping.items[d], get_operand(v, 0), (int64_t)d);
    return ok;
}

bool verify_reshape(struct verifier *v)
{
    return expect_same_type(v) && expect_same_element_count(v);
}

bool verify_bitcast(struct verifier *v)
{
    unsigned bits = nx_types[get_operand_shape(v, 0)->type].bits;
    if (nx_types[v->instruction->shape->type].bits != bits)
        return fail_unexpected_shape(v, get_result(v), "an array of %u-bit elements", bits);
    return expect_same_element_count(v);
}

bool verify_transpose(struct verifier *v)
{
    const struct hlo_shape *input = get_operand_shape(v, 0);
    struct hlo_ints permutation;
    if (!read_per_dimension_list(v, "dimensions", HLO_ATTR_DIMENSIONS, &permutation) ||
        !expect_dimensions(v, "dimensions", permutation, input->rank, &(dim_set){0}))
        return false;
    struct dims dims = shape_to_dims(input);
    for (size_t d = 0; d < input->rank; d++)
        dims.items[d] = input->dims[permutation.items[d]];
    return expect_result_dims(v, dims_to_ints(&dims));
}

bool verify_reverse(struct verifier *v)
{
    return expect_dimensions(v, "dimensions", hlo_get_ints(v->instruction, HLO_ATTR_DIMENSIONS),
                             get_operand_shape(v, 0)->rank, &(dim_set){0}) &&
           verify_identity(v);
}

bool verify_concatenate(struct verifier *v)
{
    const struct hlo_shape *first = get_operand_shape(v, 0);
    size_t axis = 0;
    if (!expect_one_dimension(v, first->rank, &axis))
        return false;
    struct dims dims = shape_to_dims(first);
    int64_t total = 0;
    for (size_t i = 0; i < v->instruction->operand_count; i++) {
        if (!expect_rank(v, get_operand(v, i), first->rank))
            return false;
        dims.items[axis] = get_operand_shape(v, i)->dims[axis];
        total += dims.items[axis];
        if (!expect_array(v, get_operand(v, i), first->type, dims_to_ints(&dims)) ||
            !expect_range(v, "the concatenated size", total, 0, HLO_MAX_SHAPE_BYTES))
            return false;
    }
    dims.items[axis] = total;
    return expect_result_dims(v, dims_to_ints(&dims));
}

bool verify_slice(struct verifier *v)
{
    const struct hlo_shape *input = get_operand_shape(v, 0);
    struct hlo_ints starts, limits, strides;
    if (!read_per_dimension_list(v, "slice", HLO_ATTR_SLICE_START, &starts) ||
        !read_per_dimension_list(v, "slice", HLO_ATTR_SLICE_LIMIT, &limits) ||
        !read_per_dimension_list(v, "slice", HLO_ATTR_SLICE_STRIDE, &strides))
        return false;
    struct dims dims = shape_to_dims(input);
    for (size_t d = 0; d < input->rank; d++) {
        int64_t start = starts.items[d], limit = limits.items[d], stride = strides.items[d];
        if (!expect_range(v, "the limit", limit, 0, input->dims[d]) ||
            !expect_range(v, "the start", start, 0, limit) ||
            !expect_range(v, "the stride", stride, 1, get_max_offset(input, d)))
            return nx_add_error_context(v->error, "dimension %zu", d);
        dims.items[d] = (limit - start + stride - 1) / stride;
    }
    return expect_result_dims(v, dims_to_ints(&dims));
}

bool verify_pad(struct verifier *v)
{
    const struct hlo_shape *input = get_operand_shape(v, 0);
    struct hlo_ints lows, highs, interiors;
    if (!expect_scalar(v, get_operand(v, 1), input->type) || !expect_same_type(v) ||
        !expect_rank(v, get_result(v), input->rank) ||
        !read_per_dimension_list(v, "padding", HLO_ATTR_PAD_LOW, &lows) ||
        !read_per_dimension_list(v, "padding", HLO_ATTR_PAD_HIGH, &highs) ||
        !read_per_dimension_list(v, "padding", HLO_ATTR_PAD_INTERIOR, &interiors))
        return false;
    struct dims dims = shape_to_dims(input);
    for (size_t d = 0; d < input->rank; d++) {
        int64_t max_offset =
            NX_MIN(get_max_offset(input, d), get_max_offset(v->instruction->shape, d));
        int64_t gaps = NX_MAX(input->dims[d] - 1, 0);
        if (!expect_range(v, "low padding", lows.items[d], -max_offset, max_offset) ||
            !expect_range(v, "high padding", highs.items[d], -max_offset, max_offset) ||
            !expect_range(v, "interior padding", interiors.items[d], 0, max_offset / (gaps + 1)))
            return nx_add_error_context(v->error, "dimension %zu", d);
        dims.items[d] += lows.items[d] + highs.items[d] + gaps * interiors.items[d];
    }
    return expect_result_dims(v, dims_to_ints(&dims));
}

/* Checks that the operands from `first` on are scalars of one integer type, one per dimension of
 * operand 0. */
[[nodiscard]] static bool expect_start_indices(struct verifier *v, size_t first)
{
    bool ok = expect_operand_count(v, first + get_operand_shape(v, 0)->rank);
    for (size_t i = first; ok && i < v->instruction->operand_count; i++)
        ok = expect_class(v, get_operand(v, i), INTEGERS) &&
             expect_scalar(v, get_operand(v, i), get_operand_shape(v, first)->type);
    return ok;
}

bool verify_dynamic_slice(struct verifier *v)
{
    struct hlo_ints sizes = hlo_get_ints(v->instruction, HLO_ATTR_SLICE_SIZES);
    return expect_start_indices(v, 1) && expect_within_operand(v, "dynamic_slice_sizes", sizes) &&
           expect_result_dims(v, sizes);
}

bool verify_dynamic_update_slice(struct verifier *v)
{
    if (!expect_start_indices(v, 2))
        return false;
    struct hlo_ints sizes = hlo_get_dims(get_operand_shape(v, 1));
    return expect_rank(v, get_operand(v, 1), get_operand_shape(v, 0)->rank) &&
           expect_array(v, get_operand(v, 1), get_operand_shape(v, 0)->type, sizes) &&
           expect_within_operand(v, "the update", sizes) && verify_identity(v);
}

bool verify_get_dimension_size(struct verifier *v)
{
    size_t axis = 0;
    return expect_one_dimension(v, get_operand_shape(v, 0)->rank, &axis) &&
           expect_range(v, "the size", get_operand_shape(v, 0)->dims[axis], 0, INT32_MAX) &&
           expect_scalar(v, get_result(v), NX_S32);
}

bool verify_set_dimension_size(struct verifier *v)
{
    return expect_one_dimension(v, get_operand_shape(v, 0)->rank, &(size_t){0}) &&
           expect_scalar(v, get_operand(v, 1), NX_S32) && verify_identity(v);
}

bool verify_dynamic_reshape(struct verifier *v)
{
    bool ok = verify_reshape(v) && expect_operand_count(v, 1 + v->instruction->shape->rank);
    for (size_t i = 1; ok && i < v->instruction->operand_count; i++)
        ok = expect_scalar(v, get_operand(v, i), NX_S32);
    return ok;
}

bool verify_view(struct verifier *v)
{
    const struct hlo_shape *source = get_operand_shape(v, 0);
    struct hlo_ints numbers = hlo_get_ints(v->instruction, HLO_ATTR_VIEW);
    int64_t last = (int64_t)hlo_count_elements(source) - 1;
    int64_t remaining = (int64_t)hlo_count_elements(v->instruction->shape);
    int64_t offset = numbers.count > 0 ? numbers.items[0] : 0;
    if (!expect_array(v, get_result(v), source->type, hlo_get_dims(v->instruction->shape)) ||
        !expect_range(v, "the count of axes", numbers.count % 2 ? (int64_t)numbers.count / 2 : -1,
                      0, HLO_MAX_RANK) ||
        !expect_range(v, "the offset", offset, 0, last))
        return false;
    int64_t margin_below = offset, margin_above = last - offset;
    for (size_t i = 1; i < numbers.count; i += 2) {
        int64_t size = numbers.items[i], stride = numbers.items[i + 1];
        if (!expect_range(v, "the size of an axis", size, 2, remaining) ||
            !expect_range(v, "the remainder of the result by an axis", remaining % size, 0, 0) ||
            !expect_range(v, "the stride of an axis", stride, -margin_below / (size - 1),
                          margin_above / (size - 1)))
            return false;
        remaining /= size;
        *(stride < 0 ? &margin_below : &margin_above) -= llabs(stride) * (size - 1);
    }
    return expect_range(v, "the size of the result over that of the axes", remaining, 1, 1);
}
