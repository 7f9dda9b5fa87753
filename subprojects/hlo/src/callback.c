#include "hlo/callback.h"

#include "base/map.h"

bool hlo_is_callback(const struct hlo_instruction *instruction)
{
    return instruction->opcode == HLO_CUSTOM_CALL &&
           strcmp(hlo_get_string(instruction, HLO_ATTR_CUSTOM_CALL_TARGET), "nxcc.host_callback") ==
               0;
}

bool hlo_module_has_callback(const struct hlo_module *module)
{
    for (size_t c = 0; c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++)
            if (hlo_is_callback(computation->instructions.items[i]))
                return true;
    }
    return false;
}

typedef bool instruction_predicate(const struct hlo_instruction *instruction);

/* `visited` has the computations that were already searched. */
static bool search_callees(const struct hlo_instruction *caller, instruction_predicate *matches,
                           struct nx_map *visited)
{
    for (size_t k = 0; k < caller->callee_count; k++) {
        struct hlo_computation *callee = caller->callees[k];
        void **slot = nx_map_get_slot(visited, &caller->callees[k], sizeof(void *));
        if (*slot)
            continue;
        *slot = callee;
        for (size_t i = 0; i < callee->instructions.count; i++) {
            const struct hlo_instruction *instruction = callee->instructions.items[i];
            if (matches(instruction) || search_callees(instruction, matches, visited))
                return true;
        }
    }
    return false;
}

static bool contains_match(struct nx_arena *arena, const struct hlo_instruction *instruction,
                           instruction_predicate *matches)
{
    if (instruction->callee_count == 0)
        return false;
    struct nx_arena *scratch = nx_arena_new(arena);
    bool is_found = search_callees(instruction, matches, nx_map_new(scratch));
    nx_arena_free(scratch);
    return is_found;
}

bool hlo_contains_callback(struct nx_arena *arena, const struct hlo_instruction *instruction)
{
    return contains_match(arena, instruction, hlo_is_callback);
}

static bool is_effectful_callback(const struct hlo_instruction *instruction)
{
    return hlo_is_callback(instruction) && hlo_get_int(instruction, HLO_ATTR_HAS_SIDE_EFFECT);
}

bool hlo_contains_effectful_callback(struct nx_arena *arena,
                                     const struct hlo_instruction *instruction)
{
    return hlo_get_category(instruction) == HLO_CATEGORY_CONTROL_FLOW &&
           contains_match(arena, instruction, is_effectful_callback);
}
