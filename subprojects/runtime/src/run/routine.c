/* A routine is a computation as a list of steps. Each step's operands and results are addresses
 * relative to a small table of bases, so calling a routine costs only its arguments. */
#include "run/routine.h"

#include "base/clock.h"
#include "ranks/ranks.h"
#include "run/control_flow.h"

#include <string.h>

enum address_base { BASE_ABSOLUTE, BASE_FRAME, BASE_ARGUMENTS };

/* Reporting activity costs as much as a tiny kernel, so inner computations skip smaller results. */
constexpr int MIN_REPORTED_BYTES = 4096;

static struct rt_address get_address(const struct rt_routine *routine,
                                     const struct rt_buffer *buffer)
{
    switch (buffer->storage) {
    case RT_IN_ARGUMENT:
        return (struct rt_address){BASE_ARGUMENTS + buffer->location, 0};
    case RT_IN_RESULT:
        return (struct rt_address){BASE_ARGUMENTS + routine->argument_count + buffer->location, 0};
    case RT_IN_CONSTANT:
        return (struct rt_address){BASE_ABSOLUTE, (uintptr_t)buffer->constant};
    default:
        return (struct rt_address){BASE_FRAME, buffer->location};
    }
}

static struct rt_address *add_addresses(const struct rt_routine *routine, struct rt_address *next,
                                        const struct hlo_instruction *value)
{
    for (size_t i = 0; i < value->shape->leaf_count; i++)
        *next++ = get_address(routine, routine->frame->leaves[value->index][i]);
    return next;
}

/* The rank scheduler executes control flow that contains rank-dependent instructions, so the
 * callees' address tables are on each rank's stack. */
static void record_rank_usage(struct rt_setup *setup, struct rt_routine *routine,
                              struct rt_step *step)
{
    const struct hlo_instruction *instruction = step->instruction;
    size_t stack_bytes = 0;
    step->needs_scheduler = rt_needs_scheduler(instruction);
    for (size_t k = 0; rt_is_control_flow(instruction) && k < instruction->callee_count; k++) {
        const struct rt_routine *callee =
            nx_map_get(setup->program->routines, &instruction->callees[k], sizeof(void *));
        step->needs_scheduler |= callee && callee->needs_scheduler;
        stack_bytes = NX_MAX(stack_bytes, callee ? callee->stack_bytes : 0);
    }
    if (!step->needs_scheduler)
        return;
    routine->needs_scheduler = true;
    stack_bytes += rt_get_loop_table_bytes(instruction->shape->leaf_count);
    routine->stack_bytes = NX_MAX(routine->stack_bytes, stack_bytes);
}

[[nodiscard]] static bool add_step(struct rt_setup *setup, struct rt_routine *routine,
                                   const struct hlo_instruction *instruction)
{
    struct rt_step step = {.instruction = instruction};
    if (!rt_prepare_step(setup, instruction, &step.kernel))
        return false;
    record_rank_usage(setup, routine, &step);
    step.reported = routine->frame->computation == setup->program->computation ||
                    hlo_get_shape_bytes(instruction->shape) >= MIN_REPORTED_BYTES;

    const struct rt_buffer *workspace = routine->frame->workspaces[instruction->index];
    for (size_t k = 0; k < instruction->operand_count; k++)
        step.operand_count += instruction->operands[k]->shape->leaf_count;
    step.address_count =
        step.operand_count + instruction->shape->leaf_count + (workspace != nullptr);
    struct rt_address *next = NX_NEW(setup->arena, struct rt_address, step.address_count);
    step.addresses = next;
    for (size_t k = 0; k < instruction->operand_count; k++)
        next = add_addresses(routine, next, instruction->operands[k]);
    next = add_addresses(routine, next, instruction);
    if (workspace)
        *next = get_address(routine, workspace);
    NX_PUSH(setup->arena, &routine->steps, step);
    return true;
}

static size_t count_bases(const struct rt_routine *routine)
{
    return BASE_ARGUMENTS + routine->argument_count + routine->result_count;
}

static void finalize_routine(struct nx_arena *arena, struct rt_routine *routine)
{
    struct rt_buffer **results = routine->frame->leaves[routine->frame->computation->root->index];
    for (size_t i = 0; i < routine->result_count; i++)
        if (results[i]->bytes && (results[i]->storage != RT_IN_RESULT || results[i]->location != i))
            NX_PUSH(
                arena, &routine->copies,
                (struct rt_result_copy){get_address(routine, results[i]), i, results[i]->bytes});

    size_t max_address_count = 0;
    for (size_t i = 0; i < routine->steps.count; i++) {
        const struct rt_step *step = &routine->steps.items[i];
        size_t scratch = rt_align_size(NX_MIN(step->kernel.scratch_bytes, RT_MAX_FRAME_BYTES));
        max_address_count = NX_MAX(max_address_count, step->address_count);
        routine->kernel_scratch_bytes = NX_MAX(routine->kernel_scratch_bytes, scratch);
    }
    routine->table_bytes =
        rt_align_size((count_bases(routine) + max_address_count) * sizeof(void *));
    routine->stack_bytes += RT_ACTIVATION_BYTES + routine->table_bytes;
}

