/* The harness of every unit-test program. A file lists its tests once, at its end:
 *
 *     UNIT_TESTS(arena, allocates_zeroed, frees_children)
 */
#pragma once

#include "base/list.h"

#include <check.h>

/* Fresh for each test. */
extern struct nx_arena *test_arena;

void unit_register(const char *name, const TTest *const *tests, size_t count);

#define UNIT_TESTS(name, ...)                                                                      \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        const TTest *tests[] = {__VA_ARGS__};                                                      \
        unit_register(#name, tests, NX_COUNT(tests));                                              \
    }
