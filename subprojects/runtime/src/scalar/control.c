/* Compiles loops, conditionals and calls to jumps, and prepares the kernel that runs an entire
 * loop. */
#include "scalar/compiler.h"

#include "fast/fast.h"
#include "run/program.h"

static const struct rt_frame *get_frame(const struct rt_compiler *c,
                                        const struct hlo_computation *computation)
{
    return rt_get_planned_frame(&c->setup->program->planner, computation);
}

static uint32_t *allocate_registers(struct rt_compiler *c, const struct hlo_shape *shape)
{
    uint32_t *elements = NX_NEW(c->arena, uint32_t, rt_count_elements(shape));
    for (size_t i = 0; i < rt_count_elements(shape); i++)
        elements[i] = rt_allocate_register(c);
    return elements;
}

static void move_leaf(struct rt_compiler *c, const struct hlo_shape *shape,
                      const struct rt_leaf *to, const struct rt_leaf *from)
{
    for (size_t i = 0; rt_is_small(shape) && i < rt_count_elements(shape); i++)
        rt_emit_move(c, to->elements[i], from->elements[i], rt_get_element_bytes(shape));
}

/* Inlines a call or a conditional. An out-of-range branch index selects the last branch. */
void rt_inline_conditional(struct rt_compiler *c, const struct hlo_instruction *conditional,
                           rt_operands operands, struct rt_leaf *results,
                           struct rt_address workspace)
{
    const struct hlo_shape *const *shapes = hlo_get_leaf_shapes(c->arena, &conditional->shape);
    for (size_t i = 0; i < conditional->shape->leaf_count; i++)
        if (rt_is_small(shapes[i]))
            results[i].elements = allocate_registers(c, shapes[i]);
    size_t *exits = NX_NEW(c->arena, size_t, conditional->callee_count),
           last = conditional->callee_count - 1;
    for (size_t k = 0, skip = 0; k <= last; k++) {
        if (k < last) {
            bool has_predicate = conditional->operands[0]->shape->type == NX_PRED;
            skip = rt_emit_operation(
                c,
                (struct rt_operation){has_predicate ? RT_OP_JUMP_IF_EQUAL : RT_OP_JUMP_UNLESS_EQUAL,
                                      .a = operands[0]->elements[0], .x = (int64_t)k});
        }
        const struct rt_leaf *arguments = conditional->opcode == HLO_CALL
                                              ? rt_concatenate_leaves(c, conditional, operands)
                                              : operands[k + 1];
        const struct rt_leaf *branch_results = rt_compile_computation(
            c, conditional->callees[k],
            (struct rt_value_locations){get_frame(c, conditional->callees[k]), workspace, arguments,
                                        results});
        if (!branch_results)
            return;
        for (size_t i = 0; i < conditional->shape->leaf_count; i++)
            move_leaf(c, shapes[i], &results[i], &branch_results[i]);
        if (k < last) {
            exits[k] = rt_emit_operation(c, (struct rt_operation){.code = RT_OP_JUMP_IF_EQUAL});
            rt_patch_jump(c, skip);
        }
    }
    for (size_t k = 0; k < last; k++)
        rt_patch_jump(c, exits[k]);
}

/* Initializes the loop `state` from `initial`, and fills `next` with the addresses that the body
 * writes. */
