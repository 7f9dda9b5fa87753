/* The data movement opcodes. Each computes strides for the strided copy in copy.h. */
#include "hlo/view.h"
#include "reference/copy.h"
#include "reference/index.h"
#include "reference/loops.h"

struct move {
    struct rt_copy copy;
    ptrdiff_t to, from; /* offsets of the first element */
};

static void apply_move(const struct move *move, const struct rt_call *call, const void *source)
{
    size_t size = move->copy.element_bytes;
    if (move->copy.planes.count > 0)
        rt_copy_run(&move->copy, call->threads, rt_get_element(call->results[0], move->to, size),
                    rt_get_element(source, move->from, size));
}

static void run_move(const void *state, const struct rt_call *call)
{
    apply_move(state, call, call->operands[0]);
}

/* Plans a copy that fills `result` from a source with the strides `source`, starting at offset
 * `first`. */
static struct move *plan_view(struct nx_arena *arena, const struct hlo_shape *result,
                              const struct rt_strides *source, ptrdiff_t first)
{
    struct rt_strides dense = rt_get_strides(result);
    struct move *move = NX_NEW(arena, struct move, 1);
    move->copy = rt_copy_plan_box(arena, hlo_get_dims(result), dense.values, source->values,
                                  rt_get_element_bytes(result));
    move->from = first;
    return move;
}

/* Plans a copy of all of `operand` into a region of `result`. */
static struct rt_copy plan_insertion(struct nx_arena *arena, const struct hlo_shape *result,
                                     const struct hlo_shape *operand)
{
    struct rt_strides to = rt_get_strides(result);
    struct rt_strides from = rt_get_strides(operand);
    return rt_copy_plan_box(arena, hlo_get_dims(operand), to.values, from.values,
                            rt_get_element_bytes(result));
}

bool rt_prepare_view(struct rt_setup *setup, const struct hlo_instruction *instruction,
                     struct rt_kernel *kernel)
{
    struct hlo_view view;
    hlo_get_view(instruction, &view);
    int64_t sizes[HLO_MAX_RANK];
    struct rt_strides source = {{0}};
    for (size_t i = 0; i < view.count; i++) {
        sizes[i] = view.axes[i].size;
        source.values[i] = view.axes[i].stride;
    }
    struct hlo_shape view_shape = {
        .type = instruction->shape->type, .rank = view.count, .dims = sizes};
    return rt_install_kernel(kernel, run_move,
                             plan_view(setup->arena, &view_shape, &source, view.offset));
}

bool rt_prepare_broadcast(struct rt_setup *setup, const struct hlo_instruction *instruction,
                          struct rt_kernel *kernel)
{
    const struct hlo_shape *operand = instruction->operands[0]->shape;
    struct hlo_ints mapping = hlo_get_ints(instruction, HLO_ATTR_DIMENSIONS);
    struct rt_strides dense = rt_get_strides(operand);
    struct rt_strides source = {{0}};
    for (size_t d = 0; d < operand->rank; d++)
        source.values[mapping.items[d]] = operand->dims[d] == 1 ? 0 : dense.values[d];
    return rt_install_kernel(kernel, run_move,
                             plan_view(setup->arena, instruction->shape, &source, 0));
}

bool rt_prepare_transpose(struct rt_setup *setup, const struct hlo_instruction *instruction,
                          struct rt_kernel *kernel)
{
    struct move *move = NX_NEW(setup->arena, struct move, 1);
    move->copy = rt_copy_plan_transpose(setup->arena, instruction->operands[0]->shape,
                                        hlo_get_ints(instruction, HLO_ATTR_DIMENSIONS).items);
    return rt_install_kernel(kernel, run_move, move);
}

