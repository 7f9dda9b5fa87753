#pragma once

#include "common/outcome.h"

/* Finds and runs the command, or prints the help. Stores the result in `outcome`. */
void dispatch_command(struct outcome *outcome);
