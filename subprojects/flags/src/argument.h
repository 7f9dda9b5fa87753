/* Classification of a single command-line argument, without a flag table. */
#pragma once

#include <stddef.h>

/* Treats underscores and dashes as equal, as in flag names. */
bool argument_starts_with(const char *argument, const char *prefix);
/* Returns the length in bytes of the Unicode dash that `text` starts with, or 0. */
size_t get_unicode_dash_length(const char *text);
/* False for "-", negative numbers and text with a space before any "=". True for "--". */
bool argument_is_flag(const char *argument);
bool argument_is_integer_or_boolean(const char *argument);
bool argument_parse_float(const char *argument, double *value);

enum path_likelihood { PATH_UNLIKELY, PATH_LIKELY, PATH_EXISTS };
enum path_likelihood get_path_likelihood(const char *argument);
