/* Lowers dot, convolution and einsum. */
#include "lower/lowering.h"

#include <inttypes.h>

struct contraction {
    hlo_int_list lhs_batch, rhs_batch, lhs_contracting, rhs_contracting;
};

static void add_free_sizes(struct lowering *lowering, hlo_int_list *dims,
                           const struct hlo_shape *shape, const hlo_int_list *batch,
                           const hlo_int_list *contracting)
{
    for (size_t d = 0; d < shape->rank; d++)
        if (hlo_ints_find(hlo_list_to_ints(batch), (int64_t)d) < 0 &&
            hlo_ints_find(hlo_list_to_ints(contracting), (int64_t)d) < 0)
            NX_PUSH(lowering->file->scratch, dims, shape->dims[d]);
}

/* The batch dimensions must be within the rank of `lhs`. */
static struct hlo_instruction *emit_contraction(struct lowering *lowering,
                                                struct hlo_instruction *lhs,
                                                struct hlo_instruction *rhs,
                                                const struct contraction *contraction)
{
    hlo_int_list dims = {0};
    for (size_t i = 0; i < contraction->lhs_batch.count; i++)
        NX_PUSH(lowering->file->scratch, &dims, lhs->shape->dims[contraction->lhs_batch.items[i]]);
    add_free_sizes(lowering, &dims, lhs->shape, &contraction->lhs_batch,
                   &contraction->lhs_contracting);
    add_free_sizes(lowering, &dims, rhs->shape, &contraction->rhs_batch,
                   &contraction->rhs_contracting);
    if (dims.count > HLO_MAX_RANK)
        shlo_fail_invalid(lowering, "the product has more than %d dimensions, which is the limit",
                          HLO_MAX_RANK);
    const struct hlo_shape *shape = hlo_make_array_shape(
        lowering->arena, shlo_get_array_result_shape(lowering, 0)->type, hlo_list_to_ints(&dims));
    struct hlo_instruction *dot = shlo_emit_instruction(lowering, HLO_DOT, shape, VALUES(lhs, rhs));
    hlo_set_ints(lowering->arena, dot, HLO_ATTR_LHS_BATCH,
                 hlo_list_to_ints(&contraction->lhs_batch));
    hlo_set_ints(lowering->arena, dot, HLO_ATTR_RHS_BATCH,
                 hlo_list_to_ints(&contraction->rhs_batch));
    hlo_set_ints(lowering->arena, dot, HLO_ATTR_LHS_CONTRACTING,
                 hlo_list_to_ints(&contraction->lhs_contracting));
    hlo_set_ints(lowering->arena, dot, HLO_ATTR_RHS_CONTRACTING,
                 hlo_list_to_ints(&contraction->rhs_contracting));
    return dot;
}

/* Lowers stablehlo.dot, whose operands are vectors or matrices. */
void shlo_lower_dot(struct lowering *lowering)
{
    shlo_lower_directly(lowering);
    int64_t last = (int64_t)lowering->main_instruction->operands[0]->shape->rank - 1;
    hlo_set_ints(lowering->arena, lowering->main_instruction, HLO_ATTR_LHS_CONTRACTING,
                 HLO_INTS(last));
    hlo_set_ints(lowering->arena, lowering->main_instruction, HLO_ATTR_RHS_CONTRACTING,
                 HLO_INTS(0));
}

/* ---- Convolution ---- */

static struct hlo_ints get_dimension_numbers(struct lowering *lowering, const char *first,
                                             const char *second, const char *spatial)
{
    hlo_int_list dims = {0};
    NX_PUSH(lowering->file->scratch, &dims, shlo_get_integer(lowering, first));
    NX_PUSH(lowering->file->scratch, &dims, shlo_get_integer(lowering, second));
    struct hlo_ints spatial_dims = shlo_get_list_or_empty(lowering, spatial);
    for (size_t i = 0; i < spatial_dims.count; i++)
        NX_PUSH(lowering->file->scratch, &dims, spatial_dims.items[i]);
    return hlo_list_to_ints(&dims);
}

void shlo_emit_convolution(struct lowering *lowering, struct hlo_ints padding)
{
    const char *const *names = mlir_convolution_fields;
    const struct hlo_shape *kernel = shlo_get_array_operand(lowering, 1)->shape;
    struct hlo_instruction *convolution =
        shlo_emit_results(lowering, HLO_CONVOLUTION, shlo_get_operands(lowering, 0, 2));
    struct hlo_ints kernel_dims = get_dimension_numbers(lowering, names[4], names[3], names[5]);
    hlo_set_ints(lowering->arena, convolution, HLO_ATTR_CONV_INPUT_DIMS,
                 get_dimension_numbers(lowering, names[0], names[1], names[2]));
    hlo_set_ints(lowering->arena, convolution, HLO_ATTR_CONV_KERNEL_DIMS, kernel_dims);
    hlo_set_ints(lowering->arena, convolution, HLO_ATTR_CONV_OUTPUT_DIMS,
                 get_dimension_numbers(lowering, names[6], names[7], names[8]));

    hlo_int_list sizes = {0};
    for (size_t i = 2; i < kernel_dims.count; i++) {
        if ((uint64_t)kernel_dims.items[i] >= kernel->rank)
            shlo_fail_invalid(lowering, "the kernel has no dimension %" PRId64,
                              kernel_dims.items[i]);
        NX_PUSH(lowering->file->scratch, &sizes, kernel->dims[kernel_dims.items[i]]);
    }
    shlo_set_window(
        lowering, convolution,
        (struct window){.sizes = hlo_list_to_ints(&sizes),
                        .strides = shlo_get_list_or_empty(lowering, "window_strides"),
                        .padding = padding,
                        .dilations = shlo_get_list_or_empty(lowering, "rhs_dilation"),
                        .base_dilations = shlo_get_list_or_empty(lowering, "lhs_dilation"),
                        .reversal = shlo_get_list_or_empty(lowering, "window_reversal")});
}

