/* A manual region is a call between markers, which convert global arrays to per-rank arrays and
 * back. This file maps each array to its boundary value, and removes the markers. */
#include "base/text.h"
#include "hlo/callback.h"
#include "hlo/frontend.h"
#include "lower/ranks.h"

#include <inttypes.h>
#include <string.h>

/* The role of an instruction between the markers. */
struct local {
    enum region_side { OUTSIDE, ENTERING, LEAVING } side;
    struct opt_boundary_value *boundary_values; /* one for each leaf */
    /* For a region's call or an exit marker: the boundary value of each operand. */
    struct opt_boundary_value **operand_values;
};

struct lowering {
    struct hlo_module *module;
    struct nx_arena *scratch;
    struct hlo_ranks ranks;
    bool *is_inside;
    struct local *locals; /* by instruction index before the rewrite */
    size_t position;
    struct nx_error *error;
};

static bool reject_region(const struct lowering *l, const struct hlo_instruction *instruction,
                          const char *reason)
{
    opt_reject_instruction(l->module->arena, instruction, l->error,
                           "the host back end cannot run this manual region: %s", reason);
    return nx_set_hint(l->error,
                       "export the model as JAX's shard_map writes it, before XLA optimises "
                       "it, or compile with --backend vendor");
}

static bool has_target_prefix(const struct hlo_instruction *instruction, const char *prefix)
{
    return instruction->opcode == HLO_CUSTOM_CALL &&
           nx_starts_with(hlo_get_string(instruction, HLO_ATTR_CUSTOM_CALL_TARGET), prefix);
}

static bool has_only_array_leaves(const struct hlo_shape *shape)
{
    for (size_t i = 0; i < shape->element_count; i++)
        if (!hlo_is_array(shape->elements[i]))
            return false;
    return shape->type == NX_TUPLE || hlo_is_array(shape);
}

/* ---- Boundary analysis ---- */

static struct hlo_tilings get_marker_tilings(const struct lowering *l,
                                             const struct hlo_instruction *marker)
{
    bool enters = hlo_is_region_entry(marker);
    if (!has_target_prefix(marker, "xla.sdy."))
        return hlo_get_tilings(l->scratch, l->module, enters ? marker->operands[0] : marker, true);
    const char *text = hlo_get_frontend_attribute(marker, enters ? "xla.sdy.in_shardings"
                                                                 : "xla.sdy.out_shardings");
    const char *axes = hlo_get_frontend_attribute(marker, "xla.sdy.manual_axes");
    return text && axes ? hlo_parse_shardy_tilings(l->scratch, l->module, text, axes)
                        : (struct hlo_tilings){0};
}

static bool is_tiling_consistent(const struct hlo_tiling *tiling, const struct hlo_shape *global,
                                 const struct hlo_shape *local)
{
    struct hlo_ints cuts = tiling->tile_counts;
    size_t stacked_rank = global->rank + 1;
    if (global->type != local->type || global->rank != local->rank ||
        (cuts.count != 0 && cuts.count != global->rank))
        return false;
    for (size_t d = 0; d < global->rank; d++) {
        int64_t tile_count = cuts.count ? cuts.items[d] : 1;
        stacked_rank += tile_count > 1;
        if (global->dims[d] % tile_count != 0 || global->dims[d] / tile_count != local->dims[d])
            return false;
    }
    return stacked_rank <= HLO_MAX_RANK;
}

