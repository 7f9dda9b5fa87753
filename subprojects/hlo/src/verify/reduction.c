/* Rules of the opcodes that combine or order elements. */
#include "rules.h"

/* The operands are N arrays and their N initial values. */
[[nodiscard]] static bool check_reduction(struct verifier *v)
{
    size_t count = v->instruction->operand_count / 2;
    if (v->instruction->operand_count % 2 != 0)
        return nx_fail(v->error,
                       "the operand count is %zu, expected an initial value for each input",
                       v->instruction->operand_count);
    bool ok = expect_operand_dims(v, 0, count, hlo_get_dims(get_operand_shape(v, 0)));
    for (size_t i = 0; ok && i < count; i++)
        ok = expect_scalar(v, get_operand(v, count + i), get_operand_shape(v, i)->type);
    return ok && expect_combiner(v, 0, count);
}

[[nodiscard]] static bool expect_full_rank_window(struct verifier *v, struct dims *positions)
{
    struct dims axes = {0};
    for (size_t d = 0; d < get_operand_shape(v, 0)->rank; d++)
        append_dimension(&axes, (int64_t)d);
    return expect_window(v, dims_to_ints(&axes), positions);
}

bool verify_reduce(struct verifier *v)
{
    dim_set reduced = 0;
    if (!check_reduction(v) ||
        !expect_dimensions(v, "dimensions", hlo_get_ints(v->instruction, HLO_ATTR_DIMENSIONS),
                           get_operand_shape(v, 0)->rank, &reduced))
        return false;
    struct dims dims = {0};
    append_other_dimensions(&dims, get_operand_shape(v, 0), reduced);
    return expect_results(v, v->instruction->operand_count / 2, dims_to_ints(&dims));
}

bool verify_reduce_window(struct verifier *v)
{
    struct dims positions;
    return check_reduction(v) && expect_full_rank_window(v, &positions) &&
           expect_results(v, v->instruction->operand_count / 2, dims_to_ints(&positions));
}

bool verify_select_and_scatter(struct verifier *v)
{
    enum nx_type type = get_operand_shape(v, 0)->type;
    struct dims positions;
    return expect_full_rank_window(v, &positions) &&
           expect_array(v, get_operand(v, 1), type, dims_to_ints(&positions)) &&
           expect_scalar(v, get_operand(v, 2), type) && expect_comparator(v, 0, 1) &&
           expect_combiner(v, 1, 1) && verify_identity(v);
}

bool verify_sort(struct verifier *v)
{
    struct hlo_ints dims = hlo_get_dims(get_operand_shape(v, 0));
    size_t count = v->instruction->operand_count;
    return expect_operand_dims(v, 0, count, dims) &&
           expect_one_dimension(v, dims.count, &(size_t){0}) && expect_comparator(v, 0, count) &&
           expect_results(v, count, dims);
}

bool verify_topk(struct verifier *v)
{
    const struct hlo_shape *input = get_operand_shape(v, 0);
    if (!expect_min_rank(v, get_operand(v, 0), 1))
        return false;
    int64_t k = hlo_get_int(v->instruction, HLO_ATTR_K);
    struct dims dims = shape_to_dims(input);
    dims.items[input->rank - 1] = k;
    return expect_range(v, "k", k, 0, input->dims[input->rank - 1]) &&
           expect_tuple(v, get_result(v), 2) &&
           expect_array(v, get_result_element(v, 0), input->type, dims_to_ints(&dims)) &&
           expect_array(v, get_result_element(v, 1), NX_S32, dims_to_ints(&dims));
}
