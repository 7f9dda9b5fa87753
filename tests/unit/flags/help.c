#include "fixture.h"

static const char *format_help(enum flags_help_level level)
{
    return flags_format_command_help(SPLIT("compile"), level, &test_info);
}

START_TEST(public_help)
{
    const char *text = format_help(FLAGS_HELP_PUBLIC);
    ASSERT_CONTAINS(text,
                    "usage: nxcc compile MODEL [flags]\n\nCompiles it.\n\n    an   example\n\n"
                    "Machine:\n"
                    "  --target VALUE            Chip (choices: trn1, trn2)\n"
                    "  --lnc, -lnc, --logical-nc-config N\n"
                    "                            Cores (choices: 1, 2)\n\n"
                    "Flags:\n"
                    "  -o, --output FILE         Result (default: file.neff)\n");
    ASSERT_CONTAINS(text, "--enable-dge, --disable-dge");
    ASSERT_CONTAINS(text, "--verbose");
    const char *const *absent =
        ARGUMENTS("epsilon", "tensorizer", "internal", "secret", "newcomer");
    for (; *absent; absent++)
        ASSERT_NOT_CONTAINS(text, *absent);
}
END_TEST

START_TEST(hidden_help)
{
    const char *text = format_help(FLAGS_HELP_HIDDEN);
    ASSERT_CONTAINS(text, "\nMachine         PUBLIC   --target: Chip");
    ASSERT_CONTAINS(text, "\nFlags           EARG     --epsilon: Mask (default: -1.5)\n");
    ASSERT_CONTAINS(text, "HIDDEN   --tensorizer-options: MISSING HELP");
    ASSERT_NOT_CONTAINS(text, "internal");
    ASSERT_NOT_CONTAINS(text, "secret");
}
END_TEST

START_TEST(internal_help)
{
    const char *text = format_help(FLAGS_HELP_INTERNAL);
    ASSERT_CONTAINS(text, "INTERNAL --enable-internal-wrapper: Wrap (default: false)\n");
    ASSERT_NOT_CONTAINS(text, "PUBLIC");
    ASSERT_NOT_CONTAINS(text, "HIDDEN");
    ASSERT_NOT_CONTAINS(text, "secret");
}
END_TEST

START_TEST(driver_help)
{
    const struct flags_command command_names[] = {{.name = "a", .summary = "First"}, {.name = "b"}};
    const char *text = flags_format_driver_help(SPLIT("-h"), FLAGS_HELP_PUBLIC, command_names, 2);
    ASSERT_CONTAINS(text, "usage: nxcc COMMAND\n\nTest driver\n\nCommands:\n"
                          "  a                 First\n"
                          "  b\n");
    ASSERT_CONTAINS(text, "--newcomer");
    ASSERT_CONTAINS(text, "nxcc COMMAND --help");
}
END_TEST

UNIT_TESTS(help, public_help, hidden_help, internal_help, driver_help)
