/* Parsers for sizes and durations with unit suffixes. */
#pragma once

#include <stdint.h>

/* Parses a size such as "200M", "1.5G" or "4096". Units are powers of 1,024. */
[[nodiscard]] bool nx_parse_size(const char *text, uint64_t *bytes);
/* Parses a duration such as "0.5s", "250ms", "30m", "7d" or "1h30m". The default unit is
 * seconds. */
[[nodiscard]] bool nx_parse_duration(const char *text, double *seconds);
