/* A command's files: declaring, opening and listing them. */
#include "base/file_registry.h"
#include "base/list.h"
#include "command.h"

#include <dirent.h>
#include <errno.h>
#include <regex.h>
#include <stdlib.h>
#include <unistd.h>

void command_declare_input(const struct command *command, const char *path)
{
    command->host->declare_input(command->host, path);
}

void command_declare_tensor_input(const struct command *command, const char *path)
{
    command_declare_input(command, path);
    const char *sidecar = nx_format(command->arena, "%s.meta", path);
    if (access(sidecar, F_OK) == 0)
        command_declare_input(command, sidecar);
}

bool command_register_output(const struct command *command, const char *path,
                             struct nx_error *error)
{
    const char *conflict_message = command->host->claim_output(command->host, path);
    if (!conflict_message)
        return true;
    nx_fail(error, "%s", conflict_message);
    return nx_set_hint(error, NX_PATH_CONFLICT_HINT);
}

struct nx_output *command_open_output(struct command *command, const char *path,
                                      struct nx_error *error)
{
    return command_register_output(command, path, error)
               ? command_open_registered_output(command, path, error)
               : nullptr;
}

struct nx_output *command_open_registered_output(struct command *command, const char *path,
                                                 struct nx_error *error)
{
    struct nx_output *output = nx_output_open(command->arena, path, error);
    if (output && nx_output_get_temporary_path(output))
        command->host->declare_temporary(command->host, nx_output_get_temporary_path(output));
    return output;
}

struct nx_string_list command_list_directory(const struct command *command, const char *directory,
                                             const char *pattern)
{
    struct nx_string_list names = {0};
    regex_t regex;
    if (regcomp(&regex, nx_format(command->arena, "^(%s)$", pattern), REG_EXTENDED | REG_NOSUB))
        return names;
    struct dirent **entries = nullptr;
    int count = scandir(directory, &entries, nullptr, versionsort);
    for (int i = 0; i < count; i++) {
        if (regexec(&regex, entries[i]->d_name, 0, nullptr, 0) == 0)
            NX_PUSH(command->arena, &names, nx_strdup(command->arena, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    regfree(&regex);
    return names;
}

const char *command_create_temporary_directory(const struct command *command, const char *purpose,
                                               struct nx_error *error)
{
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent ? parent : "/tmp";
    char *directory = nx_format(command->arena, "%s/nxcc-%s-XXXXXX", parent, purpose);
    if (!mkdtemp(directory)) {
        nx_fail_errno(error, errno, "cannot create a directory in %s",
                      nx_make_printable(command->arena, parent));
        nx_set_hint(error, "set TMPDIR to a writable directory");
        return nullptr;
    }
    command->host->declare_temporary(command->host, directory);
    return directory;
}
