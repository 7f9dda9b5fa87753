/* Maps the ids that a collective lists to the participating ranks, by StableHLO's four modes. */
#include "ranks/groups.h"

#include "base/number.h"
#include "hlo/ranks.h"

#include <inttypes.h>

/* In copy c of its group, listed id i maps to the `width` ranks that start at i * id_stride + c *
 * copy_stride. */
struct mode {
    const char *id_kind;
    int64_t ids, copy_count, width;
    int64_t id_stride, copy_stride;
};

static bool is_permute(const struct hlo_instruction *collective)
{
    return collective->opcode == HLO_COLLECTIVE_PERMUTE ||
           collective->opcode == HLO_COLLECTIVE_PERMUTE_START;
}

static bool is_gather(const struct hlo_instruction *collective)
{
    return collective->opcode == HLO_ALL_GATHER || collective->opcode == HLO_ALL_GATHER_START;
}

static bool has_global_ids_flag(const struct hlo_instruction *collective)
{
    enum hlo_opcode opcode = collective->opcode;
    return is_gather(collective) || opcode == HLO_ALL_REDUCE || opcode == HLO_ALL_REDUCE_START ||
           opcode == HLO_REDUCE_SCATTER;
}

bool hlo_can_omit_ranks(const struct hlo_instruction *collective)
{
    return is_permute(collective) || collective->opcode == HLO_COLLECTIVE_BROADCAST;
}

bool hlo_spans_all_ranks(const struct hlo_instruction *collective)
{
    size_t id_count = hlo_get_ints(collective, HLO_ATTR_REPLICA_IDS).count;
    bool joins_partitions = has_global_ids_flag(collective) &&
                            hlo_get_int(collective, HLO_ATTR_CHANNEL_ID) > 0 &&
                            !hlo_get_int(collective, HLO_ATTR_USE_GLOBAL_DEVICE_IDS);
    return !is_permute(collective) && (id_count == 0 || (id_count == 1 && joins_partitions));
}

static struct mode get_group_mode(struct hlo_ranks ranks, const struct hlo_instruction *collective)
{
    bool has_channel = hlo_get_int(collective, HLO_ATTR_CHANNEL_ID) > 0;
    bool has_flag = has_global_ids_flag(collective);
    int64_t partitions = ranks.partitions;
    if (partitions == 0 || (has_flag && hlo_get_int(collective, HLO_ATTR_USE_GLOBAL_DEVICE_IDS)))
        return (struct mode){"rank", ranks.count, 1, 1, 1, 0};
    int64_t replicas = ranks.count / partitions;
    if (!has_channel)
        return (struct mode){"replica", replicas, partitions, 1, partitions, 1};
    if (has_flag)
        return (struct mode){"replica", replicas, 1, partitions, partitions, 0};
    return (struct mode){"partition", partitions, replicas, 1, 1, partitions};
}

/* The groups as listed in the instruction. If `ids` is empty, one group contains all ids. */
struct listed_groups {
    struct hlo_ints ids, sizes;
    size_t count;
    int64_t default_size; /* used if `sizes` is empty */
};

static struct listed_groups get_listed_groups(struct mode mode,
                                              const struct hlo_instruction *collective)
{
    if (is_permute(collective)) {
        struct hlo_ints pairs = hlo_get_ints(collective, HLO_ATTR_SOURCE_TARGET_PAIRS);
        return (struct listed_groups){.ids = pairs, .count = pairs.count / 2, .default_size = 2};
    }
    struct hlo_ints sizes = hlo_get_ints(collective, HLO_ATTR_REPLICA_GROUP_SIZES);
    return (struct listed_groups){hlo_get_ints(collective, HLO_ATTR_REPLICA_IDS), sizes,
                                  NX_MAX(sizes.count, 1), mode.ids};
}

static int64_t get_listed_size(const struct listed_groups *listed_groups, size_t group)
{
    return listed_groups->sizes.count ? listed_groups->sizes.items[group]
                                      : listed_groups->default_size;
}

struct hlo_group_count hlo_count_groups(struct hlo_ranks ranks,
                                        const struct hlo_instruction *collective)
{
    struct mode mode = get_group_mode(ranks, collective);
    struct listed_groups listed_groups = get_listed_groups(mode, collective);
    struct hlo_group_count count = {(int64_t)listed_groups.count * mode.copy_count, 0};
    for (size_t g = 0; g < listed_groups.count; g++)
        count.size = NX_MAX(count.size, get_listed_size(&listed_groups, g) * mode.width);
    return count;
}

static bool is_tuple_all_to_all(const struct hlo_instruction *collective)
{
    return collective->opcode == HLO_ALL_TO_ALL &&
           hlo_get_ints(collective, HLO_ATTR_DIMENSIONS).count == 0;
}

bool hlo_is_ordering_token(const struct hlo_instruction *collective, size_t operand)
{
    bool is_scalar =
        collective->operand_count > 1 && collective->operands[operand]->shape->rank == 0;
    if (is_tuple_all_to_all(collective))
        return is_scalar && collective->operands[0]->shape->rank > 0 &&
               operand + 1 == collective->operand_count;
    return is_scalar && (is_gather(collective) || collective->opcode == HLO_REDUCE_SCATTER ||
                         collective->opcode == HLO_ALL_TO_ALL);
}

