/* Grows regions of loop operations, and turns each into a fusion when it closes. */
#include "fuse/fuser.h"

#include "base/number.h"
#include "hlo/rows.h"
#include "hlo/view.h"

#include <stdlib.h>

/* A larger loop has too many memory streams to benefit from further fusion. */
constexpr int MAX_MEMBERS = 192;

struct opt_region {
    struct opt_region *merged_into;
    struct opt_node *first, *last;
    size_t member_count;
    size_t row_count;         /* set by reductions, gathers and concatenations; or 0 */
    size_t max_element_count; /* of any value in the region */
};

static struct opt_region *find_region(struct opt_node *node)
{
    struct opt_region *region = node->region;
    while (region->merged_into)
        region = region->merged_into;
    return node->region = region;
}

/* Returns true if `link` has a large innermost stride, which suits a blocked copy but not a
 * row-wise loop. */
static bool reads_across_rows(const struct hlo_instruction *link)
{
    constexpr int MAX_CACHED_ELEMENTS = 4096;
    constexpr int MAX_LOCAL_STRIDE = 8;
    struct hlo_view view;
    hlo_get_view(link, &view);
    return hlo_count_elements(link->shape) > MAX_CACHED_ELEMENTS &&
           llabs(view.axes[view.count - 1].stride) > MAX_LOCAL_STRIDE;
}

static struct opt_region *find_open_region(struct opt_node *node)
{
    return node->region && !node->value ? find_region(node) : nullptr;
}

/* Returns true if the value of `source` can reach its user through `operand` without a store to
 * memory. */
static bool can_stay_in_registers(const struct opt_node *operand, const struct opt_node *source,
                                  const struct opt_region *region)
{
    if (operand == source || operand->instruction->opcode == HLO_RESHAPE)
        return true;
    struct hlo_view view;
    hlo_get_view(operand->instruction, &view);
    return hlo_count_elements(source->instruction->shape) == region->row_count &&
           hlo_view_is_row_broadcast(&view, region->row_count) &&
           hlo_count_elements(operand->instruction->shape) <= region->max_element_count;
}

static void merge_regions(struct opt_region *into, struct opt_region *from)
{
    if (into->first)
        into->last->next_member = from->first;
    else
        into->first = from->first;
    into->last = from->last;
    into->member_count += from->member_count;
    into->row_count = NX_MAX(into->row_count, from->row_count);
    into->max_element_count = NX_MAX(into->max_element_count, from->max_element_count);
    from->merged_into = into;
}

/* Closes the regions of operands that cannot share a loop with `node`. */
static void close_incompatible_regions(struct opt_fuser *f, const struct opt_node *node,
                                       size_t row_count)
{
    const struct hlo_instruction *instruction = node->instruction;
    const struct opt_region *counted = nullptr;
    size_t member_count = 0;
    for (size_t k = 0; k < instruction->operand_count; k++) {
        struct opt_node *operand = opt_get_node(f, instruction->operands[k]);
        bool is_read_whole = (instruction->opcode == HLO_REDUCE && k == 1) ||
                             (instruction->opcode == HLO_GATHER && k == 0);
        if (is_read_whole || (operand->instruction->opcode == HLO_NXCC_VIEW &&
                              reads_across_rows(operand->instruction)))
            opt_materialize_node(f, operand);
        struct opt_node *source = opt_get_source_node(f, operand);
        const struct opt_region *region = find_open_region(source);
        if (!region || hlo_concatenates_long_rows(instruction)) {
            opt_materialize_node(f, source);
            continue;
        }
        size_t added = region == counted ? 0 : region->member_count;
        if (!can_stay_in_registers(operand, source, region) ||
            (row_count && region->row_count && row_count != region->row_count) ||
            member_count + added >= MAX_MEMBERS) {
            opt_close_region(f, source);
            continue;
        }
        row_count = NX_MAX(row_count, region->row_count);
        member_count += added;
        counted = region;
    }
}

