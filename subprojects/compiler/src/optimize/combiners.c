/* Frameworks emit a separate combiner for every reduction. Deduplicating them lets CSE merge equal
 * reductions, and leaves later passes far fewer computations to visit. */
#include "base/map.h"
#include "pass.h"

constexpr int MAX_COMBINER_SIZE = 32;

static void append_integer(struct nx_text *key, size_t value)
{
    nx_text_add_bytes(key, &value, sizeof value);
}

/* Serializes `computation`, without names, into `key`. Returns false unless it is a small scalar
 * computation. */
static bool serialize_combiner(const struct hlo_computation *computation, struct nx_text *key)
{
    if (computation->instructions.count > MAX_COMBINER_SIZE)
        return false;
    key->size = 0;
    append_integer(key, computation->root->index);
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *x = computation->instructions.items[i];
        bool is_scalar = hlo_is_array(x->shape) && x->shape->rank == 0;
        if (x->callee_count > 0 || !(is_scalar || x->opcode == HLO_TUPLE))
            return false;
        size_t header[] = {x->opcode, x->shape->type, x->operand_count, x->attribute_count};
        nx_text_add_bytes(key, header, sizeof header);
        for (size_t k = 0; k < x->operand_count; k++)
            append_integer(key, x->operands[k]->index);
        for (size_t k = 0; k < x->attribute_count; k++) {
            append_integer(key, x->attributes[k].key);
            append_integer(key, x->attributes[k].value.size);
            nx_text_add_bytes(key, x->attributes[k].value.data, x->attributes[k].value.size);
        }
        if (x->opcode == HLO_CONSTANT)
            nx_text_add_bytes(key, x->literal[0], hlo_get_shape_bytes(x->shape));
    }
    return true;
}

struct combiners {
    struct nx_map *by_key;
    struct nx_text key;
};

static void merge_combiners(struct combiners *combiners, struct hlo_computation *caller)
{
    for (size_t i = 0; i < caller->instructions.count; i++) {
        struct hlo_instruction *instruction = caller->instructions.items[i];
        for (size_t k = 0; k < instruction->callee_count; k++) {
            struct nx_text *key = &combiners->key;
            if (opt_is_control_flow(instruction) ||
                !serialize_combiner(instruction->callees[k], key))
                continue;
            void **first = nx_map_get_slot(combiners->by_key, key->data, key->size);
            if (!*first)
                *first = instruction->callees[k];
            instruction->callees[k] = *first;
        }
    }
}

bool opt_merge_combiners(struct hlo_module *module, const struct opt_settings *, struct nx_error *)
{
    struct nx_arena *scratch = nx_arena_new(module->arena);
    struct combiners combiners = {nx_map_new(scratch), nx_text_new(scratch)};
    for (size_t c = 0; c < module->computations.count; c++)
        merge_combiners(&combiners, module->computations.items[c]);
    hlo_canonicalize_module(module);
    nx_arena_free(scratch);
    return true;
}
