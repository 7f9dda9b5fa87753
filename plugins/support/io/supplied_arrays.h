/* The arrays that the command line supplies, and their binding to each rank's inputs. */
#pragma once

#include "io_specs.h"
#include "support/command.h"
#include "tensor/archive.h"

#define ANY_RANK SIZE_MAX

enum array_origin { ARRAY_FROM_FLAG, ARRAY_POSITIONAL, ARRAY_DISCOVERED };

struct supplied_array {
    const char *key, *path;
    enum array_origin kind;
    size_t rank;
    struct tensor_archive *archive; /* with `archive_array`; both NULL for a .npy file */
    struct tensor_archive_array *archive_array;
    bool matches;
    struct nx_tensor tensor; /* of a .npy file, once it is read */
};

struct supplied_arrays {
    NX_LIST(struct supplied_array) all;
    NX_LIST(struct tensor_archive *) archives;
    bool by_position; /* only .npy files were given, so their order decides */
};

/* The FILE of KEY=FILE, or NULL. */
const char *get_input_flag_path(const char *argument);

/* Lists the arrays of the archives and directories. Opens no .npy file. */
[[nodiscard]] bool collect_supplied_arrays(struct command *command, struct nx_string_list files,
                                           size_t ranks, struct supplied_arrays *out,
                                           struct nx_error *error);

/* Returns the array of each input, in rank-major order. Entries are null only if
 * `allows_missing`. */
[[nodiscard]] struct supplied_array **
bind_supplied_arrays(struct command *command, const struct engine_program *program,
                     struct supplied_arrays *arrays, bool allows_missing, struct nx_error *error);
