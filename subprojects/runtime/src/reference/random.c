/* The counter-based generators Threefry-2x32-20 and Philox-4x32-10 (Salmon et al., "Parallel random
 * numbers: as easy as 1, 2, 3"). rng-bit-generator uses XLA's layout of the output words. rng uses
 * Philox with the program's counter. Each element depends only on its index, so any partition among
 * threads produces the same result. */
#include "reference/loops.h"
#include "reference/space.h"
#include "tensor/element.h"

typedef unsigned __int128 u128;

constexpr int BATCH_SIZE = 64;
constexpr int THREEFRY_WORDS = 2;
constexpr int PHILOX_WORDS = 4;
constexpr int COST_PER_ELEMENT = 16;

/* The outputs for BATCH_SIZE consecutive counters: words[w][i] is 32-bit word w of output i. */
struct batch {
    u32 words[PHILOX_WORDS][BATCH_SIZE];
};

RT_AVX2_CLONE static void run_threefry(u64 key, u64 counter, struct batch *out)
{
    static const unsigned rotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
    u32 keys[3] = {(u32)key, (u32)(key >> 32), (u32)key ^ (u32)(key >> 32) ^ 0x1bd11bda};
    RT_SIMD
    for (size_t i = 0; i < BATCH_SIZE; i++) {
        u32 x = (u32)(counter + i) + keys[0];
        u32 y = (u32)((counter + i) >> 32) + keys[1];
#pragma GCC unroll 20
        for (unsigned round = 0; round < 20; round++) {
            unsigned group = round / 4;
            unsigned rotation = rotations[group % 2][round % 4];
            x += y;
            y = (y << rotation | y >> (32 - rotation)) ^ x;
            if (round % 4 == 3) {
                x += keys[(group + 1) % 3];
                y += keys[(group + 2) % 3] + group + 1;
            }
        }
        out->words[0][i] = x;
        out->words[1][i] = y;
    }
}

RT_AVX2_CLONE static void run_philox(u64 key, u128 counter, struct batch *out)
{
    for (size_t i = 0; i < BATCH_SIZE; i++) {
        for (unsigned w = 0; w < PHILOX_WORDS; w++)
            out->words[w][i] = (u32)((counter + i) >> 32 * w);
    }
    for (u32 round = 0; round < 10; round++) {
        RT_SIMD
        for (size_t i = 0; i < BATCH_SIZE; i++) {
            u64 first = (u64)out->words[0][i] * 0xd2511f53U;
            u64 second = (u64)out->words[2][i] * 0xcd9e8d57U;
            out->words[0][i] =
                (u32)(second >> 32) ^ out->words[1][i] ^ ((u32)key + round * 0x9e3779b9U);
            out->words[1][i] = (u32)second;
            out->words[2][i] =
                (u32)(first >> 32) ^ out->words[3][i] ^ ((u32)(key >> 32) + round * 0xbb67ae85U);
            out->words[3][i] = (u32)first;
        }
    }
}

static u64 get_u64(const struct batch *batch, size_t low_word, size_t i)
{
    return batch->words[low_word][i] | (u64)batch->words[low_word + 1][i] << 32;
}

static u128 load_counter(const u64 *words)
{
    return words[0] | (u128)words[1] << 64;
}

static void store_counter(u64 *words, u128 counter)
{
    words[0] = (u64)counter;
    words[1] = (u64)(counter >> 64);
}

struct generator {
    enum nx_type type;
    size_t count, state_bytes;
    size_t counter_count; /* counter values consumed per execution */
    rt_task *task;
    size_t split, inner; /* see plan_halves() */
    bool normal;
};

struct generator_job {
    const struct generator *plan;
    u64 key;
    u128 counter;
    void *result;
    const void *const *bounds;
};

/* Stores `bits` as element `index`, truncated to the element type. */
static void store_bits(const struct generator_job *job, size_t index, u64 bits)
{
    enum nx_type type = job->plan->type;
    if (type == NX_U32)
        ((u32 *)job->result)[index] = (u32)bits;
    else
        nx_set_integer(type, job->result, index, (int64_t)bits);
}

