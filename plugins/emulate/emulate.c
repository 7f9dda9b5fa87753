/* `nxcc emulate`: runs a program on virtual NeuronCores, then reports its findings. */
#include "base/json.h"
#include "emulator/workspace.h"
#include "flags.h"
#include "report.h"
#include "support/compile_options.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>

/* The shell's exit statuses for a program that cannot start. */
constexpr int EXIT_NOT_EXECUTABLE = 126;
constexpr int EXIT_NOT_FOUND = 127;

[[nodiscard]] static bool parse_program(struct command *command, struct nx_string_list *argv,
                                        struct nx_error *error)
{
    struct nx_string_list misplaced;
    command_split_positionals(command, &misplaced, argv);
    if (misplaced.count == 0 && argv->count > 0)
        return true;
    if (misplaced.count > 0)
        command_fail_usage(command, error, "'%s' must follow --",
                           nx_make_printable(command->arena, misplaced.items[0]));
    else
        command_fail_usage(command, error, "the following arguments are required: PROGRAM");
    return nx_set_hint(error, "for example: nxcc emulate --target trn2 -- python train.py");
}

[[nodiscard]] static bool parse_config(struct command *command,
                                       struct emulator_workspace *workspace, struct nx_error *error)
{
    const struct nxcc_value *cores = command_get_value(command, "cores");
    if (cores->text && cores->integer < 1)
        return command_fail_usage(command, error,
                                  "--cores is %" PRId64 ", but must be from 1 to %zu",
                                  cores->integer, EMULATOR_MAX_CORE_COUNT);
    struct emulator_config config = {
        .flags = collect_compile_flags(command),
        .core_count = (size_t)cores->integer,
        .is_strict = command_get_value(command, "strict")->integer != 0,
        .capture_directory = command_get_value(command, "capture")->text,
    };
    if (config.capture_directory)
        command->host->declare_output(command->host, config.capture_directory);
    if (emulator_resolve_config(command->arena, config, workspace, error))
        return true;
    command->status = NXCC_EXIT_USAGE;
    return false;
}

/* The adapters' directory is a sibling of the one that holds this plugin. */
[[nodiscard]] static const char *find_adapter_directory(struct nx_arena *arena,
                                                        struct nx_error *error)
{
    static const char anchor = 0;
    Dl_info library;
    char *plugin_path = dladdr(&anchor, &library) ? realpath(library.dli_fname, nullptr) : nullptr;
    if (!plugin_path) {
        nx_fail(error, "cannot find the file of the emulate plugin");
        return nullptr;
    }
    nx_arena_own(arena, free, plugin_path);
    return nx_format(arena, "%s/adapters", dirname(dirname(plugin_path)));
}

[[nodiscard]] static bool create_workspace(struct command *command,
                                           struct emulator_workspace *workspace,
                                           struct nx_error *error)
{
    const char *directory = command_create_temporary_directory(command, "emulate", error);
    if (!directory)
        return false;
    return emulator_create_workspace(command->arena, directory, command->host->program_path,
                                     workspace, error);
}

/* Sets `command->status` to the program's exit status. */
[[nodiscard]] static bool run_program(struct command *command,
                                      const struct emulator_workspace *workspace,
                                      struct nx_string_list argv, struct nx_error *error)
{
    struct nxcc_host *host = command->host;
    struct nx_string_list variables = {};
    const char *adapter_directory = find_adapter_directory(command->arena, error);
    if (!adapter_directory || !emulator_build_environment(command->arena, workspace,
                                                          adapter_directory, &variables, error))
        return false;
    const char *program = argv.items[0];
    /* The host searches its own PATH, which lacks the workspace's directory. */
    if (strcmp(program, "neuronx-cc") == 0)
        argv.items[0] =
            nx_format(command->arena, "%s/" EMULATOR_COMPILER_PATH, workspace->directory);
    NX_PUSH(command->arena, &argv, nullptr);
    NX_PUSH(command->arena, &variables, nullptr);
    host->activity(host, NXCC_ACTIVITY_JOB, nullptr, nullptr); /* hides the progress line */
    int status = host->run_tool(host, &(struct nxcc_tool){.size = sizeof(struct nxcc_tool),
                                                          .argv = argv.items,
                                                          .environment = variables.items,
                                                          .options = NXCC_TOOL_FOREGROUND});
    command->status = status >= 0         ? status
                      : status == -ENOENT ? EXIT_NOT_FOUND
                                          : EXIT_NOT_EXECUTABLE;
    return status >= 0 || nx_fail_errno(error, -status, "cannot run %s",
                                        nx_make_printable(command->arena, program));
}

[[nodiscard]] static bool run_emulate(struct command *command, struct nx_error *error)
{
    struct nx_string_list argv;
    struct emulator_workspace workspace = {};
    if (!parse_program(command, &argv, error) || !parse_config(command, &workspace, error))
        return false;
    struct summary_writer writer;
    if (!create_workspace(command, &workspace, error) ||
        !open_summary_writer(command, argv, &writer, error) ||
        !run_program(command, &workspace, argv, error))
        return false;

    json_t *summary = emulator_read_summary(command->arena, &workspace, error);
    if (!summary)
        return false;
    if (command->status == NXCC_EXIT_OK && !json_is_true(json_object_get(summary, "ok")))
        command->status = NXCC_EXIT_FAILURE;
    bool is_written = write_summary(command->arena, &writer, summary, error);
    fputs(emulator_format_summary(command->arena, summary), stderr);
    return is_written;
}

const char *get_command_name(void)
{
    return "emulate";
}

int run_command(struct nxcc_host *host, int argc, char **argv)
{
    return command_main(host, argc, argv, 0, run_emulate);
}
