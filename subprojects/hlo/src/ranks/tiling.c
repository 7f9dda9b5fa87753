/* Converts a GSPMD sharding to a tiling. */
#include "base/number.h"
#include "hlo/frontend.h"
#include "hlo/sharding.h"

/* Returns the product of `factors`, or 0 if a factor is not positive or it exceeds
 * HLO_MAX_RANKS. */
static int64_t compute_rank_product(struct hlo_ints factors)
{
    int64_t product = 1;
    for (size_t i = 0; i < factors.count; i++) {
        if (factors.items[i] < 1 || factors.items[i] > HLO_MAX_RANKS / product)
            return 0;
        product *= factors.items[i];
    }
    return product;
}

int64_t hlo_count_tiles(const struct hlo_tiling *tiling)
{
    return compute_rank_product(tiling->tile_counts);
}

/* Returns false unless each rank occurs exactly once in the grid. */
[[nodiscard]] static bool assign_tiles(struct nx_arena *arena, const struct hlo_sharding *sharding,
                                       struct hlo_tiling *tiling)
{
    int64_t count = tiling->rank_count, copy_count = count / NX_MAX(hlo_count_tiles(tiling), 1);
    const int64_t *ranks = hlo_expand_device_ids(arena, &sharding->devices, count);
    if (!ranks)
        return false;
    int64_t *tiles = NX_NEW(arena, int64_t, (size_t)count),
            *copies = NX_NEW(arena, int64_t, (size_t)count);
    bool *is_assigned = NX_NEW(arena, bool, (size_t)count);
    for (int64_t grid_index = 0; grid_index < count; grid_index++) {
        int64_t rank = ranks[grid_index];
        if (rank < 0 || rank >= count || is_assigned[rank])
            return false;
        is_assigned[rank] = true;
        tiles[rank] = grid_index / copy_count;
        copies[rank] = grid_index % copy_count;
    }
    tiling->tiles = tiles;
    tiling->copies = copies;
    return true;
}

/* Returns the partial sum of each rank: its replica index, restricted to the unreduced axes. */
static const int64_t *assign_partial_sums(struct nx_arena *arena,
                                          const struct hlo_sharding *sharding,
                                          const struct hlo_tiling *tiling)
{
    int64_t *partial_sums = NX_NEW(arena, int64_t, (size_t)tiling->rank_count);
    for (int64_t rank = 0; rank < tiling->rank_count; rank++) {
        int64_t copy = tiling->copies[rank], stride = 1;
        for (size_t i = sharding->last_kinds.count; i-- > 0;) {
            int64_t size = sharding->grid.items[tiling->tile_counts.count + i];
            if (sharding->last_kinds.items[i] == HLO_SHARDING_UNREDUCED) {
                partial_sums[rank] += copy % size * stride;
                stride *= size;
            }
            copy /= size;
        }
    }
    return partial_sums;
}

struct hlo_tiling hlo_sharding_to_tiling(struct nx_arena *arena,
                                         const struct hlo_sharding *sharding, bool with_tiles)
{
    struct hlo_ints grid = sharding->grid, last = sharding->last_kinds;
    if (sharding->kind != HLO_SHARDING_TILED)
        return (struct hlo_tiling){.is_known = sharding->kind == HLO_SHARDING_REPLICATED ||
                                               sharding->kind == HLO_SHARDING_MAXIMAL};
    if (last.count > grid.count || compute_rank_product(grid) == 0)
        return (struct hlo_tiling){0};
    struct hlo_tiling tiling = {.is_known = true,
                                .tile_counts = {grid.items, grid.count - last.count},
                                .rank_count = compute_rank_product(grid)};
    if (with_tiles)
        tiling.is_known &= assign_tiles(arena, sharding, &tiling);
    if (tiling.copies && hlo_ints_find(last, HLO_SHARDING_UNREDUCED) >= 0)
        tiling.partial_sums = assign_partial_sums(arena, sharding, &tiling);
    return tiling;
}

struct hlo_tilings hlo_get_tilings(struct nx_arena *arena, const struct hlo_module *module,
                                   const struct hlo_instruction *instruction, bool with_tiles)
{
    struct hlo_tilings tilings = {0};
    struct nx_bytes text = hlo_get_bytes(instruction, HLO_ATTR_SHARDING);
    /* Only Shardy's form can mark a dimension as open. */
    const char *shardy = hlo_get_frontend_attribute(instruction, "xla.sdy.sharding");
    if (shardy && !with_tiles)
        tilings = hlo_parse_shardy_tilings(arena, module, shardy, nullptr);
    struct hlo_sharding sharding;
    if (tilings.count > 0 || text.size == 0 || !hlo_parse_sharding(arena, text, &sharding))
        return tilings;
    if (sharding.kind != HLO_SHARDING_TUPLE)
        NX_PUSH(arena, &tilings, hlo_sharding_to_tiling(arena, &sharding, with_tiles));
    for (size_t i = 0; i < sharding.leaves.count; i++)
        NX_PUSH(arena, &tilings,
                hlo_sharding_to_tiling(arena, &sharding.leaves.items[i], with_tiles));
    return tilings;
}

bool hlo_has_sharding(const struct hlo_instruction *instruction)
{
    return hlo_get_bytes(instruction, HLO_ATTR_SHARDING).size > 0 ||
           hlo_get_frontend_attribute(instruction, "xla.sdy.sharding");
}

static bool is_identity_call_to(const struct hlo_instruction *instruction, const char *target)
{
    return instruction->opcode == HLO_CUSTOM_CALL && instruction->operand_count == 1 &&
           strcmp(hlo_get_string(instruction, HLO_ATTR_CUSTOM_CALL_TARGET), target) == 0 &&
           hlo_shape_equal(instruction->shape, instruction->operands[0]->shape);
}

bool hlo_is_sharding_constraint(const struct hlo_instruction *instruction)
{
    return is_identity_call_to(instruction, "Sharding");
}

bool hlo_is_result_sharding(const struct hlo_instruction *instruction)
{
    return is_identity_call_to(instruction, "xla.sdy.FuncResultSharding");
}
