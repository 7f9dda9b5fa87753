/* Converts between device grids and mesh axes. GSPMD's form names no axes, so they are inferred
 * from how the tile index changes with the device index. */
#include "propagation/propagator.h"

#include <string.h>

/* Strides at which the mesh is split, ascending. Each divides the next. */
struct boundaries {
    int64_t strides[HLO_MAX_MESH_AXES + 1];
    size_t count;
};

/* Ignores a `stride` that is present, or is incompatible with those present. */
static void add_boundary(struct boundaries *boundaries, int64_t stride)
{
    size_t index = 0;
    while (index < boundaries->count && boundaries->strides[index] < stride)
        index++;
    if (index == 0 || index == boundaries->count || boundaries->strides[index] == stride ||
        boundaries->strides[index] % stride != 0 || stride % boundaries->strides[index - 1] != 0)
        return;
    memmove(&boundaries->strides[index + 1], &boundaries->strides[index],
            (boundaries->count++ - index) * sizeof stride);
    boundaries->strides[index] = stride;
}

static int64_t get_tile(const struct mesh *mesh, const struct hlo_tiling *tiling, int64_t position)
{
    return tiling->tiles[mesh->devices ? mesh->devices[position] : position];
}

/* Adds a boundary wherever the tile index stops being linear in the position, or carries into
 * another dimension. */
static void add_tiling_boundaries(const struct mesh *mesh, const struct hlo_tiling *tiling,
                                  struct boundaries *boundaries)
{
    for (int64_t stride = 1, size; stride < mesh->device_count; stride *= size) {
        int64_t step = get_tile(mesh, tiling, stride), tile_stride = 1;
        for (size = 2; size * stride < mesh->device_count; size++)
            if (get_tile(mesh, tiling, size * stride) != size * step)
                break;
        add_boundary(boundaries, stride);
        for (size_t d = tiling->tile_counts.count; step > 0 && d-- > 0;) {
            tile_stride *= tiling->tile_counts.items[d];
            if (tile_stride % step == 0 && tile_stride < step * size)
                add_boundary(boundaries, stride * (tile_stride / step));
        }
    }
}

static void factor_mesh(struct mesh *mesh, struct hlo_ints named_sizes,
                        const struct hlo_tilings *tilings)
{
    struct boundaries boundaries = {{1, mesh->device_count}, 2};
    int64_t stride = 1;
    for (size_t i = named_sizes.count; i-- > 0;)
        if (named_sizes.items[i] > 0 && named_sizes.items[i] <= mesh->device_count / stride)
            add_boundary(&boundaries, stride *= named_sizes.items[i]);
    for (size_t i = 0; i < tilings->count; i++)
        add_tiling_boundaries(mesh, &tilings->items[i], &boundaries);
    mesh->axis_count = mesh->named_axis_ends = 0;
    stride = mesh->device_count;
    for (size_t i = boundaries.count - 1; i-- > 0;) {
        for (int64_t prime = 2; stride > boundaries.strides[i];) {
            if (stride / boundaries.strides[i] % prime != 0) {
                prime++;
                continue;
            }
            mesh->sizes[mesh->axis_count] = prime;
            stride /= prime;
            if (stride == boundaries.strides[i])
                mesh->named_axis_ends |= 1U << mesh->axis_count;
            mesh->strides[mesh->axis_count++] = stride;
        }
    }
}

/* Returns false if no partition of `mesh` assigns the tiles as `tiling` does. */
[[nodiscard]] static bool match_partition(const struct mesh *mesh, const struct hlo_tiling *tiling,
                                          struct hlo_partition *partition)
{
    *partition = (struct hlo_partition){};
    int64_t tile_stride = hlo_count_tiles(tiling);
    for (size_t d = 0; d < tiling->tile_counts.count; d++) {
        for (int64_t remaining = tiling->tile_counts.items[d]; remaining > 1;) {
            size_t axis = 0;
            while (axis < mesh->axis_count &&
                   get_tile(mesh, tiling, mesh->strides[axis]) * mesh->sizes[axis] != tile_stride)
                axis++;
            if (axis == mesh->axis_count || remaining % mesh->sizes[axis] != 0)
                return false;
            remaining /= mesh->sizes[axis];
            tile_stride /= mesh->sizes[axis];
            partition->axes[partition->count] = (uint8_t)axis;
            partition->dims[partition->count++] = (uint8_t)d;
        }
    }
    for (int64_t position = 0; position < mesh->device_count; position++) {
        int64_t tile = 0;
        for (size_t i = 0; i < partition->count; i++) {
            size_t axis = partition->axes[i];
            tile = tile * mesh->sizes[axis] + position / mesh->strides[axis] % mesh->sizes[axis];
        }
        if (tile != get_tile(mesh, tiling, position))
            return false;
    }
    return true;
}

