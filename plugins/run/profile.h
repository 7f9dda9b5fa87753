/* Kernel timing: the table of --profile, and the timeline of --trace. */
#pragma once

#include "runtime/runtime.h"
#include "support/command.h"

struct profile;

/* All but profile_print() take a NULL profile, and do nothing then. `trace_path` may be NULL. Times
 * are CLOCK_MONOTONIC nanoseconds, and the timeline starts at `origin`. */
[[nodiscard]] struct profile *profile_new(struct command *command, const char *trace_path,
                                          uint64_t origin, struct nx_error *error);
const struct rt_observer *profile_get_observer(const struct profile *profile);
/* Adds one of the command's own stages to the timeline. */
void profile_record_stage(struct profile *profile, const char *name, uint64_t start, uint64_t end);
/* Prints the kernels on standard output, slowest first. */
[[nodiscard]] bool profile_print(const struct profile *profile, int64_t executions,
                                 uint64_t nanoseconds, struct nx_error *error);
/* Completes the timeline, if there is one. */
[[nodiscard]] bool profile_finish(struct profile *profile, struct nx_error *error);
