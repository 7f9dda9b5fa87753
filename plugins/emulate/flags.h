/* The command line of `emulate`. */
#pragma once

#include "support/command.h"

/* Returns the command line's flags of `compile` that apply to each graph. */
struct nx_string_list collect_compile_flags(struct command *command);
