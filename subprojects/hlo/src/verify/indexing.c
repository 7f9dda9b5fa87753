/* Rules of gather and scatter. Both pair an operand and an array of index vectors with a third
 * array, gather's result or scatter's updates, which holds one window for each index vector. */
#include "rules.h"

/* The opcode-specific names of the attributes that gather and scatter share. */
struct attribute_names {
    const char *window, *collapsed, *map, *operand_batching, *indices_batching;
};

struct indexing {
    struct dims batch; /* the dimensions of the indices, without index_vector_dim */
    dim_set window;    /* of the third array */
    dim_set dropped;   /* of the operand: collapsed or batching, so not in a window */
    size_t rank;       /* of the third array */
};

[[nodiscard]] static bool check_batching(struct verifier *v, const struct attribute_names *names,
                                         struct named_shape indices, size_t vector_dim,
                                         dim_set *batching)
{
    struct hlo_ints operand_dims = hlo_get_ints(v->instruction, HLO_ATTR_OPERAND_BATCHING_DIMS);
    struct hlo_ints indices_dims = hlo_get_ints(v->instruction, HLO_ATTR_INDICES_BATCHING_DIMS);
    dim_set used = (dim_set)1 << vector_dim;
    bool ok =
        expect_length(v, names->indices_batching, indices_dims, operand_dims.count) &&
        expect_dimensions(v, names->operand_batching, operand_dims, get_operand_shape(v, 0)->rank,
                          batching) &&
        expect_dimensions(v, names->indices_batching, indices_dims, indices.shape->rank, &used);
    for (size_t i = 0; ok && i < operand_dims.count; i++)
        ok = expect_same_size(v, indices, indices_dims.items[i], get_operand(v, 0),
                              operand_dims.items[i]);
    return ok;
}

[[nodiscard]] static bool check_indexing(struct verifier *v, const struct attribute_names *names,
                                         struct named_shape indices, struct indexing *out)
{
    size_t rank = get_operand_shape(v, 0)->rank;
    int64_t vector_dim = hlo_get_int(v->instruction, HLO_ATTR_INDEX_VECTOR_DIM);
    dim_set batching = 0;
    if (!expect_class(v, indices, INTEGERS) ||
        !expect_range(v, "index_vector_dim", vector_dim, 0, (int64_t)indices.shape->rank) ||
        !check_batching(v, names, indices, (size_t)vector_dim, &batching))
        return false;

    /* An index_vector_dim equal to the rank means implicit vectors of one index. */
    bool implicit = (size_t)vector_dim == indices.shape->rank;
    size_t vector_size = implicit ? 1 : (size_t)indices.shape->dims[vector_dim];
    struct hlo_ints map = hlo_get_ints(v->instruction, HLO_ATTR_INDEX_MAP);
    struct hlo_ints collapsed = hlo_get_ints(v->instruction, HLO_ATTR_COLLAPSED_DIMS);
    *out = (struct indexing){.dropped = batching};
    if (!expect_length(v, names->map, map, vector_size) ||
        !expect_dimensions(v, names->map, map, rank, &(dim_set){batching}) ||
        !expect_dimensions(v, names->collapsed, collapsed, rank, &out->dropped) ||
        !expect_ascending(v, names->collapsed, collapsed))
        return false;

    struct hlo_ints window = hlo_get_ints(v->instruction, HLO_ATTR_WINDOW_DIMS);
    append_other_dimensions(&out->batch, indices.shape, (dim_set)1 << vector_dim);
    out->rank = out->batch.count + window.count;
    return expect_length(v, names->window, window,
                         rank - (size_t)__builtin_popcountll(out->dropped)) &&
           expect_dimensions(v, names->window, window, out->rank, &out->window) &&
           expect_ascending(v, names->window, window);
}

/* Returns the dimensions of the third array. `sizes` is the window size per operand dimension. */
static struct dims interleave_window_dims(const struct indexing *indexing, const int64_t *sizes)
{
    struct dims dims = {0};
    size_t next_batch = 0, next_size = 0;
    for (size_t d = 0; d < indexing->rank; d++) {
        if (!contains_dimension(indexing->window, d)) {
            append_dimension(&dims, indexing->batch.items[next_batch++]);
            continue;
        }
        while (contains_dimension(indexing->dropped, next_size))
            next_size++;
        append_dimension(&dims, sizes[next_size++]);
    }
    return dims;
}

bool verify_gather(struct verifier *v)
{
    static const struct attribute_names names = {"offset_dims", "collapsed_slice_dims",
                                                 "start_index_map", "operand_batching_dims",
                                                 "start_indices_batching_dims"};
    struct hlo_ints sizes = hlo_get_ints(v->instruction, HLO_ATTR_SLICE_SIZES);
    struct indexing indexing;
    if (!check_indexing(v, &names, get_operand(v, 1), &indexing) ||
        !expect_within_operand(v, "slice_sizes", sizes))
        return false;
    for (size_t d = 0; d < sizes.count; d++)
        if (contains_dimension(indexing.dropped, d) &&
            !expect_range(v, "the size", sizes.items[d], 0, 1))
            return nx_add_error_context(v->error, "collapsed dimension %zu of slice_sizes", d);
    struct dims dims = interleave_window_dims(&indexing, sizes.items);
    return expect_results(v, 1, dims_to_ints(&dims));
}

/* Returns the window sizes of a scatter, which the shape of `updates` determines. */
static struct dims get_update_window(struct verifier *v, const struct indexing *indexing,
                                     const struct hlo_shape *updates)
{
    const int64_t *next = hlo_get_ints(v->instruction, HLO_ATTR_WINDOW_DIMS).items;
    struct dims sizes = shape_to_dims(get_operand_shape(v, 0));
    for (size_t d = 0; d < sizes.count; d++)
        sizes.items[d] = contains_dimension(indexing->dropped, d) ? 0 : updates->dims[*next++];
    return sizes;
}

/* The operands are N arrays, the indices, and N updates. */
bool verify_scatter(struct verifier *v)
{
    static const struct attribute_names names = {
        "update_window_dims", "inserted_window_dims", "scatter_dims_to_operand_dims",
        "input_batching_dims", "scatter_indices_batching_dims"};
    size_t count = v->instruction->operand_count / 2;
    struct hlo_ints input_dims = hlo_get_dims(get_operand_shape(v, 0));
    struct indexing indexing;
    if (!expect_min_operands(v, 3) || !expect_operand_count(v, 2 * count + 1) ||
        !expect_operand_dims(v, 0, count, input_dims) ||
        !check_indexing(v, &names, get_operand(v, count), &indexing) ||
        !expect_rank(v, get_operand(v, count + 1), indexing.rank))
        return false;

    struct dims sizes = get_update_window(v, &indexing, get_operand_shape(v, count + 1));
    struct dims dims = interleave_window_dims(&indexing, sizes.items);
    bool ok = expect_within_operand(v, "the update window", dims_to_ints(&sizes));
    for (size_t i = 0; ok && i < count; i++) {
        struct named_shape updates = get_operand(v, count + 1 + i);
        enum nx_type type = get_operand_shape(v, i)->type;
        if (nx_is_float(type) && nx_is_float(updates.shape->type)) /* see hlo_is_mixed_scatter() */
            type = updates.shape->type;
        ok = expect_array(v, updates, type, dims_to_ints(&dims));
    }
    return ok && expect_combiner(v, 0, count) && expect_results(v, count, input_dims);
}
