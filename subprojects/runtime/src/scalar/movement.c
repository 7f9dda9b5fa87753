/* Inlines data movement of small values. Static movement only renames registers; movement with
 * run-time indices becomes loads and stores. */
#include "scalar/compiler.h"

#include "fast/gather.h"
#include "reference/indexing.h"

static void run_reference_kernel(struct rt_compiler *c, const struct hlo_instruction *instruction,
                                 const void *const *operands, void *result)
{
    struct rt_setup setup = *c->setup;
    struct rt_kernel kernel = {0};
    setup.arena = c->arena;
    setup.threads = 1;
    if (rt_find_reference_kernel(instruction->opcode)(&setup, instruction, &kernel))
        kernel.run(kernel.state,
                   &(struct rt_call){.operands = operands,
                                     .results = &result,
                                     .scratch = nx_alloc(c->arena, 1, kernel.scratch_bytes),
                                     .threads = 1});
    else
        c->failed = true;
}

static struct hlo_instruction *clone_as_u32(struct nx_arena *arena, const struct hlo_instruction *x)
{
    struct hlo_instruction *copy = hlo_instruction_clone(arena, x);
    copy->shape = hlo_change_element_type(arena, x->shape, NX_U32);
    return copy;
}

/* Permutes the register numbers by running the reference kernel of `instruction` on them. */
static void permute_registers(struct rt_compiler *c, const struct hlo_instruction *instruction,
                              rt_operands operands, struct rt_leaf *result)
{
    struct hlo_instruction *clone = clone_as_u32(c->arena, instruction);
    const void **numbers = NX_NEW(c->arena, const void *, clone->operand_count);
    for (size_t k = 0; k < clone->operand_count; k++) {
        clone->operands[k] = clone_as_u32(c->arena, clone->operands[k]);
        numbers[k] = operands[k]->elements;
    }
    uint32_t *elements = NX_NEW(c->arena, uint32_t, hlo_count_elements(clone->shape));
    run_reference_kernel(c, clone, numbers, elements);
    result->elements = elements;
}

static void inline_iota(struct rt_compiler *c, const struct hlo_instruction *iota, rt_operands,
                        struct rt_leaf *result)
{
    void *values = nx_alloc(c->setup->arena, 1, hlo_get_shape_bytes(iota->shape));
    run_reference_kernel(c, iota, nullptr, values);
    *result = rt_make_constant_leaf(c, iota->shape, values);
}

static void load_view(struct rt_compiler *c, const struct hlo_instruction *instruction,
                      rt_operands operands, struct rt_leaf *result)
{
    struct hlo_view full_view;
    hlo_get_view(instruction, &full_view);
    struct rt_view view = rt_compact_view(c->arena, &full_view);
    uint32_t *elements = NX_NEW(c->arena, uint32_t, hlo_count_elements(instruction->shape));
    for (size_t i = 0; i < hlo_count_elements(instruction->shape); i++)
        elements[i] = rt_emit_load(c, operands[0]->address, rt_view_get_offset(&view, i),
                                   rt_get_element_bytes(instruction->shape));
    result->elements = elements;
}

/* Returns the operation `code` on `index`, or its s32 variant `code` + 1. The s32 variant also
 * absorbs the pattern `i < 0 ? i + size : i`, with which frameworks wrap negative indices. */
static struct rt_operation make_index_operation(const struct rt_compiler *c, enum rt_code code,
                                                uint32_t index, enum nx_type type, int64_t last)
{
    struct rt_operation operation = {code + (type == NX_S32), type, .b = index, .x = last};
    const struct rt_operation *select =
        type == NX_S32 ? rt_find_producer(c, index, RT_OP_SELECT_u32) : nullptr;
    const struct rt_operation *test =
        select ? rt_find_producer(c, select->c, RT_OP_LT_s32) : nullptr;
    const struct rt_operation *sum = test ? rt_find_producer(c, select->a, RT_OP_ADD_u32) : nullptr;
    if (sum && sum->a == select->b && test->a == select->b && c->is_constant.items[test->b] &&
        c->program.registers.items[test->b].u32 == 0) {
        operation.b = sum->a;
        operation.c = sum->b;
    }
    return operation;
}

