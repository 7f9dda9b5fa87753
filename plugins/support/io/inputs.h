/* Reads, generates and saves the inputs of an execution. A plugin adds support_io_sources to use
 * this directory. */
#pragma once

#include "io_specs.h"
#include "support/command.h"

/* Rows for the flag table of a command that calls inputs_read(). */
/* clang-format off */
#define INPUT_FLAGS \
    {.name = "input", \
     .type = NXCC_FLAG_PATH, \
     .value_name = "KEY=FILE", \
     .options = NXCC_FLAG_APPEND, \
     .help = "A .npy file for the input with this name or label. It wins over any other."}, \
    {.name = "input-dir", \
     .type = NXCC_FLAG_PATH, \
     .value_name = "DIR", \
     .options = NXCC_FLAG_APPEND, \
     .help = "Take inputs by name from the KEY.npy, .npz and .safetensors files here. Rank R " \
             "looks in DIR/rankR first."}, \
    {.name = "random-inputs", \
     .type = NXCC_FLAG_INT, \
     .value_name = "SEED", \
     .help = "Generate, from this seed, the inputs that no file gives."}, \
    {.name = "save-inputs", \
     .type = NXCC_FLAG_PATH, \
     .value_name = "DIR", \
     .help = "Write the inputs that --random-inputs generates to this directory, each as " \
             "NAME.npy, for --input-dir or another program."}
/* clang-format on */

struct input_source {
    const char *path; /* null for a random input */
    const char *key;  /* null for a random or positional input */
};

struct inputs {
    const void **data;
    struct input_source *sources;
    size_t random_count; /* of one rank */
    struct nx_string_list unused_keys;
};

/* Fails with a usage error if a value of --input is malformed. */
[[nodiscard]] bool check_input_flags(struct command *command, struct nx_error *error);
/* Fails with a usage error if --rtol or --atol is negative. */
[[nodiscard]] bool check_tolerance_flags(struct command *command, struct nx_error *error);
/* Declares the paths of INPUT_FLAGS, and `files`, the positional inputs. Requires
 * check_input_flags(). The files in a directory are declared when they are bound. */
void declare_input_paths(struct command *command, struct nx_string_list files);
/* Returns the positionals of `command` after the first, which names the program. */
struct nx_string_list get_positional_inputs(const struct command *command);

/* Finds each input among `files` and INPUT_FLAGS, and checks it against the signature. */
[[nodiscard]] bool inputs_read(struct command *command, const struct engine_program *program,
                               struct nx_string_list files, struct inputs *out,
                               struct nx_error *error);
/* Writes the generated inputs to the directory of --save-inputs, if that flag is given. */
[[nodiscard]] bool save_generated_inputs(struct command *command,
                                         const struct engine_program *program,
                                         const struct inputs *inputs, struct nx_error *error);
/* Registers `path` and its .meta file as outputs, and writes `tensor` to them. */
[[nodiscard]] bool command_write_tensor(const struct command *command, struct nx_arena *scratch,
                                        const char *path, const struct nx_tensor *tensor,
                                        struct nx_error *error);
