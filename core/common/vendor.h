/* Locates AWS's compiler, which has the same name as nxcc's drop-in link. */
#pragma once

#include "base/arena.h"

#define VENDOR_NAME "neuronx-cc"

/* Implements nxcc_host's find_vendor_compiler(). */
[[nodiscard]] const char *vendor_find(struct nx_arena *arena, const char *name);
/* Returns the "NAME=VALUE" to add to the environment of `tool`, so that an nxcc which `tool` starts
 * does not select `tool` as AWS's compiler. */
const char *vendor_build_call_chain(struct nx_arena *arena, const char *tool);