bool rt_prepare_reverse(struct rt_setup *setup, const struct hlo_instruction *instruction,
                        struct rt_kernel *kernel)
{
    const struct hlo_shape *shape = instruction->shape;
    struct hlo_ints reversed = hlo_get_ints(instruction, HLO_ATTR_DIMENSIONS);
    struct rt_strides source = rt_get_strides(shape);
    ptrdiff_t first = 0;
    for (size_t i = 0; i < reversed.count; i++) {
        int64_t d = reversed.items[i];
        first += (shape->dims[d] - 1) * source.values[d];
        source.values[d] = -source.values[d];
    }
    return rt_install_kernel(kernel, run_move, plan_view(setup->arena, shape, &source, first));
}

bool rt_prepare_slice(struct rt_setup *setup, const struct hlo_instruction *instruction,
                      struct rt_kernel *kernel)
{
    const struct hlo_shape *shape = instruction->shape;
    const int64_t *starts = hlo_get_ints(instruction, HLO_ATTR_SLICE_START).items;
    const int64_t *steps = hlo_get_ints(instruction, HLO_ATTR_SLICE_STRIDE).items;
    struct rt_strides source = rt_get_strides(instruction->operands[0]->shape);
    ptrdiff_t first = 0;
    for (size_t d = 0; d < shape->rank; d++) {
        first += starts[d] * source.values[d];
        source.values[d] *= shape->dims[d] > 1 ? steps[d] : 1;
    }
    return rt_install_kernel(kernel, run_move, plan_view(setup->arena, shape, &source, first));
}

struct concatenation {
    struct move *moves;
    size_t count;
};

static void run_concatenate(const void *state, const struct rt_call *call)
{
    const struct concatenation *concatenation = state;
    for (size_t i = 0; i < concatenation->count; i++)
        apply_move(&concatenation->moves[i], call, call->operands[i]);
}

bool rt_prepare_concatenate(struct rt_setup *setup, const struct hlo_instruction *instruction,
                            struct rt_kernel *kernel)
{
    int64_t axis = hlo_get_ints(instruction, HLO_ATTR_DIMENSIONS).items[0];
    int64_t stride = rt_get_strides(instruction->shape).values[axis];
    struct concatenation *state = NX_NEW(setup->arena, struct concatenation, 1);
    state->count = instruction->operand_count;
    state->moves = NX_NEW(setup->arena, struct move, state->count);
    ptrdiff_t to = 0;
    for (size_t i = 0; i < state->count; i++) {
        const struct hlo_shape *operand = instruction->operands[i]->shape;
        state->moves[i].copy = plan_insertion(setup->arena, instruction->shape, operand);
        state->moves[i].to = to;
        to += operand->dims[axis] * stride;
    }
    return rt_install_kernel(kernel, run_concatenate, state);
}

struct padding {
    struct move move;
    NX_LIST(struct move) fills; /* cover every element that `move` does not write */
};

static void run_pad(const void *state, const struct rt_call *call)
{
    const struct padding *padding = state;
    for (size_t i = 0; i < padding->fills.count; i++)
        apply_move(&padding->fills.items[i], call, call->operands[1]);
    apply_move(&padding->move, call, call->operands[0]);
}

/* Adds a fill of the box of `sizes` that starts at `offset` of the result, unless it is empty. */
static void add_fill(struct nx_arena *arena, struct padding *padding, const struct hlo_shape *shape,
                     const int64_t *sizes, ptrdiff_t offset)
{
    struct rt_strides to = rt_get_strides(shape), from = {{0}};
    struct move fill = {rt_copy_plan_box(arena, (struct hlo_ints){sizes, shape->rank}, to.values,
                                         from.values, rt_get_element_bytes(shape)),
                        .to = offset};
    if (fill.copy.planes.count > 0)
        NX_PUSH(arena, &padding->fills, fill);
}

