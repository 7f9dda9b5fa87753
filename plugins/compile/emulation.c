#include "emulation.h"

#include "emulator/workspace.h"
#include "support/compile_options.h"

/* Only a framework's call, by the name neuronx-cc, is part of an emulation. */
[[nodiscard]] static bool open_workspace(struct command *command,
                                         struct emulator_workspace *workspace,
                                         struct nx_error *error)
{
    *workspace = (struct emulator_workspace){};
    return strcmp(command->host->program_name, "neuronx-cc") != 0 ||
           emulator_open_workspace(command->arena, workspace, error);
}

struct compile_options *parse_request(struct command *command, struct nx_error *error)
{
    struct emulator_workspace workspace;
    if (!open_workspace(command, &workspace, error))
        return nullptr;
    if (!workspace.directory)
        return command_parse_compile_options(command, &compile_options_command_info);
    struct nx_string_list argv = {};
    for (int i = 0; i < command->host->argc; i++)
        NX_PUSH(command->arena, &argv, command->host->argv[i]);
    for (size_t i = 0; i < workspace.config.flags.count; i++)
        NX_PUSH(command->arena, &argv, workspace.config.flags.items[i]);
    NX_PUSH(command->arena, &argv, "--backend=host");
    NX_PUSH(command->arena, &argv, nullptr);
    struct compile_options *request = compile_options_parse(
        command->arena, &compile_options_command_info, (int)argv.count - 1, argv.items);
    request->messages.count = 0; /* the host has printed the parser's warnings */
    return request;
}

bool record_emulated_graph(struct command *command, const struct compile_options *request,
                           const struct hlo_module *module, struct nx_error *error)
{
    struct emulator_workspace workspace;
    if (!open_workspace(command, &workspace, error))
        return false;
    /* A placement query compiles nothing: the framework keeps a refused operator on the CPU. */
    if (!workspace.directory || request->flags.query_compute_placement)
        return true;
    /* libneuronxla puts its cache entry's name, MODULE_HASH+HASH, in the path of the model. */
    if (strstr(request->model, "MODULE_") &&
        !emulator_check_cache_redirection(command->arena, &workspace, error))
        return false;
    struct emulator_graph graph = {.name = module->name, .module = module};
    return emulator_record_graph(command->arena, &workspace, &graph, request, error);
}
