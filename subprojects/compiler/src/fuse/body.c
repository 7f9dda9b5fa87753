#include "fuse/body.h"

#include <string.h>

struct opt_body opt_body_new(struct hlo_module *module, struct nx_arena *scratch)
{
    return (struct opt_body){
        .module = module,
        .scratch = scratch,
        .computations_by_key = nx_map_new(scratch),
        .key = nx_text_new(scratch),
    };
}

/* Appends `number` to the key as a varint, which keeps keys short and fast to hash. */
static void append_key_varint(struct opt_body *body, uint64_t number)
{
    uint8_t bytes[10];
    size_t count = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[count++] = (uint8_t)(number | 0x80);
    bytes[count++] = (uint8_t)number;
    nx_text_add_bytes(&body->key, bytes, count);
}

static void append_key_ints(struct opt_body *body, struct hlo_ints ints)
{
    append_key_varint(body, ints.count);
    for (size_t i = 0; i < ints.count; i++)
        append_key_varint(body, (uint64_t)ints.items[i]);
}

static size_t add_entry(struct opt_body *body, const struct hlo_instruction *original,
                        bool is_parameter)
{
    append_key_varint(body, is_parameter ? HLO_PARAMETER : original->opcode);
    append_key_varint(body, original->shape->type);
    append_key_ints(body, hlo_get_dims(original->shape));
    NX_PUSH(body->scratch, &body->entries,
            (struct opt_body_entry){original, is_parameter, body->inputs.count});
    return body->entries.count - 1;
}

size_t opt_body_add_parameter(struct opt_body *body, struct hlo_instruction *operand)
{
    NX_PUSH(body->scratch, &body->operands, operand);
    return add_entry(body, operand, true);
}

static void append_key_attributes(struct opt_body *body, const struct hlo_instruction *original)
{
    append_key_varint(body, original->attribute_count);
    for (size_t i = 0; i < original->attribute_count; i++) {
        struct hlo_attribute attribute = original->attributes[i];
        size_t aligned_size = attribute.value.size / sizeof(int64_t) * sizeof(int64_t);
        append_key_varint(body, attribute.key);
        append_key_ints(body, hlo_get_ints(original, attribute.key));
        append_key_varint(body, attribute.value.size - aligned_size);
        nx_text_add_bytes(&body->key, attribute.value.data + aligned_size,
                          attribute.value.size - aligned_size);
    }
}

size_t opt_body_add_instruction(struct opt_body *body, const struct hlo_instruction *original,
                                const size_t *inputs)
{
    size_t entry_index = add_entry(body, original, false);
    append_key_attributes(body, original);
    for (size_t k = 0; k < original->operand_count; k++) {
        append_key_varint(body, inputs[k]);
        NX_PUSH(body->scratch, &body->inputs, inputs[k]);
    }
    /* A reduce's combiner is keyed by its opcode. A fusion's body is already deduplicated, so it is
     * keyed by its index. */
    if (original->callee_count)
        append_key_varint(body, original->opcode == HLO_REDUCE ? original->callees[0]->root->opcode
                                                               : original->callees[0]->index);
    return entry_index;
}

static struct hlo_computation *build_computation(const struct opt_body *body, const char *kind,
                                                 const size_t *results, size_t result_count)
{
    struct nx_arena *arena = body->module->arena;
    struct hlo_builder b = {body->module, hlo_computation_new(body->module, kind), nullptr};
    for (size_t i = 0; i < body->entries.count; i++) {
        const struct opt_body_entry *entry = &body->entries.items[i];
        if (entry->is_parameter) {
            hlo_emit_parameter(&b, entry->original->shape);
            continue;
        }
        struct hlo_instruction *copy = hlo_instruction_clone(arena, entry->original);
        for (size_t k = 0; k < copy->operand_count; k++)
            copy->operands[k] =
                b.computation->instructions.items[body->inputs.items[entry->first_input + k]];
        hlo_append_instruction(arena, b.computation, copy);
    }
    struct hlo_instruction **values = NX_NEW(body->scratch, struct hlo_instruction *, result_count);
    for (size_t i = 0; i < result_count; i++)
        values[i] = b.computation->instructions.items[results[i]];
    b.computation->root = result_count == 1 ? values[0] : hlo_emit_tuple(&b, values, result_count);
    return b.computation;
}

struct hlo_instruction *opt_body_build_fusion(struct opt_body *body, const char *kind,
                                              const struct hlo_instruction *metadata_source,
                                              const size_t *results, size_t result_count)
{
    append_key_varint(body, HLO_TUPLE);
    for (size_t i = 0; i < result_count; i++)
        append_key_varint(body, results[i]);
    void **cached = nx_map_get_slot(body->computations_by_key, body->key.data, body->key.size);
    if (!*cached)
        *cached = build_computation(body, kind, results, result_count);
    struct hlo_computation *computation = *cached;

    struct nx_arena *arena = body->module->arena;
    struct hlo_instruction *fusion = hlo_instruction_new(
        arena, HLO_FUSION, computation->root->shape, body->operands.items, body->operands.count);
    fusion->name = metadata_source->name;
    fusion->origin = metadata_source->origin;
    hlo_set_callee(arena, fusion, computation);
    hlo_set_bytes(arena, fusion, HLO_ATTR_FUSION_KIND, kind, strlen(kind));
    body->entries.count = body->inputs.count = body->operands.count = body->key.size = 0;
    return fusion;
}
