/* Compares the inputs, graphs and settings of two files, and sorts the causes. */
#include "diff/comparison.h"

#include "base/map.h"
#include "base/number.h"
#include "hlo/signature.h"

#include <inttypes.h>
#include <stdlib.h>

static const char *format_input_name(struct nx_arena *arena, const struct hlo_computation *entry,
                                     size_t number)
{
    const char *label = entry->parameters.items[number]->origin->op_name;
    return label ? nx_format(arena, "input %zu (%s)", number, label)
                 : nx_format(arena, "input %zu", number);
}

static bool is_same_input(const struct hlo_instruction *a, const struct hlo_instruction *b)
{
    const char *x = a->origin->op_name, *y = b->origin->op_name;
    return x && y ? strcmp(x, y) == 0 : hlo_shape_equal(a->shape, b->shape);
}

/* Reports the parameter counts, and the first parameter of the longer list that has no match. */
static void compare_input_counts(struct comparison *c, const struct hlo_computation *a,
                                 const struct hlo_computation *b)
{
    bool is_added = b->parameters.count > a->parameters.count;
    const struct hlo_computation *longer = is_added ? b : a, *shorter = is_added ? a : b;
    struct inspect_cause base_cause = {.kind = INSPECT_INPUT};
    diff_add_counts(c, base_cause, "inputs", a->parameters.count, b->parameters.count);
    while (base_cause.position < shorter->parameters.count &&
           is_same_input(a->parameters.items[base_cause.position],
                         b->parameters.items[base_cause.position]))
        base_cause.position++;
    base_cause.order = 1;
    base_cause.subject = format_input_name(c->arena, longer, base_cause.position);
    const char *shape =
        diff_format_shape(c->arena, longer->parameters.items[base_cause.position]->shape);
    diff_add_cause(c, base_cause, is_added ? "added" : "removed", is_added ? nullptr : shape,
                   is_added ? shape : nullptr);
}

static void compare_inputs(struct comparison *c)
{
    const struct hlo_computation *a = c->modules[0]->entry, *b = c->modules[1]->entry;
    for (size_t i = 0; i < a->parameters.count; i++) {
        const struct hlo_instruction *pair[2] = {a->parameters.items[i], b->parameters.items[i]};
        const struct numbers *x = &c->computations[0][a->index].instructions[pair[0]->index];
        const struct numbers *y = &c->computations[1][b->index].instructions[pair[1]->index];
        if (x->local == y->local)
            continue;
        struct inspect_cause base_cause = {INSPECT_INPUT, format_input_name(c->arena, b, i),
                                           .position = i};
        c->inputs_differ |=
            diff_add_cause(c, base_cause, "shape", diff_format_shape(c->arena, pair[0]->shape),
                           diff_format_shape(c->arena, pair[1]->shape));
        base_cause.order = 1;
        diff_explain_pair(c, base_cause, pair, true);
    }
}

/* Returns the settings to compare. Output labels are names, and are omitted. The entry layout
 * repeats the shapes, so it is included only if nothing else differs. */
static struct nx_bytes get_settings(const struct comparison *c, size_t side)
{
    struct nx_bytes entries = hlo_format_settings(c->arena, c->modules[side]);
    struct nx_text settings = nx_text_new(c->arena);
    for (struct hlo_entry entry; hlo_read_next_entry(&entries, &entry);) {
        const char *name = (const char *)entry.name.data;
        if (!strstr(name, HLO_OUTPUT_LABEL) &&
            (c->result->causes.count == 0 || strcmp(name, "entry_computation_layout") != 0))
            hlo_entries_add(&settings, entry.name, entry.value);
    }
    return hlo_text_to_bytes(&settings);
}

/* A count of 0 is not stated, which equals only a stated count of 1. */
static void compare_device_counts(struct comparison *c, const char *name, int64_t a, int64_t b)
{
    if (a > 1 || b > 1)
        diff_add_cause(c, (struct inspect_cause){.kind = INSPECT_SETTING}, name,
                       a ? nx_format(c->arena, "%" PRId64, a) : nullptr,
                       b ? nx_format(c->arena, "%" PRId64, b) : nullptr);
}

static void compare_settings(struct comparison *c)
{
    const struct hlo_module *a = c->modules[0], *b = c->modules[1];
    struct inspect_cause base_cause = {.kind = INSPECT_SETTING};
    diff_add_entries(c, base_cause, get_settings(c, 0), get_settings(c, 1));
    compare_device_counts(c, "replica_count", a->replica_count, b->replica_count);
    compare_device_counts(c, "num_partitions", a->partition_count, b->partition_count);
}

static bool is_elided(const struct hlo_instruction *instruction)
{
    if (instruction->opcode == HLO_CONSTANT)
        return !instruction->literal &&
               (instruction->shape->type == NX_TUPLE || hlo_count_elements(instruction->shape) > 0);
    return hlo_get_bytes(instruction, HLO_ATTR_LITERAL).size > 0 &&
           strstr(hlo_get_string(instruction, HLO_ATTR_LITERAL), "...");
}