struct mesh hlo_infer_mesh(struct nx_arena *arena, const struct hlo_module *module,
                           int64_t device_count, const struct hlo_tilings *tilings)
{
    struct mesh mesh = {.device_count = device_count};
    factor_mesh(&mesh, hlo_get_mesh_axis_sizes(arena, module), tilings);
    if (tilings->count == 0 || match_partition(&mesh, tilings->items, &(struct hlo_partition){}))
        return mesh;
    /* The mesh has a custom device order: use that of the first tiling. */
    const struct hlo_tiling *first = tilings->items;
    int64_t *devices = NX_NEW(arena, int64_t, (size_t)device_count);
    int64_t copy_count = device_count / hlo_count_tiles(first);
    for (int64_t device = 0; device < device_count; device++)
        devices[first->tiles[device] * copy_count + first->copies[device]] = device;
    mesh.devices = devices;
    factor_mesh(&mesh, (struct hlo_ints){}, tilings);
    return mesh;
}

struct hlo_partition hlo_tiling_to_partition(const struct mesh *mesh,
                                             const struct hlo_tiling *tiling)
{
    struct hlo_partition partition = {};
    if (!tiling->tiles || match_partition(mesh, tiling, &partition))
        return partition;
    partition = (struct hlo_partition){};
    uint32_t used_axes = 0;
    for (size_t d = 0; d < tiling->tile_counts.count; d++) {
        int64_t remaining = tiling->tile_counts.items[d];
        for (size_t axis = 0; axis < mesh->axis_count; axis++) {
            if (used_axes >> axis & 1 || remaining % mesh->sizes[axis] != 0)
                continue;
            remaining /= mesh->sizes[axis];
            used_axes |= 1U << axis;
            partition.axes[partition.count] = (uint8_t)axis;
            partition.dims[partition.count++] = (uint8_t)d;
        }
    }
    return partition;
}

struct hlo_sharding hlo_partition_to_sharding(struct nx_arena *arena, const struct mesh *mesh,
                                              const struct hlo_partition *partition, size_t rank)
{
    static const int64_t replicated = HLO_SHARDING_REPLICATED;
    if (partition->count == 0)
        return (struct hlo_sharding){.kind = HLO_SHARDING_REPLICATED};
    int64_t *grid = NX_NEW(arena, int64_t, rank + 1);
    int64_t *permutation = NX_NEW(arena, int64_t, mesh->axis_count);
    for (size_t d = 0; d <= rank; d++)
        grid[d] = 1;
    size_t count = 0;
    for (; count < partition->count; count++) {
        grid[partition->dims[count]] *= mesh->sizes[partition->axes[count]];
        permutation[count] = partition->axes[count];
    }
    uint32_t used_axes = hlo_get_axis_mask(partition->axes, partition->count);
    for (size_t axis = 0; axis < mesh->axis_count; axis++) {
        if (used_axes >> axis & 1)
            continue;
        grid[rank] *= mesh->sizes[axis];
        permutation[count++] = (int64_t)axis;
    }
    size_t device_count = (size_t)mesh->device_count, has_replicas = grid[rank] > 1;
    struct hlo_device_order order = {
        {nx_copy_array(arena, mesh->sizes, count, sizeof *mesh->sizes), count},
        {permutation, count},
        {mesh->devices, mesh->devices ? device_count : 0}};
    if (mesh->devices)
        order = (struct hlo_device_order){
            .ids = {hlo_expand_device_ids(arena, &order, mesh->device_count), device_count}};
    return (struct hlo_sharding){.kind = HLO_SHARDING_TILED,
                                 .grid = {grid, rank + has_replicas},
                                 .last_kinds = {&replicated, has_replicas},
                                 .devices = order};
}