/* Returns NULL, with `l->error` set, if `marker` is unsupported. */
[[nodiscard]] static struct opt_boundary_value *
get_boundary_values(const struct lowering *l, const struct hlo_instruction *marker)
{
    size_t count = marker->operand_count;
    struct hlo_tilings tilings =
        count > 0 ? get_marker_tilings(l, marker) : (struct hlo_tilings){0};
    struct opt_boundary_value *boundary_values =
        NX_NEW(l->scratch, struct opt_boundary_value, count);
    const char *reason = nullptr;
    if (!has_only_array_leaves(marker->shape) || marker->shape->leaf_count != count)
        reason = "an operand or result is not an array";
    else if (tilings.count != count)
        reason = "its shardings are missing, or of a form that nxcc does not read";
    for (size_t k = 0; !reason && k < count; k++) {
        const struct hlo_tiling *tiling = &tilings.items[k];
        const struct hlo_shape *before = marker->operands[k]->shape;
        const struct hlo_shape *after = opt_get_leaf_shape(marker->shape, k);
        bool enters = hlo_is_region_entry(marker);
        boundary_values[k] = (struct opt_boundary_value){marker, k, *tiling, nullptr};
        if (!tiling->is_known || tiling->partial_sums)
            reason = "the sharding of an operand or result is unreduced, manual, or left to the "
                     "compiler";
        else if (tiling->tiles && tiling->rank_count != l->ranks.count)
            reason = nx_format(l->scratch, "its mesh has %" PRId64 " ranks, and the model %" PRId64,
                               tiling->rank_count, l->ranks.count);
        else if (!is_tiling_consistent(tiling, enters ? before : after, enters ? after : before))
            reason = nx_format(l->scratch, "its sharding does not turn %s into %s",
                               hlo_shape_to_text(l->scratch, before),
                               hlo_shape_to_text(l->scratch, after));
    }
    return !reason || reject_region(l, marker, reason) ? boundary_values : nullptr;
}

/* Every operand must be an array on `side`. Only a call may also have an unsharded operand. */
[[nodiscard]] static bool bind_operands(const struct lowering *l,
                                        const struct hlo_instruction *instruction, unsigned side)
{
    struct local *local = &l->locals[instruction->index];
    local->operand_values =
        NX_NEW(l->scratch, struct opt_boundary_value *, instruction->operand_count);
    for (size_t k = 0; k < instruction->operand_count; k++) {
        const struct local *operand = &l->locals[instruction->operands[k]->index];
        bool is_unsharded = side == ENTERING && operand->side == OUTSIDE;
        if ((operand->side != side && !is_unsharded) ||
            !hlo_is_array(instruction->operands[k]->shape))
            return reject_region(l, instruction, "its body is not one call between the markers");
        local->operand_values[k] = is_unsharded ? NX_NEW(l->scratch, struct opt_boundary_value, 1)
                                                : operand->boundary_values;
    }
    return true;
}

[[nodiscard]] static bool analyze_exit_marker(const struct lowering *l,
                                              const struct hlo_instruction *marker)
{
    const struct opt_boundary_value *boundary_values = get_boundary_values(l, marker);
    if (!boundary_values || !bind_operands(l, marker, LEAVING))
        return false;
    for (size_t k = 0; k < marker->operand_count; k++) {
        struct opt_boundary_value *result = l->locals[marker->index].operand_values[k];
        if (result->marker)
            return reject_region(l, marker, "one of its results has two exit markers");
        *result = boundary_values[k];
    }
    return true;
}

static bool is_region_call(const struct lowering *l, const struct hlo_instruction *instruction,
                           const bool *is_leaving)
{
    bool is_at_boundary = is_leaving[instruction->index];
    for (size_t k = 0; k < instruction->operand_count; k++)
        is_at_boundary |= l->locals[instruction->operands[k]->index].side == ENTERING;
    return instruction->opcode == HLO_CALL && is_at_boundary;
}

static bool is_passthrough(const struct hlo_instruction *instruction)
{
    return instruction->opcode == HLO_GET_TUPLE_ELEMENT ||
           (has_target_prefix(instruction, "Sharding") && instruction->operand_count == 1 &&
            hlo_shape_equal(instruction->shape, instruction->operands[0]->shape));
}

[[nodiscard]] static bool analyze_instruction(const struct lowering *l,
                                              const struct hlo_instruction *instruction,
                                              const bool *is_leaving)
{
    struct local *local = &l->locals[instruction->index];
    if (hlo_is_region_exit(instruction))
        return analyze_exit_marker(l, instruction);
    if (is_region_call(l, instruction, is_leaving)) {
        local->side = LEAVING;
        local->boundary_values =
            NX_NEW(l->scratch, struct opt_boundary_value, instruction->shape->leaf_count);
        return has_only_array_leaves(instruction->shape)
                   ? bind_operands(l, instruction, ENTERING)
                   : reject_region(l, instruction, "an operand or result is not an array");
    }
    if (is_passthrough(instruction) && l->locals[instruction->operands[0]->index].side != OUTSIDE) {
        const struct local *from = &l->locals[instruction->operands[0]->index];
        *local = (struct local){
            from->side, from->boundary_values + hlo_get_int(instruction, HLO_ATTR_TUPLE_INDEX),
            nullptr};
        return true;
    }
    for (size_t k = 0; k < instruction->operand_count; k++)
        if (l->locals[instruction->operands[k]->index].side != OUTSIDE)
            return reject_region(l, instruction, "its body is not one call between the markers");
    if (!hlo_is_region_entry(instruction))
        return true;
    *local = (struct local){ENTERING, get_boundary_values(l, instruction), nullptr};
    return local->boundary_values != nullptr;
}

