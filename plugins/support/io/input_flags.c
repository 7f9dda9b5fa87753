/* Validates and declares the paths that the command line gives as inputs. */
#include "inputs.h"
#include "supplied_arrays.h"

bool check_input_flags(struct command *command, struct nx_error *error)
{
    const struct nxcc_value *named = command_get_value(command, "input");
    for (size_t i = 0; i < named->count; i++)
        if (!get_input_flag_path(named->words[i]))
            return command_fail_usage(command, error,
                                      "--input: expected KEY=FILE, but was given %s",
                                      nx_make_printable(command->arena, named->words[i]));
    return true;
}

void declare_input_paths(struct command *command, struct nx_string_list files)
{
    const struct nxcc_value *named = command_get_value(command, "input");
    const struct nxcc_value *directories = command_get_value(command, "input-dir");
    for (size_t i = 0; i < files.count; i++)
        command_declare_tensor_input(command, files.items[i]);
    for (size_t i = 0; i < named->count; i++)
        command_declare_tensor_input(command, get_input_flag_path(named->words[i]));
    for (size_t i = 0; i < directories->count; i++)
        command_declare_input(command, directories->words[i]);
}

struct nx_string_list get_positional_inputs(const struct command *command)
{
    struct nx_string_list files = {};
    for (size_t i = 1; i < command->arguments->positional_count; i++)
        NX_PUSH(command->arena, &files, command->arguments->positionals[i]);
    return files;
}

[[nodiscard]] static bool check_tolerance(struct command *command, const char *flag,
                                          struct nx_error *error)
{
    const struct nxcc_value *value = command_get_value(command, flag);
    return value->real >= 0 ||
           command_fail_usage(command, error, "--%s: expected 0 or more, but was given %s", flag,
                              value->text);
}

bool check_tolerance_flags(struct command *command, struct nx_error *error)
{
    return check_tolerance(command, "rtol", error) && check_tolerance(command, "atol", error);
}
