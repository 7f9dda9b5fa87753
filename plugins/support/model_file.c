/* Distinguishes a NEFF from a model. The file is read only once, since it may be a pipe. */
#include "support/model_file.h"

#include "import/read.h"

#include <sys/stat.h>

static bool may_be_neff_or_model(struct nx_arena *arena, struct nx_bytes header)
{
    return neff_detect_kind(header) != NEFF_KIND_NONE || is_possible_model_prefix(arena, header);
}

bool inspect_open_file(struct nx_arena *arena, const char *path, struct inspect_file *out,
                       struct nx_error *error)
{
    bool is_stdin = strcmp(path, "-") == 0;
    *out =
        (struct inspect_file){.name = is_stdin ? "standard input" : nx_make_printable(arena, path)};
    struct stat status;
    if (!is_stdin && stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
        out->module = read_model_path(arena, path, error);
        return out->module != nullptr;
    }
    if (!nx_file_read_if(arena, path, NEFF_MAX_FILE_BYTES, may_be_neff_or_model, &out->bytes,
                         error))
        return false;
    out->kind = neff_detect_kind(out->bytes);
    if (out->kind != NEFF_KIND_NONE)
        return neff_open(arena, out->bytes, out->name, &out->neff, error) &&
               neff_check_hash(&out->neff, error) &&
               neff_read_contents(arena, &out->neff, &out->contents, error);
    if (out->bytes.size > HLO_MAX_FILE_BYTES)
        return nx_fail(error, "%s is larger than the limit for a model, which is %s", out->name,
                       nx_format_size(HLO_MAX_FILE_BYTES).text);
    out->module = read_model_bytes(arena, out->bytes, out->name, error);
    return out->module != nullptr;
}

bool inspect_read_program(struct nx_arena *arena, struct inspect_file *file, struct nx_error *error)
{
    if (file->module)
        return true;
    if (file->kind == NEFF_KIND_VENDOR) {
        nx_fail(error, "%s is a NEFF for Neuron hardware, which holds machine code and no graph",
                file->name);
        nx_set_hint(error, "pass the model that it was compiled from, or try 'nxcc neff-info'");
        return false;
    }
    struct neff neff;
    struct neff_host host;
    if (!neff_open(arena, file->bytes, file->name, &neff, error) ||
        !neff_read_host(arena, &neff, &host, error))
        return false;
    const char *name = nx_format(arena, "the program of %s", file->name);
    file->module = read_model_bytes(arena, host.program, name, error);
    return file->module != nullptr;
}
