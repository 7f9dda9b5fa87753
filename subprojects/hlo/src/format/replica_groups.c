/* Expands iota and mesh replica groups to explicit ids. A few bytes can describe any number of
 * ranks, so the limits are checked before any allocation. */
#include "format/replica_groups.h"

#include <inttypes.h>

/* Returns the product of `factors`, or 0 if a factor is not positive or it exceeds
 * HLO_MAX_RANKS. */
static int64_t compute_bounded_product(struct hlo_ints factors)
{
    int64_t product = 1;
    for (size_t i = 0; i < factors.count; i++) {
        if (factors.items[i] < 1 || factors.items[i] > HLO_MAX_RANKS / product)
            return 0;
        product *= factors.items[i];
    }
    return product;
}

bool hlo_check_arrangement(const struct hlo_device_order *ranks, int64_t total,
                           struct nx_error *error)
{
    bool valid = ranks->dims.count <= HLO_MAX_RANK &&
                 compute_bounded_product(ranks->dims) == total &&
                 (ranks->ids.count == 0 || ranks->ids.count == (size_t)total);
    if (!valid)
        return nx_fail(error, "expected the replica groups to arrange their %" PRId64 " ranks",
                       total);
    valid = ranks->permutation.count == 0 || ranks->permutation.count == ranks->dims.count;
    for (size_t i = 0; valid && i < ranks->permutation.count; i++)
        valid = hlo_ints_find(ranks->permutation, (int64_t)i) >= 0;
    return valid || nx_fail(error, "expected the replica groups to use each of their %zu axes once",
                            ranks->dims.count);
}

static int64_t *list_ids(struct nx_arena *arena, const struct hlo_device_order *ranks, size_t total)
{
    int64_t strides[HLO_MAX_RANK], *ids = NX_NEW(arena, int64_t, total);
    hlo_compute_strides(&(struct hlo_shape){.rank = ranks->dims.count, .dims = ranks->dims.items},
                        strides);
    size_t count = 1;
    for (size_t i = ranks->dims.count; i-- > 0;) {
        size_t axis = ranks->permutation.count ? (size_t)ranks->permutation.items[i] : i;
        size_t block = count;
        for (; count < block * (size_t)ranks->dims.items[axis]; count++)
            ids[count] = ids[count - block] + strides[axis];
    }
    for (size_t i = 0; i < ranks->ids.count; i++)
        ids[i] = ranks->ids.items[ids[i]];
    return ids;
}

const int64_t *hlo_expand_device_ids(struct nx_arena *arena, const struct hlo_device_order *ranks,
                                     int64_t total)
{
    struct nx_error unused;
    if (ranks->dims.count == 0)
        return total > 0 && ranks->ids.count == (size_t)total ? ranks->ids.items : nullptr;
    bool is_valid = total > 0 && hlo_check_arrangement(ranks, total, &unused);
    return is_valid ? list_ids(arena, ranks, (size_t)total) : nullptr;
}

bool hlo_set_iota_groups(struct nx_arena *arena, struct hlo_instruction *instruction,
                         const struct hlo_iota_groups *groups, size_t *expanded_count,
                         struct nx_error *error)
{
    size_t total =
        (size_t)compute_bounded_product(HLO_INTS(groups->group_count, groups->group_size));
    if (total == 0)
        return nx_fail(error,
                       "expected replica groups over 1 to %d ranks, which is the limit, found "
                       "%" PRId64 " groups of %" PRId64,
                       HLO_MAX_RANKS, groups->group_count, groups->group_size);
    if (!hlo_check_arrangement(&groups->ranks, (int64_t)total, error))
        return false;
    size_t group_count = (size_t)groups->group_count;
    *expanded_count += total + group_count;
    if (*expanded_count > HLO_MAX_EXPANDED_RANKS)
        return nx_fail(error, "the replica groups expand to more than %d entries, the limit",
                       HLO_MAX_EXPANDED_RANKS);

    struct nx_arena *scratch = nx_arena_new(arena);
    int64_t *values = list_ids(scratch, &groups->ranks, total);
    hlo_set_ints(arena, instruction, HLO_ATTR_REPLICA_IDS, (struct hlo_ints){values, total});
    for (size_t i = 0; i < group_count; i++)
        values[i] = groups->group_size;
    hlo_set_ints(arena, instruction, HLO_ATTR_REPLICA_GROUP_SIZES,
                 (struct hlo_ints){values, group_count});
    nx_arena_free(scratch);
    return true;
}