[[nodiscard]] static bool find_regions(const struct lowering *l,
                                       const struct hlo_computation *computation)
{
    size_t count = computation->instructions.count;
    struct hlo_instruction *const *instructions = computation->instructions.items;
    /* A region may have no operands, so its call is also found from its exit markers. */
    bool *is_leaving = NX_NEW(l->scratch, bool, count);
    for (size_t i = count; i-- > 0;) {
        const struct hlo_instruction *instruction = instructions[i];
        if (hlo_is_region_exit(instruction) || (is_leaving[i] && is_passthrough(instruction)))
            for (size_t k = 0; k < instruction->operand_count; k++)
                is_leaving[instruction->operands[k]->index] = true;
    }
    for (size_t i = 0; i < count; i++)
        if (!analyze_instruction(l, instructions[i], is_leaving))
            return false;
    return l->locals[computation->root->index].side == OUTSIDE ||
           reject_region(l, computation->root,
                         "it does not end in the computation where it begins");
}

/* ---- The rewrite ---- */

static void emit_region(struct hlo_builder *b, const struct lowering *l,
                        const struct hlo_instruction *call, const struct local *local)
{
    for (size_t k = 0; k < call->operand_count; k++)
        if (!local->operand_values[k]->marker)
            local->operand_values[k]->global = call->operands[k];
    l->is_inside[call->callees[0]->index] = true;
    if (l->is_inside[b->computation->index])
        opt_emit_nested_region(b, call, l->ranks, local->operand_values, local->boundary_values);
    else
        opt_emit_region(b, call, (size_t)l->ranks.count, local->operand_values,
                        local->boundary_values);
}

[[nodiscard]] static struct hlo_instruction *
rewrite_region_instruction(struct hlo_builder *b, struct hlo_instruction *instruction,
                           void *context, struct nx_error *)
{
    struct lowering *l = context;
    const struct local *local = &l->locals[l->position++];
    if (hlo_is_region_exit(instruction)) {
        for (size_t k = 0; k < instruction->operand_count; k++)
            instruction->operands[k] = local->operand_values[k]->global;
        return instruction->shape->type == NX_TUPLE
                   ? hlo_emit_tuple(b, instruction->operands, instruction->operand_count)
                   : instruction->operands[0];
    }
    if (local->side == OUTSIDE)
        return instruction;
    for (size_t k = 0; hlo_is_region_entry(instruction) && k < instruction->operand_count; k++)
        local->boundary_values[k].global = instruction->operands[k];
    if (instruction->opcode == HLO_CALL &&
        (instruction->shape->leaf_count > 0 ||
         hlo_contains_effectful_callback(l->scratch, instruction)))
        emit_region(b, l, instruction, local);
    /* Its only users are between the markers, so dead-code elimination removes it. */
    hlo_set_int(b->module->arena, instruction, HLO_ATTR_HAS_SIDE_EFFECT, 0);
    instruction->callee_count = 0;
    return instruction;
}

bool opt_lower_regions(struct hlo_module *module, struct hlo_computation *computation,
                       struct hlo_ranks ranks, bool *is_inside, struct nx_error *error)
{
    struct lowering l = {.module = module,
                         .scratch = nx_arena_new(module->arena),
                         .ranks = ranks,
                         .is_inside = is_inside,
                         .error = error};
    l.locals = NX_NEW(l.scratch, struct local, computation->instructions.count);
    struct hlo_rewrite rewrite = {rewrite_region_instruction, &l, nullptr};
    bool lowered = find_regions(&l, computation) &&
                   opt_rewrite_computation(module, computation, &rewrite, error);
    nx_arena_free(l.scratch);
    return lowered;
}