/* Returns `address` advanced along one dimension by `index`, which is clamped to be in bounds. */
static struct rt_address advance_address(struct rt_compiler *c, struct rt_address address,
                                         struct rt_start_range start, uint32_t index,
                                         enum nx_type type, size_t bytes)
{
    start.stride *= (int64_t)bytes;
    if (c->is_constant.items[index] || start.max_start == 0) {
        address.offset += rt_get_clamped_offset(
            start, rt_read_index(type, &c->program.registers.items[index], 0));
        return address;
    }
    struct rt_operation indexing =
        make_index_operation(c, RT_OP_INDEX, index, type, start.max_start);
    indexing.a = address.base;
    indexing.y = start.stride;
    return (struct rt_address){rt_emit_value(c, indexing), address.offset};
}

/* Returns the address of the window of a dynamic-slice or dynamic-update-slice, and sets `elements`
 * to the offsets relative to it. */
static struct rt_address locate_window(struct rt_compiler *c,
                                       const struct hlo_instruction *instruction,
                                       rt_operands operands, const struct hlo_shape *window,
                                       struct rt_address address, struct rt_space *elements)
{
    const struct hlo_shape *operand = instruction->operands[0]->shape;
    struct rt_strides strides = rt_get_strides(operand);
    *elements = rt_space_new(c->arena, operand->rank);
    for (size_t d = 0, k = instruction->operand_count - operand->rank; d < operand->rank;
         d++, k++) {
        address = advance_address(
            c, address,
            (struct rt_start_range){operand->dims[d] - window->dims[d], strides.values[d]},
            operands[k]->elements[0], instruction->operands[k]->shape->type,
            rt_get_element_bytes(operand));
        rt_space_add_axis(elements, (struct rt_axis){(size_t)window->dims[d], {strides.values[d]}});
    }
    return address;
}

static struct rt_cursor get_cursor(const struct rt_space *space, size_t number)
{
    struct rt_cursor cursor;
    rt_cursor_seek(&cursor, space, number);
    return cursor;
}

static void inline_slice(struct rt_compiler *c, const struct hlo_instruction *slice,
                         rt_operands operands, struct rt_leaf *result)
{
    struct rt_space window;
    struct rt_address address =
        locate_window(c, slice, operands, slice->shape,
                      rt_spill_leaf(c, slice->operands[0]->shape, operands[0]), &window);
    uint32_t *elements = NX_NEW(c->arena, uint32_t, window.count);
    for (size_t i = 0; i < window.count; i++)
        elements[i] = rt_emit_load(c, address, get_cursor(&window, i).offsets[0],
                                   rt_get_element_bytes(slice->shape));
    result->elements = elements;
}

/* Copies `operand` to the result buffer of an update, and returns the address of that buffer. */
static struct rt_address start_update(struct rt_compiler *c, const struct hlo_shape *shape,
                                      const struct rt_leaf *operand, const struct rt_leaf *result)
{
    struct rt_address address = rt_is_small(shape) ? rt_allocate_spill(c, shape) : result->address;
    rt_write_leaf(c, shape, operand, address);
    return address;
}

static void inline_update(struct rt_compiler *c, const struct hlo_instruction *update,
                          rt_operands operands, struct rt_leaf *result)
{
    struct rt_space window;
    struct rt_address base_address = start_update(c, update->shape, operands[0], result);
    struct rt_address address =
        locate_window(c, update, operands, update->operands[1]->shape, base_address, &window);
    for (size_t i = 0; i < window.count; i++)
        rt_emit_store(c, address, get_cursor(&window, i).offsets[0], operands[1]->elements[i],
                      rt_get_element_bytes(update->shape));
    *result = rt_load_leaf(c, update->shape, base_address);
}

static uint32_t get_index_component(const struct rt_indexing *plan, const struct rt_leaf *indices,
                                    const struct rt_cursor *vector, size_t i)
{
    return indices->elements[vector->offsets[RT_INDICES] + (ptrdiff_t)i * plan->component_stride];
}

static struct rt_address locate_vector(struct rt_compiler *c, const struct rt_indexing *plan,
                                       const struct rt_leaf *indices,
                                       const struct rt_cursor *vector, struct rt_address address,
                                       size_t bytes)
{
    address.offset += vector->offsets[RT_OPERAND] * (int64_t)bytes;
    for (size_t i = 0; i < plan->components; i++)
        address =
            advance_address(c, address, plan->starts[i],
                            get_index_component(plan, indices, vector, i), plan->index_type, bytes);
    return address;
}

