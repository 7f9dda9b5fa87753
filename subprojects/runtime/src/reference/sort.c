/* Stable sort. Each line is sorted as an array of indices, and that permutation is then applied to
 * every operand. */
#include "reference/copy.h"
#include "reference/ordering.h"
#include "reference/vectorized.h"

constexpr int COST_PER_ELEMENT = 64;

struct key {
    const struct rt_vectorized *function;
    struct rt_elementwise encoder;
};

struct sort {
    size_t arity, length, stride, lines;
    size_t *element_bytes;
    struct key *keys;
    size_t key_count;
    const struct rt_vectorized *comparator; /* only if `key_count` is 0 */
    struct rt_thread_scratch scratch;       /* starts with the comparator's arguments */
    size_t entries, sort_buffer, key_scratch, vectorized_scratch;
};

/* One line of one execution. */
struct line {
    const struct sort *sort;
    const struct rt_call *call;
    char *scratch;
    size_t first;
};

static void *get_element(const struct line *line, const void *array, size_t operand, size_t index)
{
    return rt_get_element(array, (ptrdiff_t)(line->first + index * line->sort->stride),
                          line->sort->element_bytes[operand]);
}

static void run_function(const struct line *line, const struct rt_vectorized *function,
                         size_t count, void *result)
{
    rt_vectorized_run(function, count, &result, (const void **)line->scratch,
                      line->scratch + line->sort->vectorized_scratch, line->call);
}

static bool call_comparator(void *context, size_t a, size_t b)
{
    const struct line *line = context;
    const void **arguments = (const void **)line->scratch;
    for (size_t i = 0; i < line->sort->arity; i++) {
        arguments[2 * i] = get_element(line, line->call->operands[i], i, a);
        arguments[2 * i + 1] = get_element(line, line->call->operands[i], i, b);
    }
    u8 less;
    run_function(line, line->sort->comparator, 1, &less);
    return less;
}

/* Computes the `keys` of `count` elements of `line` from index `first`, in operand order. */
static void compute_keys(const struct line *line, const struct key *key, size_t first, size_t count,
                         u64 *keys)
{
    const struct sort *sort = line->sort;
    const void **arguments = (const void **)line->scratch;
    struct rt_block_buffer *gathered =
        (struct rt_block_buffer *)(line->scratch + sort->key_scratch);
    for (size_t i = 0; i < sort->arity; i++) {
        const void *values = get_element(line, line->call->operands[i], i, first);
        if (sort->stride != 1) {
            rt_copy_line(&gathered[i], 1, values, (ptrdiff_t)sort->stride, count,
                         sort->element_bytes[i]);
            values = &gathered[i];
        }
        arguments[2 * i] = arguments[2 * i + 1] = values;
    }
    struct rt_block_buffer values;
    run_function(line, key->function, count, &values);
    rt_convert_elements(&key->encoder, count, keys, &values);
}

static void sort_line(struct line *line)
{
    const struct sort *sort = line->sort;
    struct rt_sort_entry *entries = (struct rt_sort_entry *)(line->scratch + sort->entries);
    struct rt_sort_entry *sort_buffer = (struct rt_sort_entry *)(line->scratch + sort->sort_buffer);
    for (size_t i = 0; i < sort->length; i++)
        entries[i].index = i;
    if (sort->comparator)
        rt_sort_by_comparator(entries, sort_buffer, sort->length, call_comparator, line);
    for (size_t k = sort->key_count; k-- > 0;) {
        u64 *keys = (u64 *)sort_buffer;
        for (size_t start = 0; start < sort->length; start += RT_BLOCK_SIZE)
            compute_keys(line, &sort->keys[k], start, NX_MIN(sort->length - start, RT_BLOCK_SIZE),
                         keys + start);
        for (size_t i = 0; i < sort->length; i++)
            entries[i].key = keys[entries[i].index];
        rt_sort_by_key(entries, sort_buffer, sort->length);
    }
    for (size_t operand = 0; operand < sort->arity; operand++) {
        for (size_t i = 0; i < sort->length; i++)
            rt_copy_element(
                get_element(line, line->call->results[operand], operand, i),
                get_element(line, line->call->operands[operand], operand, entries[i].index),
                sort->element_bytes[operand]);
    }
}