/* Fills the result around the box of `copy_sizes` at `starts`, which the operand covers. */
static void plan_border(struct nx_arena *arena, struct padding *padding,
                        const struct hlo_shape *shape, const int64_t *starts,
                        const int64_t *copy_sizes)
{
    struct rt_strides strides = rt_get_strides(shape);
    int64_t sizes[HLO_MAX_RANK], offset = 0;
    for (size_t d = 0; d < shape->rank; d++)
        sizes[d] = shape->dims[d];
    for (size_t d = 0; d < shape->rank; d++) {
        int64_t end = starts[d] + copy_sizes[d];
        sizes[d] = starts[d];
        add_fill(arena, padding, shape, sizes, offset);
        sizes[d] = shape->dims[d] - end;
        add_fill(arena, padding, shape, sizes, offset + end * strides.values[d]);
        sizes[d] = copy_sizes[d];
        offset += starts[d] * strides.values[d];
    }
}

/* Returns how many of the `count` positions low, low + step, ... are less than `bound`. */
static int64_t count_below(__int128 bound, int64_t low, __int128 step, int64_t count)
{
    __int128 below = bound <= low ? 0 : (bound - low + step - 1) / step;
    return (int64_t)NX_MIN(below, count);
}

bool rt_prepare_pad(struct rt_setup *setup, const struct hlo_instruction *instruction,
                    struct rt_kernel *kernel)
{
    const struct hlo_shape *shape = instruction->shape;
    const struct hlo_shape *operand = instruction->operands[0]->shape;
    const int64_t *low = hlo_get_ints(instruction, HLO_ATTR_PAD_LOW).items;
    const int64_t *interior = hlo_get_ints(instruction, HLO_ATTR_PAD_INTERIOR).items;
    struct rt_strides to = rt_get_strides(shape);
    struct rt_strides from = rt_get_strides(operand);
    struct padding *state = NX_NEW(setup->arena, struct padding, 1);
    constexpr int MIN_BORDERED_ROW = 32; /* with shorter rows, filling everything is faster */
    int64_t copy_sizes[HLO_MAX_RANK], starts[HLO_MAX_RANK] = {0};
    bool fills_all = false;
    for (size_t d = 0; d < shape->rank; d++) {
        __int128 step = (__int128)interior[d] + 1;
        int64_t first = count_below(0, low[d], step, operand->dims[d]);
        copy_sizes[d] = count_below(shape->dims[d], low[d], step, operand->dims[d]) - first;
        if (copy_sizes[d] > 0) {
            state->move.from += first * from.values[d];
            starts[d] = (int64_t)(low[d] + first * step);
            state->move.to += starts[d] * to.values[d];
        }
        if (copy_sizes[d] > 1)
            to.values[d] *= (int64_t)step;
        if (copy_sizes[d] < shape->dims[d])
            fills_all |= step > 1 || copy_sizes[d] * from.values[d] < MIN_BORDERED_ROW;
    }
    if (fills_all)
        add_fill(setup->arena, state, shape, shape->dims, 0);
    else
        plan_border(setup->arena, state, shape, starts, copy_sizes);
    state->move.copy = rt_copy_plan_box(setup->arena, (struct hlo_ints){copy_sizes, shape->rank},
                                        to.values, from.values, rt_get_element_bytes(shape));
    return rt_install_kernel(kernel, run_pad, state);
}

/* The plan of a dynamic-slice or dynamic-update-slice. */
struct dynamic_window {
    struct rt_copy copy;
    size_t rank, operand_bytes;
    struct rt_start_range *starts;
    enum nx_type index_type;
};

static struct dynamic_window *plan_dynamic_window(struct nx_arena *arena,
                                                  const struct hlo_instruction *instruction,
                                                  const struct hlo_shape *window)
{
    const struct hlo_shape *operand = instruction->operands[0]->shape;
    struct rt_strides strides = rt_get_strides(operand);
    struct dynamic_window *state = NX_NEW(arena, struct dynamic_window, 1);
    state->rank = operand->rank;
    state->operand_bytes = hlo_get_shape_bytes(operand);
    state->index_type = instruction->operands[instruction->operand_count - 1]->shape->type;
    state->starts = NX_NEW(arena, struct rt_start_range, operand->rank);
    for (size_t d = 0; d < operand->rank; d++)
        state->starts[d] =
            (struct rt_start_range){operand->dims[d] - window->dims[d], strides.values[d]};
    return state;
}

