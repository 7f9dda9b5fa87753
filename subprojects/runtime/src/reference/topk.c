/* The top k elements of each line, in total order. Of equal elements, the lower index is first. */
#include "reference/ordering.h"
#include "reference/space.h"

constexpr int COST_PER_CANDIDATE = 64;
constexpr int MAX_EXTRA_CANDIDATES = 64;

struct topk {
    struct rt_elementwise key_encoder;
    size_t element_bytes, lines, length, k;
    size_t capacity; /* of the candidate list */
    struct rt_thread_scratch scratch;
};

/* Writes the top k entries of `values` to `candidates`. When the list is full it is truncated to k
 * entries, and the last key becomes the threshold for new candidates. */
static void select_top_k(const struct topk *topk, const char *values,
                         struct rt_sort_entry *candidates)
{
    size_t count = 0;
    bool has_threshold = false;
    u64 threshold = 0;
    for (size_t start = 0; start < topk->length; start += RT_BLOCK_SIZE) {
        size_t length = NX_MIN(topk->length - start, RT_BLOCK_SIZE);
        u64 keys[RT_BLOCK_SIZE];
        rt_convert_elements(&topk->key_encoder, length, keys, values + start * topk->element_bytes);
        for (size_t i = 0; i < length; i++) {
            if (has_threshold && keys[i] >= threshold)
                continue;
            if (count == topk->capacity) {
                rt_sort_by_key(candidates, candidates + topk->capacity, count);
                count = topk->k;
                threshold = candidates[count - 1].key;
                has_threshold = true;
            }
            candidates[count++] = (struct rt_sort_entry){keys[i], start + i};
        }
    }
    rt_sort_by_key(candidates, candidates + topk->capacity, count);
}

static void process_lines(void *context, size_t begin, size_t end, unsigned thread)
{
    const struct rt_job *job = context;
    const struct topk *topk = job->state;
    size_t size = topk->element_bytes;
    struct rt_sort_entry *candidates =
        (struct rt_sort_entry *)rt_get_thread_scratch(job->call, topk->scratch, thread);
    for (size_t line = begin; line < end; line++) {
        const char *values = (const char *)job->call->operands[0] + line * topk->length * size;
        select_top_k(topk, values, candidates);
        for (size_t i = 0; i < topk->k; i++) {
            size_t offset = line * topk->k + i;
            rt_copy_element((char *)job->call->results[0] + offset * size,
                            values + candidates[i].index * size, size);
            ((s32 *)job->call->results[1])[offset] = (s32)candidates[i].index;
        }
    }
}

static void run_topk(const void *state, const struct rt_call *call)
{
    const struct topk *topk = state;
    rt_parallel_for(call->threads, topk->lines,
                    4 * topk->length + COST_PER_CANDIDATE * topk->capacity, process_lines,
                    &(struct rt_job){state, call});
}

bool rt_prepare_topk(struct rt_setup *setup, const struct hlo_instruction *instruction,
                     struct rt_kernel *kernel)
{
    const struct hlo_shape *input = instruction->operands[0]->shape;
    if (nx_is_complex(input->type))
        return nx_fail(setup->error, "topk is not defined for %s elements, which have no order",
                       nx_types[input->type].name);
    struct topk *topk = NX_NEW(setup->arena, struct topk, 1);
    topk->element_bytes = rt_get_element_bytes(input);
    topk->key_encoder = rt_make_key_encoder(setup->arena, input->type, true,
                                            hlo_get_int(instruction, HLO_ATTR_LARGEST));
    topk->lines = rt_get_extent(input, 0, input->rank - 1);
    topk->length = (size_t)input->dims[input->rank - 1];
    topk->k = (size_t)hlo_get_int(instruction, HLO_ATTR_K);
    topk->capacity = NX_MIN(2 * topk->k + NX_MIN(2 * topk->k, MAX_EXTRA_CANDIDATES), topk->length);
    topk->scratch = rt_reserve_thread_scratch(&kernel->scratch_bytes, setup->threads,
                                              2 * topk->capacity * sizeof(struct rt_sort_entry));
    return rt_install_kernel(kernel, run_topk, topk);
}