static void generate_philox_bits(void *context, size_t begin, size_t end, unsigned)
{
    const struct generator_job *job = context;
    bool wide = job->plan->type == NX_U64;
    size_t per_counter = wide ? PHILOX_WORDS / 2 : PHILOX_WORDS;
    struct batch batch;
    for (size_t index = begin; index < end; index++) {
        size_t i = (index - begin) % BATCH_SIZE;
        if (i == 0)
            run_philox(job->key, job->counter + index, &batch);
        for (size_t w = 0; w < per_counter && index * per_counter + w < job->plan->count; w++)
            store_bits(job, index * per_counter + w,
                       wide ? get_u64(&batch, 2 * w, i) : batch.words[w][i]);
    }
}

static void generate_threefry_bits(void *context, size_t begin, size_t end, unsigned)
{
    const struct generator_job *job = context;
    const struct generator *plan = job->plan;
    size_t pairs = nx_divide_up(plan->split, 2);
    struct rt_axis axes[] = {
        {plan->count / plan->split / plan->inner, {(ptrdiff_t)(plan->split * plan->inner)}},
        {pairs, {(ptrdiff_t)(2 * plan->inner)}},
        {plan->inner, {1}},
    };
    struct rt_space halves = {axes, NX_COUNT(axes), plan->counter_count};
    struct rt_cursor cursor;
    rt_cursor_seek(&cursor, &halves, begin);
    struct batch batch;
    for (size_t index = begin; index < end; index++, rt_cursor_advance(&cursor, &halves)) {
        size_t i = (index - begin) % BATCH_SIZE;
        if (i == 0)
            run_threefry(job->key, (u64)job->counter + index, &batch);
        store_bits(job, (size_t)cursor.offsets[0], get_u64(&batch, 0, i));
        if (2 * cursor.index[1] + 1 < plan->split)
            store_bits(job, (size_t)cursor.offsets[0] + plan->inner, batch.words[1][i]);
    }
}

/* The state is the key followed by a counter of one or two u64 words. For a one-word counter, the
 * key is also used as the high word. */
static void run_bit_generator(const void *state, const struct rt_call *call)
{
    const struct generator *plan = state;
    u64 words[3];
    memcpy(words, call->operands[0], plan->state_bytes);
    if (plan->state_bytes < sizeof words)
        words[2] = words[0];
    struct generator_job job = {plan, words[0], load_counter(words + 1), call->results[1], nullptr};
    rt_parallel_for(call->threads, plan->counter_count, COST_PER_ELEMENT, plan->task, &job);
    store_counter(words + 1, job.counter + plan->counter_count);
    memcpy(call->results[0], words, plan->state_bytes);
}

/* The two Threefry output words go to adjacent elements along the first dimension of even size, or
 * else along the first of the largest dimensions. */
static void plan_halves(const struct hlo_shape *shape, struct generator *plan)
{
    size_t split_axis = 0;
    for (size_t d = 1; d < shape->rank && shape->dims[split_axis] % 2 != 0; d++) {
        if (shape->dims[d] % 2 == 0 || shape->dims[d] > shape->dims[split_axis])
            split_axis = d;
    }
    plan->split = plan->inner = 1;
    if (shape->rank > 0 && plan->type != NX_U64 && plan->count > 0) {
        plan->split = (size_t)shape->dims[split_axis];
        plan->inner = rt_get_extent(shape, split_axis + 1, shape->rank);
    }
    plan->counter_count = plan->count / plan->split * nx_divide_up(plan->split, THREEFRY_WORDS);
}

