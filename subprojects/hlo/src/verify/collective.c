/* Shape rules of the collectives.
 *
 * Two forms that XLA's verifier rejects are accepted, because Neuron's frameworks emit them: groups
 * that omit some ranks, and a scalar among several operands, which torch-xla uses as an ordering
 * token and which is neither gathered nor scattered. */
#include "rules.h"

#include "base/number.h"
#include "hlo/compound.h"

#include <stdckdint.h>
#include <stdlib.h>

enum resize { SAME_SHAPE, GATHER, SCATTER };

static int compare_integers(const void *a, const void *b)
{
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

/* Checks that ids[first], ids[first + step]... are distinct and in range. */
[[nodiscard]] static bool expect_distinct_ranks(struct verifier *v, const char *name,
                                                struct hlo_ints ids, size_t first, size_t step)
{
    if (ids.count == 0)
        return true;
    struct nx_arena *scratch = nx_arena_new(v->arena);
    int64_t *sorted = NX_NEW(scratch, int64_t, ids.count);
    size_t count = 0;
    for (size_t i = first; i < ids.count; i += step)
        sorted[count++] = ids.items[i];
    qsort(sorted, count, sizeof *sorted, compare_integers);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = expect_range(v, "a rank", sorted[i], 0, INT32_MAX) &&
             (i == 0 || sorted[i] != sorted[i - 1] ||
              nx_fail(v->error, "rank %" PRId64 " is repeated, expected it once", sorted[i]));
    nx_arena_free(scratch);
    return ok || nx_add_error_context(v->error, "%s", name);
}

/* Runs for every opcode, because the writers print these attributes on any instruction. */
bool verify_ranks(struct verifier *v)
{
    struct hlo_ints ids = hlo_get_ints(v->instruction, HLO_ATTR_REPLICA_IDS);
    struct hlo_ints sizes = hlo_get_ints(v->instruction, HLO_ATTR_REPLICA_GROUP_SIZES);
    struct hlo_ints pairs = hlo_get_ints(v->instruction, HLO_ATTR_SOURCE_TARGET_PAIRS);
    size_t total = 0;
    for (size_t i = 0; i < sizes.count; i++) {
        if (!expect_range(v, "the size of a replica group", sizes.items[i], 1, INT32_MAX))
            return false;
        total += (size_t)sizes.items[i];
    }
    return expect_length(v, "replica_groups", ids, total) &&
           expect_distinct_ranks(v, "replica_groups", ids, 0, 1) &&
           expect_length(v, "source_target_pairs", pairs, pairs.count / 2 * 2) &&
           expect_distinct_ranks(v, "sources of source_target_pairs", pairs, 0, 2) &&
           expect_distinct_ranks(v, "targets of source_target_pairs", pairs, 1, 2);
}

/* Returns a divisor of the actual group size: partitions multiply it, and no groups means all
 * ranks. */
static int64_t get_group_size(const struct verifier *v)
{
    struct hlo_ints sizes = hlo_get_ints(v->instruction, HLO_ATTR_REPLICA_GROUP_SIZES);
    return sizes.count > 0 ? sizes.items[0] : 1;
}

/* Checks that `full` is `*shards` copies of `shard_shape`, concatenated along the instruction's
 * dimension. `*shards` is 0 until an operand determines it. */
[[nodiscard]] static bool check_shards(struct verifier *v, struct named_shape full,
                                       struct named_shape shard_shape, int64_t *shards)
{
    size_t axis = 0;
    if (!expect_class(v, full, ELEMENTS) || !expect_class(v, shard_shape, ELEMENTS) ||
        !expect_one_dimension(v, shard_shape.shape->rank, &axis) ||
        !expect_rank(v, full, shard_shape.shape->rank))
        return false;
    struct dims dims = shape_to_dims(shard_shape.shape);
    int64_t shard = dims.items[axis];
    if (*shards == 0 && shard > 0) {
        int64_t groups = full.shape->dims[axis] / shard / get_group_size(v);
        *shards = NX_MAX(groups, 1) * get_group_size(v);
    }
    if (ckd_mul(&dims.items[axis], shard, *shards))
        return fail_unexpected_shape(v, full, "%" PRId64 " shards", *shards);
    return expect_array(v, full, shard_shape.shape->type, dims_to_ints(&dims));
}

/* `outputs` has one array per operand: a tuple, or a single array for a single operand. */
[[nodiscard]] static bool check_outputs(struct verifier *v, struct named_shape outputs,
                                        enum resize resize)
{
    size_t count = v->instruction->operand_count;
    bool is_tuple = count > 1 || outputs.shape->type == NX_TUPLE;
    int64_t shards = 0;
    bool ok = !is_tuple || expect_tuple(v, outputs, count);
    for (size_t i = 0; ok && i < count; i++) {
        struct named_shape input = get_operand(v, i), output = outputs;
        if (is_tuple)
            output = (struct named_shape){outputs.shape->elements[i], "output", (int64_t)i};
        if (resize == SAME_SHAPE || (count > 1 && input.shape->rank == 0))
            ok = expect_shape(v, output, input.shape);
        else
            ok = resize == GATHER ? check_shards(v, output, input, &shards)
                                  : check_shards(v, input, output, &shards);
    }
    return ok;
}

/* The result is (inputs, outputs, context...). */
[[nodiscard]] static bool check_async_start(struct verifier *v, enum resize resize)
{
    bool ok = expect_element(v, get_result(v), 1) &&
              check_outputs(v, get_result_element(v, 0), SAME_SHAPE) &&
              check_outputs(v, get_result_element(v, 1), resize);
    for (size_t i = 2; ok && i < v->instruction->shape->element_count; i++)
        ok = expect_scalar(v, get_result_element(v, i), NX_U32);
    return ok;
}

/* One reducer applies to operands of any types, so only its own types must be consistent. */
[[nodiscard]] static bool check_reducer(struct verifier *v)
{
    struct named_shape root = get_callee_result(v, 0);
    enum nx_type type = root.shape->type;
    return (expect_parameter_count(v, 0, 2) && expect_class(v, root, ELEMENTS) &&
            expect_rank(v, root, 0) && expect_scalar(v, get_callee_parameter(v, 0, 0), type) &&
            expect_scalar(v, get_callee_parameter(v, 0, 1), type)) ||
           add_callee_context(v, 0);
}

bool verify_rank_id(struct verifier *v)
{
    return expect_scalar(v, get_result(v), NX_U32);
}

bool verify_all_reduce(struct verifier *v)
{
    return check_reducer(v) && check_outputs(v, get_result(v), SAME_SHAPE);
}

bool verify_all_gather(struct verifier *v)
{
    return check_outputs(v, get_result(v), GATHER);
}

bool verify_all_gather_start(struct verifier *v)
{
    return check_async_start(v, GATHER);
}

bool verify_reduce_scatter(struct verifier *v)
{
    return check_reducer(v) && check_outputs(v, get_result(v), SCATTER);
}

/* An all-to-all splits one array along a dimension, or takes one operand per rank. */
bool verify_all_to_all(struct verifier *v)
{
    const struct hlo_shape *input = get_operand_shape(v, 0);
    size_t axis = 0;
    if (hlo_get_ints(v->instruction, HLO_ATTR_DIMENSIONS).count > 0) {
        if (!expect_one_dimension(v, input->rank, &axis))
            return false;
        if (input->dims[axis] % get_group_size(v) != 0)
            return fail_unexpected_shape(v, get_operand(v, 0),
                                         "a multiple of %" PRId64 " in dimension %zu",
                                         get_group_size(v), axis);
    }
    return verify_same_shape_collective(v);
}

bool verify_same_shape_collective(struct verifier *v)
{
    return check_outputs(v, get_result(v), SAME_SHAPE);
}

/* The operands of the in-place form are the source, the destination and the start indices in each.
 * The host does not execute that form, so only its result is checked. */
bool verify_permute(struct verifier *v)
{
    if (hlo_is_permute_in_place(v->instruction))
        return expect_operand_count(v, 4) &&
               expect_shape(v, get_result(v), get_operand_shape(v, 1));
    return expect_operand_classes(v, ELEMENTS) && verify_same_shape_collective(v);
}

bool verify_permute_start(struct verifier *v)
{
    if (hlo_is_permute_in_place(v->instruction))
        return expect_operand_count(v, 4) && expect_element(v, get_result(v), 1) &&
               expect_shape(v, get_result_element(v, 1), get_operand_shape(v, 1));
    return expect_operand_classes(v, ELEMENTS) && check_async_start(v, SAME_SHAPE);
}

/* Checks that each rank's `tile` is a contiguous range of `full`, leaf `number` of the region. */
[[nodiscard]] static bool expect_tiles(struct verifier *v, struct named_shape full,
                                       struct named_shape tile, size_t number)
{
    if (!expect_class(v, full, ELEMENTS) ||
        !(expect_array(v, tile, full.shape->type, hlo_get_dims(tile.shape)) ||
          add_callee_context(v, 0)))
        return false;
    struct hlo_ints starts = hlo_get_ints(v->instruction, HLO_ATTR_RANK_TILES);
    size_t ranks =
        starts.count / (v->instruction->operand_count + v->instruction->shape->element_count);
    int64_t last =
        (int64_t)hlo_count_elements(full.shape) - (int64_t)hlo_count_elements(tile.shape);
    for (size_t i = number * ranks; i < (number + 1) * ranks; i++)
        if (!expect_range(v, "the start of a tile", starts.items[i], 0, last))
            return false;
    return true;
}

/* The executor, which knows the number of ranks, checks that their tiles fill each result. */
bool verify_manual(struct verifier *v)
{
    struct named_shape root = get_callee_result(v, 0);
    bool is_tuple = root.shape->type == NX_TUPLE;
    size_t inputs = v->instruction->operand_count,
           outputs = is_tuple ? root.shape->element_count : 1;
    bool ok = (expect_parameter_count(v, 0, inputs) || add_callee_context(v, 0)) &&
              expect_tuple(v, get_result(v), outputs);
    for (size_t k = 0; ok && k < inputs; k++)
        ok = expect_tiles(v, get_operand(v, k), get_callee_parameter(v, 0, k), k);
    for (size_t i = 0; ok && i < outputs; i++) {
        struct named_shape tile =
            is_tuple ? (struct named_shape){root.shape->elements[i], "root element", (int64_t)i}
                     : root;
        ok = expect_tiles(v, get_result_element(v, i), tile, inputs + i);
    }
    return ok;
}
