#include "paths.h"

#include "support/model.h"

#include <unistd.h>

static void declare_flag_inputs(struct command *command, const struct compile_flag_use *use)
{
    /* The value of --io-config may be the JSON itself. */
    for (size_t i = 0; (use->traits & COMPILE_FLAG_READS_FILE) && i < use->values.count; i++) {
        const char *path = compile_options_find_path(use, use->values.items[i]);
        if (access(path, F_OK) == 0)
            command_declare_tensor_input(command, path);
    }
}

void declare_paths(struct command *command, const struct compile_options *request)
{
    struct nxcc_host *host = command->host;
    for (size_t i = 0; i < request->positionals.count; i++)
        command_declare_model_input(command, request->positionals.items[i]);
    if (request->model && request->positionals.count == 0)
        command_declare_model_input(command, request->model);
    for (size_t i = 0; i < request->uses.count; i++)
        declare_flag_inputs(command, &request->uses.items[i]);

    const char *directory = request->flags.temp_dir;
    if (request->jobs.count > 0 && !compile_options_has_job(request, JOB_HLO_TO_TENSORIZER))
        host->declare_input(host, directory);
    host->declare_output(host, directory);
}

const char *format_shell_command(struct nx_arena *arena, const char *const *argv)
{
    struct nx_text line = nx_text_new(arena);
    for (; *argv; argv++) {
        nx_text_add(&line, line.size ? " " : "");
        nx_text_add_shell_quoted(&line, *argv);
    }
    return line.data;
}