static void *locate_window(const struct dynamic_window *window, const void *array,
                           const void *const *indices)
{
    ptrdiff_t offset = 0;
    for (size_t d = 0; d < window->rank; d++)
        offset += rt_get_clamped_offset(window->starts[d],
                                        rt_read_index(window->index_type, indices[d], 0));
    return rt_get_element(array, offset, window->copy.element_bytes);
}

static void run_dynamic_slice(const void *state, const struct rt_call *call)
{
    const struct dynamic_window *window = state;
    rt_copy_run(&window->copy, call->threads, call->results[0],
                locate_window(window, call->operands[0], call->operands + 1));
}

bool rt_prepare_dynamic_slice(struct rt_setup *setup, const struct hlo_instruction *instruction,
                              struct rt_kernel *kernel)
{
    struct rt_strides source = rt_get_strides(instruction->operands[0]->shape);
    struct dynamic_window *state =
        plan_dynamic_window(setup->arena, instruction, instruction->shape);
    state->copy = plan_view(setup->arena, instruction->shape, &source, 0)->copy;
    return rt_install_kernel(kernel, run_dynamic_slice, state);
}

static void run_dynamic_update_slice(const void *state, const struct rt_call *call)
{
    const struct dynamic_window *window = state;
    rt_copy_bytes(call->threads, call->results[0], call->operands[0], window->operand_bytes);
    if (call->operands[1] != call->results[0])
        rt_copy_run(&window->copy, call->threads,
                    locate_window(window, call->results[0], call->operands + 2), call->operands[1]);
}

bool rt_prepare_dynamic_update_slice(struct rt_setup *setup,
                                     const struct hlo_instruction *instruction,
                                     struct rt_kernel *kernel)
{
    const struct hlo_shape *update = instruction->operands[1]->shape;
    struct dynamic_window *state = plan_dynamic_window(setup->arena, instruction, update);
    state->copy = plan_insertion(setup->arena, instruction->shape, update);
    return rt_install_kernel(kernel, run_dynamic_update_slice, state);
}

struct iota {
    struct rt_elementwise converter;
    size_t length, element_bytes;
    const struct move *broadcast; /* from scratch; NULL if the result is a single line */
};

static void run_iota(const void *state, const struct rt_call *call)
{
    const struct iota *iota = state;
    char *line = iota->broadcast ? call->scratch : call->results[0];
    for (size_t start = 0; start < iota->length; start += RT_BLOCK_SIZE) {
        size_t count = NX_MIN(iota->length - start, RT_BLOCK_SIZE);
        s64 positions[RT_BLOCK_SIZE];
        for (size_t i = 0; i < count; i++)
            positions[i] = (s64)(start + i);
        rt_convert_elements(&iota->converter, count, line + start * iota->element_bytes, positions);
    }
    if (iota->broadcast)
        apply_move(iota->broadcast, call, line);
}

bool rt_prepare_iota(struct rt_setup *setup, const struct hlo_instruction *instruction,
                     struct rt_kernel *kernel)
{
    const struct hlo_shape *shape = instruction->shape;
    int64_t axis = hlo_get_ints(instruction, HLO_ATTR_DIMENSIONS).items[0];
    struct iota *state = NX_NEW(setup->arena, struct iota, 1);
    state->converter = rt_make_converter(setup->arena, NX_S64, shape->type);
    state->length = (size_t)shape->dims[axis];
    state->element_bytes = rt_get_element_bytes(shape);
    if (state->length < hlo_count_elements(shape)) {
        struct rt_strides source = {{0}};
        source.values[axis] = 1;
        state->broadcast = plan_view(setup->arena, shape, &source, 0);
        kernel->scratch_bytes = state->length * state->element_bytes;
    }
    return rt_install_kernel(kernel, run_iota, state);
}