static void sort_lines(void *context, size_t begin, size_t end, unsigned thread)
{
    const struct rt_job *job = context;
    const struct sort *sort = job->state;
    struct line line = {sort, job->call, rt_get_thread_scratch(job->call, sort->scratch, thread),
                        0};
    for (size_t i = begin; i < end; i++) {
        line.first = i / sort->stride * sort->length * sort->stride + i % sort->stride;
        sort_line(&line);
    }
}

static unsigned get_thread_count(const struct sort *sort, unsigned available)
{
    if (sort->comparator)
        available = rt_vectorized_get_thread_count(sort->comparator, available);
    return sort->lines > 1 ? available : 1;
}

static void run_sort(const void *state, const struct rt_call *call)
{
    const struct sort *sort = state;
    rt_parallel_for(get_thread_count(sort, call->threads), sort->lines,
                    sort->length * COST_PER_ELEMENT, sort_lines, &(struct rt_job){state, call});
}

[[nodiscard]] static bool prepare_comparison(struct rt_setup *setup,
                                             const struct hlo_computation *comparator,
                                             struct sort *sort, size_t *vectorized_bytes)
{
    struct rt_sort_key sort_keys[RT_MAX_SORT_KEYS];
    sort->key_count = rt_find_sort_keys(comparator, sort_keys);
    if (sort->key_count == 0) {
        sort->comparator = rt_vectorize_computation(setup, comparator);
        *vectorized_bytes =
            sort->comparator ? rt_vectorized_get_scratch_bytes(sort->comparator) : 0;
        return sort->comparator != nullptr;
    }
    sort->keys = NX_NEW(setup->arena, struct key, sort->key_count);
    for (size_t i = 0; i < sort->key_count; i++) {
        struct key *key = &sort->keys[i];
        key->function = rt_vectorize_values(setup, comparator, &sort_keys[i].value, 1);
        if (!key->function)
            return false;
        key->encoder = rt_make_key_encoder(setup->arena, sort_keys[i].value->shape->type,
                                           sort_keys[i].total_order, sort_keys[i].descending);
        *vectorized_bytes =
            NX_MAX(*vectorized_bytes, rt_vectorized_get_scratch_bytes(key->function));
    }
    return true;
}

bool rt_prepare_sort(struct rt_setup *setup, const struct hlo_instruction *instruction,
                     struct rt_kernel *kernel)
{
    const struct hlo_shape *shape = instruction->operands[0]->shape;
    size_t axis = (size_t)hlo_get_ints(instruction, HLO_ATTR_DIMENSIONS).items[0];
    struct sort *sort = NX_NEW(setup->arena, struct sort, 1);
    size_t vectorized_bytes = 0;
    if (!prepare_comparison(setup, instruction->callees[0], sort, &vectorized_bytes))
        return false;
    sort->arity = instruction->operand_count;
    sort->length = (size_t)shape->dims[axis];
    sort->stride = rt_get_extent(shape, axis + 1, shape->rank);
    sort->lines = rt_get_extent(shape, 0, axis) * sort->stride;
    sort->element_bytes = NX_NEW(setup->arena, size_t, sort->arity);
    for (size_t i = 0; i < sort->arity; i++)
        sort->element_bytes[i] = rt_get_element_bytes(instruction->operands[i]->shape);

    size_t bytes = 0;
    rt_reserve_scratch(&bytes, 2 * sort->arity, sizeof(void *));
    sort->entries = rt_reserve_scratch(&bytes, sort->length, sizeof(struct rt_sort_entry));
    sort->sort_buffer = rt_reserve_scratch(&bytes, sort->length, sizeof(struct rt_sort_entry));
    sort->key_scratch = rt_reserve_scratch(&bytes, sort->arity, sizeof(struct rt_block_buffer));
    sort->vectorized_scratch = rt_reserve_scratch(&bytes, 1, vectorized_bytes);
    sort->scratch = rt_reserve_thread_scratch(&kernel->scratch_bytes,
                                              get_thread_count(sort, setup->threads), bytes);
    return rt_install_kernel(kernel, run_sort, sort);
}
