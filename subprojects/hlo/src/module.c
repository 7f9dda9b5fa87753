#include "hlo/ir.h"

#include <inttypes.h>

struct hlo_module *hlo_module_new(struct nx_arena *arena, const char *name)
{
    struct hlo_module *module = NX_NEW(arena, struct hlo_module, 1);
    module->arena = arena;
    module->name = name;
    return module;
}

struct hlo_computation *hlo_computation_new(struct hlo_module *module, const char *name)
{
    struct hlo_computation *computation = NX_NEW(module->arena, struct hlo_computation, 1);
    computation->name = name;
    computation->index = module->computations.count;
    NX_PUSH(module->arena, &module->computations, computation);
    return computation;
}

void hlo_append_instruction(struct nx_arena *arena, struct hlo_computation *computation,
                            struct hlo_instruction *instruction)
{
    instruction->index = computation->instructions.count;
    NX_PUSH(arena, &computation->instructions, instruction);
}

bool hlo_collect_parameters(struct nx_arena *arena, struct hlo_computation *computation,
                            struct nx_error *error)
{
    size_t count = 0;
    for (size_t i = 0; i < computation->instructions.count; i++)
        count += computation->instructions.items[i]->opcode == HLO_PARAMETER;

    struct hlo_instruction **parameters = NX_NEW(arena, struct hlo_instruction *, count);
    for (size_t i = 0; i < computation->instructions.count; i++) {
        struct hlo_instruction *instruction = computation->instructions.items[i];
        if (instruction->opcode != HLO_PARAMETER)
            continue;
        int64_t number = hlo_get_int(instruction, HLO_ATTR_PARAMETER_NUMBER);
        if (number < 0 || (size_t)number >= count || parameters[number])
            return nx_fail(error,
                           "%s is parameter %" PRId64 " of %s; expected each of 0 to %zu once",
                           hlo_describe_instruction(arena, instruction), number,
                           nx_make_printable(arena, computation->name), count - 1);
        parameters[number] = instruction;
    }
    computation->parameters.items = parameters;
    computation->parameters.count = computation->parameters.capacity = count;
    return true;
}

size_t hlo_count_instructions(const struct hlo_module *module)
{
    size_t count = 0;
    for (size_t i = 0; i < module->computations.count; i++)
        count += module->computations.items[i]->instructions.count;
    return count;
}

static void clone_computation(struct hlo_module *module, const struct hlo_computation *original)
{
    struct hlo_computation *copy = module->computations.items[original->index];
    for (size_t i = 0; i < original->instructions.count; i++) {
        struct hlo_instruction *clone =
            hlo_instruction_clone(module->arena, original->instructions.items[i]);
        for (size_t k = 0; k < clone->operand_count; k++)
            clone->operands[k] = copy->instructions.items[clone->operands[k]->index];
        for (size_t k = 0; k < clone->callee_count; k++)
            clone->callees[k] = module->computations.items[clone->callees[k]->index];
        hlo_append_instruction(module->arena, copy, clone);
    }
    for (size_t i = 0; i < original->parameters.count; i++)
        NX_PUSH(module->arena, &copy->parameters,
                copy->instructions.items[original->parameters.items[i]->index]);
    copy->thread = original->thread;
    copy->root = copy->instructions.items[original->root->index];
}

struct hlo_module *hlo_module_clone(struct nx_arena *arena, const struct hlo_module *module)
{
    struct hlo_module *copy = hlo_module_new(arena, module->name);
    *copy = *module;
    copy->arena = arena;
    copy->computations.items = NX_NEW(arena, struct hlo_computation *, module->computations.count);
    copy->computations.capacity = module->computations.count;
    copy->computations.count = 0;
    copy->aliases = (struct hlo_aliases){0};
    for (size_t i = 0; i < module->aliases.count; i++)
        NX_PUSH(arena, &copy->aliases, module->aliases.items[i]);
    for (size_t i = 0; i < module->computations.count; i++)
        hlo_computation_new(copy, module->computations.items[i]->name);
    for (size_t i = 0; i < module->computations.count; i++)
        clone_computation(copy, module->computations.items[i]);
    copy->entry = copy->computations.items[module->entry->index];
    return copy;
}

static void append_in_postorder(struct hlo_module *module, struct hlo_computation *computation)
{
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        for (size_t k = 0; k < instruction->callee_count; k++)
            if (instruction->callees[k]->index == SIZE_MAX)
                append_in_postorder(module, instruction->callees[k]);
    }
    computation->index = module->computations.count;
    module->computations.items[module->computations.count++] = computation;
}

void hlo_canonicalize_module(struct hlo_module *module)
{
    for (size_t i = 0; i < module->computations.count; i++)
        module->computations.items[i]->index = SIZE_MAX;
    module->computations.count = 0;
    append_in_postorder(module, module->entry);
}
