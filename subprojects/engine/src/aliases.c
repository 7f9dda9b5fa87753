#include "aliases.h"

#include "base/map.h"

static size_t count_arrays(const struct hlo_shape *shape)
{
    size_t count = hlo_is_array(shape);
    for (size_t i = 0; i < shape->element_count; i++)
        count += count_arrays(shape->elements[i]);
    return count;
}

/* Adds to `position` the number of arrays in `shape` that precede the one at the tuple index
 * `path`. Returns false if `path` does not lead to an array. */
[[nodiscard]] static bool locate_array(const struct hlo_shape *shape, struct hlo_ints path,
                                       size_t *position)
{
    for (size_t depth = 0; depth < path.count; depth++) {
        uint64_t element_index = (uint64_t)path.items[depth];
        if (element_index >= shape->element_count)
            return false;
        for (size_t i = 0; i < element_index; i++)
            *position += count_arrays(shape->elements[i]);
        shape = shape->elements[element_index];
    }
    return hlo_is_array(shape);
}

struct engine_aliases engine_collect_aliases(struct nx_arena *arena,
                                             const struct hlo_module *module)
{
    const struct hlo_computation *entry = module->entry;
    size_t *first_inputs = NX_NEW(arena, size_t, entry->parameters.count + 1);
    for (size_t i = 0; i < entry->parameters.count; i++)
        first_inputs[i + 1] = first_inputs[i] + count_arrays(entry->parameters.items[i]->shape);
    NX_LIST(struct engine_alias) aliases = {};
    for (size_t i = 0; i < module->aliases.count; i++) {
        const struct hlo_alias *declared = &module->aliases.items[i];
        if ((uint64_t)declared->parameter >= entry->parameters.count)
            continue;
        bool has_output = declared->kind != HLO_DONOR;
        struct engine_alias alias = {first_inputs[declared->parameter],
                                     has_output ? 0 : ENGINE_NO_OUTPUT};
        if (locate_array(entry->parameters.items[declared->parameter]->shape,
                         declared->parameter_index, &alias.input_index) &&
            (!has_output ||
             locate_array(entry->root->shape, declared->output_index, &alias.output_index)))
            NX_PUSH(arena, &aliases, alias);
    }
    return (struct engine_aliases){aliases.items, aliases.count};
}

struct matching {
    struct nx_arena *scratch;
    struct engine_executable *executable;
    bool *is_candidate; /* by input: it may be donated, and has no output yet */
};

static void try_pair(struct matching *matching, size_t input_index, size_t output_index)
{
    struct engine_executable *executable = matching->executable;
    if (input_index == ENGINE_NO_INPUT || output_index == ENGINE_NO_OUTPUT ||
        !matching->is_candidate[input_index] ||
        executable->output_donors[output_index] != ENGINE_NO_INPUT ||
        executable->input_sizes[input_index] != executable->output_sizes[output_index])
        return;
    executable->output_donors[output_index] = input_index;
    matching->is_candidate[input_index] = false;
}

/* Pairs each remaining output with the first remaining candidate of its size. */
static void pair_by_size(struct matching *matching)
{
    const struct engine_executable *executable = matching->executable;
    const struct hlo_signature *signature = &executable->program.signature;
    struct candidate {
        struct candidate *next;
    } *candidates = NX_NEW(matching->scratch, struct candidate, signature->inputs.count);
    struct nx_map *candidates_by_size = nx_map_new(matching->scratch);
    for (size_t i = signature->inputs.count; i-- > 0;) {
        if (!matching->is_candidate[i])
            continue;
        void **head =
            nx_map_get_slot(candidates_by_size, &executable->input_sizes[i], sizeof(size_t));
        candidates[i].next = *head;
        *head = &candidates[i];
    }
    for (size_t i = 0; i < signature->outputs.count; i++) {
        void **head =
            nx_map_get_slot(candidates_by_size, &executable->output_sizes[i], sizeof(size_t));
        struct candidate *candidate = *head;
        if (!candidate || executable->output_donors[i] != ENGINE_NO_INPUT)
            continue;
        try_pair(matching, (size_t)(candidate - candidates), i);
        *head = candidate->next;
    }
}

bool engine_assign_donors(struct engine_executable *executable, struct engine_aliases aliases,
                          struct nx_error *error)
{
    struct nx_arena *arena = executable->arena, *scratch = nx_arena_new(arena);
    size_t input_count = executable->program.signature.inputs.count;
    size_t output_count = executable->program.signature.outputs.count;
    struct matching matching = {scratch, executable, NX_NEW(scratch, bool, input_count)};
    /* If no alias is declared, any input may be donated. */
    for (size_t i = 0; i < input_count; i++)
        matching.is_candidate[i] = aliases.count == 0;
    for (size_t i = 0; i < aliases.count; i++) {
        struct engine_alias alias = aliases.items[i];
        if (alias.input_index >= input_count ||
            (alias.output_index >= output_count && alias.output_index != ENGINE_NO_OUTPUT))
            return nx_fail(error,
                           "alias %zu is out of range: the program has %zu inputs and %zu outputs",
                           i, input_count, output_count);
        matching.is_candidate[alias.input_index] = true;
    }
    executable->program.aliases = (struct engine_aliases){
        nx_copy_array(arena, aliases.items, aliases.count, sizeof *aliases.items), aliases.count};

    /* In-place updates come first, since they save a copy. */
    executable->output_donors = NX_NEW(arena, size_t, output_count);
    for (size_t i = 0; i < output_count; i++) {
        executable->output_donors[i] = ENGINE_NO_INPUT;
        try_pair(&matching, rt_find_updated_input(executable->runtime_program, i), i);
    }
    for (size_t i = 0; i < aliases.count; i++)
        try_pair(&matching, aliases.items[i].input_index, aliases.items[i].output_index);
    pair_by_size(&matching);
    nx_arena_free(scratch);
    return true;
}