bool rt_prepare_rng_bits(struct rt_setup *setup, const struct hlo_instruction *instruction,
                         struct rt_kernel *kernel)
{
    const struct hlo_shape *state = instruction->operands[0]->shape;
    const struct hlo_shape *shape = instruction->shape->elements[1];
    struct generator *plan = NX_NEW(setup->arena, struct generator, 1);
    plan->state_bytes = hlo_get_shape_bytes(state);
    if (!nx_is_integer(state->type) || nx_types[state->type].bits < 8 ||
        (plan->state_bytes != 2 * sizeof(u64) && plan->state_bytes != 3 * sizeof(u64))) {
        nx_fail(setup->error, "the rng-bit-generator state has shape %s, expected u64[2] or u64[3]",
                hlo_shape_to_text(setup->arena, state));
        return nx_set_hint(setup->error,
                           "pass a state with a key and a counter, as XLA's CPU back end requires");
    }
    bool is_sub_byte_integer = nx_is_integer(shape->type) && nx_types[shape->type].bits < 8;
    plan->type = is_sub_byte_integer
                     ? shape->type
                     : rt_find_integer_type(NX_CLASS_UNSIGNED, nx_types[shape->type].bits);
    plan->count = hlo_count_elements(shape);
    if (hlo_get_int(instruction, HLO_ATTR_RNG_ALGORITHM) == HLO_RNG_THREE_FRY) {
        plan->task = generate_threefry_bits;
        plan_halves(shape, plan);
    } else {
        plan->task = generate_philox_bits;
        plan->counter_count =
            nx_divide_up(plan->count, plan->type == NX_U64 ? PHILOX_WORDS / 2 : PHILOX_WORDS);
    }
    return rt_install_kernel(kernel, run_bit_generator, plan);
}

/* Maps `bits` to a double in [0, 1). */
static double bits_to_uniform(u64 bits)
{
    return (double)(bits >> 11) * 0x1p-53;
}

static void draw_integer(const struct generator_job *job, size_t index, u64 bits)
{
    enum nx_type type = job->plan->type;
    u64 low = (u64)nx_get_integer(type, job->bounds[0], 0);
    u64 range = (u64)nx_get_integer(type, job->bounds[1], 0) - low;
    nx_set_integer(type, job->result, index, (int64_t)(low + (u64)((u128)bits * range >> 64)));
}

static void draw_range(void *context, size_t begin, size_t end, unsigned)
{
    const struct generator_job *job = context;
    enum nx_type type = job->plan->type;
    double a = nx_get_double(type, job->bounds[0], 0);
    double b = nx_get_double(type, job->bounds[1], 0);
    struct batch batch;
    for (size_t index = begin; index < end; index++) {
        size_t i = (index - begin) % BATCH_SIZE;
        if (i == 0)
            run_philox(job->key, job->counter + index, &batch);
        double u = bits_to_uniform(get_u64(&batch, 0, i));
        if (!nx_is_float(type)) {
            draw_integer(job, index, get_u64(&batch, 0, i));
        } else if (job->plan->normal) {
            double angle = 2 * M_PI * bits_to_uniform(get_u64(&batch, 2, i));
            nx_set_double(type, job->result, index, a + b * sqrt(-2 * log(1 - u)) * cos(angle));
        } else {
            /* The upper bound is excluded, even after rounding. */
            nx_set_double(type, job->result, index, a + (b - a) * u);
            if (nx_get_double(type, job->result, index) == b)
                nx_set_double(type, job->result, index, a);
        }
    }
}

static void run_rng(const void *state, const struct rt_call *call)
{
    const struct generator *plan = state;
    struct generator_job job = {plan, 0, load_counter(call->random_state), call->results[0],
                                call->operands};
    rt_parallel_for(call->threads, plan->count, 4 * COST_PER_ELEMENT, draw_range, &job);
    store_counter(call->random_state, job.counter + plan->count);
}

bool rt_prepare_rng(struct rt_setup *setup, const struct hlo_instruction *instruction,
                    struct rt_kernel *kernel)
{
    struct generator *plan = NX_NEW(setup->arena, struct generator, 1);
    plan->type = instruction->shape->type;
    plan->count = hlo_count_elements(instruction->shape);
    plan->normal = hlo_get_int(instruction, HLO_ATTR_DISTRIBUTION) == HLO_RNG_NORMAL;
    return rt_install_kernel(kernel, run_rng, plan);
}

static void run_state_update(const void *delta, const struct rt_call *call)
{
    u128 counter = load_counter(call->random_state);
    store_counter(call->results[0], counter);
    store_counter(call->random_state, counter + *(const u64 *)delta);
}

bool rt_prepare_rng_state(struct rt_setup *setup, const struct hlo_instruction *instruction,
                          struct rt_kernel *kernel)
{
    u64 delta = (u64)hlo_get_int(instruction, HLO_ATTR_DELTA);
    return rt_install_kernel(kernel, run_state_update,
                             nx_copy_array(setup->arena, &delta, 1, sizeof delta));
}
