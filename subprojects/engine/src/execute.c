/* Executes on the caller's pointers. An output that would overwrite an input too early is staged:
 * it is computed in a temporary block, and copied to its address at the end. */
#include "execute.h"

#include "admission.h"
#include "base/number.h"

#include <stdlib.h>

/* The address range of a non-empty output. `index` counts the outputs of all ranks. */
struct output_range {
    uintptr_t start, end;
    size_t index;
};

struct execution {
    const struct engine_executable *executable;
    const struct engine_execute_options *options;
    const void *const *inputs;
    void *const *outputs;
    size_t output_count;         /* of all ranks */
    void **destinations;         /* by output: the address that the kernels write */
    struct output_range *ranges; /* sorted by address */
    size_t range_count;
    struct nx_error *error;
};

static size_t get_output_size(const struct engine_executable *executable, size_t index)
{
    return executable->output_sizes[index % executable->program.signature.outputs.count];
}

static int compare_ranges(const void *left, const void *right)
{
    const struct output_range *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

/* Fills `destinations` and `ranges`. Fails if two outputs overlap. */
[[nodiscard]] static bool sort_outputs(struct execution *execution)
{
    struct output_range *ranges = execution->ranges;
    for (size_t i = 0; i < execution->output_count; i++) {
        uintptr_t start = (uintptr_t)execution->outputs[i];
        size_t size = get_output_size(execution->executable, i);
        execution->destinations[i] = execution->outputs[i];
        if (size)
            ranges[execution->range_count++] = (struct output_range){start, start + size, i};
    }
    if (execution->range_count > 1)
        qsort(ranges, execution->range_count, sizeof *ranges, compare_ranges);
    for (size_t i = 1; i < execution->range_count; i++)
        if (ranges[i].start < ranges[i - 1].end)
            return nx_fail(execution->error,
                           "outputs %zu and %zu overlap; each output needs its own memory",
                           ranges[i - 1].index, ranges[i].index);
    return true;
}

/* Returns the index of the first range that ends after `address`, or `range_count`. */
static size_t find_first_range(const struct execution *execution, uintptr_t address)
{
    size_t low = 0, high = execution->range_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (execution->ranges[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Stages each output that cannot safely overlap input `input_index` of `rank`. */
[[nodiscard]] static bool stage_conflicting_outputs(struct execution *execution, size_t rank,
                                                    size_t input_index)
{
    const struct engine_executable *executable = execution->executable;
    const struct hlo_signature *signature = &executable->program.signature;
    uintptr_t start = (uintptr_t)execution->inputs[rank * signature->inputs.count + input_index];
    uintptr_t end = start + executable->input_sizes[input_index];
    for (size_t i = find_first_range(execution, start);
         start < end && i < execution->range_count && execution->ranges[i].start < end; i++) {
        struct output_range range = execution->ranges[i];
        void **destination = &execution->destinations[range.index];
        bool is_safe = range.index / signature->outputs.count == rank &&
                       rt_can_overlap(executable->runtime_program, input_index,
                                      range.index % signature->outputs.count, range.start == start);
        if (is_safe || *destination != execution->outputs[range.index])
            continue;
        void *block = engine_allocate_block(&executable->client->cache, range.end - range.start,
                                            execution->error);
        if (!block)
            return false;
        *destination = block;
    }
    return true;
}

[[nodiscard]] static bool stage_outputs(struct execution *execution)
{
    const struct engine_program *program = &execution->executable->program;
    for (size_t rank = 0; rank < program->rank_count; rank++)
        for (size_t i = 0; i < program->signature.inputs.count; i++)
            if (!stage_conflicting_outputs(execution, rank, i))
                return false;
    return true;
}

static void release_staged_outputs(const struct execution *execution, bool should_copy)
{
    for (size_t i = 0; i < execution->output_count; i++) {
        if (execution->destinations[i] == execution->outputs[i])
            continue;
        size_t size = get_output_size(execution->executable, i);
        if (should_copy)
            memcpy(execution->outputs[i], execution->destinations[i], size);
        engine_free_block(&execution->executable->client->cache, execution->destinations[i], size);
    }
}

[[nodiscard]] static enum engine_execution_result run_kernels(const struct execution *execution)
{
    const struct engine_executable *executable = execution->executable;
    const struct engine_execute_options *options = execution->options;
    struct engine_scratch scratch;
    struct rt_execution state = {
        .inputs = execution->inputs,
        .outputs = execution->destinations,
        .workspace =
            engine_acquire_scratch(executable->client, &scratch,
                                   executable->program.memory.workspace_bytes, execution->error),
        .thread_pool = executable->client->thread_pool,
        .random_state = options->random_state,
        .cancel_flag = options->cancel_flag,
        .activity = options->activity,
        .observer = options->observer,
        .callback_handler = options->callback_handler,
    };
    if (!state.workspace)
        return ENGINE_REJECTED;
    bool succeeded = rt_execute(executable->runtime_program, &state, execution->error);
    engine_release_scratch(executable->client, &scratch);
    return succeeded ? ENGINE_SUCCEEDED : ENGINE_FAILED;
}

[[nodiscard]] static enum engine_execution_result run_with_staging(struct execution *execution)
{
    struct engine_client *client = execution->executable->client;
    struct engine_scratch scratch;
    size_t table_size = execution->output_count * (sizeof(struct output_range) + sizeof(void *));
    execution->ranges = engine_acquire_scratch(client, &scratch, table_size, execution->error);
    if (!execution->ranges)
        return ENGINE_REJECTED;
    execution->destinations = (void **)(execution->ranges + execution->output_count);
    enum engine_execution_result result = sort_outputs(execution) && stage_outputs(execution)
                                              ? run_kernels(execution)
                                              : ENGINE_REJECTED;
    release_staged_outputs(execution, result == ENGINE_SUCCEEDED);
    engine_release_scratch(client, &scratch);
    execution->ranges = nullptr;
    execution->destinations = nullptr;
    return result;
}

enum engine_execution_result engine_execute_pointers(const struct engine_executable *executable,
                                                     const void *const *inputs,
                                                     void *const *outputs,
                                                     const struct engine_execute_options *options,
                                                     struct nx_error *error)
{
    const struct engine_program *program = &executable->program;
    struct execution execution = {.executable = executable,
                                  .options = options,
                                  .inputs = inputs,
                                  .outputs = outputs,
                                  .output_count =
                                      program->rank_count * program->signature.outputs.count,
                                  .error = error};
    uint64_t bytes_per_core = nx_divide_up(
        engine_multiply_saturating(program->memory.temporary_bytes, program->rank_count),
        NX_MAX(options->core_count, 1));
    size_t charged_count = 0;
    while (charged_count < options->core_count &&
           engine_charge_core(executable->client, options->core_indices[charged_count],
                              bytes_per_core, error))
        charged_count++;
    enum engine_execution_result result =
        charged_count == options->core_count ? run_with_staging(&execution) : ENGINE_REJECTED;
    for (size_t i = 0; i < charged_count; i++)
        engine_credit_core(executable->client, options->core_indices[i], bytes_per_core);
    return result;
}

bool engine_execute(const struct engine_executable *executable, const void *const *inputs,
                    void *const *outputs, const struct engine_execute_options *options,
                    struct nx_error *error)
{
    return engine_execute_pointers(executable, inputs, outputs, options, error) == ENGINE_SUCCEEDED;
}
