/* nxcc-manual: a scheduler runs the body, each rank on its own tile of every operand and result. */
#include "ranks/ranks.h"
#include "reference/reference.h"
#include "run/program.h"

/* The location of one argument or result of one rank. */
struct location {
    size_t offset;
    bool is_in_scratch; /* in the scratch, for a tile that an earlier rank writes too */
};

struct region {
    const struct rt_scheduler *scheduler;
    const struct location *locations; /* by rank, then leaf */
    size_t rank_count, operand_count, leaf_count;
    size_t table, scheduler_memory; /* in the scratch */
};

bool rt_region_run(const void *state, const struct rt_call *call, struct nx_error *error)
{
    const struct region *region = state;
    void **leaves = rt_get_scratch(call, region->table);
    for (size_t i = 0; i < region->rank_count * region->leaf_count; i++) {
        size_t leaf = i % region->leaf_count;
        const void *global = leaf < region->operand_count
                                 ? call->operands[leaf]
                                 : call->results[leaf - region->operand_count];
        leaves[i] = (char *)(region->locations[i].is_in_scratch ? call->scratch : global) +
                    region->locations[i].offset;
    }
    struct rt_call inner = *call;
    inner.scratch = rt_get_scratch(call, region->scheduler_memory);
    return rt_scheduler_run(region->scheduler, leaves, &inner, error);
}

static const int64_t *get_tile_starts(const struct hlo_instruction *instruction,
                                      const struct region *region, size_t leaf)
{
    return hlo_get_ints(instruction, HLO_ATTR_RANK_TILES).items + leaf * region->rank_count;
}

static void locate_operand(const struct hlo_instruction *instruction, const struct region *region,
                           size_t leaf, struct location *locations)
{
    const int64_t *starts = get_tile_starts(instruction, region, leaf);
    for (size_t rank = 0; rank < region->rank_count; rank++)
        locations[rank * region->leaf_count + leaf].offset =
            (size_t)starts[rank] * rt_get_element_bytes(instruction->operands[leaf]->shape);
}

[[nodiscard]] static bool locate_result(struct rt_setup *setup,
                                        const struct hlo_instruction *instruction,
                                        const struct region *region, size_t leaf,
                                        struct location *locations, size_t *scratch_bytes)
{
    const struct hlo_shape *root = instruction->callees[0]->root->shape;
    size_t result_index = leaf - region->operand_count;
    const struct hlo_shape *global = instruction->shape->elements[result_index];
    size_t bytes =
        hlo_get_shape_bytes(root->type == NX_TUPLE ? root->elements[result_index] : root);
    size_t filled = 0;
    const int64_t *starts = get_tile_starts(instruction, region, leaf);
    struct nx_map *written = nx_map_new(setup->arena);
    for (size_t rank = 0; bytes > 0 && rank < region->rank_count; rank++) {
        size_t offset = (size_t)starts[rank] * rt_get_element_bytes(global);
        void **first = nx_map_get_slot(written, &offset, sizeof offset);
        struct location *location = &locations[rank * region->leaf_count + leaf];
        if (offset % bytes != 0)
            return nx_fail(setup->error, "the tiles of its result %zu overlap", result_index);
        *location = *first ? (struct location){rt_reserve_scratch(scratch_bytes, bytes, 1), true}
                           : (struct location){offset, false};
        filled += *first ? 0 : bytes;
        *first = location;
    }
    return filled == hlo_get_shape_bytes(global) ||
           nx_fail(setup->error, "the tiles of its result %zu leave a gap", result_index);
}

bool rt_prepare_region(struct rt_setup *setup, const struct hlo_instruction *instruction,
                       struct rt_kernel *kernel)
{
    struct region *region = NX_NEW(setup->arena, struct region, 1);
    region->rank_count = (size_t)setup->program->ranks.count;
    region->operand_count = instruction->operand_count;
    region->leaf_count = region->operand_count + instruction->shape->element_count;
    size_t count = region->rank_count * region->leaf_count;
    if (hlo_get_ints(instruction, HLO_ATTR_RANK_TILES).count != count)
        return nx_fail(setup->error, "its tiles are not those of %zu ranks", region->rank_count);
    struct location *locations = NX_NEW(setup->arena, struct location, count);
    for (size_t leaf = 0; leaf < region->operand_count; leaf++)
        locate_operand(instruction, region, leaf, locations);
    for (size_t leaf = region->operand_count; leaf < region->leaf_count; leaf++)
        if (!locate_result(setup, instruction, region, leaf, locations, &kernel->scratch_bytes))
            return false;
    const struct rt_routine *body = rt_routine_prepare(setup, instruction->callees[0]);
    if (!body)
        return false;
    region->locations = locations;
    region->scheduler = rt_scheduler_new(setup, body, region->rank_count, true);
    region->table = rt_reserve_scratch(&kernel->scratch_bytes, count, sizeof(void *));
    region->scheduler_memory = rt_reserve_scratch(
        &kernel->scratch_bytes, rt_scheduler_get_scratch_bytes(region->scheduler), 1);
    kernel->state = region;
    return true;
}
