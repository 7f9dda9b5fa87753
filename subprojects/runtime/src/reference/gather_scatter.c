/* The kernels of gather and scatter. */
#include "hlo/build.h"
#include "reference/elementwise.h"
#include "reference/gather_rows.h"
#include "reference/indexing.h"
#include "reference/reference.h"
#include "reference/vectorized.h"

/* Index vectors are processed in batches along their innermost axis: one loop computes all window
 * offsets, and a second copies the windows. Both loops are short, and the second can prefetch. */
struct batches {
    struct rt_indexing indexing; /* `vectors` excludes the axis `line` */
    struct rt_axis line;
    size_t length, batches_per_line, count;
    bool has_s32_indices;
};

constexpr int MAX_BATCH_WINDOWS = 256;
constexpr int BATCH_ELEMENTS = 1 << 15;
constexpr int PREFETCH_DISTANCE = 8;
constexpr int OUT_OF_BOUNDS = -1;
constexpr int MAX_S32_COMPONENTS = 3;

struct batch {
    size_t count;
    ptrdiff_t first_slice, slice_stride;
    ptrdiff_t windows[MAX_BATCH_WINDOWS]; /* offsets in the operand */
};

/* Returns true if the index vectors along `line` are a dense s32 array, and every offset within a
 * batch fits in s32. */
static bool can_use_s32_offsets(const struct rt_indexing *indexing, struct rt_axis line)
{
    size_t components = indexing->components;
    double max_offset = (double)MAX_BATCH_WINDOWS * (double)line.strides[RT_OPERAND];
    for (size_t k = 0; k < components; k++)
        max_offset += (double)NX_MAX(indexing->starts[k].stride, 1) *
                      (double)(indexing->starts[k].max_start + 1);
    return indexing->index_type == NX_S32 && components >= 1 && components <= MAX_S32_COMPONENTS &&
           (components == 1 || indexing->component_stride == 1) &&
           line.strides[RT_INDICES] == (ptrdiff_t)components && max_offset <= INT32_MAX;
}

static struct batches plan_batches(struct rt_indexing indexing)
{
    struct rt_axis line = rt_space_pop_axis(&indexing.vectors);
    /* Large windows get shorter batches, so that there are enough batches for all threads. */
    size_t length =
        NX_MIN(nx_divide_up(BATCH_ELEMENTS, indexing.window.count + 1), MAX_BATCH_WINDOWS);
    size_t batches_per_line = nx_divide_up(line.size, length);
    length = NX_MIN(length, line.size);
    bool has_s32_indices = can_use_s32_offsets(&indexing, line);
    return (struct batches){
        indexing,       line, length, batches_per_line, batches_per_line * indexing.vectors.count,
        has_s32_indices};
}

RT_INLINE void add_component(struct batch *batch, const enum nx_type type, const void *indices,
                             ptrdiff_t index_offset, ptrdiff_t stride, struct rt_start_range start,
                             const bool clamps)
{
    for (size_t i = 0, count = batch->count; i < count; i++, index_offset += stride) {
        int64_t index = rt_read_index(type, indices, index_offset);
        ptrdiff_t window = batch->windows[i], offset = rt_get_clamped_offset(start, index);
        bool in_bounds = window != OUT_OF_BOUNDS && (uint64_t)index <= (uint64_t)start.max_start;
        batch->windows[i] = clamps || in_bounds ? window + offset : OUT_OF_BOUNDS;
    }
}

RT_INLINE void compute_s32_offsets(const struct batches *plan, const int32_t *indices,
                                   ptrdiff_t first_window, const bool clamps, struct batch *batch,
                                   const size_t components)
{
    int32_t max_starts[MAX_S32_COMPONENTS], strides[MAX_S32_COMPONENTS];
    for (size_t k = 0; k < components; k++) {
        max_starts[k] = (int32_t)plan->indexing.starts[k].max_start;
        strides[k] = (int32_t)plan->indexing.starts[k].stride;
    }
    int32_t step = (int32_t)plan->line.strides[RT_OPERAND], count = (int32_t)batch->count;
    RT_SIMD
    for (int32_t i = 0; i < count; i++) {
        int32_t offset = i * step, clamped_bits = 0;
#pragma GCC unroll 3
        for (size_t k = 0; k < components; k++) {
            int32_t index = indices[(size_t)i * components + k], start = index < 0 ? 0 : index;
            start = start < max_starts[k] ? start : max_starts[k];
            offset += start * strides[k];
            clamped_bits |= start ^ index;
        }
        ptrdiff_t invalid_mask = clamps ? 0 : -(int32_t)(clamped_bits != 0);
        static_assert(OUT_OF_BOUNDS == ~0);
        batch->windows[i] = (first_window + offset) | invalid_mask;
    }
}

