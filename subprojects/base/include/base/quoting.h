/* Scanning of string literals that use backslash escapes. */
#pragma once

#include <stdint.h>
#include <string.h>

/* Returns the unescaped quote that closes the one at `opening_quote`, or NULL if there is none
 * before `end`. */
static inline const uint8_t *nx_find_closing_quote(const uint8_t *opening_quote, const uint8_t *end)
{
    const uint8_t *quote = opening_quote;
    while ((quote = memchr(quote + 1, *opening_quote, (size_t)(end - quote - 1)))) {
        const uint8_t *backslashes = quote;
        while (backslashes[-1] == '\\')
            backslashes--;
        if ((quote - backslashes) % 2 == 0)
            break;
    }
    return quote;
}
