/* Every opcode has a valid example, and the verifier rejects each corrupted variant of it. */
#include "example.h"

static const struct example examples[] = {
#define VALID(operands, root) {operands, root, nullptr},
#include "accepted.def"
};

static bool is_valid_module(const struct hlo_module *module)
{
    return hlo_verify_module(module, nullptr, &(struct nx_error){0});
}

static bool is_valid_for_type(enum hlo_opcode opcode, const char *type)
{
    const struct hlo_opcode_info *info = &hlo_opcodes[opcode];
    const char *root = nx_format(test_arena, "%s[2] %s(a%s)", type, info->name,
                                 info->operand_count == 2 ? ", a" : "");
    return is_valid_module(build_example_module(
        &(struct example){nx_format(test_arena, "%s[2]", type), root, nullptr}));
}

START_TEST(every_opcode_has_a_valid_form)
{
    bool seen[HLO_OPCODE_COUNT] = {[HLO_PARAMETER] = true};
    for (size_t i = 0; i < NX_COUNT(examples); i++) {
        struct hlo_module *module = build_example_module(&examples[i]);
        struct nx_error error = {0};
        ck_assert_msg(hlo_verify_module(module, nullptr, &error), "%s: %s", examples[i].root,
                      error.message);
        seen[module->entry->root->opcode] = true;
    }
    for (enum hlo_opcode opcode = 0; opcode < HLO_OPCODE_COUNT; opcode++)
        ck_assert_msg(seen[opcode] ||
                          ((hlo_opcodes[opcode].traits & HLO_ELEMENTWISE) &&
                           (is_valid_for_type(opcode, "f32") || is_valid_for_type(opcode, "s32"))),
                      "no valid %s", hlo_opcodes[opcode].name);
}
END_TEST

static bool accepts_any_shape(enum hlo_opcode opcode)
{
    return opcode == HLO_CONSTANT || opcode == HLO_CUSTOM_CALL || opcode == HLO_UNKNOWN;
}

START_TEST(rejects_a_wrong_result)
{
    for (size_t i = 0; i < NX_COUNT(examples); i++) {
        struct hlo_module *module = build_example_module(&examples[i]);
        struct hlo_instruction *root = module->entry->root;
        if (accepts_any_shape(root->opcode))
            continue;
        root->shape = hlo_make_tuple_shape(test_arena, nullptr, 0);
        assert_rejected(module, examples[i].root, "expected");
    }
}
END_TEST

START_TEST(rejects_missing_operands)
{
    for (size_t i = 0; i < NX_COUNT(examples); i++) {
        struct hlo_module *module = build_example_module(&examples[i]);
        struct hlo_instruction *root = module->entry->root;
        if (accepts_any_shape(root->opcode) || root->opcode == HLO_AFTER_ALL)
            continue;
        while (root->operand_count > 0) {
            root->operand_count--;
            root->operands =
                nx_copy_array(test_arena, root->operands, root->operand_count, sizeof(void *));
            assert_rejected(module, examples[i].root, "expected");
        }
    }
}
END_TEST

START_TEST(rejects_a_missing_callee)
{
    for (size_t i = 0; i < NX_COUNT(examples); i++) {
        struct hlo_module *module = build_example_module(&examples[i]);
        if (module->entry->root->callee_count == 0)
            continue;
        module->entry->root->callee_count--;
        assert_rejected(module, examples[i].root, "expected");
    }
}
END_TEST

/* Under the sanitizers, this also shows that no rule's own arithmetic overflows. */
START_TEST(rejects_extreme_list_values)
{
    static const int64_t extremes[] = {INT64_MIN, INT64_MAX};
    static const enum hlo_attribute_key lists[] = {
#define INTS(id) HLO_ATTR_##id,
#define INT(id)
#define REAL(id)
#define BYTES(id)
#define X(id, form) form(id)
#include "hlo/attributes.def"
#undef X
    };
    for (size_t i = 0; i < NX_COUNT(examples); i++) {
        struct hlo_module *module = build_example_module(&examples[i]);
        struct hlo_instruction *root = module->entry->root;
        for (size_t k = 0; k < NX_COUNT(lists); k++) {
            struct hlo_ints original = hlo_get_ints(root, lists[k]);
            /* A rotation takes any shift. */
            for (size_t n = 0; lists[k] != HLO_ATTR_SHIFTS && n < 2 * original.count; n++) {
                int64_t *items =
                    nx_copy_array(test_arena, original.items, original.count, sizeof *items);
                items[n / 2] = extremes[n % 2];
                hlo_set_ints(test_arena, root, lists[k], (struct hlo_ints){items, original.count});
                assert_rejected(module, examples[i].root, "expected");
            }
            hlo_set_ints(test_arena, root, lists[k], original);
        }
    }
}
END_TEST

UNIT_TESTS(accepted, every_opcode_has_a_valid_form, rejects_a_wrong_result,
           rejects_missing_operands, rejects_a_missing_callee, rejects_extreme_list_values)
