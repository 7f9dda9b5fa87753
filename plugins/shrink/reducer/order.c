/* Orders a computation's instructions by how likely the failure is to need them. */
#include "order.h"

#include "base/number.h"
#include "edit.h"

#include <stdlib.h>

constexpr int NEAR_DISTANCE = 4;

static int compare_by_key(const void *left, const void *right, void *keys)
{
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    const size_t *key = keys;
    return key[a] != key[b] ? (key[a] > key[b]) - (key[a] < key[b]) : (a > b) - (a < b);
}

static void sort_pool(struct pool *pool, size_t *keys)
{
    if (pool->count > 0)
        qsort_r(pool->items, pool->count, sizeof *pool->items, compare_by_key, keys);
}

struct pool order_by_output(struct nx_arena *arena, const struct hlo_computation *computation)
{
    struct hlo_instruction *const *instructions = computation->instructions.items;
    const struct hlo_instruction *tuple = find_result_tuple(computation);
    size_t count = computation->instructions.count;
    size_t *first_output = NX_NEW(arena, size_t, count);
    bool *used = NX_NEW(arena, bool, count);
    for (size_t i = 0; i < count; i++)
        first_output[i] = instructions[i] == computation->root ? 0 : SIZE_MAX;
    struct pool pool = {0};
    for (size_t i = count; i-- > 0;) {
        for (size_t k = 0; k < instructions[i]->operand_count; k++) {
            size_t operand = instructions[i]->operands[k]->index;
            first_output[operand] =
                NX_MIN(first_output[operand], instructions[i] == tuple ? k : first_output[i]);
            used[operand] |= instructions[i] != tuple;
        }
        if (instructions[i] != tuple && !(used[i] && is_retained_with_users(instructions[i])))
            NX_PUSH(arena, &pool, i);
    }
    sort_pool(&pool, first_output);
    return pool;
}

/* Computes approximate distances from the `needed` instructions. A forward and a backward pass
 * resolve every path with one change of direction, and each further pair allows one more. Beyond
 * NEAR_DISTANCE, the order does not matter. */
static size_t *compute_distances(struct nx_arena *arena, const struct hlo_computation *computation,
                                 const bool *needed, const bool *present)
{
    struct hlo_instruction *const *instructions = computation->instructions.items;
    size_t count = computation->instructions.count;
    size_t *distance = NX_NEW(arena, size_t, count);
    for (size_t i = 0; i < count; i++)
        distance[i] = needed[i] ? 0 : count;
    for (int round = 0; round < NEAR_DISTANCE; round++) {
        for (size_t i = 0; i < count; i++)
            for (size_t k = 0; present[i] && k < instructions[i]->operand_count; k++)
                distance[i] =
                    NX_MIN(distance[i], distance[instructions[i]->operands[k]->index] + 1);
        for (size_t i = count; i-- > 0;)
            for (size_t k = 0; present[i] && k < instructions[i]->operand_count; k++) {
                size_t operand = instructions[i]->operands[k]->index;
                if (present[operand])
                    distance[operand] = NX_MIN(distance[operand], distance[i] + 1);
            }
    }
    return distance;
}

static bool *mark_connecting_paths(struct nx_arena *arena,
                                   const struct hlo_computation *computation, const bool *needed,
                                   const bool *present)
{
    struct hlo_instruction *const *instructions = computation->instructions.items;
    size_t count = computation->instructions.count;
    bool *reachable = nx_copy_array(arena, needed, count, sizeof *reachable);
    bool *between = nx_copy_array(arena, needed, count, sizeof *between);
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; present[i] && k < instructions[i]->operand_count; k++)
            reachable[i] |= reachable[instructions[i]->operands[k]->index];
    for (size_t i = count; i-- > 0;)
        for (size_t k = 0; between[i] && k < instructions[i]->operand_count; k++)
            between[instructions[i]->operands[k]->index] |=
                reachable[instructions[i]->operands[k]->index];
    return between;
}

struct neighborhood_sizes order_by_distance(struct nx_arena *arena,
                                            const struct hlo_computation *computation,
                                            const bool *needed, struct pool *pool)
{
    struct nx_arena *scratch = nx_arena_new(arena);
    bool *present =
        nx_copy_array(scratch, needed, computation->instructions.count, sizeof *present);
    for (size_t i = 0; i < pool->count; i++)
        present[pool->items[i]] = true;
    size_t *distance = compute_distances(scratch, computation, needed, present);
    const bool *between = mark_connecting_paths(scratch, computation, needed, present);
    struct neighborhood_sizes found = {0};
    for (size_t i = 0; i < pool->count; i++) {
        size_t *key = &distance[pool->items[i]];
        *key = between[pool->items[i]] ? 0 : *key;
        found.between += *key == 0;
        found.adjacent += *key <= 1;
        found.near += *key <= NEAR_DISTANCE;
    }
    sort_pool(pool, distance);
    nx_arena_free(scratch);
    return found;
}
