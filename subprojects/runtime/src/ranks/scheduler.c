/* The rank scheduler works in rounds. Each runnable rank runs to its next collective; then each
 * replica group whose ranks are all blocked on the same collective exchanges its data. No thread
 * blocks on a rank, so any rank count runs on any thread count, and a round without an exchange is
 * a deadlock.
 *
 * Each rank has an explicit call stack, so that it can be suspended inside a loop. */
#include "base/clock.h"
#include "ranks/ranks.h"
#include "reference/reference.h"
#include "run/control_flow.h"
#include "run/routine.h"

/* The cost between two collectives is unknown; this estimate gives each rank a thread. */
constexpr int RANK_COST = 1 << 20;

/* The activation record of a routine. Its address table follows it on the rank's stack. */
struct activation {
    struct activation *caller;
    const struct rt_routine *routine;
    void *const *results;
    size_t next; /* the index of the next step */
    /* The state of step `next`, if it is control flow that has started. */
    uint64_t start;
    struct rt_loop_run loop;
    bool is_in_condition;
};

struct rank {
    alignas(RT_CACHE_LINE) struct activation *top; /* NULL once it has finished */
    const struct rt_step *blocking_step;
    uint64_t random_state[2];
};

struct rt_scheduler {
    const struct rt_program *program;
    const struct rt_routine *routine;
    size_t rank_count;
    bool reports_ranks;
    bool has_parallel_ranks; /* one thread for each rank, or all threads for each kernel */
    size_t ranks, arrays, bytes;
    struct rt_thread_scratch stacks, frames, scratch;
};

struct run {
    const struct rt_scheduler *scheduler;
    const struct rt_call *call;
    struct rank *ranks;
    void ***arrays; /* by rank: the operands and results of the step that it waits at */
    const struct rt_observer *observer;
    bool is_parallel; /* each rank runs on one thread; observers and callbacks need serial steps */
    struct nx_error *error;
    bool failed;
};

static uintptr_t *get_table(struct activation *activation)
{
    return (uintptr_t *)((char *)activation + RT_ACTIVATION_BYTES);
}

static const struct rt_step *get_current_step(const struct activation *activation)
{
    return &activation->routine->steps.items[activation->next];
}

static void **get_step_arrays(struct activation *activation)
{
    return rt_resolve_step_arrays(activation->routine, get_current_step(activation),
                                  get_table(activation));
}

static void push_activation(struct rank *rank, void *memory, const struct rt_routine *routine,
                            void *const *operands, void *const *results, void *frame)
{
    static_assert(sizeof(struct activation) <= RT_ACTIVATION_BYTES,
                  "RT_ACTIVATION_BYTES is too small");
    struct activation *activation = memory;
    *activation = (struct activation){.caller = rank->top, .routine = routine, .results = results};
    rt_routine_enter(routine, get_table(activation), (const void *const *)operands, results, frame);
    rank->top = activation;
}

static char *get_activation_end(struct activation *activation)
{
    return (char *)get_table(activation) + activation->routine->table_bytes;
}

static void report_rank(const struct run *run, size_t rank)
{
    if (run->observer && run->observer->rank)
        run->observer->rank(run->observer->context,
                            run->scheduler->reports_ranks ? rank : RT_NO_RANK);
}

static uint64_t get_time_if_observed(const struct run *run)
{
    return run->observer ? nx_get_monotonic_ns() : 0;
}

static void finish_step(const struct run *run, struct activation *activation, uint64_t start,
                        uint64_t end)
{
    const struct rt_step *step = get_current_step(activation);
    if (run->observer)
        run->observer->step(run->observer->context, step->instruction,
                            get_step_arrays(activation) + step->operand_count, start, end);
    activation->next++;
}

/* Enters the condition or the body, whichever is next. */
static void continue_loop(struct rank *rank, const struct rt_while *loop)
{
    struct activation *activation = rank->top;
    activation->is_in_condition = !activation->is_in_condition;
    push_activation(
        rank, get_activation_end(activation) + loop->table_bytes,
        activation->is_in_condition ? loop->condition : loop->body, activation->loop.current,
        activation->is_in_condition ? &activation->loop.condition_result : activation->loop.next,
        activation->loop.workspace);
}

static void enter_control_flow(struct rank *rank, const struct rt_call *call)
{
    struct activation *activation = rank->top;
    const struct rt_step *step = get_current_step(activation);
    if (step->instruction->opcode == HLO_WHILE) {
        rt_loop_begin(step->kernel.state, call, get_activation_end(activation), &activation->loop);
        activation->is_in_condition = false;
        continue_loop(rank, step->kernel.state);
    } else {
        struct rt_branch_run branch = rt_choose_branch(step->kernel.state, call);
        push_activation(rank, get_activation_end(activation), branch.routine,
                        (void *const *)branch.operands, call->results, branch.workspace);
    }
}

