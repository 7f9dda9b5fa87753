#include "hlo/ir.h"

#include <stdlib.h>
#include <string.h>

const struct hlo_opcode_info hlo_opcodes[HLO_OPCODE_COUNT] = {
#define X(id, name, operand_count, category, traits)                                               \
    {name, operand_count, HLO_CATEGORY_##category, traits},
#include "hlo/opcodes.def"
#undef X
};

static int compare_opcode(const void *key, const void *entry)
{
    const struct nx_bytes *query = key;
    const uint8_t *name = (const uint8_t *)((const struct hlo_opcode_info *)entry)->name;
    for (size_t i = 0; i < query->size; i++)
        if (query->data[i] != name[i] || name[i] == '\0')
            return query->data[i] < name[i] ? -1 : 1;
    return name[query->size] ? -1 : 0;
}

bool hlo_find_opcode(const char *name, size_t length, enum hlo_opcode *out)
{
    struct nx_bytes query = {(const uint8_t *)name, length};
    const struct hlo_opcode_info *found =
        bsearch(&query, hlo_opcodes, HLO_OPCODE_COUNT, sizeof *found, compare_opcode);
    if (found)
        *out = (enum hlo_opcode)(found - hlo_opcodes);
    return found != nullptr;
}

struct hlo_instruction *hlo_instruction_new(struct nx_arena *arena, enum hlo_opcode opcode,
                                            const struct hlo_shape *shape,
                                            struct hlo_instruction *const *operands, size_t count)
{
    static const struct hlo_origin unknown;
    struct hlo_instruction *instruction =
        nx_alloc(arena, sizeof *instruction / sizeof(void *) + count, sizeof(void *));
    instruction->name = hlo_opcodes[opcode].name;
    instruction->opcode = opcode;
    instruction->shape = shape;
    instruction->origin = &unknown;
    instruction->operand_count = count;
    instruction->operands = (struct hlo_instruction **)(instruction + 1);
    for (size_t i = 0; operands && i < count; i++)
        instruction->operands[i] = operands[i];
    return instruction;
}

struct hlo_instruction *hlo_instruction_clone(struct nx_arena *arena,
                                              const struct hlo_instruction *instruction)
{
    struct hlo_instruction *copy =
        hlo_instruction_new(arena, instruction->opcode, instruction->shape, instruction->operands,
                            instruction->operand_count);
    struct hlo_instruction **operands = copy->operands;
    *copy = *instruction;
    copy->operands = operands;
    if (copy->callee_count)
        copy->callees = nx_copy_array(arena, copy->callees, copy->callee_count, sizeof(void *));
    return copy;
}

const char *hlo_get_opcode_name(const struct hlo_instruction *instruction)
{
    const char *unknown_name =
        instruction->opcode == HLO_UNKNOWN ? hlo_get_string(instruction, HLO_ATTR_OPCODE) : "";
    return *unknown_name ? unknown_name : hlo_opcodes[instruction->opcode].name;
}

const char *hlo_describe_instruction(struct nx_arena *arena,
                                     const struct hlo_instruction *instruction)
{
    const struct hlo_origin *origin = instruction->origin;
    const char *operation = origin->op_name ? origin->op_name : origin->op_type;
    const char *text = instruction->name;
    if (operation && origin->source)
        text = nx_format(arena, "%s (%s at %s)", text, operation, origin->source);
    else if (operation || origin->source)
        text = nx_format(arena, "%s (%s)", text, operation ? operation : origin->source);
    return nx_make_printable(arena, text);
}
