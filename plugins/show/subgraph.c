/* --around and --elide-constants: reduce a module to a readable size. */
#include "show/show.h"

#include "base/string_list.h"
#include "hlo/build.h"
#include "hlo/lookup.h"
#include "hlo/print.h"

constexpr int MAX_PRINTED_CONSTANT_ELEMENTS = 16;

static bool is_long_constant(const struct hlo_instruction *instruction)
{
    return instruction->opcode == HLO_CONSTANT && hlo_is_array(instruction->shape) &&
           hlo_count_elements(instruction->shape) > MAX_PRINTED_CONSTANT_ELEMENTS;
}

void inspect_elide_constants(struct hlo_module *module)
{
    for (size_t c = 0; c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++)
            if (is_long_constant(computation->instructions.items[i]))
                computation->instructions.items[i]->literal = nullptr;
    }
}

static void reject_unknown_name(const struct hlo_module *module, const char *name,
                                struct nx_error *error)
{
    struct nx_string_list names = {0};
    for (size_t c = 0; c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++)
            NX_PUSH(module->arena, &names, computation->instructions.items[i]->name);
    }
    nx_fail(error, "no instruction or scope is called '%s'",
            nx_make_printable(module->arena, name));
    const char *nearest = nx_find_closest_match(name, names.items, names.count);
    if (nearest)
        nx_set_hint(error, "did you mean '%s'?", nearest);
    else
        nx_set_hint(
            error,
            "without --around, instruction names follow each %%; --format dot draws the scopes");
}

/* Accepts both the name in the file, which findings use, and the name that HLO text prints. The
 * latter is unique within a computation, so COMPUTATION/NAME always selects one instruction. */
[[nodiscard]] static bool find_center(struct hlo_module *module, const char *name,
                                      struct hlo_match *out, struct nx_error *error)
{
    struct nx_arena *arena = module->arena;
    struct hlo_matches matches = hlo_find_instructions(arena, module, name);
    hlo_assign_printed_names(module);
    if (matches.count != 1) {
        struct hlo_matches printed = hlo_find_instructions(arena, module, name);
        if (matches.count == 0 || (printed.count == 1 && strchr(name, '/')))
            matches = printed;
    }
    if (matches.count == 1) {
        *out = matches.items[0];
        return true;
    }
    if (matches.count == 0) {
        reject_unknown_name(module, name, error);
        return false;
    }
    nx_fail(error, "the name '%s' is ambiguous: %zu instructions have it",
            nx_make_printable(arena, name), matches.count);
    nx_set_hint(error, "pass COMPUTATION/NAME: %s", hlo_describe_matches(arena, matches));
    return false;
}

/* Returns, for each instruction, `depth` + 1 minus its distance from `center`, or 0 if the distance
 * exceeds `depth`. A path follows only operands or only users; otherwise one shared constant would
 * select the entire model. */
static size_t *compute_remaining_depths(struct nx_arena *arena, struct hlo_match center,
                                        size_t depth)
{
    struct hlo_instruction *const *instructions = center.computation->instructions.items;
    size_t count = center.computation->instructions.count, center_index = center.instruction->index;
    size_t *remaining_depths = NX_NEW(arena, size_t, count);
    remaining_depths[center_index] = depth + 1;
    for (size_t i = center_index + 1; i < count; i++)
        for (size_t k = 0; k < instructions[i]->operand_count; k++)
            if (remaining_depths[instructions[i]->operands[k]->index] > remaining_depths[i] + 1)
                remaining_depths[i] = remaining_depths[instructions[i]->operands[k]->index] - 1;
    for (size_t i = center_index + 1; i-- > 0;)
        for (size_t k = 0; k < instructions[i]->operand_count; k++)
            if (remaining_depths[i] > remaining_depths[instructions[i]->operands[k]->index] + 1)
                remaining_depths[instructions[i]->operands[k]->index] = remaining_depths[i] - 1;
    return remaining_depths;
}

/* Returns a parameter, or a copy of a short constant, that replaces `value` from outside the
 * subgraph. */
static struct hlo_instruction *create_placeholder(struct hlo_builder *b,
                                                  const struct hlo_instruction *value)
{
    b->prototype = value;
    if (value->opcode != HLO_CONSTANT || is_long_constant(value))
        return hlo_emit_parameter(b, value->shape);
    struct hlo_instruction *copy = hlo_instruction_clone(b->module->arena, value);
    hlo_append_instruction(b->module->arena, b->computation, copy);
    return copy;
}

static struct hlo_instruction *copy_instruction(struct hlo_builder *b,
                                                const struct hlo_instruction *original,
                                                struct hlo_instruction **copies)
{
    if (original->opcode == HLO_PARAMETER)
        return create_placeholder(b, original);
    struct hlo_instruction *copy = hlo_instruction_clone(b->module->arena, original);
    for (size_t k = 0; k < original->operand_count; k++) {
        struct hlo_instruction **operand_copy = &copies[original->operands[k]->index];
        if (!*operand_copy)
            *operand_copy = create_placeholder(b, original->operands[k]);
        copy->operands[k] = *operand_copy;
    }
    hlo_append_instruction(b->module->arena, b->computation, copy);
    return copy;
}

/* Sets the root to the instruction without users, or to a tuple if there are several. */
static void choose_root(struct hlo_builder *b)
{
    static const struct hlo_origin empty_metadata;
    struct nx_arena *arena = b->module->arena;
    struct hlo_computation *computation = b->computation;
    computation->root = computation->instructions.items[computation->instructions.count - 1];
    const size_t *uses = hlo_count_uses(arena, computation);
    NX_LIST(struct hlo_instruction *) results = {0};
    for (size_t i = 0; i < computation->instructions.count; i++)
        if (uses[i] == 0 || i == computation->root->index)
            NX_PUSH(arena, &results, computation->instructions.items[i]);
    if (results.count == 1)
        return;
    computation->root = hlo_emit_tuple(b, results.items, results.count);
    computation->root->name = "results";
    computation->root->origin = &empty_metadata;
}

struct hlo_instruction **inspect_extract_instructions(struct hlo_module *module,
                                                      const struct hlo_computation *computation,
                                                      const bool *is_selected)
{
    size_t count = computation->instructions.count;
    struct hlo_instruction **copies = NX_NEW(module->arena, struct hlo_instruction *, count);
    struct hlo_builder b = {module, hlo_computation_new(module, computation->name),
                            computation->root};
    for (size_t i = 0; i < count; i++)
        if (is_selected[i])
            copies[i] = copy_instruction(&b, computation->instructions.items[i], copies);
    choose_root(&b);

    module->entry = b.computation;
    module->aliases.count = 0;
    module->entry_layout = nullptr;
    module->frontend = module->text_settings = module->binary_settings = (struct nx_bytes){0};
    hlo_canonicalize_module(module);
    return copies;
}

const struct hlo_instruction *inspect_extract_subgraph(struct hlo_module *module, const char *name,
                                                       size_t depth, struct nx_error *error)
{
    struct hlo_match center;
    if (!find_center(module, name + (name[0] == '%'), &center, error))
        return nullptr;

    size_t count = center.computation->instructions.count;
    const size_t *remaining_depths = compute_remaining_depths(module->arena, center, depth);
    bool *is_selected = NX_NEW(module->arena, bool, count);
    for (size_t i = 0; i < count; i++)
        is_selected[i] = remaining_depths[i] > 0;
    return inspect_extract_instructions(module, center.computation,
                                        is_selected)[center.instruction->index];
}
