/* Invalid structures that the readers reject, but that a faulty pass could produce. */
#include "example.h"

#include "hlo/build.h"

static struct hlo_module *make_call_module(void)
{
    return build_example_module(
        &(struct example){"f32[2]", "f32[2] call(a), to_apply=flip", nullptr});
}

START_TEST(operands_precede_users)
{
    struct hlo_module *module = make_call_module();
    struct hlo_instruction *root = module->entry->root;
    root->operands[0] = root;
    assert_rejected(module, "a cycle", "operand 0 is not an earlier instruction");
    root->operands[0] = root->callees[0]->parameters.items[0];
    assert_rejected(module, "an operand of another computation",
                    "operand 0 is not an earlier instruction");
}
END_TEST

START_TEST(callees_precede_callers)
{
    struct hlo_module *module = make_call_module();
    module->entry->root->callees[0] = module->entry;
    assert_rejected(module, "recursion", "callee 0 is not an earlier computation");
}
END_TEST

START_TEST(computation_contains_parameters_and_root)
{
    struct hlo_module *module = make_call_module();
    module->entry->parameters.count = 0;
    assert_rejected(module, "an unlisted parameter", "among the parameters");
    module = make_call_module();
    module->entry->root = module->entry->root->callees[0]->root;
    assert_rejected(module, "a root of another computation", "the root or a parameter of main");
}
END_TEST

START_TEST(a_layout_is_a_permutation)
{
    struct hlo_module *module = make_call_module();
    struct hlo_shape *shape = hlo_make_array_shape(test_arena, NX_F32, HLO_INTS(2));
    shape->layout = (const int64_t[]){1};
    module->entry->root->shape = shape;
    assert_rejected(module, "a bad layout", "the layout has 1");
}
END_TEST

START_TEST(checks_replica_group_sizes_on_any_opcode)
{
    struct hlo_module *module = make_call_module();
    hlo_set_ints(test_arena, module->entry->root, HLO_ATTR_REPLICA_GROUP_SIZES, HLO_INTS(2));
    assert_rejected(module, "a group without ids", "replica_groups has length 0");
}
END_TEST

START_TEST(limits_the_call_depth)
{
    struct hlo_module *module = make_call_module();
    struct hlo_builder b = {.module = module, .prototype = module->entry->root};
    for (int depth = 1; depth <= HLO_MAX_CALL_DEPTH; depth++) {
        ck_assert(hlo_verify_module(module, nullptr, &(struct nx_error){0}));
        b.computation = hlo_computation_new(module, "caller");
        struct hlo_instruction *call = hlo_instruction_clone(test_arena, b.prototype);
        call->operands[0] = hlo_emit_parameter(&b, call->shape);
        call->callees[0] = module->entry;
        hlo_append_instruction(test_arena, b.computation, call);
        b.computation->root = call;
        module->entry = b.computation;
    }
    assert_rejected(module, "deep calls", "the call depth");
}
END_TEST

UNIT_TESTS(structure, operands_precede_users, callees_precede_callers,
           computation_contains_parameters_and_root, a_layout_is_a_permutation,
           checks_replica_group_sizes_on_any_opcode, limits_the_call_depth)
