#include "reference/staging.h"

static bool needs_copy(const struct rt_staging *staging)
{
    return staging->reorders || staging->converter.run;
}

/* Returns true if the permutation `order` changes the memory order. Dimensions of size 1 do not
 * affect it. */
static bool moves_elements(const struct hlo_shape *shape, const int64_t *order)
{
    int64_t previous = -1;
    for (size_t d = 0; order && d < shape->rank; d++) {
        if (shape->dims[order[d]] == 1)
            continue;
        if (order[d] < previous)
            return true;
        previous = order[d];
    }
    return false;
}

static struct rt_staging plan_staging(struct nx_arena *arena, const struct hlo_shape *source,
                                      const int64_t *order, enum nx_type to, size_t work_bytes,
                                      size_t *scratch_bytes)
{
    struct rt_staging staging = {
        .converter = rt_make_converter_if_needed(arena, source->type, to),
        .reorders = moves_elements(source, order),
        .count = hlo_count_elements(source),
        .from_bytes = rt_get_element_bytes(source),
        .to_bytes = nx_types[to].bytes,
    };
    if (staging.reorders)
        staging.reorder = rt_copy_plan_transpose(arena, source, order);
    if (needs_copy(&staging))
        staging.buffer = rt_reserve_scratch(scratch_bytes, staging.count, work_bytes);
    if (staging.reorders && staging.converter.run)
        staging.intermediate = rt_reserve_scratch(scratch_bytes, staging.count, staging.from_bytes);
    return staging;
}

struct rt_staging rt_stage_operand(struct nx_arena *arena, const struct hlo_shape *shape,
                                   const int64_t *order, enum nx_type work_type,
                                   size_t *scratch_bytes)
{
    return plan_staging(arena, shape, order, work_type, nx_types[work_type].bytes, scratch_bytes);
}

struct rt_staging rt_stage_result(struct nx_arena *arena, const struct hlo_shape *shape,
                                  const int64_t *order, enum nx_type work_type,
                                  size_t *scratch_bytes)
{
    int64_t dims[HLO_MAX_RANK];
    int64_t inverse[HLO_MAX_RANK] = {0};
    for (size_t d = 0; d < shape->rank; d++) {
        size_t source = order ? (size_t)order[d] : d;
        dims[d] = shape->dims[source];
        inverse[source] = (int64_t)d;
    }
    const struct hlo_shape *computed =
        hlo_make_array_shape(arena, work_type, (struct hlo_ints){dims, shape->rank});
    return plan_staging(arena, computed, inverse, shape->type, nx_types[work_type].bytes,
                        scratch_bytes);
}

struct conversion {
    const struct rt_staging *staging;
    char *to;
    const char *from;
};

static void convert_range(void *context, size_t begin, size_t end, unsigned)
{
    const struct conversion *job = context;
    const struct rt_staging *staging = job->staging;
    rt_convert_elements(&staging->converter, end - begin, job->to + begin * staging->to_bytes,
                        job->from + begin * staging->from_bytes);
}

static void copy_and_convert(const struct rt_staging *staging, const struct rt_call *call, void *to,
                             const void *from)
{
    if (staging->reorders) {
        void *reordered = staging->converter.run ? rt_get_scratch(call, staging->intermediate) : to;
        rt_copy_run(&staging->reorder, call->threads, reordered, from);
        from = reordered;
    }
    if (staging->converter.run && staging->count > 0)
        rt_parallel_for(call->threads, staging->count, 1, convert_range,
                        &(struct conversion){staging, to, from});
}

const void *rt_load_staged_operand(const struct rt_staging *staging, const struct rt_call *call,
                                   size_t operand)
{
    if (!needs_copy(staging))
        return call->operands[operand];
    copy_and_convert(staging, call, rt_get_scratch(call, staging->buffer), call->operands[operand]);
    return rt_get_scratch(call, staging->buffer);
}

void *rt_get_staged_result(const struct rt_staging *staging, const struct rt_call *call,
                           size_t result)
{
    return needs_copy(staging) ? rt_get_scratch(call, staging->buffer) : call->results[result];
}

void rt_store_staged_result(const struct rt_staging *staging, const struct rt_call *call,
                            size_t result)
{
    copy_and_convert(staging, call, call->results[result],
                     rt_get_staged_result(staging, call, result));
}
