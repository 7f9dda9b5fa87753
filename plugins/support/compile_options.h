/* Adapts the compile_options library to the plugin host. A plugin adds
 * support_compile_options_sources to use it. */
#pragma once

#include "compile_options/options.h"
#include "support/command.h"

/* Parses the host's command line, for a command whose table `info` includes the flags of
 * `compile`. */
struct compile_options *command_parse_compile_options(struct command *command,
                                                      const struct nxcc_command_info *info);
/* Splits the command's positionals into those `before` the `--`, and the `compile` arguments
 * `after` it. */
void command_split_positionals(const struct command *command, struct nx_string_list *before,
                               struct nx_string_list *after);
/* Searches for AWS's compiler if needed, resolves `options` and prints their messages. On an error,
 * sets command->status and returns false; the command body should then return true. */
bool command_resolve_compile_options(struct command *command, struct compile_options *options,
                                     struct compile_options_context context);

/* Fills `flags` with `own_flags`, and then with each flag of `compile` that has another name. Those
 * appear in the help under `group` if `is_listed` accepts them, and are otherwise hidden. Returns
 * the flag count, which is at most `own_count` + COMPILE_FLAG_COUNT. */
size_t command_merge_compile_flags(struct nxcc_flag *flags, const struct nxcc_flag *own_flags,
                                   size_t own_count,
                                   bool (*is_listed)(const struct nxcc_flag *flag),
                                   const char *group);
/* The `is_listed` of a command that checks a model against a target. */
bool flag_affects_check(const struct nxcc_flag *flag);
