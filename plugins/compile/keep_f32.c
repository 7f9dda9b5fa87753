#include "keep_f32.h"

#include "compiler/scopes.h"
#include "hlo/io.h"
#include "import/import.h"

#include <sys/stat.h>

const char *write_exempted_model(struct command *command, const struct compile_options *request,
                                 struct nx_error *error)
{
    struct stat status;
    if (!request->model || (stat(request->model, &status) == 0 && S_ISDIR(status.st_mode))) {
        nx_fail(error, "--keep-f32 needs a model file for AWS's compiler, but was given %s",
                request->model ? "a trace directory" : "none");
        nx_set_hint(error, "pass the model's HLO file, or set auto_cast=\"none\" in the model");
        return nullptr;
    }
    const char *directory = command_create_temporary_directory(command, "keep-f32", error);
    if (!directory)
        return nullptr;
    const char *path = nx_format(command->arena, "%s/model.hlo", directory);
    struct nx_arena *scratch = nx_arena_new(command->arena);
    struct hlo_module *module = import_load_module(scratch, request->model, nullptr, error);
    if (module)
        opt_keep_f32(module, request->flags.keep_f32, &command->activity);
    bool succeeded =
        module && nx_file_write(scratch, path, hlo_write_binary(scratch, module), error);
    nx_arena_free(scratch);
    return succeeded ? path : nullptr;
}
