/* Removes the user's paths from text that is sent to others. */
#pragma once

#include "base/string_list.h"

/* Returns `text` with "<path>" in place of every absolute path and of each of `private_paths`,
 * which may be relative or contain spaces. The part of a path inside an installed Python package
 * stays, and so does a base name that is in `public_names`. */
struct nx_bytes redact_paths(struct nx_arena *arena, struct nx_bytes text,
                             struct nx_string_list private_paths,
                             struct nx_string_list public_names);
