/* Function names and source lines for addresses. The build chooses symbols_libdw.c or
 * symbols_none.c. */
#pragma once

#include "common/shared_state.h"

constexpr int MAX_SYMBOL_COUNT = 4 * MAX_FRAME_COUNT;

struct symbol {
    size_t frame; /* a frame has several symbols where calls were inlined, innermost first */
    int line;     /* or 0 */
    bool inlined;
    char function[256], file[512]; /* or empty */
};

struct symbols {
    size_t count;
    struct symbol items[MAX_SYMBOL_COUNT];
};

/* Symbolizes `frames`. It parses the untrusted files named in `maps`, so call it in a child
 * process. */
void symbols_find(const char *maps, const uintptr_t *frames, size_t count, struct symbols *out);
