/* Shared code of the built-in commands: adapts the libraries' errors to the host's services. */
#pragma once

#include "base/activity.h"
#include "base/file.h"
#include "base/string_list.h"

#include <nxcc/plugin.h>

struct command {
    struct nxcc_host *host;
    const struct nxcc_arguments *arguments;
    struct nx_arena *arena;      /* freed when the command ends */
    struct nx_activity activity; /* reports to the host */
    /* Overrides the default exit status: 0 for success, 70 for failure. */
    int status;
};

typedef bool command_body(struct command *command, struct nx_error *error);

/* Parses the arguments, runs `body`, reports its error if it fails, and returns the exit status. */
int command_main(struct nxcc_host *host, int argc, char **argv, unsigned parse_options,
                 command_body *body);

const struct nxcc_value *command_get_value(const struct command *command, const char *flag);
/* As nx_fail(), with exit status 2. */
bool command_fail_usage(struct command *command, struct nx_error *error, const char *format, ...)
    NX_PRINTF(3, 4);

/* ---- Files. The host rejects two uses of one file, unless both are reads. ---- */

/* Declares a file that the command reads. Declare these before any output. */
void command_declare_input(const struct command *command, const char *path);
/* Declares an input .npy file, and its .meta sidecar if that exists. */
void command_declare_tensor_input(const struct command *command, const char *path);
/* Registers `path` as an output. Call it once, even if the file is rewritten. The parent directory
 * must exist. */
[[nodiscard]] bool command_register_output(const struct command *command, const char *path,
                                           struct nx_error *error);
/* Calls nx_output_open(), and declares any temporary path to the host. */
[[nodiscard]] struct nx_output *
command_open_registered_output(struct command *command, const char *path, struct nx_error *error);
/* Calls command_register_output(), then command_open_registered_output(). */
[[nodiscard]] struct nx_output *command_open_output(struct command *command, const char *path,
                                                    struct nx_error *error);
/* Creates $TMPDIR/nxcc-`purpose`-XXXXXX, which the host removes when the command terminates. */
[[nodiscard]] const char *command_create_temporary_directory(const struct command *command,
                                                             const char *purpose,
                                                             struct nx_error *error);
/* Returns the sorted names in `directory` that match the extended regular expression `pattern` in
 * full. A directory that cannot be listed has none. */
struct nx_string_list command_list_directory(const struct command *command, const char *directory,
                                             const char *pattern);

/* ---- Generated files: those whose names the command chooses in a `directory` that the user names.
 * `name` and `subdirectory` are relative to `directory`. ---- */

/* Records that nxcc wrote the file, if the file system has extended attributes. */
void command_mark_generated(const struct command *command, const char *directory, const char *name);
/* Fails if a symbolic link leads from `name` to an existing file that is not marked. */
[[nodiscard]] bool command_check_replaceable(const struct command *command, const char *directory,
                                             const char *name, struct nx_error *error);
/* Removes the files in `subdirectory` ("" for none) that match `pattern`, that this command does
 * not use, and that are marked and unmodified. Warns of the other matches, and follows no symbolic
 * link. Returns the number of files removed. */
size_t command_remove_stale(const struct command *command, const char *directory,
                            const char *subdirectory, const char *pattern);
