/* Finds a dot, a loop fusion and a second dot, each the only user of the previous one, whose
 * intermediates are larger than their inputs and output. Merges them into one fusion, which the
 * executor runs one block of rows at a time. */
#include "fuse/fuser.h"

#include "base/number.h"

#include <string.h>

/* Maximum head dimension. Deeper operands cost too much to repack for each block. */
constexpr int MAX_DEPTH = 256;
constexpr int MIN_ROWS = 16;

static bool is_fusion(const struct hlo_instruction *instruction, const char *kind)
{
    return instruction->opcode == HLO_FUSION && hlo_is_array(instruction->shape) &&
           strcmp(hlo_get_string(instruction, HLO_ATTR_FUSION_KIND), kind) == 0;
}

static size_t multiply_dimensions(const struct hlo_shape *shape, struct hlo_ints dims)
{
    size_t product = 1;
    for (size_t i = 0; i < dims.count; i++)
        product *= (size_t)shape->dims[dims.items[i]];
    return product;
}

struct dot_sizes {
    size_t batch, depth, free[2];
};

static struct dot_sizes get_dot_sizes(const struct hlo_instruction *fusion)
{
    const struct hlo_instruction *dot = fusion->callees[0]->root;
    if (dot->opcode != HLO_DOT)
        dot = dot->operands[0];
    const struct hlo_shape *left = dot->operands[0]->shape;
    struct dot_sizes sizes = {
        multiply_dimensions(left, hlo_get_ints(dot, HLO_ATTR_LHS_BATCH)),
        multiply_dimensions(left, hlo_get_ints(dot, HLO_ATTR_LHS_CONTRACTING)),
        {0}};
    for (size_t k = 0; k < 2 && sizes.batch && sizes.depth; k++)
        sizes.free[k] = hlo_count_elements(dot->operands[k]->shape) / sizes.batch / sizes.depth;
    return sizes;
}

static bool has_attention_shape(const struct hlo_instruction *first,
                                const struct hlo_instruction *second, size_t side)
{
    struct dot_sizes first_sizes = get_dot_sizes(first), second_sizes = get_dot_sizes(second);
    size_t rows = first_sizes.free[0];
    return first->callees[0]->root->opcode == HLO_DOT && second->operand_count == 2 &&
           first_sizes.batch == second_sizes.batch && rows == second_sizes.free[side] &&
           first_sizes.free[1] == second_sizes.depth && rows >= MIN_ROWS &&
           first_sizes.depth <= NX_MIN(rows, MAX_DEPTH) &&
           second_sizes.free[!side] <= NX_MIN(rows, MAX_DEPTH);
}

/* Records `fusion` in `body`. Its operand `inner` maps to `inner_entry`; the others become
 * parameters. */
static size_t add_inner_fusion(struct opt_body *body, const struct hlo_instruction *fusion,
                               const struct hlo_instruction *inner, size_t inner_entry)
{
    size_t *inputs = NX_NEW(body->scratch, size_t, fusion->operand_count);
    for (size_t k = 0; k < fusion->operand_count; k++)
        inputs[k] = fusion->operands[k] == inner
                        ? inner_entry
                        : opt_body_add_parameter(body, fusion->operands[k]);
    return opt_body_add_instruction(body, fusion, inputs);
}

static bool try_fuse_attention(struct opt_body *body, struct hlo_instruction *second, size_t side,
                               const size_t *use_counts)
{
    const struct hlo_instruction *loop = second->operands[side];
    if (!is_fusion(loop, OPT_LOOP_KIND) || use_counts[loop->index] != 1)
        return false;
    for (size_t k = 0; k < loop->operand_count; k++) {
        const struct hlo_instruction *first = loop->operands[k];
        if (!is_fusion(first, OPT_DOT_KIND) || use_counts[first->index] != 1 ||
            !has_attention_shape(first, second, side))
            continue;
        size_t entry = add_inner_fusion(body, first, nullptr, 0);
        entry = add_inner_fusion(body, loop, first, entry);
        entry = add_inner_fusion(body, second, loop, entry);
        size_t index = second->index;
        *second = *opt_body_build_fusion(body, OPT_ATTENTION_KIND, second, &entry, 1);
        second->index = index;
        return true;
    }
    return false;
}

void opt_fuse_attention(struct opt_body *body, struct hlo_computation *computation)
{
    const size_t *use_counts = hlo_count_uses(body->scratch, computation);
    for (size_t i = 0; i < computation->instructions.count; i++) {
        struct hlo_instruction *second = computation->instructions.items[i];
        for (size_t side = 0; is_fusion(second, OPT_DOT_KIND) && side < second->operand_count;
             side++)
            if (try_fuse_attention(body, second, side, use_counts))
                break;
    }
    hlo_remove_dead_code(body->module, computation);
}