static void enter_loop(struct rt_compiler *c, const struct hlo_instruction *loop,
                       const struct rt_leaf *initial, const struct rt_leaf *results,
                       struct rt_address swap_buffer, struct rt_leaf *state, struct rt_leaf *next)
{
    const struct rt_frame *body = get_frame(c, loop->callees[0]);
    const struct hlo_shape *const *shapes = hlo_get_leaf_shapes(c->arena, &loop->shape);
    swap_buffer.offset += (int64_t)NX_MAX(body->bytes, get_frame(c, loop->callees[1])->bytes);
    for (size_t i = 0; i < loop->shape->leaf_count; i++) {
        if (body->carry[i] == RT_CARRY_INVARIANT) {
            state[i] = next[i] = initial[i];
        } else if (rt_is_small(shapes[i])) {
            state[i].elements = allocate_registers(c, shapes[i]);
            move_leaf(c, shapes[i], &state[i], &initial[i]);
        } else {
            state[i] = next[i] = results[i];
            rt_write_leaf(c, shapes[i], &initial[i], results[i].address);
            if (body->carry[i] == RT_CARRY_SWAPPED) {
                state[i].address = (struct rt_address){rt_emit_address(c, results[i].address), 0};
                next[i].address = (struct rt_address){rt_emit_address(c, swap_buffer), 0};
            }
        }
        if (body->carry[i] == RT_CARRY_SWAPPED)
            swap_buffer.offset += (int64_t)rt_align_size(hlo_get_shape_bytes(shapes[i]));
    }
}

/* Returns the moves that copy `body_results` to the state of the next iteration. */
static struct rt_moves collect_carried_moves(struct rt_compiler *c,
                                             const struct hlo_instruction *loop,
                                             const struct rt_leaf *state,
                                             const struct rt_leaf *next,
                                             const struct rt_leaf *body_results)
{
    const enum rt_carry *carry = get_frame(c, loop->callees[0])->carry;
    const struct hlo_shape *const *shapes = hlo_get_leaf_shapes(c->arena, &loop->shape);
    struct rt_moves moves = {0};
    for (size_t i = 0; i < loop->shape->leaf_count; i++) {
        if (rt_is_small(shapes[i]) && carry[i] != RT_CARRY_INVARIANT) {
            for (size_t j = 0; j < rt_count_elements(shapes[i]); j++)
                NX_PUSH(c->arena, &moves,
                        (struct rt_move){state[i].elements[j], body_results[i].elements[j],
                                         rt_get_element_bytes(shapes[i])});
        } else if (carry[i] == RT_CARRY_SWAPPED) {
            uint32_t current_base = state[i].address.base, next_base = next[i].address.base;
            NX_PUSH(c->arena, &moves, (struct rt_move){current_base, next_base, sizeof(u64)});
            NX_PUSH(c->arena, &moves, (struct rt_move){next_base, current_base, sizeof(u64)});
        }
    }
    return moves;
}

/* Emits a jump to `loop_start` if `condition` is true. An s32 less-than is fused into the jump. */
static void emit_back_edge(struct rt_compiler *c, uint32_t condition, size_t loop_start)
{
    const struct rt_operation *less = rt_find_producer(c, condition, RT_OP_LT_s32);
    struct rt_operation jump = {RT_OP_JUMP_UNLESS_EQUAL, .a = condition};
    if (less)
        jump = (struct rt_operation){RT_OP_JUMP_IF_LESS, .a = less->a, .b = less->b};
    jump.y = (int64_t)loop_start - (int64_t)c->program.operations.count;
    rt_emit_operation(c, jump);
}

void rt_inline_loop(struct rt_compiler *c, const struct hlo_instruction *loop,
                    const struct rt_leaf *initial, struct rt_leaf *results,
                    struct rt_address workspace)
{
    size_t count = loop->shape->leaf_count;
    struct rt_leaf *state = NX_NEW(c->arena, struct rt_leaf, count),
                   *next = NX_NEW(c->arena, struct rt_leaf, count);
    enter_loop(c, loop, initial, results, workspace, state, next);
    size_t entry = rt_emit_operation(c, (struct rt_operation){.code = RT_OP_JUMP_IF_EQUAL});
    uint32_t first_register = (uint32_t)c->program.registers.count;
    const struct rt_leaf *body_results = rt_compile_computation(
        c, loop->callees[0],
        (struct rt_value_locations){get_frame(c, loop->callees[0]), workspace, state, next});
    if (!body_results)
        return;
    rt_emit_moves(c, collect_carried_moves(c, loop, state, next, body_results), entry + 1,
                  first_register);
    rt_patch_jump(c, entry);
    const struct rt_leaf *condition = rt_compile_computation(
        c, loop->callees[1],
        (struct rt_value_locations){get_frame(c, loop->callees[1]), workspace, state, next});
    if (!condition)
        return;
    emit_back_edge(c, condition->elements[0], entry + 1);
    const struct hlo_shape *const *shapes = hlo_get_leaf_shapes(c->arena, &loop->shape);
    for (size_t i = 0; i < count; i++) {
        if (rt_is_small(shapes[i]))
            results[i] = (struct rt_leaf){.elements = state[i].elements};
        else
            rt_write_leaf(c, shapes[i], &state[i], results[i].address);
    }
}

