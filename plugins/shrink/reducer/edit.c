/* Helpers shared by the module edits. */
#include "edit.h"

#include <string.h>

constexpr int SMALL_CONSTANT_BYTES = 256;

#define GENERATED_NAME_PREFIX "cut"

struct hlo_builder edit_create_builder(struct hlo_module *module,
                                       struct hlo_computation *computation)
{
    static const struct hlo_origin empty_metadata;
    static const struct hlo_instruction prototype = {.name = GENERATED_NAME_PREFIX ".",
                                                     .origin = &empty_metadata};
    return (struct hlo_builder){module, computation, &prototype};
}

struct hlo_instruction **edit_detach_instructions(struct nx_arena *arena,
                                                  struct hlo_computation *computation)
{
    size_t count = computation->instructions.count;
    computation->instructions.count = 0;
    return nx_copy_array(arena, computation->instructions.items, count, sizeof(void *));
}

void edit_finish(struct hlo_module *module)
{
    hlo_canonicalize_module(module);
    size_t serial = 0;
    for (size_t c = 0; c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++) {
            struct hlo_instruction *instruction = computation->instructions.items[i];
            if (nx_starts_with(instruction->name, GENERATED_NAME_PREFIX "."))
                instruction->name =
                    nx_format(module->arena, GENERATED_NAME_PREFIX ".%zu", serial++);
        }
    }
}

void edit_number_parameters(struct nx_arena *arena, struct hlo_computation *computation)
{
    for (size_t i = 0; i < computation->parameters.count; i++)
        hlo_set_int(arena, computation->parameters.items[i], HLO_ATTR_PARAMETER_NUMBER, (int64_t)i);
}

void edit_set_elements(struct nx_arena *arena, struct hlo_instruction *tuple,
                       struct hlo_instruction *const *elements, size_t count)
{
    const struct hlo_shape **shapes = NX_NEW(arena, const struct hlo_shape *, count);
    bool same = count == tuple->operand_count;
    for (size_t i = 0; i < count; i++) {
        shapes[i] = elements[i]->shape;
        same = same && elements[i] == tuple->operands[i] &&
               hlo_shape_equal(shapes[i], tuple->shape->elements[i]);
    }
    if (same)
        return;
    tuple->operands = nx_copy_array(arena, elements, count, sizeof(void *));
    tuple->operand_count = count;
    edit_set_shape(arena, tuple, hlo_make_tuple_shape(arena, shapes, count));
}

bool is_control_flow(const struct hlo_instruction *instruction)
{
    enum hlo_opcode opcode = instruction->opcode;
    return opcode == HLO_CALL || opcode == HLO_FUSION || opcode == HLO_WHILE ||
           opcode == HLO_CONDITIONAL;
}

const struct hlo_instruction *find_result_tuple(const struct hlo_computation *computation)
{
    const struct hlo_instruction *root = computation->root;
    if (root->opcode != HLO_TUPLE)
        return nullptr;
    for (size_t i = root->index + 1; i < computation->instructions.count; i++)
        for (size_t k = 0; k < computation->instructions.items[i]->operand_count; k++)
            if (computation->instructions.items[i]->operands[k] == root)
                return nullptr;
    return root;
}

bool is_retained_with_users(const struct hlo_instruction *instruction)
{
    return instruction->opcode == HLO_PARAMETER ||
           (instruction->opcode == HLO_CONSTANT &&
            hlo_get_shape_bytes(instruction->shape) <= SMALL_CONSTANT_BYTES);
}

static bool is_async_continuation(const struct hlo_instruction *instruction)
{
    switch (instruction->opcode) {
    case HLO_ALL_GATHER_DONE:
    case HLO_ALL_REDUCE_DONE:
    case HLO_ASYNC_DONE:
    case HLO_ASYNC_UPDATE:
    case HLO_COLLECTIVE_PERMUTE_DONE:
    case HLO_COPY_DONE:
    case HLO_RECV_DONE:
    case HLO_SEND_DONE:
        return true;
    default:
        return false;
    }
}

/* SPMDFullToShardShape and its inverse read the sharding annotation of their operand. */
static bool reads_operands_sharding(const struct hlo_instruction *instruction)
{
    return instruction->opcode == HLO_CUSTOM_CALL &&
           nx_starts_with(hlo_get_string(instruction, HLO_ATTR_CUSTOM_CALL_TARGET), "SPMD");
}

void mark_required_instructions(const struct hlo_computation *computation, bool *keep)
{
    struct hlo_instruction *const *instructions = computation->instructions.items;
    size_t count = computation->instructions.count;
    for (size_t i = count; i-- > 0;)
        for (size_t k = 0; keep[i] && k < instructions[i]->operand_count; k++)
            keep[instructions[i]->operands[k]->index] |=
                is_retained_with_users(instructions[i]->operands[k]) ||
                is_async_continuation(instructions[i]) || reads_operands_sharding(instructions[i]);
    for (size_t i = 0; i < count; i++)
        keep[i] |=
            is_async_continuation(instructions[i]) && keep[instructions[i]->operands[0]->index];
}