RT_INLINE void dispatch_s32_offsets(const struct batches *plan, const int32_t *indices,
                                    ptrdiff_t first_window, const bool clamps, struct batch *batch)
{
    if (plan->indexing.components == 1)
        compute_s32_offsets(plan, indices, first_window, clamps, batch, 1);
    else if (plan->indexing.components == 2)
        compute_s32_offsets(plan, indices, first_window, clamps, batch, 2);
    else
        compute_s32_offsets(plan, indices, first_window, clamps, batch, 3);
}

/* Fast path with 32-bit arithmetic, which vectorizes. */
RT_AVX2_CLONE static void locate_windows_s32(const struct batches *plan, const int32_t *indices,
                                             ptrdiff_t first_window, bool clamps,
                                             struct batch *batch)
{
    if (clamps)
        dispatch_s32_offsets(plan, indices, first_window, true, batch);
    else
        dispatch_s32_offsets(plan, indices, first_window, false, batch);
}

/* Starts `batch` at index vector `first` of line `line_index`, with at most `max_count` windows.
 * Returns the offsets of that vector in each array. */
static struct rt_cursor start_batch(const struct batches *plan, size_t line_index, size_t first,
                                    size_t max_count, struct batch *batch)
{
    struct rt_cursor cursor;
    rt_cursor_seek(&cursor, &plan->indexing.vectors, line_index);
    for (size_t array_index = 0; array_index < RT_SPACE_ARRAYS; array_index++)
        cursor.offsets[array_index] += (ptrdiff_t)first * plan->line.strides[array_index];
    batch->count = NX_MIN(plan->line.size - first, max_count);
    batch->first_slice = cursor.offsets[RT_SLICES];
    batch->slice_stride = plan->line.strides[RT_SLICES];
    return cursor;
}

/* Fills in the window offsets of `batch`, whose first index vector is at `index_offset`. An
 * out-of-bounds window is clamped if `clamps` is set, and marked OUT_OF_BOUNDS otherwise. */
RT_INLINE void locate_windows(const struct batches *plan, const void *indices,
                              ptrdiff_t index_offset, ptrdiff_t first_window, const bool clamps,
                              struct batch *batch)
{
    const struct rt_indexing *indexing = &plan->indexing;
    const ptrdiff_t *strides = plan->line.strides;
    if (plan->has_s32_indices) {
        locate_windows_s32(plan, (const int32_t *)indices + index_offset, first_window, clamps,
                           batch);
        return;
    }
    for (ptrdiff_t i = 0, step = strides[RT_OPERAND], count = (ptrdiff_t)batch->count; i < count;
         i++)
        batch->windows[i] = first_window + i * step;
    for (size_t k = 0; k < indexing->components; k++, index_offset += indexing->component_stride) {
        if (indexing->index_type == NX_S32)
            add_component(batch, NX_S32, indices, index_offset, strides[RT_INDICES],
                          indexing->starts[k], clamps);
        else
            add_component(batch, indexing->index_type, indices, index_offset, strides[RT_INDICES],
                          indexing->starts[k], clamps);
    }
}

RT_INLINE void locate_batch(const struct batches *plan, const void *indices, size_t batch_index,
                            const bool clamps, struct batch *batch)
{
    struct rt_cursor start =
        start_batch(plan, batch_index / plan->batches_per_line,
                    batch_index % plan->batches_per_line * plan->length, plan->length, batch);
    locate_windows(plan, indices, start.offsets[RT_INDICES], start.offsets[RT_OPERAND], clamps,
                   batch);
}

/* Prefetches the start of window i + PREFETCH_DISTANCE. The hardware prefetcher fetches the
 * rest. */
