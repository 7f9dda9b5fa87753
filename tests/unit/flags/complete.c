#include "fixture.h"

#define COMPLETE(partial, ...) flags_complete_command(SPLIT(__VA_ARGS__), partial, &test_info)

START_TEST(command_names)
{
    const struct flags_command known[] = {{"check", "Look", false}, {"chart", nullptr, true}};
    const struct flags_command_line *line = SPLIT("--verbose", "info");
    ck_assert_str_eq(flags_complete_driver(line, "ch", known, 2), "words\ncheck\tLook\n");
    ck_assert_str_eq(flags_complete_driver(line, "cha", known, 2), "words\nchart\t\n");
    ASSERT_CONTAINS(flags_complete_driver(line, "--new", known, 2), "--newcomer");
    ck_assert_str_eq(flags_complete_driver(SPLIT("--verbose"), "i", known, 2), "words\ninfo\t\n");
}
END_TEST

START_TEST(flag_names)
{
    ck_assert_str_eq(COMPLETE("--t", "x"), "words\n--target\tChip\n");
    ck_assert_str_eq(COMPLETE("--te", "x"), "words\n--tensorizer-options\t\n");
    ck_assert_str_eq(COMPLETE("--verb", "x"), "words\n--verbose\tLog level\n");
    ck_assert_str_eq(COMPLETE("--sec", "x"), "words\n");
    ck_assert_str_eq(COMPLETE("--new", "x"), "words\n");
    ck_assert_str_eq(COMPLETE("--t", "x", "--"), "files\n");
}
END_TEST

START_TEST(flag_values)
{
    ck_assert_str_eq(COMPLETE("", "x", "--target"), "words\ntrn1\t\ntrn2\t\n");
    ck_assert_str_eq(COMPLETE("--target=trn2", "x"), "words\ntrn2\t\n");
    ck_assert_str_eq(COMPLETE("n", "x", "--fast-math", "all"), "words\nnone\t\n");
    ck_assert_str_eq(COMPLETE("", "x", "--jobs"), "words\n");
    ck_assert_str_eq(COMPLETE("", "x", "-o"), "files\n");
    ck_assert_str_eq(COMPLETE("", "x", "--target", "trn1"), "files\n");
}
END_TEST

UNIT_TESTS(complete, command_names, flag_names, flag_values)