/* A mesh whose axes are split so that each span is a separate dimension. */
struct split_mesh {
    int64_t dims[HLO_MAX_RANK];
    int64_t span_dims[HLO_MAX_RANK]; /* the dimension of each span */
    size_t rank, assigned_span_count;
};

[[nodiscard]] static bool add_dimension(struct split_mesh *split, int64_t size)
{
    if (split->rank == HLO_MAX_RANK)
        return false;
    split->dims[split->rank++] = size;
    return true;
}

/* Returns the index of the outermost unassigned span of `axis`, or -1. */
static int find_next_span(const struct hlo_mesh_groups *mesh, const struct split_mesh *split,
                          size_t axis)
{
    int next = -1;
    for (size_t i = 0; i < mesh->spans.count; i++)
        if (mesh->spans.items[i].axis == (int64_t)axis && split->span_dims[i] < 0 &&
            (next < 0 || mesh->spans.items[i].pre_size < mesh->spans.items[next].pre_size))
            next = (int)i;
    return next;
}

[[nodiscard]] static bool split_axis(const struct hlo_mesh_groups *mesh, struct split_mesh *split,
                                     size_t axis)
{
    int64_t axis_size = mesh->axis_sizes.items[axis], covered_size = 1;
    for (int i; (i = find_next_span(mesh, split, axis)) >= 0; split->assigned_span_count++) {
        struct hlo_mesh_span span = mesh->spans.items[i];
        if (span.size == 0)
            span = (struct hlo_mesh_span){.pre_size = 1, .size = axis_size};
        int64_t end = compute_bounded_product(HLO_INTS(span.pre_size, span.size));
        if (end == 0 || span.pre_size % covered_size != 0 || axis_size % end != 0)
            return false;
        if (span.pre_size > covered_size && !add_dimension(split, span.pre_size / covered_size))
            return false;
        split->span_dims[i] = (int64_t)split->rank;
        if (!add_dimension(split, span.size))
            return false;
        covered_size = end;
    }
    return covered_size == axis_size || add_dimension(split, axis_size / covered_size);
}

bool hlo_set_mesh_groups(struct nx_arena *arena, struct hlo_instruction *instruction,
                         const struct hlo_mesh_groups *mesh, size_t *expanded_count,
                         struct nx_error *error)
{
    int64_t total = compute_bounded_product(mesh->axis_sizes);
    if (total == 0)
        return nx_fail(error, "expected a mesh of 1 to %d ranks, which is the limit",
                       HLO_MAX_RANKS);
    struct split_mesh split = {0};
    for (size_t i = 0; i < HLO_MAX_RANK; i++)
        split.span_dims[i] = -1;
    bool valid = mesh->spans.count <= HLO_MAX_RANK;
    for (size_t axis = 0; valid && axis < mesh->axis_sizes.count; axis++)
        valid = split_axis(mesh, &split, axis);
    if (!valid || split.assigned_span_count != mesh->spans.count)
        return nx_fail(error, "expected the replica groups to name separate axes of their mesh");

    /* A group extends along the spans, so their dimensions become the innermost. */
    struct hlo_ints span_dims = {split.span_dims, mesh->spans.count};
    int64_t permutation[HLO_MAX_RANK], group_size = 1;
    size_t count = 0;
    for (int64_t i = 0; i < (int64_t)split.rank; i++)
        if (hlo_ints_find(span_dims, i) < 0)
            permutation[count++] = i;
    for (size_t i = 0; i < span_dims.count; i++) {
        permutation[count++] = span_dims.items[i];
        group_size *= split.dims[span_dims.items[i]];
    }
    struct hlo_iota_groups groups = {
        total / group_size,
        group_size,
        {{split.dims, split.rank}, {permutation, count}, mesh->devices.ids}};
    bool has_device_order = mesh->devices.dims.count > 0;
    if (has_device_order && !hlo_check_arrangement(&mesh->devices, total, error))
        return false;
    struct nx_arena *scratch = nx_arena_new(arena);
    if (has_device_order)
        groups.ranks.ids =
            (struct hlo_ints){list_ids(scratch, &mesh->devices, (size_t)total), (size_t)total};
    bool succeeded = hlo_set_iota_groups(arena, instruction, &groups, expanded_count, error);
    nx_arena_free(scratch);
    return succeeded;
}