RT_INLINE void prefetch_window(const struct batch *batch, size_t i, const void *operand,
                               size_t size, size_t bytes)
{
    constexpr int MAX_PREFETCH_BYTES = 512;
    if (i + PREFETCH_DISTANCE >= batch->count ||
        batch->windows[i + PREFETCH_DISTANCE] == OUT_OF_BOUNDS)
        return;
    const char *window = rt_get_element(operand, batch->windows[i + PREFETCH_DISTANCE], size);
    for (size_t byte = 0; byte < NX_MIN(bytes, MAX_PREFETCH_BYTES); byte += RT_CACHE_LINE)
        __builtin_prefetch(window + byte);
}

struct rt_gather {
    struct batches batches;
    struct rt_copy window;
    size_t window_size, result_bytes;
    bool window_is_contiguous;
};

/* Copies contiguous windows of `window_bytes` bytes, each with one or two move instructions. */
RT_INLINE void gather_short_windows(const struct batch *batch, char *restrict to,
                                    const void *operand, size_t size, const size_t window_bytes)
{
    ptrdiff_t step = batch->slice_stride * (ptrdiff_t)size, count = (ptrdiff_t)batch->count;
#pragma GCC unroll 4
    for (ptrdiff_t i = 0; i < count; i++)
        memcpy(to + i * step, rt_get_element(operand, batch->windows[i], size), window_bytes);
}

static void gather_windows(const struct rt_gather *gather, const struct batch *batch, char *to,
                           const void *operand)
{
    size_t size = gather->window.element_bytes;
    for (size_t i = 0; i < batch->count; i++, to = rt_get_element(to, batch->slice_stride, size)) {
        const void *from = rt_get_element(operand, batch->windows[i], size);
        if (gather->window_is_contiguous) {
            prefetch_window(batch, i, operand, size, gather->window_size * size);
            rt_copy_strided(to, 1, from, 1, gather->window_size, size);
        } else {
            rt_copy_run(&gather->window, 1, to, from);
        }
    }
}

static void gather_batch(const struct rt_gather *gather, const struct batch *batch, char *to,
                         const void *operand)
{
    size_t size = gather->window.element_bytes;
    /* clang-format off */
    switch (gather->window_is_contiguous ? gather->window_size * size : 0) {
    case 1: gather_short_windows(batch, to, operand, size, 1); break;
    case 2: gather_short_windows(batch, to, operand, size, 2); break;
    case 3: gather_short_windows(batch, to, operand, size, 3); break;
    case 4: gather_short_windows(batch, to, operand, size, 4); break;
    case 6: gather_short_windows(batch, to, operand, size, 6); break;
    case 8: gather_short_windows(batch, to, operand, size, 8); break;
    case 12: gather_short_windows(batch, to, operand, size, 12); break;
    case 16: gather_short_windows(batch, to, operand, size, 16); break;
    default: gather_windows(gather, batch, to, operand);
    }
    /* clang-format on */
}

static void gather_range(void *context, size_t begin, size_t end, unsigned)
{
    const struct rt_job *job = context;
    const struct rt_gather *gather = job->state;
    size_t size = gather->window.element_bytes;
    for (size_t batch_index = begin; batch_index < end; batch_index++) {
        struct batch batch;
        locate_batch(&gather->batches, job->call->operands[1], batch_index, true, &batch);
        gather_batch(gather, &batch, rt_get_element(job->call->results[0], batch.first_slice, size),
                     job->call->operands[0]);
    }
}

void rt_gather_rows(const struct rt_gather *gather, const void *operand, const void *indices,
                    size_t first, size_t count, void *result)
{
    const struct batches *plan = &gather->batches;
    size_t row_bytes = gather->window_size * gather->window.element_bytes;
    struct batch batch;
    for (size_t row = 0; row < count; row += batch.count) {
        struct rt_cursor start =
            start_batch(plan, (first + row) / plan->line.size, (first + row) % plan->line.size,
                        NX_MIN(count - row, MAX_BATCH_WINDOWS), &batch);
        locate_windows(plan, indices, (ptrdiff_t)(row * plan->indexing.components),
                       start.offsets[RT_OPERAND], true, &batch);
        gather_batch(gather, &batch, (char *)result + row * row_bytes, operand);
    }
}

