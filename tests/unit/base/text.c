#include "base/text.h"
#include "../unit.h"

#include <string.h>

START_TEST(only_printable_utf8_passes)
{
    static const char *const cases[][2] = {
        {"caf\xc3\xa9 \xf0\x9f\x99\x82", "caf\xc3\xa9 \xf0\x9f\x99\x82"},
        {"a\nb\x1b[2J", "a\\x0ab\\x1b[2J"},
        {"\xc2\x9b", "\\xc2\\x9b"},          /* the one-character CSI */
        {"\xe2\x80\xa8", "\\xe2\\x80\\xa8"}, /* a line separator */
        {"\xc0\xaf", "\\xc0\\xaf"},          /* overlong */
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"}, /* a surrogate */
        {"cut\xe2\x82", "cut\\xe2\\x82"},
    };
    for (size_t i = 0; i < NX_COUNT(cases); i++)
        ck_assert_str_eq(nx_make_printable(test_arena, cases[i][0]), cases[i][1]);
}
END_TEST

START_TEST(escaping_truncates_at_character_boundary)
{
    char out[4];
    ck_assert_uint_eq(nx_escape_text(out, sizeof out, "\xc3\xa9\xc3\xa9", 4), 2);
    ck_assert_str_eq(out, "\xc3\xa9");
}
END_TEST

START_TEST(text_grows)
{
    struct nx_text text = nx_text_new(test_arena);
    nx_text_printf(&text, "%0300d", 7);
    nx_text_add(&text, "!");
    ck_assert_uint_eq(strlen(text.data), 301);
    ck_assert_str_eq(text.data + 298, "07!");
}
END_TEST

START_TEST(formats_sizes)
{
    ck_assert_str_eq(nx_format_size(1023).text, "1023 B");
    ck_assert_str_eq(nx_format_size(1536).text, "1.5 KiB");
    ck_assert_str_eq(nx_format_size(UINT64_MAX).text, "16.0 EiB");
}
END_TEST

START_TEST(suggests_only_similar_names)
{
    const char *const names[] = {"check", "compile", "list-operators", "run"};
    ck_assert_str_eq(nx_find_closest_match("comiple", names, 4), "compile");
    ck_assert_str_eq(nx_find_closest_match("RUN", names, 4), "run");
    ck_assert_str_eq(nx_find_closest_match("list", names, 4), "list-operators");
    ck_assert_ptr_null(nx_find_closest_match("frobnicate", names, 4));
}
END_TEST

START_TEST(context_is_prepended_to_error)
{
    struct nx_error error;
    nx_fail(&error, "found %d", 3);
    nx_set_hint(&error, "try 4");
    nx_add_error_context(&error, "in %s", "a.txt");
    ck_assert_str_eq(error.message, "in a.txt: found 3");
    ck_assert_str_eq(error.hint, "try 4");
}
END_TEST

UNIT_TESTS(text, only_printable_utf8_passes, escaping_truncates_at_character_boundary, text_grows,
           formats_sizes, suggests_only_similar_names, context_is_prepended_to_error)
