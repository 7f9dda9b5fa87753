/* --expect: stored outputs, such as a device's, to compare the results with. */
#include "expect.h"

#include "base/map.h"

#include <string.h>
#include <sys/stat.h>

/* Fails if `directory` has an output file that is not in `compared_paths`. */
[[nodiscard]] static bool
check_directory(struct command *command, const struct engine_program *program,
                const char *directory, const struct nx_map *compared_paths, struct nx_error *error)
{
    struct nx_string_list names = command_list_directory(command, directory, OUTPUT_NAME_PATTERN);
    for (size_t i = 0; i < names.count; i++) {
        const char *path = nx_format(command->arena, "%s/%s", directory, names.items[i]);
        if (nx_map_get(compared_paths, path, strlen(path)))
            continue;
        nx_fail(error, "%s is an expected output that %s lacks (output count %zu, rank count %zu)",
                nx_make_printable(command->arena, path), program->name,
                program->signature.outputs.count, program->rank_count);
        return nx_set_hint(error, "check the model and its --ranks; if the output was removed on "
                                  "purpose, remove the file from the --expect directory");
    }
    return true;
}

[[nodiscard]] static bool check_all_compared(struct command *command,
                                             const struct engine_program *program,
                                             const char *directory,
                                             const struct nx_map *compared_paths,
                                             struct nx_error *error)
{
    struct nx_string_list ranks = command_list_directory(command, directory, RANK_NAME_PATTERN);
    for (size_t i = 0; i < ranks.count; i++)
        if (!check_directory(command, program,
                             nx_format(command->arena, "%s/%s", directory, ranks.items[i]),
                             compared_paths, error))
            return false;
    return check_directory(command, program, directory, compared_paths, error);
}

const void **read_expected_outputs(struct command *command, const struct engine_program *program,
                                   const char *path, struct nx_error *error)
{
    struct nx_arena *arena = command->arena;
    const struct hlo_io_specs *specs = &program->signature.outputs;
    size_t count = program->rank_count * specs->count;
    struct stat status;
    bool is_file = stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
    if (is_file && count != 1) {
        nx_fail(error, "--expect names one file, %s, but %s has %zu outputs",
                nx_make_printable(arena, path), program->name, count);
        nx_set_hint(error, "name a directory with output0.npy, output1.npy and so on");
        return nullptr;
    }
    const void **data = NX_NEW(arena, const void *, count);
    struct nx_map *compared_paths = nx_map_new(arena);
    for (size_t i = 0; i < count; i++) {
        const struct hlo_io_spec *spec = &specs->items[i % specs->count];
        const char *file = is_file ? path : get_output_path(arena, program, path, i);
        struct nx_tensor tensor;
        command_declare_tensor_input(command, file);
        if (!nx_npy_read_matching(arena, file, io_spec_to_tensor(spec), &tensor, error)) {
            nx_set_hint(error, "--expect needs a .npy file for each output, named as --output-dir "
                               "names them");
            return nullptr;
        }
        if (!check_array(arena, spec, nx_make_printable(arena, file), &tensor, error))
            return nullptr;
        data[i] = tensor.data;
        *nx_map_get_slot(compared_paths, file, strlen(file)) = &data[i];
    }
    return check_all_compared(command, program, path, compared_paths, error) ? data : nullptr;
}
