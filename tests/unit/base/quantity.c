/* Parsing of sizes and durations. */
#include "base/quantity.h"

#include "../unit.h"
#include "base/list.h"

START_TEST(parses_sizes)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {{"0", 0},      {"4096", 4096},       {"200M", 200 << 20}, {"32G", 32ULL << 30},
                 {"2kb", 2048}, {"1.5GiB", 3U << 29}, {"1T", 1ULL << 40}};
    for (size_t i = 0; i < NX_COUNT(cases); i++) {
        uint64_t bytes = 1;
        ck_assert(nx_parse_size(cases[i].text, &bytes));
        ck_assert_uint_eq(bytes, cases[i].bytes);
    }
}
END_TEST

START_TEST(rejects_invalid_sizes)
{
    static const char *const inputs[] = {"",  "M",   "-1G", "1X",  "1GG",         "1.",
                                         ".", "0.1", " 1",  "1e9", "99999999999T"};
    uint64_t bytes;
    for (size_t i = 0; i < NX_COUNT(inputs); i++)
        ck_assert_msg(!nx_parse_size(inputs[i], &bytes), "%s", inputs[i]);
}
END_TEST

START_TEST(parses_durations)
{
    static const struct {
        const char *text;
        double seconds;
    } cases[] = {{"0", 0},      {"90", 90},      {".5", 0.5},  {"1e3", 1000},    {"250ms", 0.25},
                 {"30m", 1800}, {"30min", 1800}, {"2h", 7200}, {"1.5d", 129600}, {"1h30m5s", 5405}};
    for (size_t i = 0; i < NX_COUNT(cases); i++) {
        double seconds = -1;
        ck_assert_msg(nx_parse_duration(cases[i].text, &seconds), "%s", cases[i].text);
        ck_assert_double_eq(seconds, cases[i].seconds);
    }
}
END_TEST

START_TEST(rejects_invalid_durations)
{
    static const char *const inputs[] = {"",     "h",      "-1",   "nan",  "inf",
                                         "1h30", "2hours", "1:30", "1h-5m"};
    double seconds;
    for (size_t i = 0; i < NX_COUNT(inputs); i++)
        ck_assert_msg(!nx_parse_duration(inputs[i], &seconds), "%s", inputs[i]);
}
END_TEST

UNIT_TESTS(quantity, parses_sizes, rejects_invalid_sizes, parses_durations,
           rejects_invalid_durations)