int64_t hlo_infer_group_size(const struct hlo_instruction *collective)
{
    size_t count = collective->operand_count;
    if (is_tuple_all_to_all(collective) && count > 0)
        return (int64_t)(count - hlo_is_ordering_token(collective, count - 1));
    if (!is_gather(collective) && collective->opcode != HLO_REDUCE_SCATTER)
        return 0;
    const struct hlo_shape *results = collective->shape;
    if (collective->opcode == HLO_ALL_GATHER_START)
        results = results->elements[1];
    for (size_t k = 0; k < count; k++) {
        size_t input_size = hlo_count_elements(collective->operands[k]->shape);
        size_t output_size =
            hlo_count_elements(results->type == NX_TUPLE ? results->elements[k] : results);
        if (input_size > 0 && output_size > 0 && !hlo_is_ordering_token(collective, k))
            return (int64_t)(NX_MAX(input_size, output_size) / NX_MIN(input_size, output_size));
    }
    return 0;
}

static bool can_split_evenly(const struct hlo_instruction *collective, int64_t size)
{
    struct hlo_ints axis = hlo_get_ints(collective, HLO_ATTR_DIMENSIONS);
    for (size_t k = 0; k < collective->operand_count; k++) {
        const struct hlo_shape *shape = collective->operands[k]->shape;
        bool is_divisible = axis.count == 0 ? hlo_shape_equal(shape, collective->operands[0]->shape)
                                            : (size_t)axis.items[0] < shape->rank &&
                                                  shape->dims[axis.items[0]] % size == 0;
        if (!is_divisible && !hlo_is_ordering_token(collective, k))
            return false;
    }
    return true;
}

[[nodiscard]] static bool check_group_sizes(struct mode mode,
                                            const struct listed_groups *listed_groups,
                                            const struct hlo_instruction *collective,
                                            struct nx_error *error)
{
    int64_t expected_size = hlo_infer_group_size(collective), checked_size = 0;
    for (size_t g = 0; g < listed_groups->count; g++) {
        int64_t size = get_listed_size(listed_groups, g) * mode.width;
        if (expected_size > 0 && size != expected_size)
            return nx_fail(
                error, "its shapes are for groups of %" PRId64 " ranks, but it has one of %" PRId64,
                expected_size, size);
        if (collective->opcode == HLO_ALL_TO_ALL && size != checked_size &&
            !can_split_evenly(collective, size))
            return nx_fail(error,
                           "its operands cannot be split evenly for a group of %" PRId64 " ranks",
                           size);
        checked_size = size;
    }
    return true;
}

/* Returns the smallest id not in `ids`. They are distinct, so it is at most `ids.count`. */
static int64_t find_first_missing_id(struct hlo_ints ids)
{
    int64_t low = 0, high = (int64_t)ids.count;
    while (low < high) {
        int64_t middle = low + (high - low) / 2, up_to_middle = 0;
        for (size_t i = 0; i < ids.count; i++)
            up_to_middle += ids.items[i] <= middle;
        if (up_to_middle <= middle)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

enum hlo_group_status hlo_validate_groups(struct hlo_ranks ranks,
                                          const struct hlo_instruction *collective,
                                          struct nx_error *error)
{
    struct mode mode = get_group_mode(ranks, collective);
    struct listed_groups listed_groups = get_listed_groups(mode, collective);
    for (size_t i = 0; i < listed_groups.ids.count; i++) {
        if (listed_groups.ids.items[i] < mode.ids)
            continue;
        nx_fail(error, "it names %s %" PRId64 ", but the model has only %" PRId64 " %s%s",
                mode.id_kind, listed_groups.ids.items[i], mode.ids, mode.id_kind,
                mode.ids == 1 ? "" : "s");
        nx_set_hint(error, "correct the groups, or the number of ranks in the file or in --ranks");
        return HLO_GROUPS_RANK_OUT_OF_RANGE;
    }
    if (!check_group_sizes(mode, &listed_groups, collective, error)) {
        nx_set_hint(error, "correct the groups or the shapes, or the number of ranks in --ranks");
        return HLO_GROUPS_SHAPE_MISMATCH;
    }
    if (hlo_can_omit_ranks(collective) || listed_groups.ids.count == 0 ||
        (int64_t)listed_groups.ids.count == mode.ids)
        return HLO_GROUPS_VALID;
    nx_fail(error,
            "%s %" PRId64 " of %" PRId64 " is in none of its groups, as when a module lists only "
            "its own group, or is one stage of a pipeline",
            mode.id_kind, find_first_missing_id(listed_groups.ids), mode.ids);
    nx_set_hint(error, "the host runs one module on all ranks: list every group, or compile with "
                       "--backend vendor; `nxcc check` needs no change");
    return HLO_GROUPS_INCOMPLETE;
}

struct hlo_groups hlo_list_groups(struct nx_arena *arena, struct hlo_ranks ranks,
                                  const struct hlo_instruction *collective)
{
    struct mode mode = get_group_mode(ranks, collective);
    struct listed_groups listed_groups = get_listed_groups(mode, collective);
    size_t count = listed_groups.count * (size_t)mode.copy_count, member_count = 0;
    size_t *members = NX_NEW(arena, size_t, (is_permute(collective) ? 2 : 1) * (size_t)ranks.count);
    size_t *starts = NX_NEW(arena, size_t, count + 1), *next_start = starts;
    for (int64_t copy = 0; copy < mode.copy_count; copy++) {
        int64_t id_index = 0;
        for (size_t g = 0; g < listed_groups.count; g++) {
            for (int64_t end = id_index + get_listed_size(&listed_groups, g); id_index < end;
                 id_index++) {
                int64_t id = listed_groups.ids.count ? listed_groups.ids.items[id_index] : id_index;
                for (int64_t k = 0; k < mode.width; k++)
                    members[member_count++] =
                        (size_t)(id * mode.id_stride + copy * mode.copy_stride + k);
            }
            *++next_start = member_count;
        }
    }
    return (struct hlo_groups){members, starts, count};
}
