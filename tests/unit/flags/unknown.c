#include "fixture.h"

START_TEST(one_error_lists_all_unknown_flags)
{
    const struct nxcc_problem *found =
        get_only_error(PARSE("m.hlo", "--tmpdir", "work", "-O1", "--zzz=1"));
    ck_assert_int_eq(found->status, NXCC_EXIT_FAILURE);
    ck_assert_str_eq(found->code, "NCC_EARG002");
    ck_assert_str_eq(found->message, "unrecognized arguments: --tmpdir work --zzz=1\n"
                                     "usage: nxcc compile MODEL [flags]");
}
END_TEST

START_TEST(unknown_flag_hints)
{
    ASSERT_CONTAINS(get_only_error(PARSE("--traget=trn1"))->hint, "did you mean --target");
    ASSERT_CONTAINS(get_only_error(PARSE("--logfil=x"))->hint, "did you mean --logfile");
    ASSERT_CONTAINS(get_only_error(PARSE("--cache_dir=c"))->hint, "NEURON_CC_FLAGS");
    ASSERT_CONTAINS(get_only_error(PARSE("--no-cache"))->hint, "NEURON_CC_FLAGS");
    ASSERT_CONTAINS(get_only_error(PARSE("\u2013target", "trn1"))->hint, "type --target");
    ASSERT_CONTAINS(get_only_error(PARSE("\u2013O1"))->hint, "type -O1");
    ASSERT_CONTAINS(get_only_error(PARSE("--fast\u2011math=all"))->hint, "type --fast-math");
    ASSERT_CONTAINS(get_only_error(PARSE("--tensorizer-options='--a", "--b=2'"))->hint,
                    "--tensorizer-options='--a --b=2'");
    ck_assert_ptr_null(get_only_error(PARSE("--secrets"))->hint);
}
END_TEST

START_TEST(internal_flags_only_warn)
{
    const struct flags_result *result =
        PARSE("--internal-a=0", "m", "--enable-internal-b", "--disable_internal_c");
    ck_assert_str_eq(get_positionals(result), "m");
    ck_assert_uint_eq(result->warning_count, 3);
    ASSERT_CONTAINS(result->warnings[0]->message, "--internal-a=0");
}
END_TEST

START_TEST(unknown_flag_values_are_not_positionals)
{
    ck_assert_str_eq(get_positionals(PARSE("m", "--internal-a", "x", "y.json")), "m");
    ck_assert_str_eq(get_positionals(PARSE("--internal-a", "y.json", "-O1", "m")), "m");
    ck_assert_str_eq(get_positionals(PARSE("--internal-a", "0.5", "m.hlo")), "m.hlo");
    ck_assert_str_eq(get_positionals(PARSE("--internal-a", "m.hlo", "--internal-b", "3")), "m.hlo");
    ck_assert_str_eq(get_positionals(PARSE("--internal-a", "/", "--internal-b", "no.such")), "/");
    ck_assert_str_eq(get_positionals(PARSE("--internal-a", "fast")), "");
    ck_assert_str_eq(get_positionals(PARSE("m", "--enable-internal-a", "in.npy")), "m|in.npy");
    ASSERT_CONTAINS(PARSE("m", "--internal-a", "x")->warnings[0]->message, "--internal-a x");
}
END_TEST

UNIT_TESTS(unknown, one_error_lists_all_unknown_flags, unknown_flag_hints, internal_flags_only_warn,
           unknown_flag_values_are_not_positionals)
