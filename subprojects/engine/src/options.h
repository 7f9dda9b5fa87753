/* Parsed compile flags, which are immutable and shared with the executables that they produce. */
#pragma once

#include "engine/engine.h"
#include "engine/stages.h"

struct engine_options {
    struct nx_arena *arena;
    atomic_size_t reference_count;
    const struct compile_options *request;
    const char *settings; /* engine_format_settings() of `request` */
};

/* Keeps `options` alive until `arena` is freed. */
void engine_retain_options(struct nx_arena *arena, struct engine_options *options);
/* Selects the "C" locale on the calling thread until `arena` is freed, so that the application's
 * locale cannot change how numbers are parsed and printed. */
void engine_use_c_locale(struct nx_arena *arena);