static void run_gather(const void *state, const struct rt_call *call)
{
    const struct rt_gather *gather = state;
    size_t cost = gather->batches.length * (gather->window_size + 8);
    rt_parallel_for(call->threads, gather->batches.count, cost, gather_range,
                    &(struct rt_job){state, call});
}

static bool is_contiguous(struct rt_axis axis)
{
    return axis.strides[RT_SLICES] == 1 && axis.strides[RT_OPERAND] == 1;
}

/* XLA allows a collapsed dimension of size 0. The operand is then empty, and the result is zero. */
static void run_empty_gather(const void *state, const struct rt_call *call)
{
    memset(call->results[0], 0, ((const struct rt_gather *)state)->result_bytes);
}

const struct rt_gather *rt_plan_gather(struct nx_arena *arena,
                                       const struct hlo_instruction *instruction)
{
    const struct hlo_shape *shape = instruction->shape;
    struct rt_gather *state = NX_NEW(arena, struct rt_gather, 1);
    state->batches =
        plan_batches(rt_plan_indexing(arena, instruction, instruction->operands[1]->shape, shape));
    struct rt_space window = state->batches.indexing.window;
    state->window_size = window.count;
    state->window_is_contiguous =
        window.rank == 0 || (window.rank == 1 && is_contiguous(window.axes[0]));
    state->window = rt_copy_plan(window, rt_get_element_bytes(shape));
    state->result_bytes = hlo_get_shape_bytes(shape);
    return state;
}

bool rt_prepare_gather(struct rt_setup *setup, const struct hlo_instruction *instruction,
                       struct rt_kernel *kernel)
{
    const struct rt_gather *state = rt_plan_gather(setup->arena, instruction);
    bool empty = hlo_count_elements(instruction->operands[0]->shape) == 0;
    return rt_install_kernel(kernel, empty ? run_empty_gather : run_gather, state);
}

/* Windows may overlap, so one thread applies the updates in order, one row at a time. */
struct scatter {
    struct batches batches; /* `indexing.window` excludes the row axis */
    size_t row_length;
    size_t arity, operand_size;
    size_t *element_bytes;
    bool adds_floats; /* one f32 row per index, as in an embedding gradient or histogram */
    bool overwrites;  /* the combiner returns the update */
    struct rt_elementwise operation;      /* the combiner is one binary opcode */
    const struct rt_vectorized *combiner; /* any other combiner */
    size_t combiner_scratch;
};

/* Scratch starts with the combiner's arguments: the operands' rows, then the updates' rows. */
static void combine_rows(const struct scatter *scatter, const struct rt_call *call, ptrdiff_t to,
                         ptrdiff_t from)
{
    size_t arity = scatter->arity;
    void **rows = call->scratch;
    for (size_t i = 0; i < arity; i++) {
        rows[i] = rt_get_element(call->results[i], to, scatter->element_bytes[i]);
        rows[arity + i] =
            rt_get_element(call->operands[arity + 1 + i], from, scatter->element_bytes[i]);
    }
    rt_vectorized_run(scatter->combiner, scatter->row_length, rows, (const void *const *)rows,
                      rt_get_scratch(call, scatter->combiner_scratch), call);
}

static void scatter_row(const struct scatter *scatter, const struct rt_call *call, ptrdiff_t to,
                        ptrdiff_t from)
{
    size_t size = scatter->element_bytes[0];
    if (scatter->combiner) {
        combine_rows(scatter, call, to, from);
        return;
    }
    void *row = rt_get_element(call->results[0], to, size);
    const void *update = rt_get_element(call->operands[2], from, size);
    if (scatter->overwrites)
        rt_copy_element(row, update, scatter->row_length * size);
    else
        scatter->operation.run(&scatter->operation, scatter->row_length, row,
                               (const void *[]){row, update});
}

RT_AVX2_CLONE static void add_rows(const struct batch *batch, size_t length, float *result,
                                   const float *update)
{
    for (size_t i = 0; i < batch->count; i++, update += batch->slice_stride) {
        if (batch->windows[i] == OUT_OF_BOUNDS)
            continue;
        float *row = result + batch->windows[i];
        if (length == 1) {
            *row += *update;
            continue;
        }
        prefetch_window(batch, i, result, sizeof(float), length * sizeof(float));
        RT_SIMD
        for (size_t j = 0; j < length; j++)
            row[j] += update[j];
    }
}