const struct rt_routine *rt_routine_prepare(struct rt_setup *setup,
                                            const struct hlo_computation *computation)
{
    void **cached = nx_map_get_slot(setup->program->routines, &computation, sizeof(void *));
    if (*cached)
        return *cached;
    struct rt_routine *routine = NX_NEW(setup->arena, struct rt_routine, 1);
    routine->frame = rt_plan_frame(&setup->program->planner, computation, setup->error);
    if (!routine->frame)
        return nullptr;
    routine->argument_count = routine->frame->arguments.count;
    routine->result_count = computation->root->shape->leaf_count;
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        bool has_work =
            hlo_get_shape_bytes(instruction->shape) || rt_may_call_back(setup, instruction);
        if (!rt_is_alias_only(instruction) && has_work && !add_step(setup, routine, instruction))
            return nullptr;
    }
    finalize_routine(setup->arena, routine);
    *cached = routine;
    return routine;
}

size_t rt_get_step_scratch_bytes(const struct rt_routine *routine)
{
    return routine->table_bytes + routine->kernel_scratch_bytes;
}

size_t rt_routine_get_scratch_bytes(const struct rt_routine *routine)
{
    return routine->frame->bytes + rt_get_step_scratch_bytes(routine);
}

static void *resolve_address(const uintptr_t *bases, struct rt_address address)
{
    return (void *)(bases[address.base] + address.offset); /* NOLINT(performance-no-int-to-ptr) */
}

static void run_observed_step(const struct rt_step *step, const struct rt_call *call)
{
    const struct hlo_instruction *instruction = step->instruction;
    const struct rt_observer *observer = call->observed_execution->observer;
    if (step->reported)
        nx_report_item(call->observed_execution->activity, instruction->name,
                       instruction->origin->source);
    uint64_t start = observer ? nx_get_monotonic_ns() : 0;
    step->kernel.run(step->kernel.state, call);
    if (observer && !rt_is_cancelled(call))
        observer->step(observer->context, instruction, call->results, start, nx_get_monotonic_ns());
}

void rt_routine_enter(const struct rt_routine *routine, uintptr_t *table,
                      const void *const *operands, void *const *results, void *frame)
{
    table[BASE_ABSOLUTE] = 0;
    table[BASE_FRAME] = (uintptr_t)frame;
    for (size_t i = 0; i < routine->argument_count; i++)
        table[BASE_ARGUMENTS + i] = (uintptr_t)operands[i];
    for (size_t i = 0; i < routine->result_count; i++)
        table[BASE_ARGUMENTS + routine->argument_count + i] = (uintptr_t)results[i];
}

void **rt_resolve_step_arrays(const struct rt_routine *routine, const struct rt_step *step,
                              uintptr_t *table)
{
    void **arrays = (void **)(table + count_bases(routine));
    for (size_t i = 0; i < step->address_count; i++)
        arrays[i] = resolve_address(table, step->addresses[i]);
    return arrays;
}

static inline size_t run_steps(const struct rt_routine *routine, uintptr_t *table, size_t s,
                               struct rt_call *inner)
{
    for (; s < routine->steps.count && !routine->steps.items[s].needs_scheduler; s++) {
        if (rt_is_cancelled(inner))
            break;
        const struct rt_step *step = &routine->steps.items[s];
        void **arrays = rt_resolve_step_arrays(routine, step, table);
        inner->operands = (const void *const *)arrays;
        inner->results = arrays + step->operand_count;
        if (inner->observed_execution)
            run_observed_step(step, inner);
        else
            step->kernel.run(step->kernel.state, inner);
    }
    return s;
}

size_t rt_routine_run_steps(const struct rt_routine *routine, uintptr_t *table, size_t first,
                            const struct rt_call *call)
{
    struct rt_call inner = *call;
    return run_steps(routine, table, first, &inner);
}

void rt_routine_leave(const struct rt_routine *routine, const uintptr_t *table,
                      void *const *results)
{
    for (size_t i = 0; i < routine->copies.count; i++) {
        const struct rt_result_copy *copy = &routine->copies.items[i];
        const void *from = resolve_address(table, copy->from);
        /* A loop passes its invariant state as both argument and result, so no copy is needed. */
        if (from != results[copy->result])
            memcpy(results[copy->result], from, copy->bytes);
    }
}

void rt_routine_execute(const struct rt_routine *routine, const struct rt_call *call, void *frame)
{
    struct rt_call inner = *call;
    inner.scratch = (char *)call->scratch + routine->table_bytes;
    rt_routine_enter(routine, call->scratch, call->operands, call->results, frame);
    run_steps(routine, call->scratch, 0, &inner);
    rt_routine_leave(routine, call->scratch, call->results);
}

void rt_routine_run(const struct rt_routine *routine, const struct rt_call *call)
{
    struct rt_call inner = *call;
    inner.observed_execution = nullptr;
    inner.scratch = (char *)call->scratch + routine->frame->bytes;
    rt_routine_execute(routine, &inner, call->scratch);
}
