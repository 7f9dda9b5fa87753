/* Unknown flags. */
#pragma once

#include "pass.h"

/* Determines which arguments after unknown flags are positionals, then reports each unknown flag:
 * as a warning if it has an internal flag's prefix, otherwise as an error. */
void resolve_unknown_flags(struct flags_state *pass);
