/* A file to inspect: a model in any format, or a NEFF. */
#pragma once

#include "hlo/ir.h"
#include "neff/contents.h"

struct inspect_file {
    const char *name;      /* printable */
    struct nx_bytes bytes; /* empty for a trace directory */
    enum neff_kind kind;
    struct hlo_module *module; /* not verified; for a NEFF, NULL until inspect_read_program() */
    struct neff neff;
    struct neff_contents contents;
};

/* `path` is as for read_model_path(). */
[[nodiscard]] bool inspect_open_file(struct nx_arena *arena, const char *path,
                                     struct inspect_file *out, struct nx_error *error);
/* Sets `module`. Fails for a NEFF for Neuron hardware, which contains no module. */
[[nodiscard]] bool inspect_read_program(struct nx_arena *arena, struct inspect_file *file,
                                        struct nx_error *error);
