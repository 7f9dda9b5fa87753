/* The three ways in which `compile` handles a resolved request. */
#pragma once

#include "base/json.h"
#include "support/compile_options.h"

[[nodiscard]] bool print_dry_run(const struct compile_options *request, struct nx_error *error);
[[nodiscard]] bool run_vendor(struct command *command, const struct compile_options *request,
                              struct nx_error *error);
[[nodiscard]] bool run_pipeline(struct command *command, const struct compile_options *request,
                                struct nx_error *error);

#define LOG(command, level, ...)                                                                   \
    (command)->host->log((command)->host, NXCC_LOG_##level, "compile", __VA_ARGS__)
#define WARN(command, hint, ...)                                                                   \
    (command)->host->warning((command)->host, nullptr, nx_format((command)->arena, __VA_ARGS__),   \
                             hint)
