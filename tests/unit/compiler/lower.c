#include "fixture.h"

#include <string.h>

static const struct opt_settings default_settings;

START_TEST(rejects_elided_constants)
{
    struct nx_error error = get_compile_error("ENTRY e { ROOT weights = f32[64] constant({...}) }");
    ck_assert_ptr_nonnull(strstr(error.message, "weights"));
    ck_assert_ptr_nonnull(strstr(error.hint, "large_constants"));
}
END_TEST

START_TEST(rejects_dynamic_shapes)
{
    struct nx_error error =
        get_compile_error("ENTRY e { ROOT x = (f32[], f32[<=8]) parameter(0) }");
    ck_assert_str_eq(error.code, "NCC_EMOD025");
}
END_TEST

START_TEST(rejects_shapes_too_large_to_widen)
{
    struct nx_error error =
        get_compile_error("ENTRY e { ROOT x = f8e5m2[0,562949953421312] parameter(0) }");
    ck_assert_ptr_nonnull(strstr(error.message, "exceeds"));
}
END_TEST

START_TEST(inlines_calls_and_fusions)
{
    struct hlo_module *module = compile_module(
        "f { p = f32[4] parameter(0) n = f32[4] negate(p) ROOT t = (f32[4]) tuple(n) }\n"
        "g { p = f32[4] parameter(0) c = (f32[4]) fusion(p), kind=kLoop, calls=f\n"
        "    ROOT r = f32[4] get-tuple-element(c), index=0 }\n"
        "ENTRY e { x = f32[4] parameter(0) a = f32[4] call(x), to_apply=g\n"
        "          ROOT b = f32[4] call(a), to_apply=g }",
        default_settings);
    ck_assert_uint_eq(module->computations.count, 1);
    ck_assert_uint_eq(module->entry->instructions.count, 3);
    ck_assert_uint_eq(count_opcode(module, HLO_NEGATE), 2);
}
END_TEST

START_TEST(does_not_inline_an_exponential_call_tree)
{
    struct nx_text text = nx_text_new(test_arena);
    nx_text_add(&text, "f0 { p = f32[] parameter(0) ROOT n = f32[] negate(p) }\n");
    for (int i = 1; i <= 100; i++)
        nx_text_printf(&text,
                       "%sf%d { p = f32[] parameter(0) a = f32[] fusion(p), kind=kLoop, calls=f%d\n"
                       "  ROOT b = f32[] call(a), to_apply=f%d }\n",
                       i == 100 ? "ENTRY " : "", i, i - 1, i - 1);
    struct hlo_module *module = compile_module(text.data, default_settings);
    ck_assert_uint_lt(hlo_count_instructions(module), 110000);
    ck_assert_uint_gt(count_opcode(module, HLO_CALL), 0);
    ck_assert_uint_eq(count_opcode(module, HLO_FUSION), 0);
}
END_TEST

START_TEST(removes_identities_and_dead_code)
{
    struct hlo_module *module = compile_module(
        "ENTRY e { x = f32[4] parameter(0) t = token[] after-all()\n"
        "  dead = f32[4] custom-call(x), custom_call_target=\"Unknown\"\n"
        "  a = f32[4] copy(x) b = f32[4] opt-barrier(a) c = f32[4] add-dependency(b, t)\n"
        "  s = (f32[4], f32[4], u32[]) copy-start(c) d = f32[4] copy-done(s)\n"
        "  ROOT m = f32[4] custom-call(d), custom_call_target=\"Sharding\" }",
        default_settings);
    ck_assert_uint_eq(module->entry->instructions.count, 1);
}
END_TEST

START_TEST(makes_collectives_synchronous)
{
    struct hlo_module *module = compile_module(
        ADDER "ENTRY e { x = f32[4] parameter(0)\n"
              "  r = f32[4] all-reduce-start(x), replica_groups={}, to_apply=sum\n"
              "  a = f32[4] all-reduce-done(r)\n"
              "  g = (f32[4], f32[8]) all-gather-start(a), replica_groups={{0,1}}, dimensions={0}\n"
              "  b = f32[8] all-gather-done(g)\n"
              "  p = (f32[8], f32[8], u32[], u32[]) collective-permute-start(b), "
              "source_target_pairs={{0,1}}\n"
              "  ROOT c = f32[8] collective-permute-done(p) }",
        default_settings);
    static const enum hlo_opcode expected[] = {HLO_PARAMETER, HLO_ALL_REDUCE, HLO_ALL_GATHER,
                                               HLO_COLLECTIVE_PERMUTE};
    ck_assert_uint_eq(module->entry->instructions.count, NX_COUNT(expected));
    for (size_t i = 0; i < NX_COUNT(expected); i++)
        ck_assert_int_eq(module->entry->instructions.items[i]->opcode, expected[i]);
}
END_TEST

