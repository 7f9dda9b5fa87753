/* The verifier's traversal. It checks the invariants of ir.h, which also detects a faulty pass,
 * then the constraints common to all opcodes, then the opcode's rule from rules.c. Operands and
 * callees are verified first, so a rule can rely on their shapes. */
#include "hlo/verify.h"

#include "base/number.h"
#include "rules.h"

struct traversal {
    struct verifier v;
    const struct hlo_module *module;
    const struct hlo_computation *computation;
    size_t *call_depths; /* by computation */
    /* The rules compare bounds, so an unbounded dimension can fail a check that passes in XLA. */
    bool has_dynamic_shape;
};

static bool contains_instruction(const struct hlo_computation *computation,
                                 const struct hlo_instruction *member)
{
    return member && member->index < computation->instructions.count &&
           computation->instructions.items[member->index] == member;
}

static bool contains_computation(const struct hlo_module *module,
                                 const struct hlo_computation *member)
{
    return member && member->index < module->computations.count &&
           module->computations.items[member->index] == member;
}

[[nodiscard]] static bool check_references(struct traversal *traversal)
{
    const struct hlo_instruction *instruction = traversal->v.instruction;
    const struct hlo_computation *caller = traversal->computation;
    for (size_t i = 0; i < instruction->operand_count; i++)
        if (!contains_instruction(caller, instruction->operands[i]) ||
            instruction->operands[i]->index >= instruction->index)
            return nx_fail(traversal->v.error, "operand %zu is not an earlier instruction", i);
    size_t *depth = &traversal->call_depths[caller->index];
    for (size_t i = 0; i < instruction->callee_count; i++) {
        if (!contains_computation(traversal->module, instruction->callees[i]) ||
            instruction->callees[i]->index >= caller->index)
            return nx_fail(traversal->v.error, "callee %zu is not an earlier computation", i);
        *depth = NX_MAX(*depth, traversal->call_depths[instruction->callees[i]->index] + 1);
    }
    return expect_range(&traversal->v, "the call depth", (int64_t)*depth, 0, HLO_MAX_CALL_DEPTH);
}

[[nodiscard]] static bool check_types_and_layouts(struct verifier *v, const struct hlo_shape *shape)
{
    if (shape->type == NX_INVALID || (!hlo_is_array(shape) && shape->rank > 0))
        return fail_unexpected_shape(v, get_result(v), "an array, a tuple or a token");
    for (size_t i = 0; i < shape->element_count; i++)
        if (!check_types_and_layouts(v, shape->elements[i]))
            return false;
    return !shape->layout ||
           expect_dimensions(v, "the layout", (struct hlo_ints){shape->layout, shape->rank},
                             shape->rank, &(dim_set){0});
}

bool expect_operand_classes(struct verifier *v, unsigned classes)
{
    bool ok = expect_min_operands(v, 1) && expect_class(v, get_operand(v, 0), classes);
    for (size_t i = 1; ok && i < v->instruction->operand_count; i++)
        ok = expect_class(v, get_operand(v, i), ELEMENTS);
    return ok;
}

bool verify_opcode(struct verifier *v)
{
    const struct opcode_rule *rule = &verify_rules[v->instruction->opcode];
    int operands = hlo_opcodes[v->instruction->opcode].operand_count, callees = rule->callee_count;
    return hlo_check_shape(v->instruction->shape, v->error) &&
           check_types_and_layouts(v, v->instruction->shape) &&
           (operands == HLO_ANY || expect_operand_count(v, (size_t)operands)) &&
           (callees == HLO_ANY ||
            expect_range(v, "the number of called computations",
                         (int64_t)v->instruction->callee_count, callees, callees)) &&
           (!rule->classes || expect_operand_classes(v, rule->classes)) &&
           (v->instruction->attribute_count == 0 || verify_ranks(v)) && rule->check(v);
}

[[nodiscard]] static bool check_semantics(struct traversal *traversal)
{
    const struct hlo_instruction *instruction = traversal->v.instruction;
    if (verify_opcode(&traversal->v))
        return true;
    traversal->has_dynamic_shape = instruction->shape->dynamic;
    for (size_t i = 0; i < instruction->operand_count; i++)
        traversal->has_dynamic_shape |= instruction->operands[i]->shape->dynamic;
    return false;
}

[[nodiscard]] static bool check_parameter(struct traversal *traversal)
{
    const struct hlo_computation *computation = traversal->computation;
    uint64_t number = (uint64_t)hlo_get_int(traversal->v.instruction, HLO_ATTR_PARAMETER_NUMBER);
    return (number < computation->parameters.count &&
            computation->parameters.items[number] == traversal->v.instruction) ||
           nx_fail(traversal->v.error,
                   "its parameter number does not match its index among the parameters");
}

[[nodiscard]] static bool check_instructions(struct traversal *traversal,
                                             const struct nx_activity *activity)
{
    const struct hlo_computation *computation = traversal->computation;
    struct verifier *v = &traversal->v;
    size_t parameter_count = 0;
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *instruction = v->instruction =
            computation->instructions.items[i];
        nx_report_item(activity, instruction->name, instruction->origin->source);
        bool is_parameter = instruction->opcode == HLO_PARAMETER;
        parameter_count += is_parameter;
        if (!expect_range(v, "its index", (int64_t)instruction->index, (int64_t)i, (int64_t)i) ||
            !check_references(traversal) || (is_parameter && !check_parameter(traversal)) ||
            !check_semantics(traversal))
            return nx_add_error_context(v->error, "invalid %s instruction %s",
                                        hlo_get_opcode_name(instruction),
                                        hlo_describe_instruction(v->arena, instruction));
    }
    if (parameter_count != computation->parameters.count ||
        !contains_instruction(computation, computation->root))
        return nx_fail(v->error, "the root or a parameter of %s is not among its instructions",
                       nx_make_printable(v->arena, computation->name));
    return true;
}

[[nodiscard]] static bool check_computations(struct traversal *traversal,
                                             const struct nx_activity *activity)
{
    const struct hlo_module *module = traversal->module;
    if (!contains_computation(module, module->entry))
        return nx_fail(traversal->v.error, "the module has no entry computation");
    for (size_t i = 0; i < module->computations.count; i++) {
        traversal->computation = module->computations.items[i];
        if (!expect_range(&traversal->v, "a computation's index",
                          (int64_t)traversal->computation->index, (int64_t)i, (int64_t)i) ||
            !check_instructions(traversal, activity))
            return false;
    }
    return true;
}

bool hlo_verify_module(const struct hlo_module *module, const struct nx_activity *activity,
                       struct nx_error *error)
{
    struct nx_arena *scratch = nx_arena_new(module->arena);
    struct traversal traversal = {
        .v = {.arena = scratch, .error = error},
        .module = module,
        .call_depths = NX_NEW(scratch, size_t, module->computations.count),
    };
    bool ok = check_computations(&traversal, activity);
    nx_arena_free(scratch);
    nx_report_item(activity, nullptr, nullptr);
    if (ok)
        return true;
    if (traversal.has_dynamic_shape) {
        error->code = "NCC_EMOD025";
        return nx_set_hint(error,
                           "its shapes are dynamic, which is not supported; pad or bucket the "
                           "data to fixed sizes");
    }
    error->code = "NCC_EVRF064";
    return nx_set_hint(error, "the module violates XLA's shape rules; correct this instruction, or "
                              "export the model again");
}