static void assign_region(struct opt_fuser *f, struct opt_node *node)
{
    const struct hlo_instruction *instruction = node->instruction;
    size_t element_count = hlo_count_elements(instruction->shape);
    const struct hlo_instruction *input = instruction->operands[instruction->opcode == HLO_GATHER];
    struct opt_region singleton = {
        .first = node,
        .last = node,
        .member_count = 1,
        .row_count = instruction->opcode == HLO_REDUCE ? element_count
                                                       : hlo_count_movement_rows(instruction),
        .max_element_count = NX_MAX(hlo_count_elements(input->shape), element_count),
    };
    close_incompatible_regions(f, node, singleton.row_count);

    struct opt_region *joined = nullptr;
    for (size_t k = 0; k < instruction->operand_count; k++) {
        struct opt_node *source = opt_get_source_node(f, opt_get_node(f, instruction->operands[k]));
        struct opt_region *region = find_open_region(source);
        if (!region)
            continue;
        source->internal_use_count++;
        if (!joined)
            joined = region;
        else if (joined != region)
            merge_regions(joined, region);
    }
    node->region = joined ? joined : NX_NEW(f->scratch, struct opt_region, 1);
    merge_regions(node->region, &singleton);
}

static struct opt_node *find_deferred_operand(const struct opt_fuser *f,
                                              const struct opt_node *node)
{
    for (size_t k = 0; k < node->instruction->operand_count; k++) {
        struct opt_node *source =
            opt_get_source_node(f, opt_get_node(f, node->instruction->operands[k]));
        if (source->in_loop && !source->region)
            return source;
    }
    return nullptr;
}

void opt_join_regions(struct opt_fuser *f, struct opt_node *node)
{
    if (node->region)
        return;
    NX_PUSH(f->scratch, &f->stack, node);
    while (f->stack.count) {
        struct opt_node *top = f->stack.items[f->stack.count - 1];
        struct opt_node *deferred = find_deferred_operand(f, top);
        if (deferred) {
            NX_PUSH(f->scratch, &f->stack, deferred);
        } else {
            f->stack.count--;
            assign_region(f, top);
        }
    }
}

static void record_members(struct opt_fuser *f, const struct opt_region *region)
{
    f->body_serial++;
    for (struct opt_node *member = region->first; member; member = member->next_member) {
        const struct hlo_instruction *instruction = member->instruction;
        size_t inputs[OPT_MAX_LOOP_OPERANDS];
        for (size_t k = 0; k < instruction->operand_count; k++)
            inputs[k] = opt_get_operand_entry(f, opt_get_node(f, instruction->operands[k]));
        member->entry = opt_body_add_instruction(f->body, instruction, inputs);
        member->body = f->body_serial;
    }
}

/* Returns true if `instruction`, the only member of `region`, is faster as a fusion. */
static bool benefits_from_loop(const struct hlo_instruction *instruction,
                               const struct opt_region *region)
{
    if (!hlo_concatenates_long_rows(instruction))
        return instruction->opcode != HLO_GATHER && region->max_element_count > 1;
    for (size_t k = 0; k < instruction->operand_count; k++)
        if (instruction->operands[k]->opcode == HLO_NXCC_VIEW)
            return true;
    return false;
}

void opt_close_region(struct opt_fuser *f, struct opt_node *member)
{
    const struct opt_region *region = find_region(member);
    if (region->member_count == 1 && !benefits_from_loop(member->instruction, region)) {
        opt_emit_unfused(f, member);
        return;
    }
    record_members(f, region);
    struct opt_node *outputs[MAX_MEMBERS];
    size_t entries[MAX_MEMBERS], count = 0;
    for (member = region->first; member; member = member->next_member) {
        if (member->use_count > member->internal_use_count) {
            outputs[count] = member;
            entries[count++] = member->entry;
        }
    }
    struct hlo_instruction *fusion =
        opt_body_build_fusion(f->body, OPT_LOOP_KIND, region->last->instruction, entries, count);
    hlo_append_instruction(f->builder.module->arena, f->builder.computation, fusion);
    for (size_t i = 0; i < count; i++) {
        f->builder.prototype = outputs[i]->instruction;
        outputs[i]->value = count == 1 ? fusion : hlo_emit_tuple_element(&f->builder, fusion, i);
    }
}