static void leave_routine(const struct run *run, struct rank *rank)
{
    rt_routine_leave(rank->top->routine, get_table(rank->top), rank->top->results);
    struct activation *activation = rank->top = rank->top->caller;
    if (!activation)
        return;
    const struct rt_step *step = get_current_step(activation);
    if (step->instruction->opcode == HLO_WHILE) {
        if (!activation->is_in_condition)
            rt_loop_swap_buffers(&activation->loop);
        if (!activation->is_in_condition || activation->loop.should_continue) {
            continue_loop(rank, step->kernel.state);
            return;
        }
        rt_loop_end(step->kernel.state, get_step_arrays(activation) + step->operand_count,
                    &activation->loop);
    }
    finish_step(run, activation, activation->start, get_time_if_observed(run));
}

static uint32_t get_rank_id(struct hlo_ranks ranks, enum hlo_opcode opcode, size_t rank)
{
    size_t partitions = (size_t)ranks.partitions;
    if (partitions == 0)
        return (uint32_t)rank;
    return (uint32_t)(opcode == HLO_REPLICA_ID ? rank / partitions : rank % partitions);
}

/* Executes the rank-dependent step of rank `rank_index`, or blocks the rank if it is a
 * collective. */
static void execute_rank_step(struct run *run, size_t rank_index, struct rt_call *call)
{
    struct rank *rank = &run->ranks[rank_index];
    struct activation *activation = rank->top;
    const struct rt_step *step = get_current_step(activation);
    const struct hlo_instruction *instruction = step->instruction;
    void **arrays = run->arrays[rank_index] = get_step_arrays(activation);
    call->operands = (const void *const *)arrays;
    call->results = arrays + step->operand_count;
    activation->start = get_time_if_observed(run);
    if (hlo_is_data_collective(instruction)) {
        rank->blocking_step = step;
    } else if (rt_is_control_flow(instruction)) {
        enter_control_flow(rank, call);
    } else if (instruction->opcode != HLO_NXCC_MANUAL) {
        *(uint32_t *)call->results[0] =
            get_rank_id(run->scheduler->program->ranks, instruction->opcode, rank_index);
        finish_step(run, activation, activation->start, get_time_if_observed(run));
    } else if (rt_region_run(step->kernel.state, call, run->error)) {
        report_rank(run, rank_index);
        finish_step(run, activation, activation->start, get_time_if_observed(run));
    } else {
        run->failed =
            true; /* only a single-rank scheduler executes regions, so this is no data race */
    }
}

static void advance_ranks(void *context, size_t begin, size_t end, unsigned thread)
{
    struct run *run = context;
    struct rt_call call = *run->call;
    call.scratch = rt_get_thread_scratch(run->call, run->scheduler->scratch, thread);
    call.threads = run->is_parallel ? 1 : call.threads;
    call.observed_execution = thread == 0 ? call.observed_execution : nullptr;
    for (size_t rank_index = begin; rank_index < end; rank_index++) {
        struct rank *rank = &run->ranks[rank_index];
        call.random_state = rank->random_state;
        report_rank(run, rank_index);
        while (rank->top && !rank->blocking_step && !run->failed) {
            struct activation *activation = rank->top;
            activation->next = rt_routine_run_steps(activation->routine, get_table(activation),
                                                    activation->next, &call);
            if (rt_is_cancelled(&call))
                return;
            if (activation->next == activation->routine->steps.count)
                leave_routine(run, rank);
            else
                execute_rank_step(run, rank_index, &call);
        }
    }
}

/* Returns a member of the replica group of `rank` that has not reached the collective on which
 * `rank` is blocked, or `rank` if every member has. */
static size_t find_missing_rank(const struct run *run, size_t rank)
{
    const struct rt_step *step = run->ranks[rank].blocking_step;
    struct rt_group group = rt_get_group(step->kernel.state, rank);
    for (size_t i = 0; i < group.count; i++)
        if (run->ranks[group.ranks[i]].blocking_step != step)
            return group.ranks[i];
    return rank;
}

/* Runs the collective `step`. The observer receives an equal share of its duration for each
 * rank. */
static void run_collective(const struct run *run, const struct rt_step *step, struct rt_group group)
{
    struct rt_call call = *run->call;
    call.scratch = rt_get_thread_scratch(run->call, run->scheduler->scratch, 0);
    if (call.observed_execution && step->reported)
        nx_report_item(call.observed_execution->activity, step->instruction->name,
                       step->instruction->origin->source);
    uint64_t start = get_time_if_observed(run);
    rt_exchange_run(step->kernel.state, group, run->arrays, &call);
    uint64_t share = (get_time_if_observed(run) - start) / NX_MAX(group.count, 1);
    for (size_t i = 0; i < group.count; i++) {
        struct rank *rank = &run->ranks[group.ranks[i]];
        report_rank(run, group.ranks[i]);
        finish_step(run, rank->top, start + i * share, start + (i + 1) * share);
        rank->blocking_step = nullptr;
    }
}

static bool run_ready_collectives(const struct run *run)
{
    bool has_progress = false;
    for (size_t rank = 0; rank < run->scheduler->rank_count; rank++) {
        const struct rt_step *step = run->ranks[rank].blocking_step;
        if (!step)
            continue;
        struct rt_group group = rt_get_group(step->kernel.state, rank);
        if (group.ranks[0] == rank && find_missing_rank(run, rank) == rank) {
            run_collective(run, step, group);
            has_progress = true;
        }
    }
    return has_progress;
}