void shlo_lower_convolution(struct lowering *lowering)
{
    shlo_emit_convolution(lowering, shlo_get_list_or_empty(lowering, "padding"));
}

/* ---- Einsum ---- */

/* An einsum term: a tensor and a subscript letter for each dimension. */
struct term {
    struct hlo_instruction *value;
    char letters[HLO_MAX_RANK + 1];
};

static struct term parse_term(struct lowering *lowering, const char **cursor,
                              const char *terminator, size_t rank)
{
    struct term term = {0};
    size_t count = 0;
    for (; (**cursor | 0x20) >= 'a' && (**cursor | 0x20) <= 'z' && count < rank; ++*cursor)
        if (!strchr(term.letters, **cursor))
            term.letters[count++] = **cursor;
        else
            break;
    if (count != rank || strncmp(*cursor, terminator, *terminator ? strlen(terminator) : 1) != 0)
        mlir_fail_with_hint(lowering->file, lowering->operation->position,
                            "write it as dot_general",
                            "%s is only supported with one distinct letter for each dimension",
                            lowering->operation->definition->name);
    *cursor += strlen(terminator);
    return term;
}

/* Sums `term` over the letters that are in neither `first_letters` nor `second_letters`. */
static struct term sum_unshared_dimensions(struct lowering *lowering, struct term term,
                                           const char *first_letters, const char *second_letters)
{
    struct term reduced = {.value = term.value};
    int64_t summed[HLO_MAX_RANK];
    size_t count = 0;
    for (size_t d = 0; term.letters[d]; d++) {
        if (strchr(first_letters, term.letters[d]) || strchr(second_letters, term.letters[d]))
            reduced.letters[d - count] = term.letters[d];
        else
            summed[count++] = (int64_t)d;
    }
    if (count > 0)
        reduced.value =
            hlo_emit_reduce(&lowering->builder, HLO_ADD, term.value,
                            hlo_emit_scalar(&lowering->builder, term.value->shape->type, 0),
                            (struct hlo_ints){summed, count});
    return reduced;
}

static struct term multiply_terms(struct lowering *lowering, struct term lhs, struct term rhs,
                                  const char *output)
{
    struct nx_arena *arena = lowering->file->scratch;
    struct contraction contraction = {0};
    char batch[HLO_MAX_RANK + 1] = "", free_letters[2 * HLO_MAX_RANK + 1] = "";
    for (size_t d = 0; lhs.letters[d]; d++) {
        const char *match = strchr(rhs.letters, lhs.letters[d]);
        bool is_in_output = strchr(output, lhs.letters[d]) != nullptr;
        if (match) {
            NX_PUSH(arena, is_in_output ? &contraction.lhs_batch : &contraction.lhs_contracting,
                    (int64_t)d);
            NX_PUSH(arena, is_in_output ? &contraction.rhs_batch : &contraction.rhs_contracting,
                    match - rhs.letters);
        }
        if (is_in_output)
            strncat(match ? batch : free_letters, &lhs.letters[d], 1);
    }
    for (size_t d = 0; rhs.letters[d]; d++)
        if (!strchr(lhs.letters, rhs.letters[d]))
            strncat(free_letters, &rhs.letters[d], 1);
    struct term product = {.value = emit_contraction(lowering, lhs.value, rhs.value, &contraction)};
    for (size_t d = 0, first = strlen(batch); d < product.value->shape->rank; d++)
        product.letters[d] = *(d < first ? &batch[d] : &free_letters[d - first]);
    return product;
}

void shlo_lower_einsum(struct lowering *lowering)
{
    struct nx_bytes config = shlo_get_attribute(lowering, "einsum_config", MLIR_STRING)->string;
    mlir_charge_budget(lowering->file, lowering->operation->position, config.size, 1);
    const char *cursor =
        nx_strndup(lowering->file->scratch, (const char *)config.data, config.size);
    bool is_binary = lowering->operation->operand_count == 2;
    struct term terms[2] = {0};
    for (size_t i = 0; i < lowering->operation->operand_count; i++) {
        struct hlo_instruction *x = shlo_get_array_operand(lowering, i);
        terms[i] = parse_term(lowering, &cursor, is_binary && i == 0 ? "," : "->", x->shape->rank);
        terms[i].value = x;
    }
    struct term output =
        parse_term(lowering, &cursor, "", shlo_get_array_result_shape(lowering, 0)->rank);
    struct term result =
        sum_unshared_dimensions(lowering, terms[0], terms[1].letters, output.letters);
    if (is_binary)
        result = multiply_terms(
            lowering, result,
            sum_unshared_dimensions(lowering, terms[1], result.letters, output.letters),
            output.letters);
    int64_t permutation[HLO_MAX_RANK];
    size_t rank = strlen(output.letters);
    for (size_t d = 0; d < rank; d++) {
        const char *from = strchr(result.letters, output.letters[d]);
        if (!from)
            shlo_fail_invalid(lowering, "no operand has the letter '%c' of the result",
                              output.letters[d]);
        permutation[d] = from - result.letters;
    }
    shlo_set_result(
        lowering, 0,
        hlo_emit_transpose(&lowering->builder, result.value, (struct hlo_ints){permutation, rank}));
}