static void scatter_batch(const struct scatter *scatter, const struct rt_call *call,
                          const struct batch *batch)
{
    const struct rt_space *window = &scatter->batches.indexing.window;
    struct rt_cursor row;
    rt_cursor_seek(&row, window, 0);
    for (size_t i = 0; i < batch->count; i++) {
        ptrdiff_t slice = batch->first_slice + (ptrdiff_t)i * batch->slice_stride;
        for (size_t j = 0; batch->windows[i] != OUT_OF_BOUNDS && j < window->count;
             j++, rt_cursor_advance(&row, window))
            scatter_row(scatter, call, batch->windows[i] + row.offsets[RT_OPERAND],
                        slice + row.offsets[RT_SLICES]);
    }
}

static void run_scatter(const void *state, const struct rt_call *call)
{
    const struct scatter *scatter = state;
    for (size_t i = 0; i < scatter->arity; i++)
        rt_copy_bytes(call->threads, call->results[i], call->operands[i],
                      scatter->operand_size * scatter->element_bytes[i]);
    for (size_t batch_index = 0; batch_index < scatter->batches.count; batch_index++) {
        struct batch batch;
        locate_batch(&scatter->batches, call->operands[scatter->arity], batch_index, false, &batch);
        if (scatter->adds_floats)
            add_rows(&batch, scatter->row_length, call->results[0],
                     (const float *)call->operands[2] + batch.first_slice);
        else
            scatter_batch(scatter, call, &batch);
    }
}

/* Removes the innermost axis of `window` and returns its size if it is contiguous in both arrays.
 * Otherwise returns 1. */
static size_t pop_row_axis(struct rt_space *window)
{
    return window->rank > 0 && is_contiguous(window->axes[window->rank - 1])
               ? rt_space_pop_axis(window).size
               : 1;
}

[[nodiscard]] static bool prepare_update(struct rt_setup *setup,
                                         const struct hlo_computation *combiner,
                                         struct scatter *scatter, size_t *scratch_bytes)
{
    enum hlo_opcode opcode;
    if (hlo_is_binary_combiner(combiner, &opcode)) {
        scatter->adds_floats = opcode == HLO_ADD && combiner->root->shape->type == NX_F32 &&
                               scatter->batches.indexing.window.count == 1;
        return rt_elementwise_prepare(setup->arena, combiner->root, &scatter->operation,
                                      setup->error);
    }
    scatter->overwrites = combiner->root == combiner->parameters.items[1];
    if (scatter->overwrites)
        return true;
    scatter->combiner = rt_vectorize_computation(setup, combiner);
    if (!scatter->combiner)
        return false;
    rt_reserve_scratch(scratch_bytes, combiner->parameters.count, sizeof(void *));
    scatter->combiner_scratch =
        rt_reserve_scratch(scratch_bytes, 1, rt_vectorized_get_scratch_bytes(scatter->combiner));
    return true;
}

bool rt_prepare_scatter(struct rt_setup *setup, const struct hlo_instruction *instruction,
                        struct rt_kernel *kernel)
{
    struct hlo_instruction *const *operands = instruction->operands;
    size_t arity = instruction->operand_count / 2;
    struct scatter *state = NX_NEW(setup->arena, struct scatter, 1);
    state->batches = plan_batches(rt_plan_indexing(
        setup->arena, instruction, operands[arity]->shape, operands[arity + 1]->shape));
    if (state->batches.indexing.window.count == 0 || hlo_count_elements(operands[0]->shape) == 0)
        state->batches.count = 0;
    state->row_length = pop_row_axis(&state->batches.indexing.window);
    state->arity = arity;
    state->operand_size = hlo_count_elements(operands[0]->shape);
    state->element_bytes = NX_NEW(setup->arena, size_t, arity);
    for (size_t i = 0; i < arity; i++)
        state->element_bytes[i] = rt_get_element_bytes(operands[i]->shape);
    return prepare_update(setup, instruction->callees[0], state, &kernel->scratch_bytes) &&
           rt_install_kernel(kernel, run_scatter, state);
}
