#include "pass.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool opt_has_instruction(const struct hlo_computation *computation, opt_filter *filter)
{
    for (size_t i = 0; i < computation->instructions.count; i++)
        if (filter(computation->instructions.items[i]))
            return true;
    return false;
}

bool opt_rewrite_computation(struct hlo_module *module, struct hlo_computation *computation,
                             const struct hlo_rewrite *rewrite, struct nx_error *error)
{
    if (!hlo_rewrite_computation(module, computation, rewrite, error))
        return false;
    hlo_remove_dead_code(module, computation);
    return true;
}

bool opt_rewrite_module(struct hlo_module *module, const struct opt_settings *settings,
                        opt_filter *filter, hlo_rule *rule, struct nx_error *error)
{
    struct opt_settings context = *settings;
    struct hlo_rewrite rewrite = {rule, &context, settings->activity};
    bool changed = false;
    for (size_t i = 0, count = module->computations.count; i < count; i++) {
        struct hlo_computation *computation = module->computations.items[i];
        if (filter && !opt_has_instruction(computation, filter))
            continue;
        if (!opt_rewrite_computation(module, computation, &rewrite, error))
            return false;
        changed = true;
    }
    if (changed)
        hlo_canonicalize_module(module);
    return true;
}

struct opt_computations opt_find_program_computations(struct hlo_module *module)
{
    struct opt_computations computations = {0};
    bool *is_reachable = NX_NEW(module->arena, bool, module->computations.count);
    NX_PUSH(module->arena, &computations, module->entry);
    for (size_t c = 0; c < computations.count; c++) {
        for (size_t i = 0; i < computations.items[c]->instructions.count; i++) {
            const struct hlo_instruction *caller = computations.items[c]->instructions.items[i];
            bool visits_callees = opt_is_control_flow(caller) && caller->opcode != HLO_FUSION;
            for (size_t k = 0; visits_callees && k < caller->callee_count; k++) {
                if (!is_reachable[caller->callees[k]->index])
                    NX_PUSH(module->arena, &computations, caller->callees[k]);
                is_reachable[caller->callees[k]->index] = true;
            }
        }
    }
    return computations;
}

bool opt_run_dce(struct hlo_module *module, const struct opt_settings *, struct nx_error *)
{
    for (size_t i = 0; i < module->computations.count; i++)
        hlo_remove_dead_code(module, module->computations.items[i]);
    hlo_canonicalize_module(module);
    return true;
}

struct hlo_instruction *opt_get_tuple_element(struct hlo_builder *b, struct hlo_instruction *tuple,
                                              size_t index)
{
    return tuple->opcode == HLO_TUPLE ? tuple->operands[index]
                                      : hlo_emit_tuple_element(b, tuple, index);
}

struct hlo_instruction *opt_fold_tuple_element(struct hlo_instruction *instruction)
{
    if (instruction->opcode != HLO_GET_TUPLE_ELEMENT ||
        instruction->operands[0]->opcode != HLO_TUPLE)
        return instruction;
    return instruction->operands[0]->operands[hlo_get_int(instruction, HLO_ATTR_TUPLE_INDEX)];
}

struct hlo_instruction *opt_map_leaves(struct hlo_builder *b, struct hlo_instruction *value,
                                       const struct hlo_shape *shape, opt_leaf_rule *rule,
                                       void *context)
{
    if (shape->type != NX_TUPLE)
        return rule(b, value, shape, context);
    struct hlo_instruction **elements =
        NX_NEW(b->module->arena, struct hlo_instruction *, shape->element_count);
    bool changed = false;
    for (size_t i = 0; i < shape->element_count; i++) {
        struct hlo_instruction *element = opt_get_tuple_element(b, value, i);
        elements[i] = opt_map_leaves(b, element, shape->elements[i], rule, context);
        changed |= elements[i] != element;
    }
    return changed ? hlo_emit_tuple(b, elements, shape->element_count) : value;
}

void opt_log_decision(const struct opt_settings *settings, const char *line)
{
    if (settings->logs_decisions)
        nx_report_log_line(settings->activity, line);
}

void opt_set_exempt(struct nx_arena *arena, struct hlo_instruction *instruction)
{
    hlo_set_bytes(arena, instruction, HLO_ATTR_AUTO_CAST, "none", strlen("none"));
}

bool opt_is_exempt(const struct hlo_instruction *instruction)
{
    return hlo_get_bytes(instruction, HLO_ATTR_AUTO_CAST).size > 0 &&
           strcmp(hlo_get_string(instruction, HLO_ATTR_AUTO_CAST), "none") == 0;
}

struct hlo_instruction *opt_reject_instruction(struct nx_arena *arena,
                                               const struct hlo_instruction *instruction,
                                               struct nx_error *error, const char *format, ...)
{
    char reason[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    nx_fail(error, "%s: %s", hlo_describe_instruction(arena, instruction), reason);
    return nullptr;
}
