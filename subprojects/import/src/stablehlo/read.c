/* Entry points of the StableHLO readers: format detection, and the shared parse-and-lower
 * sequence. */
#include "import/stablehlo.h"

#include "base/number.h"
#include "bytecode/decoder.h"
#include "lower/lowering.h"
#include "text/parser.h"

/* The memory budget of mlir_charge_budget(), in bytes: a base amount plus an amount per file
 * byte. */
constexpr int BASE_MEMORY_BUDGET = 256 << 20;
constexpr int MEMORY_BUDGET_PER_BYTE = 64;

[[nodiscard]] static struct hlo_module *try_read_module(struct mlir_file *file,
                                                        struct nx_bytes content)
{
    if (setjmp(file->error_jump) != 0)
        return nullptr;
    struct mlir_region top_region =
        file->is_text ? mlir_parse_module(file) : mlir_decode_module(file, content);
    return shlo_lower_module(file, &top_region);
}

[[nodiscard]] static struct hlo_module *read_content(struct nx_arena *arena, struct nx_bytes bytes,
                                                     struct nx_bytes content, bool is_text,
                                                     const char *name, struct nx_error *error)
{
    struct mlir_file file = {
        .arena = arena,
        .scratch = nx_arena_new(arena),
        .bytes = bytes,
        .name = name,
        .is_text = is_text,
        .memory_budget = BASE_MEMORY_BUDGET + MEMORY_BUDGET_PER_BYTE * bytes.size,
        .error = error,
    };
    struct hlo_module *module = try_read_module(&file, content);
    nx_arena_free(file.scratch);
    return module;
}

/* ---- Text ---- */

/* Matches `text` against the start of `input`. Returns HLO_MATCH_MAYBE if `input` ends inside
 * `text`. */
static enum hlo_match match_prefix(struct nx_bytes input, const char *text)
{
    size_t size = NX_MIN(input.size, strlen(text));
    if (size > 0 && memcmp(input.data, text, size) != 0)
        return HLO_MATCH_NO;
    return size == strlen(text) ? HLO_MATCH_YES : HLO_MATCH_MAYBE;
}

static struct nx_bytes get_remaining_input(struct parser *parser)
{
    mlir_position position = get_token_position(parser);
    return (struct nx_bytes){position, (size_t)(parser->end - position)};
}

/* Matches `#name =` or `!name =`, but not a comment or a shebang line. */
static enum hlo_match match_alias(struct parser *parser)
{
    parser->position++;
    if (parser->position < parser->end && !is_letter(*parser->position))
        return HLO_MATCH_NO;
    mlir_scan_identifier(parser);
    return match_prefix(get_remaining_input(parser), "=");
}

/* Headerless HLO text may also start with "module", as a computation name. */
static enum hlo_match match_module(struct parser *parser)
{
    if (!accept_byte(parser, '{'))
        return NX_MAX(match_prefix(get_remaining_input(parser), "@"),
                      match_prefix(get_remaining_input(parser), "attributes"));
    static const char *const members[] = {"func.", "sdy.", "module", "\"", "}"};
    enum hlo_match best = HLO_MATCH_NO;
    for (size_t i = 0; i < NX_COUNT(members); i++)
        best = NX_MAX(best, match_prefix(get_remaining_input(parser), members[i]));
    return best;
}

static enum hlo_match match_text(struct nx_arena *, struct nx_bytes start)
{
    static const char *const prefixes[] = {"func.func",      "\"func.func\"", "\"builtin.module\"",
                                           "builtin.module", "sdy.mesh",      "\"sdy.mesh\"",
                                           "vhlo.func"};

    struct parser state = {.position = start.data, .end = start.data + start.size},
                  *parser = &state;
    if (peek_byte(parser) == '#' || peek_byte(parser) == '!')
        return match_alias(parser);
    if (mlir_accept_keyword(parser, "module"))
        return match_module(parser);
    enum hlo_match best =
        match_prefix(get_remaining_input(parser), "module") ? HLO_MATCH_MAYBE : HLO_MATCH_NO;
    for (size_t i = 0; i < NX_COUNT(prefixes); i++)
        best = NX_MAX(best, match_prefix(get_remaining_input(parser), prefixes[i]));
    return best;
}

[[nodiscard]] static struct hlo_module *read_text(struct nx_arena *arena, struct nx_bytes bytes,
                                                  const char *name, struct nx_error *error)
{
    return read_content(arena, bytes, bytes, true, name, error);
}

const struct hlo_reader stablehlo_text_reader = {true, match_text, read_text};

/* ---- Bytecode ---- */

static enum hlo_match match_bytecode(struct nx_arena *, struct nx_bytes start)
{
    return match_prefix(start, BYTECODE_MAGIC);
}

[[nodiscard]] static struct hlo_module *read_bytecode(struct nx_arena *arena, struct nx_bytes bytes,
                                                      const char *name, struct nx_error *error)
{
    return read_content(arena, bytes, bytes, false, name, error);
}

const struct hlo_reader stablehlo_bytecode_reader = {false, match_bytecode, read_bytecode};

/* ---- jax.export's FlatBuffer. It has no magic number, so the embedded artifact identifies it.
 * ---- */

/* Only the root table's short vtable precedes it, so its offset is small. */
constexpr int MAX_ROOT_OFFSET = 1024;
constexpr int ARTIFACT_FIELD = 13;

/* Reads a little-endian integer of `size` bytes at `offset`. Returns false if it is out of
 * bounds. */
[[nodiscard]] static bool read_integer_at(struct nx_bytes bytes, uint64_t offset, size_t size,
                                          uint64_t *out)
{
    *out = 0;
    if (offset + size > bytes.size)
        return false;
    memcpy(out, bytes.data + offset, size);
    return true;
}

/* On HLO_MATCH_YES, sets `*artifact` to the part of the artifact that is within `bytes`. */
static enum hlo_match find_artifact(struct nx_bytes bytes, struct nx_bytes *artifact)
{
    uint64_t table, vtable_distance, vtable_size, field, distance, length;
    if (!read_integer_at(bytes, 0, 4, &table))
        return HLO_MATCH_MAYBE;
    if (table > MAX_ROOT_OFFSET)
        return HLO_MATCH_NO;
    if (!read_integer_at(bytes, table, 4, &vtable_distance))
        return HLO_MATCH_MAYBE;
    uint64_t vtable = table - vtable_distance, slot = 4 + 2 * ARTIFACT_FIELD;
    if (vtable_distance > table || !read_integer_at(bytes, vtable, 2, &vtable_size) ||
        vtable_size < slot + 2 || !read_integer_at(bytes, vtable + slot, 2, &field) || field == 0)
        return HLO_MATCH_NO;
    if (!read_integer_at(bytes, table + field, 4, &distance) ||
        !read_integer_at(bytes, table + field + distance, 4, &length))
        return HLO_MATCH_MAYBE;
    size_t offset = table + field + distance + 4;
    *artifact = (struct nx_bytes){bytes.data + offset, NX_MIN(length, bytes.size - offset)};
    return match_prefix(*artifact, BYTECODE_MAGIC);
}

static enum hlo_match match_export(struct nx_arena *, struct nx_bytes start)
{
    return find_artifact(start, &(struct nx_bytes){0});
}

[[nodiscard]] static struct hlo_module *read_export(struct nx_arena *arena, struct nx_bytes bytes,
                                                    const char *name, struct nx_error *error)
{
    struct nx_bytes artifact = bytes;
    find_artifact(bytes, &artifact);
    return read_content(arena, bytes, artifact, false, name, error);
}

const struct hlo_reader stablehlo_export_reader = {false, match_export, read_export};
