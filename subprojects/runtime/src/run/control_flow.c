/* call, conditional and while: kernels that run other routines in their workspace. */
#include "run/control_flow.h"

#include <string.h>

struct branch {
    const struct rt_routine *routine;
    size_t first_operand;
};

/* A conditional, or a call, which has one branch and no selector. */
struct rt_choice {
    const struct branch *branches;
    size_t branch_count, workspace;
    enum nx_type selector;
};

struct rt_carried {
    enum rt_carry carry;
    size_t bytes, back_buffer_offset; /* the offset is in the workspace */
};

static size_t get_branch_index(const struct rt_choice *choice, const struct rt_call *call)
{
    if (choice->selector == NX_INVALID)
        return 0;
    if (choice->selector == NX_PRED)
        return !*(const uint8_t *)call->operands[0];
    /* An index out of range, negative ones included, takes the last branch. */
    size_t index = *(const uint32_t *)call->operands[0];
    return NX_MIN(index, choice->branch_count - 1);
}

struct rt_branch_run rt_choose_branch(const struct rt_choice *choice, const struct rt_call *call)
{
    const struct branch *branch = &choice->branches[get_branch_index(choice, call)];
    return (struct rt_branch_run){branch->routine, call->operands + branch->first_operand,
                                  call->results[choice->workspace]};
}

static void run_choice(const void *state, const struct rt_call *call)
{
    struct rt_branch_run branch = rt_choose_branch(state, call);
    struct rt_call inner = *call;
    inner.operands = branch.operands;
    rt_routine_execute(branch.routine, &inner, branch.workspace);
}

[[nodiscard]] static bool prepare_choice(struct rt_setup *setup,
                                         const struct hlo_instruction *instruction,
                                         struct rt_kernel *kernel)
{
    bool selects = instruction->opcode == HLO_CONDITIONAL;
    struct branch *branches = NX_NEW(setup->arena, struct branch, instruction->callee_count);
    for (size_t k = 0, first_operand = 0; k < instruction->callee_count; k++) {
        first_operand += selects ? instruction->operands[k]->shape->leaf_count : 0;
        const struct rt_routine *routine = rt_routine_prepare(setup, instruction->callees[k]);
        if (!routine)
            return false;
        branches[k] = (struct branch){routine, first_operand};
        kernel->scratch_bytes = NX_MAX(kernel->scratch_bytes, rt_get_step_scratch_bytes(routine));
    }
    struct rt_choice choice = {branches, instruction->callee_count, instruction->shape->leaf_count,
                               selects ? instruction->operands[0]->shape->type : NX_INVALID};
    kernel->run = run_choice;
    kernel->state = nx_copy_array(setup->arena, &choice, 1, sizeof choice);
    return true;
}

static void copy_unless_same(void *to, const void *from, size_t bytes)
{
    if (to != from && bytes)
        memcpy(to, from, bytes);
}

void rt_loop_begin(const struct rt_while *loop, const struct rt_call *call, void *table,
                   struct rt_loop_run *run)
{
    char *workspace = call->results[loop->leaf_count];
    void **current = table, **next = current + loop->leaf_count;
    for (size_t i = 0; i < loop->leaf_count; i++) {
        const struct rt_carried *leaf = &loop->leaves[i];
        copy_unless_same(call->results[i], call->operands[i], leaf->bytes);
        current[i] = call->results[i];
        next[i] =
            leaf->carry == RT_CARRY_SWAPPED ? workspace + leaf->back_buffer_offset : current[i];
    }
    *run = (struct rt_loop_run){current, next, workspace, &run->should_continue, 0};
}

void rt_loop_end(const struct rt_while *loop, void *const *results, const struct rt_loop_run *run)
{
    for (size_t i = 0; i < loop->leaf_count; i++)
        copy_unless_same(results[i], run->current[i], loop->leaves[i].bytes);
}

static void run_loop(const void *state, const struct rt_call *call)
{
    const struct rt_while *loop = state;
    struct rt_loop_run run;
    rt_loop_begin(loop, call, call->scratch, &run);
    struct rt_call inner = *call;
    inner.scratch = (char *)call->scratch + loop->table_bytes;
    for (;; rt_loop_swap_buffers(&run)) {
        inner.operands = (const void *const *)run.current;
        inner.results = &run.condition_result;
        rt_routine_execute(loop->condition, &inner, run.workspace);
        if (rt_is_cancelled(call) || !run.should_continue)
            break;
        inner.results = run.next;
        rt_routine_execute(loop->body, &inner, run.workspace);
    }
    rt_loop_end(loop, call->results, &run);
}

[[nodiscard]] static bool prepare_loop(struct rt_setup *setup,
                                       const struct hlo_instruction *instruction,
                                       struct rt_kernel *kernel)
{
    struct rt_while *loop = NX_NEW(setup->arena, struct rt_while, 1);
    loop->body = rt_routine_prepare(setup, instruction->callees[0]);
    loop->condition = loop->body ? rt_routine_prepare(setup, instruction->callees[1]) : nullptr;
    if (!loop->condition)
        return false;

    const struct rt_planner *planner = &setup->program->planner;
    const struct rt_frame *body = rt_get_planned_frame(planner, instruction->callees[0]);
    const struct rt_frame *condition = rt_get_planned_frame(planner, instruction->callees[1]);
    loop->leaf_count = instruction->shape->leaf_count;
    struct rt_carried *leaves = NX_NEW(setup->arena, struct rt_carried, loop->leaf_count);
    size_t back_buffer_offset = NX_MAX(body->bytes, condition->bytes);
    for (size_t i = 0; i < loop->leaf_count; i++) {
        leaves[i] = (struct rt_carried){body->carry[i], body->arguments.items[i]->bytes,
                                        back_buffer_offset};
        back_buffer_offset +=
            body->carry[i] == RT_CARRY_SWAPPED ? rt_align_size(leaves[i].bytes) : 0;
    }
    loop->leaves = leaves;
    loop->table_bytes = rt_get_loop_table_bytes(loop->leaf_count);

    size_t in_body = rt_get_step_scratch_bytes(loop->body);
    size_t in_condition = rt_get_step_scratch_bytes(loop->condition);
    *kernel = (struct rt_kernel){run_loop, loop, loop->table_bytes + NX_MAX(in_body, in_condition)};
    return true;
}

bool rt_prepare_control_flow(struct rt_setup *setup, const struct hlo_instruction *instruction,
                             struct rt_kernel *kernel)
{
    return instruction->opcode == HLO_WHILE ? prepare_loop(setup, instruction, kernel)
                                            : prepare_choice(setup, instruction, kernel);
}
