/* The table of readers, and format detection for a file or a pipe. */
#include "import/read.h"

#include "base/file.h"
#include "encoding.h"
#include "hlo/io.h"
#include "hlo/reader.h"
#include "hlo/sharding.h"
#include "import/stablehlo.h"
#include "saved_tensors.h"
#include "trace_directory.h"
#include "unsupported_formats.h"

#include <string.h>
#include <sys/stat.h>

/* The first reader that returns HLO_MATCH_YES reads the file. */
static const struct hlo_reader *const readers[] = {
    &stablehlo_bytecode_reader, &stablehlo_export_reader, &hlo_binary_reader,
    &stablehlo_text_reader,     &hlo_textproto_reader,    &hlo_text_reader,
    &saved_tensors_reader,
};

/* Returns the first reader whose match is at least `minimum_match`, or nullptr. */
static const struct hlo_reader *find_reader(struct nx_arena *arena, struct nx_bytes bytes,
                                            struct nx_bytes text, enum hlo_match minimum_match)
{
    for (size_t i = 0; i < NX_COUNT(readers); i++) {
        struct nx_bytes input = readers[i]->is_text ? text : bytes;
        if (input.size > 0 && readers[i]->match(arena, input) >= minimum_match)
            return readers[i];
    }
    return nullptr;
}

[[nodiscard]] static struct hlo_module *parse_model(struct nx_arena *arena, struct nx_bytes bytes,
                                                    const char *name, struct nx_error *error)
{
    struct nx_bytes text = bytes;
    if (!decode_bom_text(arena, &text, name, error))
        return nullptr;
    const struct hlo_reader *reader = find_reader(arena, bytes, text, HLO_MATCH_YES);
    if (reader)
        return reader->read(arena, reader->is_text ? text : bytes, name, error);

    bool is_text = hlo_is_text(text);
    if (diagnose_unsupported_format(text, is_text, name, error))
        return nullptr;
    /* HLO text needs no header, and both fallback readers report the position of a parse error. */
    return is_text ? hlo_read_text(arena, text, name, error)
                   : hlo_read_binary(arena, text, name, error);
}

struct hlo_module *read_model_bytes(struct nx_arena *arena, struct nx_bytes bytes, const char *name,
                                    struct nx_error *error)
{
    name = nx_make_printable(arena, name);
    struct hlo_module *module = parse_model(arena, bytes, name, error);
    if (!module || hlo_check_shardings(module, error))
        return module;
    nx_add_error_context(error, "%s", name);
    return nullptr;
}

bool is_possible_model_prefix(struct nx_arena *arena, struct nx_bytes prefix)
{
    /* UTF-16 and UTF-32 are not converted here, because `prefix` may end inside a character. */
    return detect_bom_encoding(prefix) ||
           find_reader(arena, prefix, strip_utf8_bom(prefix), HLO_MATCH_MAYBE);
}

struct hlo_module *read_model_path(struct nx_arena *arena, const char *path, struct nx_error *error)
{
    bool is_stdin = strcmp(path, "-") == 0;
    struct stat status;
    if (!is_stdin && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return read_trace_directory(arena, path, error);
    struct nx_bytes bytes;
    if (!nx_file_read_if(arena, path, HLO_MAX_FILE_BYTES, is_possible_model_prefix, &bytes, error))
        return nullptr;
    return read_model_bytes(arena, bytes, is_stdin ? "standard input" : path, error);
}
