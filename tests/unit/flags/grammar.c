#include "fixture.h"

#include <stdlib.h>

static void assert_usage_error(const struct flags_result *result, const char *message)
{
    ck_assert_int_eq(get_only_error(result)->status, NXCC_EXIT_USAGE);
    ASSERT_CONTAINS(get_only_error(result)->message, message);
}

START_TEST(value_forms)
{
    ck_assert_str_eq(get_setting(PARSE("--output", "a"), "output"), "a");
    ck_assert_str_eq(get_setting(PARSE("--output=a=b c"), "output"), "a=b c");
    ck_assert_str_eq(flags_get_value(PARSE("--output="), "output")->text, "");
    ck_assert_str_eq(get_setting(PARSE("-of=g"), "output"), "f=g");
    ck_assert_str_eq(get_setting(PARSE("-O1"), "optlevel"), "1");
    ck_assert_str_eq(get_setting(PARSE("-O=1"), "optlevel"), "1");
    ck_assert_str_eq(get_setting(PARSE("-O", "1"), "optlevel"), "1");
    ck_assert_str_eq(get_setting(PARSE("-lnc", "2"), "logical-nc-config"), "2");
    ck_assert_str_eq(get_setting(PARSE("-lnc=2"), "logical-nc-config"), "2");
    ck_assert_str_eq(get_only_error(PARSE("-lnc2"))->code, "NCC_EARG002");
}
END_TEST

START_TEST(names_match_exactly_except_underscores)
{
    ck_assert_str_eq(get_setting(PARSE("--tensorizer_options=a_b"), "tensorizer-options"), "a_b");
    ck_assert_str_eq(get_only_error(PARSE("--Target=trn1"))->code, "NCC_EARG002");
    ck_assert_str_eq(get_only_error(PARSE("--targ=trn1"))->code, "NCC_EARG002");
    ck_assert_str_eq(get_only_error(PARSE("-_target=trn1"))->code, "NCC_EARG002");
    ck_assert_str_eq(get_positionals(PARSE("__target=trn1")), "__target=trn1");
}
END_TEST

START_TEST(values_that_start_with_a_dash)
{
    ck_assert_str_eq(get_setting(PARSE("-o", "-"), "output"), "-");
    ck_assert_int_eq(flags_get_value(PARSE("--jobs", "-3"), "jobs")->integer, -3);
    ck_assert_double_eq(flags_get_value(PARSE("--epsilon", "-.5"), "epsilon")->real, -0.5);
    ck_assert_double_eq(flags_get_value(PARSE("--epsilon=-1e8"), "epsilon")->real, -1e8);
    ck_assert_str_eq(get_setting(PARSE("--tensorizer-options", "--a --b=1"), "tensorizer-options"),
                     "--a --b=1");
    ck_assert_str_eq(
        get_setting(PARSE("--tensorizer-options", "--jobs=1 --b"), "tensorizer-options"),
        "--jobs=1 --b");

    const struct nxcc_problem *first = PARSE("--epsilon", "-1e8")->arguments.problems[0];
    ck_assert_int_eq(first->status, NXCC_EXIT_USAGE);
    ASSERT_CONTAINS(first->hint, "--epsilon=-1e8");
    assert_usage_error(PARSE("-o", "--tensorizer-options=--a --b"), "expected one argument");
}
END_TEST

START_TEST(bad_values)
{
    assert_usage_error(PARSE("--target=trn9"), "invalid choice: trn9 (choose from trn1, trn2)");
    assert_usage_error(PARSE("--target="), "invalid choice: ''");
    assert_usage_error(PARSE("--target=a\033b"), "a\\x1");
    assert_usage_error(PARSE("--lnc=3"), "invalid choice: 3");
    assert_usage_error(PARSE("--num-neuroncores=3"), "invalid choice: 3");
    assert_usage_error(PARSE("--jobs=1.5"), "invalid value: 1.5");
    assert_usage_error(PARSE("--jobs=9223372036854775808"), "invalid value");
    assert_usage_error(PARSE("--epsilon=1e999"), "invalid value");
    assert_usage_error(PARSE("--enable-dge=true"), "takes no value");
    assert_usage_error(PARSE("--help=1"), "takes no value");
    assert_usage_error(PARSE("--target"), "expected one argument");
    assert_usage_error(PARSE("--pipeline", "-O1"), "expected at least one argument");
    assert_usage_error(PARSE("--output", "--"), "expected one argument");
}
END_TEST

