/* The header is the magic string, a version, a length, and then a Python dictionary such as
 * {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } */
#include "npy_header.h"

#include "base/list.h"
#include "base/number.h"
#include "dtype.h"

#include <stdckdint.h>
#include <string.h>

struct scanner {
    const char *file, *cursor, *end;
    struct nx_error *error;
};

static bool report_expected(const struct scanner *scanner, const char *expected)
{
    char found[64] = "the end of the header";
    size_t length = NX_MIN((size_t)(scanner->end - scanner->cursor), 12);
    if (length)
        nx_escape_text(found, sizeof found, scanner->cursor, length);
    return nx_fail(scanner->error, "byte %td: expected %s, found %s",
                   scanner->cursor - scanner->file, expected, found);
}

static bool is_next_any(const struct scanner *scanner, const char *characters)
{
    return scanner->cursor < scanner->end && *scanner->cursor &&
           strchr(characters, *scanner->cursor);
}

static void skip_spaces(struct scanner *scanner)
{
    while (is_next_any(scanner, " \t\r\n"))
        scanner->cursor++;
}

static bool accept_token(struct scanner *scanner, const char *token)
{
    skip_spaces(scanner);
    size_t length = strlen(token);
    if ((size_t)(scanner->end - scanner->cursor) < length ||
        memcmp(scanner->cursor, token, length) != 0)
        return false;
    scanner->cursor += length;
    return true;
}

static bool accept_quote(struct scanner *scanner)
{
    return accept_token(scanner, "'") || accept_token(scanner, "\"");
}

static bool accept_number(struct scanner *scanner, int64_t *out)
{
    skip_spaces(scanner);
    struct scanner lookahead = *scanner;
    int64_t value = 0;
    for (; is_next_any(&lookahead, "0123456789"); lookahead.cursor++)
        if (ckd_mul(&value, value, 10) || ckd_add(&value, value, *lookahead.cursor - '0'))
            return false;
    bool found = lookahead.cursor > scanner->cursor;
    *scanner = lookahead;
    *out = value;
    return found;
}

/* descr: quote [<>|=] letter number quote */
[[nodiscard]] static bool parse_descr(struct scanner *scanner, struct npy_header *header)
{
    struct scanner lookahead = *scanner;
    int64_t bytes = 0;
    if (accept_quote(&lookahead)) {
        header->big_endian = is_next_any(&lookahead, ">");
        lookahead.cursor += is_next_any(&lookahead, "<>|=");
        if (is_next_any(&lookahead, "biufcV")) {
            header->kind = *lookahead.cursor++;
            if (accept_number(&lookahead, &bytes) && accept_quote(&lookahead)) {
                header->item_bytes = (size_t)bytes;
                *scanner = lookahead;
                return true;
            }
        }
    }
    report_expected(scanner, "a dtype of booleans or numbers, such as '<f4'");
    return nx_set_hint(scanner->error, "save a plain numeric array: no objects, text or records");
}

[[nodiscard]] static bool parse_order(struct scanner *scanner, struct npy_header *header)
{
    header->fortran_order = accept_token(scanner, "True");
    return header->fortran_order || accept_token(scanner, "False") ||
           report_expected(scanner, "True or False");
}

/* shape: "(" { number ["L"] "," } [number ["L"]] ")", where Python 2 wrote the L */
[[nodiscard]] static bool parse_shape(struct scanner *scanner, struct npy_header *header)
{
    if (!accept_token(scanner, "("))
        return report_expected(scanner, "a tuple of dimensions");
    for (header->rank = 0; !accept_token(scanner, ")"); header->rank++) {
        if (header->rank == NX_NPY_MAX_RANK)
            return nx_fail(scanner->error, "the shape has more dimensions than the limit of %d",
                           NX_NPY_MAX_RANK);
        if (!accept_number(scanner, &header->dims[header->rank]))
            return report_expected(scanner, "a dimension from 0 to 2^63 - 1");
        accept_token(scanner, "L");
        if (!accept_token(scanner, ",") && !is_next_any(scanner, ")"))
            return report_expected(scanner, "',' or ')'");
    }
    return true;
}