static const char *describe_rank_state(struct nx_arena *arena, const struct run *run, size_t rank)
{
    const struct rt_step *step = run->ranks[rank].blocking_step;
    return step ? nx_format(arena, "waits in %s %s", hlo_opcodes[step->instruction->opcode].name,
                            hlo_describe_instruction(arena, step->instruction))
                : "has finished without reaching it";
}

[[nodiscard]] static bool report_deadlock(struct nx_arena *arena, void *context,
                                          struct nx_error *error)
{
    const struct run *run = context;
    for (size_t rank = 0; rank < run->scheduler->rank_count; rank++) {
        if (!run->ranks[rank].blocking_step)
            continue;
        size_t other = find_missing_rank(run, rank);
        nx_fail(error, "the ranks are deadlocked: rank %zu %s for rank %zu, which %s", rank,
                describe_rank_state(arena, run, rank), other,
                describe_rank_state(arena, run, other));
        return nx_set_hint(error, "the ranks of a group must reach the same collectives in the "
                                  "same order: look for a loop or a branch that depends on the "
                                  "rank or on its inputs");
    }
    return true;
}

[[nodiscard]] static bool check_finished(struct run *run)
{
    for (size_t rank = 0; rank < run->scheduler->rank_count; rank++)
        if (run->ranks[rank].blocking_step)
            return nx_run_guarded(report_deadlock, run, run->error);
    return true;
}

bool rt_scheduler_run(const struct rt_scheduler *scheduler, void *const *leaves,
                      const struct rt_call *call, struct nx_error *error)
{
    struct run run = {.scheduler = scheduler,
                      .call = call,
                      .ranks = rt_get_scratch(call, scheduler->ranks),
                      .arrays = rt_get_scratch(call, scheduler->arrays),
                      .observer =
                          call->observed_execution ? call->observed_execution->observer : nullptr,
                      .error = error};
    run.is_parallel = scheduler->has_parallel_ranks && !run.observer && !call->callback_handler;
    const struct rt_routine *routine = scheduler->routine;
    for (unsigned rank_index = 0; rank_index < scheduler->rank_count; rank_index++) {
        struct rank *rank = &run.ranks[rank_index];
        *rank = (struct rank){.random_state = {call->random_state[0], call->random_state[1]}};
        push_activation(rank, rt_get_thread_scratch(call, scheduler->stacks, rank_index), routine,
                        leaves, leaves + routine->argument_count,
                        rt_get_thread_scratch(call, scheduler->frames, rank_index));
        leaves += routine->argument_count + routine->result_count;
    }
    do {
        if (run.is_parallel)
            rt_parallel_for(call->threads, scheduler->rank_count, RANK_COST, advance_ranks, &run);
        else
            advance_ranks(&run, 0, scheduler->rank_count, 0);
    } while (!run.failed && !rt_is_cancelled(call) && run_ready_collectives(&run));
    memcpy(call->random_state, run.ranks[0].random_state, sizeof run.ranks->random_state);
    return !run.failed && (rt_is_cancelled(call) || check_finished(&run));
}

/* Returns true if one thread per rank leaves the threads idle for at most 25% of the time.
 * Otherwise parallel kernels are faster. */
static bool should_parallelize_ranks(const struct rt_setup *setup, size_t rank_count)
{
    return setup->threads > 1 && 4 * rank_count >= 3 * nx_round_up(rank_count, setup->threads);
}

const struct rt_scheduler *rt_scheduler_new(struct rt_setup *setup,
                                            const struct rt_routine *routine, size_t rank_count,
                                            bool reports_ranks)
{
    struct rt_scheduler *scheduler = NX_NEW(setup->arena, struct rt_scheduler, 1);
    *scheduler =
        (struct rt_scheduler){.program = setup->program,
                              .routine = routine,
                              .rank_count = rank_count,
                              .reports_ranks = reports_ranks,
                              .has_parallel_ranks = should_parallelize_ranks(setup, rank_count)};
    scheduler->ranks = rt_reserve_scratch(&scheduler->bytes, rank_count, sizeof(struct rank));
    scheduler->arrays = rt_reserve_scratch(&scheduler->bytes, rank_count, sizeof(void **));
    scheduler->stacks =
        rt_reserve_thread_scratch(&scheduler->bytes, (unsigned)rank_count, routine->stack_bytes);
    scheduler->frames =
        rt_reserve_thread_scratch(&scheduler->bytes, (unsigned)rank_count, routine->frame->bytes);
    scheduler->scratch = rt_reserve_thread_scratch(
        &scheduler->bytes, scheduler->has_parallel_ranks ? setup->threads : 1,
        routine->kernel_scratch_bytes);
    return scheduler;
}

size_t rt_scheduler_get_scratch_bytes(const struct rt_scheduler *scheduler)
{
    return scheduler->bytes;
}