START_TEST(preserves_output_names_of_an_inlined_root)
{
    struct hlo_module *module = compile_module(
        "f { p = f32[4] parameter(0) ROOT t = (f32[4], f32[4]) tuple(p, p) }\n"
        "ENTRY e { x = f32[4] parameter(0) ROOT c = (f32[4], f32[4]) call(x), to_apply=f,\n"
        "  frontend_attributes={neff_output_names=\"logits,cache\"} }",
        (struct opt_settings){.level = 2, .precision.scope = OPT_CAST_ALL});
    ck_assert_str_eq(hlo_get_signature(test_arena, module).outputs.items[1].name, "cache");
}
END_TEST

static const char batch_norms[] =
    "ENTRY e { x = f32[5,3,7] parameter(0) s = f32[3] parameter(1) dy = f32[5,3,7] parameter(2)\n"
    "  t = (f32[5,3,7], f32[3], f32[3]) batch-norm-training(x, s, s), epsilon=0.01, "
    "feature_index=1\n"
    "  m = f32[3] get-tuple-element(t), index=1 v = f32[3] get-tuple-element(t), index=2\n"
    "  g = (f32[5,3,7], f32[3], f32[3]) batch-norm-grad(x, s, m, v, dy), epsilon=0.01, "
    "feature_index=1\n"
    "  i = f32[5,3,7] batch-norm-inference(x, s, s, m, v), epsilon=0.01, feature_index=1\n"
    "  ROOT r = ((f32[5,3,7], f32[3], f32[3]), (f32[5,3,7], f32[3], f32[3]), f32[5,3,7]) "
    "tuple(t, g, i) }";

START_TEST(expands_batch_norms_by_flag_or_level)
{
    static const struct {
        struct opt_settings settings;
        size_t training, grad, inference;
    } cases[] = {
        {{0}, 1, 1, 1},
        {{.expand_batch_norm_training = true}, 0, 1, 1},
        {{.expand_batch_norm_training = true, .expand_batch_norm_grad = true}, 0, 0, 1},
        {{.level = 1}, 0, 0, 0},
    };
    for (size_t i = 0; i < NX_COUNT(cases); i++) {
        struct hlo_module *module = compile_module(batch_norms, cases[i].settings);
        ck_assert_uint_eq(count_opcode(module, HLO_BATCH_NORM_TRAINING), cases[i].training);
        ck_assert_uint_eq(count_opcode(module, HLO_BATCH_NORM_GRAD), cases[i].grad);
        ck_assert_uint_eq(count_opcode(module, HLO_BATCH_NORM_INFERENCE), cases[i].inference);
        ck_assert(compare_with_reference(batch_norms, cases[i].settings,
                                         (struct nx_tolerance){1e-5, 1e-5})
                      .passed);
    }
}
END_TEST

/* For any operands, a custom call is either rejected or expanded into valid HLO. */
START_TEST(custom_calls_check_their_operands)
{
    static const char *const targets[] = {"AwsNeuronGelu",
                                          "AwsNeuronSoftmax",
                                          "AwsNeuronSoftmaxBackward",
                                          "AwsNeuronRmsNorm",
                                          "AwsNeuronArgMax",
                                          "AwsNeuronTopK",
                                          "ResizeNearest",
                                          "ResizeNearestGrad",
                                          "Sharding",
                                          "NeuronBoundaryMarker-Start"};
    static const char *const shapes[] = {
        "f32[]",        "f32[1]",           "bf16[2,1]", "f64[2,0]", "s32[2]",
        "u8[2,3]",      "pred[2,1]",        "c64[2,1]",  "()",       "f32[1,2,2,1]",
        "s32[1,3,4,1]", "(f32[1], u32[1])", "token[]"};
    static const char *const configs[] = {"", "1", "-1", "00", "10"};
    size_t accepted = 0;
    size_t n = NX_COUNT(shapes);
    for (size_t i = 0; i < NX_COUNT(targets) * NX_COUNT(configs) * n * n; i++) {
        const char *target = targets[i / n / n % NX_COUNT(targets)];
        const char *operands = strstr(target, "Rms")               ? "x, x, e"
                               : strstr(target, "SoftmaxBackward") ? "x, x"
                                                                   : "x";
        accepted += can_compile(nx_format(
            test_arena,
            "ENTRY e { x = %s parameter(0) e = f16[] parameter(1)\n"
            "ROOT r = %s custom-call(%s), custom_call_target=\"%s\", backend_config=\"%s\" }",
            shapes[i % n], shapes[i / n % n], operands, target,
            configs[i / n / n / NX_COUNT(targets)]));
    }
    ck_assert_uint_gt(accepted, 100);
}
END_TEST

UNIT_TESTS(lower, rejects_elided_constants, rejects_dynamic_shapes,
           rejects_shapes_too_large_to_widen, inlines_calls_and_fusions,
           does_not_inline_an_exponential_call_tree, removes_identities_and_dead_code,
           makes_collectives_synchronous, preserves_output_names_of_an_inlined_root,
           expands_batch_norms_by_flag_or_level, custom_calls_check_their_operands)
