#include "../unit.h"
#include "base/map.h"

#include <stdint.h>
#include <string.h>

static void record_release(void *resource)
{
    char **cursor = resource;
    *(*cursor)++ = 'x';
}

START_TEST(allocations_are_zeroed_aligned_and_disjoint)
{
    char *previous = nullptr;
    for (size_t size = 1; size < 3000000; size = size * 3 + 1) {
        char *block = size % 2 ? nx_alloc(test_arena, size, 1) : nx_try_alloc(test_arena, size);
        ck_assert_uint_eq((uintptr_t)block % (size % 2 ? 16 : 64), 0);
        ck_assert(block[0] == 0 && memcmp(block, block + 1, size - 1) == 0);
        memset(block, 1, size);
        ck_assert(!previous || previous[0] == 1);
        previous = block;
    }
}
END_TEST

START_TEST(children_are_freed_once)
{
    char log[4] = "", *cursor = log;
    struct nx_arena *parent = nx_arena_new(nullptr), *children[3];
    for (int i = 0; i < 3; i++) {
        children[i] = nx_arena_new(parent);
        nx_arena_own(children[i], record_release, &cursor);
    }
    nx_arena_free(children[1]);
    ck_assert_str_eq(log, "x");
    nx_arena_free(parent);
    ck_assert_str_eq(log, "xxx");
}
END_TEST

[[nodiscard]] static bool exhaust_memory(struct nx_arena *arena, void *context, struct nx_error *)
{
    nx_arena_own(arena, record_release, context);
    nx_alloc(arena, SIZE_MAX / 2, 4);
    return true;
}

START_TEST(exhaustion_becomes_an_error)
{
    char log[2] = "", *cursor = log;
    struct nx_error error;
    ck_assert(!nx_run_guarded(exhaust_memory, &cursor, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "out of memory"));
    ck_assert_str_eq(log, "x");
    ck_assert_ptr_null(nx_try_alloc(test_arena, (size_t)1 << 60));
}
END_TEST

START_TEST(lists_and_maps_store_values)
{
    NX_LIST(int) list = {0};
    struct nx_map *map = nx_map_new(test_arena);
    for (int i = 0; i < 1000; i++)
        NX_PUSH(test_arena, &list, i);
    for (int i = 0; i < 1000; i++)
        *nx_map_get_slot(map, &i, sizeof i) = &list.items[i];
    for (int i = 0; i < 1000; i++)
        ck_assert_int_eq(*(int *)nx_map_get(map, &i, sizeof i), i);
    ck_assert_ptr_null(nx_map_get(map, nullptr, 0));
}
END_TEST

UNIT_TESTS(arena, allocations_are_zeroed_aligned_and_disjoint, children_are_freed_once,
           exhaustion_becomes_an_error, lists_and_maps_store_values)
