#include "../unit.h"
#include "target/operators.h"

#include <string.h>

static struct target get_target(const char *name)
{
    struct target target;
    ck_assert_msg(target_find_by_name(name, &target), "no target %s", name);
    return target;
}

START_TEST(every_choice_is_a_target)
{
    char *cursor = nx_strdup(test_arena, TARGET_NAMES);
    for (char *name = strsep(&cursor, "|"); name; name = strsep(&cursor, "|")) {
        struct target target = get_target(name);
        ck_assert_str_eq(target.name, name);
        ck_assert_int_eq(get_target(target.arch).generation, target.generation);
    }
    ck_assert(!target_find_by_name("trn", &(struct target){0}));
}
END_TEST

START_TEST(target_and_arch_must_agree)
{
    struct target target;
    struct nx_error error;
    ck_assert(target_select("inf2", "sunda", &target, &error));
    ck_assert_str_eq(target.name, "inf2");
    ck_assert(target_select(nullptr, "gen3", &target, &error));
    ck_assert_uint_eq(target.core_memory, 25769803776);
    ck_assert(!target_select("trn1", "gen3", &target, &error));
    ck_assert(!target_select(nullptr, nullptr, &target, &error));
    ck_assert(!target_select("inf1", nullptr, &target, &error));
    ck_assert(strstr(error.hint, "neuron-cc"));
    ck_assert(!target_select("core_v5", nullptr, &target, &error));
}
END_TEST

static int select_lnc(const char *name, const int64_t *requested)
{
    struct target target = get_target(name);
    struct nx_error error;
    int selected_lnc = 0;
    if (!target_select_lnc(&target, requested, &selected_lnc, &error))
        ck_assert_str_eq(error.code, "NCC_EARG001");
    return selected_lnc;
}

START_TEST(logical_cores_follow_the_generation)
{
    ck_assert_int_eq(select_lnc("trn1", nullptr), 1);
    ck_assert_int_eq(select_lnc("trn2n", nullptr), 2);
    ck_assert_int_eq(select_lnc("trn3", nullptr), 2);
    ck_assert_int_eq(select_lnc("trn3", &(int64_t){2}), 2);
    ck_assert_int_eq(select_lnc("inf2", &(int64_t){2}), 0);
    ck_assert_int_eq(select_lnc("trn2", &(int64_t){0}), 0);
    ck_assert_int_eq(select_lnc("trn2", &(int64_t){(INT64_C(1) << 32) + 1}), 0);
}
END_TEST

START_TEST(downcasts_name_what_is_allowed)
{
    unsigned forbidden = 1, all_downcasts = 0;
    struct nx_error error;
    ck_assert(target_parse_downcasts("default", &forbidden, &error) && forbidden == 0);
    ck_assert(target_parse_downcasts("none", &all_downcasts, &error));
    ck_assert(target_parse_downcasts("dot,pow", &forbidden, &error));
    ck_assert_uint_eq(forbidden, TARGET_DOWNCAST_SCATTER | TARGET_DOWNCAST_ALL_REDUCE |
                                     TARGET_DOWNCAST_REDUCE_SCATTER);
    ck_assert_uint_eq(all_downcasts, forbidden | TARGET_DOWNCAST_DOT | TARGET_DOWNCAST_POW);
    static const char *const invalid_values[] = {"", "dot,", "dot,all", "do", "dot pow"};
    for (size_t i = 0; i < NX_COUNT(invalid_values); i++)
        ck_assert_msg(!target_parse_downcasts(invalid_values[i], &forbidden, &error),
                      "accepted '%s'", invalid_values[i]);
}
END_TEST

START_TEST(unsupported_opcodes_have_a_code_and_a_remedy)
{
    struct target target = get_target("trn2");
    for (enum hlo_opcode opcode = 0; opcode < HLO_OPCODE_COUNT; opcode++) {
        struct target_operator operator_info = target_get_operator(opcode, &target);
        bool is_unsupported = operator_info.support == TARGET_UNSUPPORTED;
        ck_assert_msg((operator_info.code != nullptr) == is_unsupported &&
                          (operator_info.note != nullptr) ==
                              (is_unsupported || operator_info.support == TARGET_RESTRICTED),
                      "%s", hlo_opcodes[opcode].name);
    }
}
END_TEST

UNIT_TESTS(table, every_choice_is_a_target, target_and_arch_must_agree,
           logical_cores_follow_the_generation, downcasts_name_what_is_allowed,
           unsupported_opcodes_have_a_code_and_a_remedy)
