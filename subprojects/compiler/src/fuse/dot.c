/* Fuses a dot with the views and casts of its operands and with a transpose of its result. */
#include "fuse/fuser.h"

#include "hlo/view.h"

/* Returns true if `node` is a cast that no loop fusion would absorb, so that it would need its own
 * pass over memory. */
static bool is_standalone_cast(const struct opt_fuser *f, const struct opt_node *node)
{
    const struct hlo_instruction *cast = node->instruction;
    if (!node->in_loop || node->value || cast->shape->type != NX_F32)
        return false;
    enum nx_type from = cast->operands[0]->shape->type;
    bool widens = cast->opcode == HLO_CONVERT && (from == NX_BF16 || from == NX_F16);
    const struct opt_node *source = opt_get_source_node(f, opt_get_node(f, cast->operands[0]));
    bool in_memory = !opt_is_computed_in_loop(source->instruction) || source->value ||
                     cast->operands[0]->opcode == HLO_NXCC_VIEW;
    return (widens || cast->opcode == HLO_NXCC_ROUND) && in_memory;
}

/* Returns true if the strides of `link`, or of its inverse if `inverted`, can be split along the
 * dimensions of `shape`. */
static bool has_per_dimension_strides(const struct hlo_instruction *link,
                                      const struct hlo_shape *shape, bool inverted)
{
    struct hlo_view view, inverse;
    struct hlo_split_view split;
    hlo_get_view(link, &view);
    if (inverted && !hlo_view_invert(&view, &inverse))
        return false;
    return hlo_view_split(inverted ? &inverse : &view, hlo_get_dims(shape), &split);
}

static struct opt_node *find_output_transpose(const struct opt_node *dot)
{
    const struct hlo_shape *shape = dot->instruction->shape;
    const struct hlo_instruction *view = dot->only_user ? dot->only_user->instruction : nullptr;
    if (!view || view->opcode != HLO_NXCC_VIEW ||
        hlo_count_elements(view->shape) != hlo_count_elements(shape) ||
        !has_per_dimension_strides(view, shape, true))
        return nullptr;
    return dot->only_user;
}

void opt_fuse_dot(struct opt_fuser *f, struct opt_node *dot)
{
    struct opt_node *casts[2], *sources[2];
    for (size_t k = 0; k < 2; k++) {
        struct opt_node *operand = opt_get_node(f, dot->instruction->operands[k]);
        bool absorbed = is_standalone_cast(f, operand);
        casts[k] = absorbed ? operand : nullptr;
        sources[k] = absorbed ? opt_get_node(f, operand->instruction->operands[0]) : operand;
        const struct hlo_instruction *link = sources[k]->instruction;
        bool needs_copy =
            link->opcode == HLO_NXCC_VIEW && !has_per_dimension_strides(link, link->shape, false);
        opt_materialize_node(f, needs_copy ? sources[k] : opt_get_source_node(f, sources[k]));
    }

    f->body_serial++;
    size_t inputs[2];
    for (size_t k = 0; k < 2; k++) {
        inputs[k] = opt_get_operand_entry(f, sources[k]);
        if (casts[k])
            inputs[k] = opt_body_add_instruction(f->body, casts[k]->instruction, &inputs[k]);
    }
    size_t result = opt_body_add_instruction(f->body, dot->instruction, inputs);
    struct opt_node *last = find_output_transpose(dot);
    if (last)
        result = opt_body_add_instruction(f->body, last->instruction, &result);
    else
        last = dot;
    last->value = opt_body_build_fusion(f->body, OPT_DOT_KIND, dot->instruction, &result, 1);
    hlo_append_instruction(f->builder.module->arena, f->builder.computation, last->value);
}