/* The port registers hold the addresses of the loop's operands, results and workspace. */
static void compile_loop(struct rt_compiler *c, const struct hlo_instruction *loop)
{
    uint32_t count = (uint32_t)loop->shape->leaf_count;
    c->program.operand_count = count;
    c->program.result_count = count + 1;
    while (c->program.registers.count <= RT_FIRST_PORT + 2 * count)
        rt_allocate_register(c);
    const struct hlo_shape *const *shapes = hlo_get_leaf_shapes(c->arena, &loop->shape);
    struct rt_leaf *initial = NX_NEW(c->arena, struct rt_leaf, count),
                   *results = NX_NEW(c->arena, struct rt_leaf, count);
    for (uint32_t i = 0; i < count; i++) {
        initial[i] = rt_load_leaf(c, shapes[i], (struct rt_address){RT_FIRST_PORT + i, 0});
        results[i] = (struct rt_leaf){nullptr, true, {RT_FIRST_PORT + count + i, 0}};
    }
    rt_inline_loop(c, loop, initial, results, (struct rt_address){RT_FIRST_PORT + 2 * count, 0});
    /* The result of a loop invariant aliases its operand, which must not be written. */
    for (uint32_t i = 0; i < count && !c->failed; i++)
        if (get_frame(c, loop->callees[0])->carry[i] != RT_CARRY_INVARIANT)
            rt_write_leaf(c, shapes[i], &results[i],
                          (struct rt_address){RT_FIRST_PORT + count + i, 0});
    rt_emit_operation(c, (struct rt_operation){.code = RT_OP_STOP});
}

bool rt_prepare_scalar_loop(struct rt_setup *setup, const struct hlo_instruction *loop,
                            struct rt_kernel *kernel)
{
    if (loop->shape->leaf_count > RT_MAX_LEAVES)
        return false;
    struct rt_compiler c = {.setup = setup, .arena = nx_arena_new(setup->arena)};
    compile_loop(&c, loop);
    bool is_profitable = !c.failed && c.inlined_count >= c.call_count;
    if (is_profitable) {
        rt_eliminate_dead_code(&c);
        struct rt_scalar_program *program =
            nx_copy_array(setup->arena, &c.program, 1, sizeof c.program);
        program->operations.items =
            nx_copy_array(setup->arena, c.program.operations.items, c.program.operations.count,
                          sizeof(struct rt_operation));
        program->registers.items =
            nx_copy_array(setup->arena, c.program.registers.items, c.program.registers.count,
                          sizeof(union rt_register));
        size_t bytes = rt_align_size(c.program.registers.count * sizeof(union rt_register));
        program->spills_offset = rt_reserve_scratch(&bytes, 1, c.spill_bytes);
        program->pointers_offset = rt_reserve_scratch(&bytes, c.max_addresses, sizeof(void *));
        program->kernel_scratch_offset = rt_reserve_scratch(&bytes, 1, c.kernel_scratch_bytes);
        *kernel = (struct rt_kernel){rt_run_scalar_program, program, bytes};
    }
    nx_arena_free(c.arena);
    return is_profitable;
}
