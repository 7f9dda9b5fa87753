#include "fixture.h"

static const struct nxcc_flag flags[] = {
    {"mode", NXCC_FLAG_STRING, ".so a\\b <c|d>", .value_name = "A|B"},
    {"tune", NXCC_FLAG_BOOL, "Rare", .kind = NXCC_KIND_HIDDEN},
    {"secret", NXCC_FLAG_BOOL, "Never", .kind = NXCC_KIND_HARG},
};
static const struct nxcc_command_info info = {sizeof info, "Summary", .flags = NXCC_FLAGS(flags)};

START_TEST(man_page)
{
    const char *text = flags_format_manual_section(SPLIT("x"), FLAGS_FORMAT_MAN, &info);
    ASSERT_CONTAINS(text, ".SH NXCC X\n");
    ASSERT_CONTAINS(text, ".TP\n\\fB\\-\\-mode A|B\\fR\n\\&.so a\\eb <c|d>\n");
    ASSERT_NOT_CONTAINS(text, "tune");
}
END_TEST

START_TEST(markdown)
{
    const char *text = flags_format_manual_section(SPLIT("x"), FLAGS_FORMAT_MARKDOWN, &info);
    ASSERT_CONTAINS(text, "| `--mode A\\|B` | PUBLIC | .so a\\\\b \\<c\\|d> |\n");
    ASSERT_CONTAINS(text, "| `--tune` | HIDDEN | Rare |\n");
    ASSERT_NOT_CONTAINS(text, "secret");
}
END_TEST

START_TEST(markup_characters_are_escaped)
{
    static const struct nxcc_flag odd_flags[] = {
        {"odd", NXCC_FLAG_STRING, "a\n.ab\n\n'br \033[1m \xff \u00e9\u2013\U0001F600",
         .value_name = "A\nB", .group = "\"Odd\"\n.ab"},
    };
    static const struct nxcc_command_info odd = {sizeof odd, .flags = NXCC_FLAGS(odd_flags),
                                                 .usage = "X\n.ab\a"};
    const char *text = flags_format_manual_section(SPLIT("x"), FLAGS_FORMAT_MAN, &odd);
    ASSERT_CONTAINS(text, ".nf\nnxcc x X\n\\&.ab\\ex07\n.fi\n");
    ASSERT_CONTAINS(text, ".SS \\(dqOdd\\(dq .ab\n.TP\n\\fB\\-\\-odd A B\\fR\n");
    ASSERT_CONTAINS(text, "\na .ab \\(aqbr \\ex1b[1m \\exff \\[u00E9]\\[u2013]\\[u1F600]\n");
    text = flags_format_manual_section(SPLIT("x"), FLAGS_FORMAT_MARKDOWN, &odd);
    ASSERT_CONTAINS(text, "| `--odd A B` | PUBLIC | a .ab 'br \\\\x1b[1m");
}
END_TEST

UNIT_TESTS(manual, man_page, markdown, markup_characters_are_escaped)
