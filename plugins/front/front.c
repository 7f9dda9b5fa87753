/* `nxcc front`: prints the shell command that puts nxcc before AWS's compiler on PATH. The
 * neuronx-cc symlink is in a separate directory, so AWS's installation is not modified. */
#include "base/string_list.h"
#include "support/command.h"
#include "support/print.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <unistd.h>

static const struct nxcc_flag flags[] = {
    {.name = "directory",
     .type = NXCC_FLAG_PATH,
     .value_name = "DIR",
     .help = "Where to keep the link. Without it: under $XDG_DATA_HOME or ~/.local/share."},
};

static const struct nxcc_command_info info = {
    .size = sizeof info,
    .summary = "Put nxcc in front of AWS's neuronx-cc: eval \"$(nxcc front)\"",
    .flags = NXCC_FLAGS(flags),
    .usage = "[flags]",
    .description = "Makes a link named neuronx-cc to this nxcc, and prints a line that puts its "
                   "directory first on PATH. After eval \"$(nxcc front)\", frameworks started from "
                   "this shell call nxcc, and nxcc calls AWS's compiler. Activate a virtual "
                   "environment before that, not after.\n\n"
                   "With nxcc in front, TorchNeuron keeps no warm compiler process. That adds over "
                   "0.5 s to each eager operation that misses the cache.",
};

/* The path includes `program_path`, so two installations never share a symlink. Returns NULL if
 * neither XDG_DATA_HOME nor HOME is usable. */
[[nodiscard]] static const char *get_default_directory(struct command *command)
{
    const char *data_home = getenv("XDG_DATA_HOME"), *home = getenv("HOME");
    if (!data_home || *data_home != '/')
        data_home = home && *home ? nx_format(command->arena, "%s/.local/share", home) : nullptr;
    return data_home ? nx_format(command->arena, "%s/nxcc/front%s", data_home,
                                 command->host->program_path)
                     : nullptr;
}

[[nodiscard]] static bool create_symlink(struct command *command, const char *directory,
                                         struct nx_error *error)
{
    const char *program = command->host->program_path;
    const char *link = nx_format(command->arena, "%s/neuronx-cc", directory);
    if (symlink(program, link) == 0)
        return true;
    int error_number = errno;
    if (error_number == EEXIST && nx_is_same_file(program, link))
        return true;
    nx_fail_errno(error, error_number, "cannot create the symlink %s",
                  nx_make_printable(command->arena, link));
    return nx_set_hint(error, "choose another directory with --directory; nothing was replaced");
}

[[nodiscard]] static bool run_front(struct command *command, struct nx_error *error)
{
    if (command->arguments->positional_count > 0)
        return command_fail_usage(
            command, error, "front takes no arguments, but got '%s'",
            nx_make_printable(command->arena, command->arguments->positionals[0]));
    const char *requested_directory = command_get_value(command, "directory")->text;
    const char *directory =
        requested_directory ? requested_directory : get_default_directory(command);
    if (!directory)
        return command_fail_usage(command, error, "HOME is not set, so pass --directory");
    if (!nx_make_directories(directory, error))
        return false;
    char *make_absolute_path = realpath(directory, nullptr);
    if (!make_absolute_path)
        return nx_fail_errno(error, errno, "cannot find %s",
                             nx_make_printable(command->arena, directory));
    nx_arena_own(command->arena, free, make_absolute_path);
    if (strchr(make_absolute_path, ':')) {
        nx_fail(error, "%s has a colon, so PATH cannot hold it",
                nx_make_printable(command->arena, make_absolute_path));
        return nx_set_hint(error, "choose another directory with --directory");
    }
    if (!create_symlink(command, make_absolute_path, error))
        return false;

    struct nx_text quoted_path = nx_text_new(command->arena);
    nx_text_add_shell_quoted(&quoted_path, make_absolute_path);
    printf("export PATH=%s:\"$PATH\"\n", quoted_path.data);
    if (isatty(STDOUT_FILENO))
        puts("# To apply that to this shell, run: eval \"$(nxcc front)\"");
    return flush_standard_output(error);
}

const char *get_command_name(void)
{
    return "front";
}

const struct nxcc_command_info *get_command_info(void)
{
    return &info;
}

int run_command(struct nxcc_host *host, int argc, char **argv)
{
    return command_main(host, argc, argv, 0, run_front);
}