static size_t count_elided_constants(const struct hlo_module *module)
{
    size_t count = 0;
    for (size_t k = 0; k < module->computations.count; k++)
        for (size_t i = 0; i < module->computations.items[k]->instructions.count; i++)
            count += is_elided(module->computations.items[k]->instructions.items[i]);
    return count;
}

static void count_affected(struct comparison *c)
{
    uint8_t *side_masks = NX_NEW(c->arena, uint8_t, c->number_count);
    size_t unmatched_counts[2] = {0, 0};
    for (size_t pass = 0; pass < 4; pass++) {
        size_t side = pass % 2;
        const struct hlo_module *module = c->modules[side];
        for (size_t k = 0; k < module->computations.count; k++)
            for (size_t i = 0; i < module->computations.items[k]->instructions.count; i++) {
                uint8_t *mask = &side_masks[c->computations[side][k].instructions[i].recursive];
                *mask |= 1 << side;
                unmatched_counts[side] += pass >= 2 && *mask != 3;
            }
    }
    size_t side = unmatched_counts[1] >= unmatched_counts[0];
    c->result->affected_count = unmatched_counts[side];
    c->result->instructions = hlo_count_instructions(c->modules[side]);
}

static void compare_modules(struct comparison *c)
{
    const struct hlo_module *a = c->modules[0], *b = c->modules[1];
    c->result->elided_count = NX_MAX(count_elided_constants(a), count_elided_constants(b));
    diff_number_values(c);
    count_affected(c);
    if (a->entry->parameters.count != b->entry->parameters.count) {
        /* Skip the other differences, which most likely follow from this one. */
        compare_input_counts(c, a->entry, b->entry);
        return;
    }
    if (c->computations[0][a->entry->index].recursive !=
        c->computations[1][b->entry->index].recursive) {
        compare_inputs(c);
        diff_pair_instructions(c);
        /* Fallback, such as for a value that one graph computes twice and the other once. */
        struct inspect_cause base_cause = {.kind = INSPECT_INSTRUCTION};
        if (c->result->causes.count == 0 &&
            !diff_add_counts(c, base_cause, "instructions", hlo_count_instructions(a),
                             hlo_count_instructions(b)))
            diff_add_cause(c, base_cause, "the graph", "one form", "another");
    }
    compare_settings(c);
}

static int compare_causes(const void *a, const void *b)
{
    const struct inspect_cause *x = a, *y = b;
    if (x->kind != y->kind)
        return x->kind < y->kind ? -1 : 1;
    if (x->position != y->position)
        return x->position < y->position ? -1 : 1;
    if (x->order != y->order)
        return x->order < y->order ? -1 : 1;
    return strcmp(x->aspect, y->aspect);
}

/* Merges equal causes: one source line produces the same change in every layer. */
static void merge_repeated_causes(struct nx_arena *arena, struct inspect_diff *diff)
{
    struct nx_map *first_causes = nx_map_new(arena);
    size_t retained_count = 0;
    for (size_t i = 0; i < diff->causes.count; i++) {
        struct inspect_cause cause = diff->causes.items[i];
        if (cause.kind == INSPECT_CONSTANT || cause.kind == INSPECT_INSTRUCTION) {
            const char *parts[] = {cause.aspect, cause.values[0], cause.values[1], cause.source};
            struct nx_text key = nx_text_new(arena);
            for (size_t k = 0; k < NX_COUNT(parts); k++)
                nx_text_printf(&key, "%s\n", parts[k] ? parts[k] : "");
            struct inspect_cause **first =
                (struct inspect_cause **)nx_map_get_slot(first_causes, key.data, key.size);
            if (*first) {
                (*first)->repeat_count++;
                continue;
            }
            *first = &diff->causes.items[retained_count];
        }
        diff->causes.items[retained_count++] = cause;
    }
    diff->causes.count = retained_count;
}

bool inspect_diff(struct nx_arena *arena, struct inspect_file files[2], struct inspect_diff *out,
                  struct nx_error *error)
{
    *out = (struct inspect_diff){0};
    struct comparison c = {.arena = arena, .result = out};
    if (files[0].kind != NEFF_KIND_NONE)
        diff_compare_neffs(&c, files);
    bool has_machine_code = files[0].kind == NEFF_KIND_VENDOR || files[1].kind == NEFF_KIND_VENDOR;
    if (out->causes.count == 0 && has_machine_code) {
        if (!diff_compare_neff_members(&c, files, error))
            return false;
    } else if (out->causes.count == 0) {
        for (size_t side = 0; side < 2; side++) {
            if (!inspect_read_program(arena, &files[side], error))
                return false;
            c.modules[side] = files[side].module;
        }
        struct nx_arena *c_locale = hlo_open_printer(arena).arena;
        compare_modules(&c);
        nx_arena_free(c_locale);
    }
    out->same = out->causes.count == 0 && out->elided_count == 0;
    if (out->causes.count > 0)
        qsort(out->causes.items, out->causes.count, sizeof *out->causes.items, compare_causes);
    merge_repeated_causes(arena, out);
    return true;
}
