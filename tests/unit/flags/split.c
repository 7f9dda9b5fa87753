#include "fixture.h"

static const char *join_remaining_arguments(const struct flags_command_line *line)
{
    return join_arguments((const char *const *)line->argv);
}

START_TEST(driver_flags_parse_before_and_after_command)
{
    const struct flags_command_line *line =
        SPLIT("--logfile", "l", "--target=trn1", "compile", "", "--verbose", "35", "-O", "1");
    ck_assert_str_eq(join_remaining_arguments(line), "compile|--target=trn1||-O|1");
    ck_assert_str_eq(get_setting(&line->result, "logfile"), "l");
    ck_assert_str_eq(get_setting(&line->result, "verbose"), "35");
}
END_TEST

START_TEST(double_dash_ends_driver_flags)
{
    ck_assert_str_eq(join_remaining_arguments(SPLIT("x", "--", "--verbose=1")), "x|--|--verbose=1");
    ck_assert_str_eq(join_remaining_arguments(SPLIT("--", "x", "--verbose=1")), "x|--|--verbose=1");
    ck_assert_ptr_null(SPLIT("--")->command);
}
END_TEST

START_TEST(optional_value_does_not_consume_command)
{
    ck_assert_str_eq(SPLIT("--fork-subcommand", "compile")->command, "compile");
    const struct flags_command_line *line = SPLIT("--fork-subcommand", "0", "compile");
    ck_assert_str_eq(line->command, "compile");
    ck_assert_int_eq(flags_get_value(&line->result, "fork-subcommand")->integer, 0);
    ck_assert_str_eq(join_remaining_arguments(SPLIT("x", "--no-fork-subcommand", "1")), "x|1");
}
END_TEST

START_TEST(driver_skips_option_strings)
{
    ck_assert_str_eq(join_remaining_arguments(SPLIT("x", "--options", "--verbose=1 --b")),
                     "x|--options|--verbose=1 --b");
    ck_assert_str_eq(join_remaining_arguments(SPLIT("x", "--switch", "--logfile=my log")),
                     "x|--switch");
}
END_TEST

START_TEST(later_flags_work_only_before_the_command)
{
    ck_assert_str_eq(join_remaining_arguments(SPLIT("--newcomer", "x")), "x");
    ck_assert_str_eq(join_remaining_arguments(SPLIT("x", "--newcomer")), "x|--newcomer");
    ASSERT_CONTAINS(get_only_error(PARSE("--newcomer"))->hint, "only before the command");
}
END_TEST

START_TEST(command_handles_help_flags)
{
    ck_assert_int_eq(SPLIT("-h")->result.help, FLAGS_HELP_PUBLIC);
    ck_assert_int_eq(SPLIT("--bogus", "--help-hidden")->result.help, FLAGS_HELP_HIDDEN);
    ck_assert_int_eq(SPLIT("--help", "x")->result.help, FLAGS_HELP_NONE);
    ck_assert_str_eq(join_remaining_arguments(SPLIT("--help", "x", "-h")), "x|--help|-h");
    ck_assert_int_eq(PARSE("--target=bad", "--help-hidden-list")->help, FLAGS_HELP_INTERNAL);
    ck_assert_int_eq(PARSE("--", "--help")->help, FLAGS_HELP_NONE);
}
END_TEST

START_TEST(driver_reports_errors)
{
    ck_assert_int_eq(get_only_error(&SPLIT("x", "--logfile")->result)->status, NXCC_EXIT_USAGE);
    ASSERT_CONTAINS(get_only_error(&SPLIT("--verbos=1")->result)->hint, "--verbose");
    ck_assert_ptr_null(
        flags_parse_driver(test_arena, &test_driver, 0, (char *[]){nullptr})->command);
}
END_TEST

START_TEST(forwarding_removes_flags_with_values)
{
    const struct flags_command_line *line =
        SPLIT("--fork-subcommand", "1", "--jobs=1", "compile", "--verbose", "35", "--jobs", "2", "",
              "--num-neuroncores", "2", "--no-fork-subcommand", "--new", "1", "--", "--jobs");
    ck_assert_str_eq(
        join_arguments(flags_remove_named(
            line, &test_info, ARGUMENTS("jobs", "fork-subcommand", "logical-nc-config"))),
        "compile|--verbose|35||--new|1|--|--jobs");
}
END_TEST

UNIT_TESTS(split, driver_flags_parse_before_and_after_command, double_dash_ends_driver_flags,
           optional_value_does_not_consume_command, driver_skips_option_strings,
           later_flags_work_only_before_the_command, command_handles_help_flags,
           driver_reports_errors, forwarding_removes_flags_with_values)