static void inline_gather(struct rt_compiler *c, const struct hlo_instruction *gather,
                          rt_operands operands, struct rt_leaf *result)
{
    struct rt_indexing plan =
        rt_plan_indexing(c->arena, gather, gather->operands[1]->shape, gather->shape);
    struct rt_address base_address = rt_spill_leaf(c, gather->operands[0]->shape, operands[0]);
    size_t bytes = rt_get_element_bytes(gather->shape);
    uint32_t *elements = NX_NEW(c->arena, uint32_t, hlo_count_elements(gather->shape));
    for (size_t v = 0; v < plan.vectors.count; v++) {
        struct rt_cursor vector = get_cursor(&plan.vectors, v);
        struct rt_address address =
            locate_vector(c, &plan, operands[1], &vector, base_address, bytes);
        for (size_t i = 0; i < plan.window.count; i++) {
            struct rt_cursor element = get_cursor(&plan.window, i);
            elements[vector.offsets[RT_SLICES] + element.offsets[RT_SLICES]] =
                rt_emit_load(c, address, element.offsets[RT_OPERAND], bytes);
        }
    }
    result->elements = elements;
}

static void inline_scatter(struct rt_compiler *c, const struct hlo_instruction *scatter,
                           rt_operands operands, struct rt_leaf *result)
{
    struct rt_indexing plan = rt_plan_indexing(c->arena, scatter, scatter->operands[1]->shape,
                                               scatter->operands[2]->shape);
    struct rt_address base_address = start_update(c, scatter->shape, operands[0], result);
    size_t bytes = rt_get_element_bytes(scatter->shape);
    for (size_t v = 0; v < plan.vectors.count; v++) {
        struct rt_cursor vector = get_cursor(&plan.vectors, v);
        size_t first_check = c->program.operations.count;
        for (size_t i = 0; i < plan.components; i++)
            rt_emit_operation(
                c, make_index_operation(c, RT_OP_JUMP_IF_OUTSIDE,
                                        get_index_component(&plan, operands[1], &vector, i),
                                        plan.index_type, plan.starts[i].max_start));
        struct rt_address address =
            locate_vector(c, &plan, operands[1], &vector, base_address, bytes);
        for (size_t i = 0; i < plan.window.count; i++) {
            struct rt_cursor element = get_cursor(&plan.window, i);
            uint32_t pair[] = {
                rt_emit_load(c, address, element.offsets[RT_OPERAND], bytes),
                operands[2]->elements[vector.offsets[RT_SLICES] + element.offsets[RT_SLICES]]};
            rt_inline_combiner(c, scatter->callees[0], pair);
            rt_emit_store(c, address, element.offsets[RT_OPERAND], pair[0], bytes);
        }
        for (size_t i = 0; i < plan.components; i++)
            rt_patch_jump(c, first_check + i);
    }
    *result = rt_load_leaf(c, scatter->shape, base_address);
}

/* Returns true if no operand is empty and the operands from index `first` on are small. */
static bool has_small_operands(const struct hlo_instruction *instruction, size_t first)
{
    for (size_t k = 0; k < instruction->operand_count; k++) {
        const struct hlo_shape *shape = instruction->operands[k]->shape;
        if (rt_count_elements(shape) == 0 || (k >= first && !rt_is_small(shape)))
            return false;
    }
    return true;
}

rt_inliner *rt_find_movement_inliner(const struct hlo_instruction *instruction)
{
    bool is_small = rt_is_small(instruction->shape);
    switch (instruction->opcode) {
    case HLO_NXCC_VIEW:
        return !is_small                            ? nullptr
               : has_small_operands(instruction, 0) ? permute_registers
                                                    : load_view;
    case HLO_BROADCAST:
    case HLO_CONCATENATE:
    case HLO_PAD:
    case HLO_REVERSE:
    case HLO_SLICE:
    case HLO_TRANSPOSE:
        return is_small && has_small_operands(instruction, 0) ? permute_registers : nullptr;
    case HLO_IOTA:
        return is_small ? inline_iota : nullptr;
    case HLO_DYNAMIC_SLICE:
        return is_small && has_small_operands(instruction, 1) ? inline_slice : nullptr;
    case HLO_GATHER:
        return is_small && has_small_operands(instruction, 1) ? inline_gather : nullptr;
    case HLO_DYNAMIC_UPDATE_SLICE:
        return has_small_operands(instruction, 1) ? inline_update : nullptr;
    case HLO_SCATTER:
        return hlo_is_array(instruction->shape) && has_small_operands(instruction, 1) &&
                       rt_is_inlinable(instruction->callees[0])
                   ? inline_scatter
                   : nullptr;
    default:
        return nullptr;
    }
}
