/* The scanner for HLO text. Tokenization depends on context (`1x2`, `b01f_01io`), so the parser
 * requests the kind of token that it expects.
 *
 * The first error is sticky and moves the scanner to the end of the input. Later calls match
 * nothing, so a parser only needs to test `failed` before it relies on a result. */
#pragma once

#include "hlo/reading.h"

struct scanner {
    const uint8_t *start, *cursor, *end;
    const char *file;
    struct nx_arena *arena;   /* the module's */
    struct nx_arena *scratch; /* freed after reading */
    struct nx_error *error;
    bool failed;
};

constexpr int SCAN_END = -1;

/* The caller frees the `scratch` arena of the result. */
[[nodiscard]] struct scanner scan_open(struct nx_arena *arena, struct nx_bytes text,
                                       const char *name, struct nx_error *error);
int scan_skip_whitespace(struct scanner *s);

/* Skips whitespace and comments, and returns the next character or SCAN_END. */
static inline int scan_peek(struct scanner *s)
{
    bool is_token_start = s->cursor < s->end && *s->cursor > '#' && *s->cursor != '/';
    return is_token_start ? *s->cursor : scan_skip_whitespace(s);
}

/* Skips whitespace and comments, and returns the position of the next character. */
static inline const uint8_t *scan_get_position(struct scanner *s)
{
    scan_peek(s);
    return s->cursor;
}

/* Consumes `character` if it is next, without skipping whitespace. */
static inline bool scan_accept_adjacent(struct scanner *s, char character)
{
    if (s->cursor == s->end || *s->cursor != (uint8_t)character)
        return false;
    s->cursor++;
    return true;
}

static inline bool scan_accept(struct scanner *s, char character)
{
    scan_peek(s);
    return scan_accept_adjacent(s, character);
}

bool scan_accept_text(struct scanner *s, const char *text);
void scan_expect(struct scanner *s, const char *text);
/* Parses a delimiter of `item, item... close`, after `count` items. Returns true if one follows. */
bool scan_has_next_item(struct scanner *s, size_t count, char close);

/* Reads a run of letters, digits and "_.-", which may be empty. */
struct nx_bytes scan_identifier(struct scanner *s);
bool scan_keyword(struct scanner *s, const char *keyword);
/* Reads a name after an optional '%'. `description` appears in the error if there is none. */
struct nx_bytes scan_name(struct scanner *s, const char *description);
bool scan_is_identifier_character(int character);

bool scan_is_at_digit(struct scanner *s);
/* Returns false, and consumes nothing, unless the next digits fit in `value`. */
[[nodiscard]] bool scan_digits(struct scanner *s, uint64_t *value);
int64_t scan_integer(struct scanner *s);
double scan_real(struct scanner *s);
/* Parses `open 1, 2, 3 close`, and appends the integers to `list`. */
void scan_integers(struct scanner *s, const char *open, char close, hlo_int_list *list);

/* Reads a quoted string and unescapes it, or reads a group in braces verbatim. */
struct nx_bytes scan_string(struct scanner *s);
/* Skips past the bracket that matches the consumed bracket at `open`. */
void scan_skip_group(struct scanner *s, const uint8_t *open);
/* Skips a value of any form, up to whitespace, a comma or an unmatched closing bracket. */
void scan_skip_value(struct scanner *s);
/* Returns such a value verbatim. A shape includes the literal after it: `s32[2]{0} {1, 2}`. */
struct nx_bytes scan_value(struct scanner *s);

void scan_fail(struct scanner *s, const uint8_t *position, const char *format, ...) NX_PRINTF(3, 4);
/* Fails at the next token with "expected `description`, found...". */
void scan_fail_expected(struct scanner *s, const char *description);
/* Adds `position` to an error that is already set, and sets `failed`, which must be false. */
void scan_locate_error(struct scanner *s, const uint8_t *position);
