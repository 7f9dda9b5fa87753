#pragma once

#include "registry/registry.h"

/* Loads each of `files` in a child process, and sets its state to loaded or rejected. */
void probe_files(struct nx_arena *arena, struct plugin_file **files, size_t count);