START_TEST(parsing_continues_after_an_error)
{
    const struct flags_result *result = PARSE("--new", "--target=trn9", "m.hlo", "-O1");
    ck_assert_uint_eq(result->arguments.problem_count, 2);
    ck_assert_str_eq(result->arguments.problems[0]->word, "trn9");
    ck_assert_str_eq(result->arguments.problems[1]->word, "--new");
    ck_assert_str_eq(result->arguments.positionals[0], "m.hlo");
    ck_assert_str_eq(flags_get_value(result, "optlevel")->text, "1");
}
END_TEST

START_TEST(positionals_are_accepted_anywhere)
{
    ck_assert_str_eq(
        get_positionals(PARSE("a", "-O1", "", "-o", "x", "@b", "-", "--", "-O2", "--")),
        "a||@b|-|-O2|--");
}
END_TEST

START_TEST(list_flags)
{
    ck_assert_str_eq(get_setting(PARSE("m"), "pipeline"), "compile|SaveTemps");
    ck_assert_str_eq(get_setting(PARSE("--pipeline", "a", "-1", "m.hlo", "-O1"), "pipeline"),
                     "a|-1|m.hlo");
    ck_assert_str_eq(get_positionals(PARSE("--pipeline=a", "m")), "m");
    ck_assert_str_eq(get_setting(PARSE("--pipeline", "a", "--internal-new=--x --y"), "pipeline"),
                     "a");
    ck_assert_str_eq(get_positionals(PARSE("--pipeline", "a", "--verbose=35", "m.hlo")), "m.hlo");
    ck_assert_str_eq(get_setting(PARSE("--pipeline", "a", "--verbose=35", "b"), "pipeline"), "a|b");
    ASSERT_CONTAINS(get_only_error(PARSE("--fast-math", "all", "m.hlo"))->hint,
                    "put m.hlo before it");
}
END_TEST

START_TEST(repeated_flags)
{
    const struct flags_result *result = PARSE("-O1", "--optlevel", "3");
    ck_assert_str_eq(get_setting(result, "optlevel"), "3");
    ck_assert_int_eq(flags_get_value(result, "optlevel")->position, 2);
    ck_assert_str_eq(get_setting(PARSE("--enable-dge", "--disable-dge"), "enable-dge"), "false");
    ck_assert_str_eq(get_setting(PARSE("--disable-dge", "--enable-dge"), "enable-dge"), "true");
    ck_assert_str_eq(get_setting(PARSE("--pipeline", "a", "--pipeline", "b"), "pipeline"), "b");
    ck_assert_str_eq(
        get_setting(PARSE("--internal-levels", "a", "b", "--internal-levels=c"), "internal-levels"),
        "a|b|c");
}
END_TEST

START_TEST(optional_values)
{
    ck_assert_str_eq(get_positionals(PARSE("--internal-debug", "m")), "m");
    ck_assert_str_eq(get_setting(PARSE("--internal-debug", "m"), "internal-debug"), "true");
    ck_assert_str_eq(get_setting(PARSE("--internal-debug", "all"), "internal-debug"), "all");
    ck_assert_int_eq(flags_get_value(PARSE("--internal-debug=x"), "internal-debug")->integer, 1);
    ck_assert_int_eq(flags_get_value(PARSE("--internal-debug", "OFF"), "internal-debug")->integer,
                     0);
    ck_assert_int_eq(flags_get_value(PARSE("--internal-debug", "7"), "internal-debug")->integer, 7);
    ck_assert_int_eq(flags_get_value(PARSE("m"), "internal-debug")->integer, 0);
}
END_TEST

