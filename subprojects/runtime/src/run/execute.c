/* Executes a loaded program. All mutable state is in struct rt_execution, so threads can share the
 * program. The workspace holds the table of leaf addresses, the entry's frame, then the scratch. */
#include "parallel.h"
#include "ranks/ranks.h"
#include "run/routine.h"

/* The arguments of a function that runs under nx_run_guarded(). */
struct guarded_execution {
    const struct rt_program *program;
    struct rt_execution execution;
    void *const *leaves;
};

static size_t get_leaf_table_bytes(const struct rt_program *program)
{
    size_t leaf_count = program->argument_count + program->result_count;
    return rt_align_size(leaf_count * rt_get_rank_count(program) * sizeof(void *));
}

size_t rt_get_workspace_bytes(const struct rt_program *program)
{
    return get_leaf_table_bytes(program) + (program->scheduler
                                                ? rt_scheduler_get_scratch_bytes(program->scheduler)
                                                : rt_routine_get_scratch_bytes(program->entry));
}

void *rt_allocate_workspace(struct nx_arena *arena, const struct rt_program *program,
                            struct nx_error *error)
{
    void *workspace = nx_try_alloc(arena, rt_get_workspace_bytes(program));
    if (!workspace) {
        nx_fail(error, "cannot allocate the %s of working memory that the program needs",
                nx_format_size(rt_get_workspace_bytes(program)).text);
        nx_set_hint(error, "use smaller shapes, or a machine with more memory");
        error->kind = NX_ERROR_OUT_OF_MEMORY;
    }
    return workspace;
}

bool rt_execute_leaves(const struct rt_program *program, void *const *leaves,
                       const struct rt_execution *execution, struct nx_error *error)
{
    if (program->has_callbacks && !execution->callback_handler) {
        nx_fail(error, "the program has host callbacks, which exist only in the Python process "
                       "that lowered it");
        return nx_set_hint(error, "run that Python program with nxcc emulate");
    }
    uint64_t initial_random_state[2] = {};
    char *frame = (char *)execution->workspace + get_leaf_table_bytes(program);
    struct rt_call call = {
        .operands = (const void *const *)leaves,
        .results = leaves + program->argument_count,
        .scratch = frame + (program->scheduler ? 0 : program->entry->frame->bytes),
        .random_state = execution->random_state ? execution->random_state : initial_random_state,
        .threads = program->options.threads,
        .observed_execution = execution->activity || execution->observer ? execution : nullptr,
        .cancel_flag = execution->cancel_flag,
        .callback_handler = program->has_callbacks ? execution->callback_handler : nullptr,
    };
    if (!program->scheduler)
        rt_routine_execute(program->entry, &call, frame);
    else if (!rt_scheduler_run(program->scheduler, leaves, &call, error))
        return false;
    if (!rt_is_cancelled(&call))
        return true;
    nx_fail(error, "the execution was cancelled");
    error->kind = NX_ERROR_CANCELLED;
    return false;
}

static void *const *fill_leaf_table(const struct rt_program *program,
                                    const struct rt_execution *execution)
{
    void **table = execution->workspace, **leaves = table;
    const void *const *input = execution->inputs;
    void *const *output = execution->outputs;
    size_t rank_count = rt_get_rank_count(program);
    for (size_t rank = 0; rank < rank_count; rank++) {
        for (size_t i = 0; i < program->argument_count + program->result_count; i++)
            leaves[i] = nullptr;
        for (size_t i = 0; i < program->input_leaves.count; i++)
            leaves[program->input_leaves.items[i]] = (void *)*input++;
        leaves += program->argument_count;
        for (size_t i = 0; i < program->output_leaves.count; i++)
            leaves[program->output_leaves.items[i]] = *output++;
        leaves += program->result_count;
    }
    return table;
}

[[nodiscard]] static bool execute_observed(struct nx_arena *, void *context, struct nx_error *error)
{
    const struct guarded_execution *guarded = context;
    return rt_execute_leaves(guarded->program, guarded->leaves, &guarded->execution, error);
}

bool rt_execute(const struct rt_program *program, const struct rt_execution *execution,
                struct nx_error *error)
{
    void *const *leaves = fill_leaf_table(program, execution);
    struct rt_thread_pool *previous_pool = rt_set_current_pool(execution->thread_pool);
    /* Kernels never allocate, but an observer may, and must not unwind past the caller's cleanup.
     */
    bool succeeded =
        execution->observer
            ? nx_run_guarded(execute_observed,
                             &(struct guarded_execution){program, *execution, leaves}, error)
            : rt_execute_leaves(program, leaves, execution, error);
    rt_set_current_pool(previous_pool);
    return succeeded;
}

[[nodiscard]] static bool execute_in_arena(struct nx_arena *arena, void *context,
                                           struct nx_error *error)
{
    struct guarded_execution *guarded = context;
    struct rt_execution *execution = &guarded->execution;
    execution->thread_pool = rt_thread_pool_new(arena, guarded->program->options.threads);
    execution->workspace = rt_allocate_workspace(arena, guarded->program, error);
    return execution->workspace && rt_execute(guarded->program, execution, error);
}

bool rt_execute_standalone(const struct rt_program *program, struct rt_execution execution,
                           struct nx_error *error)
{
    return nx_run_guarded(execute_in_arena,
                          &(struct guarded_execution){program, execution, nullptr}, error);
}

bool rt_can_overlap(const struct rt_program *program, size_t input_index, size_t output_index,
                    bool is_same_address)
{
    return rt_can_overwrite_argument(program->entry->frame,
                                     program->input_leaves.items[input_index],
                                     program->output_leaves.items[output_index], is_same_address);
}

size_t rt_find_updated_input(const struct rt_program *program, size_t output_index)
{
    struct rt_buffer **results = program->entry->frame->leaves[program->computation->root->index];
    const struct rt_buffer *source = results[program->output_leaves.items[output_index]];
    if (source->updates)
        source = source->updates;
    return source->storage == RT_IN_ARGUMENT ? program->argument_inputs[source->location]
                                             : SIZE_MAX;
}
