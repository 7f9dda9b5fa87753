/* The steps of the call, conditional and while kernels, which the rank scheduler runs
 * individually. */
#pragma once

#include "run/program.h"

struct rt_choice;

struct rt_branch_run {
    const struct rt_routine *routine;
    const void *const *operands;
    void *workspace;
};

struct rt_branch_run rt_choose_branch(const struct rt_choice *choice, const struct rt_call *call);

struct rt_while {
    const struct rt_routine *body, *condition;
    const struct rt_carried *leaves;
    size_t leaf_count, table_bytes;
};

/* The condition reads `current` and writes `condition_result`; the body reads `current` and writes
 * `next`. */
struct rt_loop_run {
    void **current, **next;
    void *workspace, *condition_result;
    uint8_t should_continue;
};

static inline size_t rt_get_loop_table_bytes(size_t leaf_count)
{
    return rt_align_size(2 * leaf_count * sizeof(void *));
}

void rt_loop_begin(const struct rt_while *loop, const struct rt_call *call, void *table,
                   struct rt_loop_run *run);
void rt_loop_end(const struct rt_while *loop, void *const *results, const struct rt_loop_run *run);

/* Swaps `current` and `next`. Call it after each iteration. */
static inline void rt_loop_swap_buffers(struct rt_loop_run *run)
{
    void **written = run->next;
    run->next = run->current;
    run->current = written;
}