START_TEST(aliases_and_implied_negations)
{
    const struct flags_result *result = PARSE("--num-neuroncores=1", "--num-neuroncores=2");
    ck_assert_int_eq(flags_get_value(result, "logical-nc-config")->integer, 2);
    ck_assert_ptr_eq(flags_get_value(result, "num-neuroncores"),
                     flags_get_value(result, "logical-nc-config"));
    ck_assert_uint_eq(result->warning_count, 1);
    ck_assert_str_eq(result->warnings[0]->message, "--num-neuroncores is deprecated; use --lnc");

    ck_assert_str_eq(get_setting(PARSE("--internal-wrap", "5"), "enable-internal-wrapper"), "true");
    result = PARSE("--internal-wrap", "--disable-internal-wrapper");
    ck_assert_str_eq(get_setting(result, "enable-internal-wrapper"), "false");
    ck_assert_uint_eq(result->warning_count, 0);
}
END_TEST

START_TEST(value_origins)
{
    ck_assert_int_eq(flags_get_value(PARSE("m"), "target")->origin, NXCC_ORIGIN_UNSET);
    ck_assert_ptr_null(flags_get_value(PARSE("m"), "target")->text);
    ck_assert_ptr_null(flags_get_value(PARSE("m"), "absent"));
    ck_assert_int_eq(flags_get_value(PARSE("m"), "jobs")->origin, NXCC_ORIGIN_DEFAULT);
    setenv("FLAGS_TEST_JOBS", "9", 1);
    ck_assert_int_eq(flags_get_value(PARSE("m"), "jobs")->origin, NXCC_ORIGIN_ENVIRONMENT);
    ck_assert_int_eq(flags_get_value(PARSE("m"), "jobs")->integer, 9);
    setenv("FLAGS_TEST_JOBS", "many", 1);
    ck_assert_str_eq(get_setting(PARSE("--jobs=2"), "jobs"), "2");
    assert_usage_error(PARSE("m"), "environment variable FLAGS_TEST_JOBS");
    unsetenv("FLAGS_TEST_JOBS");
}
END_TEST

START_TEST(required_flags)
{
    static const struct nxcc_flag flags[] = {{"n", NXCC_FLAG_INT, .options = NXCC_FLAG_REQUIRED},
                                             {0}};
    const struct nxcc_command_info info = {sizeof info, .flags = NXCC_FLAGS(flags)};
    assert_usage_error(parse_command_line(&info, ARGUMENTS("nxcc", "x")), "required: --n");
    assert_usage_error(parse_command_line(&info, ARGUMENTS("nxcc", "x", "--n=z")), "invalid value");
    ck_assert_uint_eq(
        parse_command_line(&info, ARGUMENTS("nxcc", "x", "-h"))->arguments.problem_count, 0);
}
END_TEST

START_TEST(tables_of_other_sizes)
{
    static const struct {
        const char *name;
        enum nxcc_flag_type type;
    } shorter[] = {{"a", NXCC_FLAG_BOOL}, {"b", NXCC_FLAG_INT}};
    static const struct {
        struct nxcc_flag flag;
        const char *later;
    } longer[] = {{{.name = "a"}, "x"}, {{"b", NXCC_FLAG_INT, .help = "B"}, "y"}};

    struct nxcc_command_info info = {offsetof(struct nxcc_command_info, usage), .usage = "unread",
                                     .flags = (const void *)shorter, NX_COUNT(shorter),
                                     sizeof *shorter};
    ck_assert_str_eq(
        get_setting(parse_command_line(&info, ARGUMENTS("nxcc", "x", "--b", "3")), "b"), "3");
    ck_assert_ptr_null(flags_normalize_info(test_arena, &info)->usage);
    info = (struct nxcc_command_info){sizeof info, .flags = &longer->flag, NX_COUNT(longer),
                                      sizeof *longer};
    ck_assert_str_eq(
        get_setting(parse_command_line(&info, ARGUMENTS("nxcc", "x", "--b", "3")), "b"), "3");
    ck_assert_str_eq(get_positionals(parse_command_line(nullptr, ARGUMENTS("nxcc", "x", "y"))),
                     "y");
}
END_TEST

UNIT_TESTS(grammar, value_forms, names_match_exactly_except_underscores,
           values_that_start_with_a_dash, bad_values, parsing_continues_after_an_error,
           positionals_are_accepted_anywhere, list_flags, repeated_flags, optional_values,
           aliases_and_implied_negations, value_origins, required_flags, tables_of_other_sizes)
