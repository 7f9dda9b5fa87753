/* A small driver and command, and macros that parse their command lines. */
#pragma once

#include "../unit.h"
#include "flags/flags.h"

#include <string.h>

extern const struct flags_driver test_driver;
extern const struct nxcc_command_info test_info;

#define ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, nullptr})
#define SPLIT(...) parse_driver(ARGUMENTS("nxcc", __VA_ARGS__))
#define PARSE(...) parse_command_line(&test_info, ARGUMENTS("nxcc", "compile", __VA_ARGS__))

#define ASSERT_CONTAINS(text, part)                                                                \
    ck_assert_msg(strstr(text, part), "'%s' is not in: %s", part, text)
#define ASSERT_NOT_CONTAINS(text, part)                                                            \
    ck_assert_msg(!strstr(text, part), "'%s' is in: %s", part, text)

const struct flags_command_line *parse_driver(const char *const *argv);
const struct flags_result *parse_command_line(const struct nxcc_command_info *info,
                                              const char *const *argv);

/* These join strings with '|'. The two that take a `result` assert that it has no error. */
const char *join_arguments(const char *const *strings);
const char *get_setting(const struct flags_result *result, const char *name);
const char *get_positionals(const struct flags_result *result);
/* Asserts that `result` has exactly one error, and returns it. */
const struct nxcc_problem *get_only_error(const struct flags_result *result);