static const struct {
    const char *name;
    bool (*parse)(struct scanner *scanner, struct npy_header *header);
} keys[] = {{"descr", parse_descr}, {"fortran_order", parse_order}, {"shape", parse_shape}};

/* Consumes a quoted key. Returns its index in `keys`, or NX_COUNT(keys) if none matches. */
static size_t accept_key(struct scanner *scanner)
{
    for (size_t i = 0; i < NX_COUNT(keys); i++) {
        struct scanner lookahead = *scanner;
        if (accept_quote(&lookahead) && accept_token(&lookahead, keys[i].name) &&
            accept_quote(&lookahead)) {
            *scanner = lookahead;
            return i;
        }
    }
    return NX_COUNT(keys);
}

/* dictionary: "{" { key ":" value "," } [key ":" value] "}" */
[[nodiscard]] static bool parse_dictionary(struct scanner *scanner, struct npy_header *header)
{
    bool seen[NX_COUNT(keys)] = {0};
    if (!accept_token(scanner, "{"))
        return report_expected(scanner, "'{'");
    while (!accept_token(scanner, "}")) {
        size_t key = accept_key(scanner);
        if (key == NX_COUNT(keys))
            return report_expected(scanner, "'descr', 'fortran_order' or 'shape'");
        if (!accept_token(scanner, ":"))
            return report_expected(scanner, "':'");
        skip_spaces(scanner);
        if (!keys[key].parse(scanner, header))
            return false;
        seen[key] = true;
        if (!accept_token(scanner, ",") && !is_next_any(scanner, "}"))
            return report_expected(scanner, "',' or '}'");
    }
    for (size_t i = 0; i < NX_COUNT(keys); i++)
        if (!seen[i])
            return nx_fail(scanner->error, "expected the key '%s' in the header", keys[i].name);
    return true;
}

bool nx_npy_has_magic(struct nx_bytes file)
{
    return file.size >= NPY_MAGIC_BYTES && memcmp(file.data, NPY_MAGIC, NPY_MAGIC_BYTES) == 0;
}

[[nodiscard]] static bool check_magic(struct nx_bytes file, struct nx_error *error)
{
    if (nx_npy_has_magic(file))
        return true;
    nx_fail(error, "not a .npy file: expected \\x93NUMPY at byte 0%s",
            file.size ? "" : ", but it is empty");
    if (file.size >= 2 && memcmp(file.data, "PK", 2) == 0)
        nx_set_hint(error, "this is a zip archive, such as .npz or a PyTorch file; save each array "
                           "with numpy.save()");
    return false;
}

static bool report_truncation(struct nx_bytes file, size_t required_bytes, struct nx_error *error)
{
    return nx_fail(error, "truncated: the header needs %zu bytes, but the file has %zu",
                   required_bytes, file.size);
}

bool nx_npy_parse_header(struct nx_bytes file, struct npy_header *out, struct nx_error *error)
{
    const size_t length_offset = NPY_MAGIC_BYTES + 2;
    if (!check_magic(file, error))
        return false;
    if (file.size < length_offset)
        return report_truncation(file, length_offset, error);
    unsigned version = file.data[NPY_MAGIC_BYTES];
    if (version < 1 || version > 3)
        return nx_fail(error, "byte %d: expected .npy version 1, 2 or 3, found %u", NPY_MAGIC_BYTES,
                       version);

    uint32_t length = 0;
    size_t start = length_offset + (version == 1 ? sizeof(uint16_t) : sizeof(uint32_t));
    if (file.size < start)
        return report_truncation(file, start, error);
    memcpy(&length, file.data + length_offset, start - length_offset);
    if (file.size - start < length)
        return report_truncation(file, start + length, error);

    const char *text = (const char *)file.data;
    struct scanner scanner = {text, text + start, text + start + length, error};
    *out = (struct npy_header){.data_offset = start + length};
    return parse_dictionary(&scanner, out);
}
