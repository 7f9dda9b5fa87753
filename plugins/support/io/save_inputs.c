/* --save-inputs: every rank has the same generated inputs, so each is written once. */
#include "inputs.h"
#include "tensor/npy.h"

#include <string.h>

bool command_write_tensor(const struct command *command, struct nx_arena *scratch, const char *path,
                          const struct nx_tensor *tensor, struct nx_error *error)
{
    const char *meta_path = nx_format(scratch, "%s" NX_NPY_META_SUFFIX, path);
    return command_register_output(command, path, error) &&
           command_register_output(command, meta_path, error) &&
           nx_npy_write(scratch, path, tensor, error);
}

bool save_generated_inputs(struct command *command, const struct engine_program *program,
                           const struct inputs *inputs, struct nx_error *error)
{
    const char *directory = command_get_value(command, "save-inputs")->text;
    if (!directory)
        return true;
    if (!command_get_value(command, "random-inputs")->text)
        return command_fail_usage(command, error, "--save-inputs requires --random-inputs SEED");
    if (!nx_make_directories(directory, error))
        return false;
    const struct hlo_io_specs *specs = &program->signature.inputs;
    for (size_t i = 0; i < specs->count; i++) {
        if (inputs->sources[i].path)
            continue;
        const struct hlo_shape *shape = specs->items[i].shape;
        struct nx_tensor tensor = {shape->type, shape->rank, shape->dims, inputs->data[i]};
        const char *name = specs->items[i].name;
        if (strchr(name, '/'))
            return nx_fail(error, "--save-inputs: the input name %s is not a valid file name",
                           nx_make_printable(command->arena, name));
        const char *path = nx_format(command->arena, "%s/%s.npy", directory, name);
        if (!command_write_tensor(command, command->arena, path, &tensor, error))
            return false;
    }
    return true;
}
