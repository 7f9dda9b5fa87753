/* all-reduce and reduce-scatter. A block of accumulators stays in cache while each member's operand
 * is added, and is then copied to the results. The order is that of the group, so the result is
 * independent of the thread count. */
#include "hlo/build.h"
#include "ranks/ranks.h"
#include "reference/loops.h"
#include "reference/vectorized.h"

constexpr int BLOCK_BYTES = 16 << 10;

struct rt_reduction {
    size_t operand, result; /* among a rank's arrays */
    size_t count, element_bytes, block;
    size_t run; /* reduce-scatter: the count of adjacent elements for one member; otherwise 0 */
    struct rt_elementwise widen, narrow;    /* to the totals' type and back, where `run` is set */
    struct rt_elementwise combine;          /* the reducer, if it is one opcode */
    const struct rt_vectorized *vectorized; /* the reducer otherwise */
    struct rt_thread_scratch
        scratch; /* the accumulators, a converted block, then the reducer's scratch */
};

struct job {
    const struct rt_reduction *reduction;
    struct rt_group group;
    void **const *arrays;
    const struct rt_call *call;
};

static const void *convert_block(const struct rt_elementwise *converter, size_t count, void *buffer,
                                 const void *from)
{
    if (!converter->run)
        return from;
    rt_convert_elements(converter, count, buffer, from);
    return buffer;
}

static const void *reduce_block(const struct job *job, size_t first, size_t count, char *scratch)
{
    const struct rt_reduction *r = job->reduction;
    void *totals = scratch;
    char *buffer = scratch + BLOCK_BYTES;
    const void *pair[2] = {0};
    for (size_t member = 0; member < job->group.count; member++) {
        const char *operand = job->arrays[job->group.ranks[member]][r->operand];
        operand += first * r->element_bytes;
        if (job->group.count == 1)
            return operand;
        pair[member > 0] = convert_block(&r->widen, count, member > 0 ? buffer : totals, operand);
        if (member == 0)
            continue;
        if (r->vectorized)
            rt_vectorized_run(r->vectorized, count, &totals, pair, buffer + BLOCK_BYTES, job->call);
        else
            r->combine.run(&r->combine, count, totals, pair);
        pair[0] = totals;
    }
    return convert_block(&r->narrow, count, buffer, totals);
}

static void scatter_block(const struct job *job, size_t first, size_t count, const char *total)
{
    const struct rt_reduction *r = job->reduction;
    for (size_t index = first, length; index < first + count; index += length) {
        size_t run = index / r->run, within = index % r->run;
        length = NX_MIN(r->run - within, first + count - index);
        char *result = job->arrays[job->group.ranks[run % job->group.count]][r->result];
        memcpy(result + (run / job->group.count * r->run + within) * r->element_bytes,
               total + (index - first) * r->element_bytes, length * r->element_bytes);
    }
}

static void reduce_blocks(void *context, size_t begin, size_t end, unsigned thread)
{
    const struct job *job = context;
    const struct rt_reduction *r = job->reduction;
    for (size_t block = begin; block < end; block++) {
        size_t first = block * r->block, count = NX_MIN(r->block, r->count - first);
        const char *total =
            reduce_block(job, first, count, rt_get_thread_scratch(job->call, r->scratch, thread));
        if (r->run > 0)
            scatter_block(job, first, count, total);
        for (size_t member = 0; r->run == 0 && member < job->group.count; member++)
            memcpy((char *)job->arrays[job->group.ranks[member]][r->result] +
                       first * r->element_bytes,
                   total, count * r->element_bytes);
    }
}

void rt_reduction_run(const struct rt_reduction *reduction, struct rt_group group,
                      void **const *arrays, const struct rt_call *call)
{
    struct job job = {reduction, group, arrays, call};
    unsigned threads = reduction->vectorized
                           ? rt_vectorized_get_thread_count(reduction->vectorized, call->threads)
                           : call->threads;
    rt_parallel_for(threads, nx_divide_up(reduction->count, reduction->block),
                    2 * group.count * reduction->block, reduce_blocks, &job);
}

/* Returns the accumulator type. A single-opcode reducer is applied in each operand's type, except
 * that narrow floats are accumulated in f32 and rounded once. */
static enum nx_type prepare_reducer(struct rt_setup *setup, const struct hlo_computation *reducer,
                                    enum nx_type type, struct rt_reduction *r)
{
    enum hlo_opcode opcode;
    if (!hlo_is_binary_combiner(reducer, &opcode)) {
        r->vectorized = rt_vectorize_computation(setup, reducer);
        return r->vectorized ? reducer->root->shape->type : NX_INVALID;
    }
    type = nx_is_float(type) && nx_types[type].bits < 32 ? NX_F32 : type;
    const struct hlo_shape *scalar = hlo_make_array_shape(setup->arena, type, (struct hlo_ints){0});
    struct hlo_instruction *x =
        hlo_instruction_new(setup->arena, HLO_PARAMETER, scalar, nullptr, 0);
    struct hlo_instruction *step = hlo_instruction_clone(setup->arena, reducer->root);
    step->shape = scalar;
    step->operands[0] = step->operands[1] = x;
    return rt_elementwise_prepare(setup->arena, step, &r->combine, setup->error) ? type
                                                                                 : NX_INVALID;
}

const struct rt_reduction *rt_prepare_reduction(struct rt_setup *setup,
                                                const struct hlo_instruction *instruction,
                                                size_t operand, size_t *scratch_bytes)
{
    const struct hlo_shape *shape = instruction->operands[operand]->shape;
    struct rt_reduction *r = NX_NEW(setup->arena, struct rt_reduction, 1);
    enum nx_type total = prepare_reducer(setup, instruction->callees[0], shape->type, r);
    if (total == NX_INVALID)
        return nullptr;
    r->operand = operand;
    r->result = instruction->operand_count + operand;
    r->count = hlo_count_elements(shape);
    r->element_bytes = rt_get_element_bytes(shape);
    r->block = BLOCK_BYTES / NX_MAX(r->element_bytes, nx_types[total].bytes);
    r->widen = rt_make_converter_if_needed(setup->arena, shape->type, total);
    r->narrow = rt_make_converter_if_needed(setup->arena, total, shape->type);
    if (instruction->opcode == HLO_REDUCE_SCATTER) {
        const struct hlo_shape *piece = instruction->shape;
        piece = piece->type == NX_TUPLE ? piece->elements[operand] : piece;
        r->run = 1;
        for (size_t d = (size_t)hlo_get_ints(instruction, HLO_ATTR_DIMENSIONS).items[0];
             d < piece->rank; d++)
            r->run *= (size_t)piece->dims[d];
    }
    /* The operands are reduced one after another, so they share the scratch. */
    size_t needed = 0,
           reducer_bytes = r->vectorized ? rt_vectorized_get_scratch_bytes(r->vectorized) : 0;
    r->scratch =
        rt_reserve_thread_scratch(&needed, setup->threads, 2 * (size_t)BLOCK_BYTES + reducer_bytes);
    *scratch_bytes = NX_MAX(*scratch_bytes, needed);
    return r;
}
