/* For commands that read models. Inline, so that other commands need not link the model readers. */
#pragma once

#include "command.h"
#include "import/read.h"

#include <sys/stat.h>

/* Calls command_declare_input() for a model, which may be a trace directory with weight files. */
static inline void command_declare_model_input(const struct command *command, const char *path)
{
    command_declare_input(command, path);
    struct stat status;
    struct nx_string_list files = {0};
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        list_trace_files(command->arena, path, &files);
    for (size_t i = 0; i < files.count; i++)
        command_declare_input(command, files.items[i]);
}
