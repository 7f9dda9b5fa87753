/* Executes on buffers. An output that replaces a donated input inherits its charge to the core, and
 * also its memory if the kernels can overwrite that input. */
#include "buffer.h"
#include "execute.h"

struct buffer_execution {
    const struct engine_executable *executable;
    const struct engine_execute_options *options;
    struct engine_buffer *const *inputs;
    const bool *is_donated;
    struct engine_buffer **outputs;
    size_t input_count, output_count; /* of all ranks */
    struct nx_error *error;
};

[[nodiscard]] static bool bind_inputs(const struct buffer_execution *execution,
                                      const void **addresses)
{
    const struct engine_executable *executable = execution->executable;
    for (size_t i = 0; i < execution->input_count; i++) {
        const struct engine_buffer *input = execution->inputs[i];
        size_t expected_size =
            executable->input_sizes[i % executable->program.signature.inputs.count];
        if (!input->data)
            return nx_fail(execution->error, "the buffer of input %zu was deleted or donated", i);
        if (input->size != expected_size)
            return nx_fail(execution->error, "the buffer of input %zu has %zu bytes, expected %zu",
                           i, input->size, expected_size);
        if (input->client != executable->client)
            return nx_fail(execution->error, "the buffer of input %zu belongs to another client",
                           i);
        addresses[i] = input->data;
    }
    return true;
}

[[nodiscard]] static struct engine_buffer *create_output(const struct buffer_execution *execution,
                                                         size_t rank, size_t output_index)
{
    const struct engine_executable *executable = execution->executable;
    const struct engine_execute_options *options = execution->options;
    size_t core_index = options->core_count == executable->program.rank_count
                            ? options->core_indices[rank]
                            : ENGINE_NO_CORE;
    size_t size = executable->output_sizes[output_index];
    size_t donor_index = executable->output_donors[output_index];
    size_t first_input = rank * executable->program.signature.inputs.count;
    bool is_donated = execution->is_donated && donor_index != ENGINE_NO_INPUT &&
                      execution->is_donated[first_input + donor_index];
    struct engine_buffer *donor =
        is_donated ? execution->inputs[first_input + donor_index] : nullptr;
    /* A buffer that is passed as several inputs may already have a successor. */
    if (!donor || donor->successor || donor->core_index != core_index)
        return engine_buffer_new(executable->client, core_index, size, execution->error);
    bool is_in_place = rt_can_overlap(executable->runtime_program, donor_index, output_index, true);
    donor->successor =
        engine_create_uncharged_buffer(executable->client, core_index, size,
                                       is_in_place ? donor->block : nullptr, execution->error);
    return donor->successor;
}

[[nodiscard]] static bool create_outputs(const struct buffer_execution *execution, void **addresses)
{
    size_t outputs_per_rank = execution->executable->program.signature.outputs.count;
    for (size_t i = 0; i < execution->output_count; i++) {
        execution->outputs[i] =
            create_output(execution, i / outputs_per_rank, i % outputs_per_rank);
        if (!execution->outputs[i])
            return false;
        addresses[i] = execution->outputs[i]->data;
    }
    return true;
}

static void complete_donation(struct engine_buffer *donor)
{
    struct engine_buffer *successor = donor->successor;
    if (successor) {
        successor->charged_bytes = donor->charged_bytes;
        donor->charged_bytes = 0;
    }
    if (successor && successor->data == donor->block) {
        successor->block = donor->block;
        donor->block = nullptr;
    }
    engine_delete_buffer_data(donor);
}

bool engine_execute_buffers(const struct engine_executable *executable,
                            struct engine_buffer *const *inputs, const bool *is_donated,
                            struct engine_buffer **outputs,
                            const struct engine_execute_options *options, struct nx_error *error)
{
    const struct engine_program *program = &executable->program;
    size_t input_count = program->rank_count * program->signature.inputs.count;
    size_t output_count = program->rank_count * program->signature.outputs.count;
    struct buffer_execution execution = {executable, options,     inputs,       is_donated,
                                         outputs,    input_count, output_count, error};
    for (size_t i = 0; i < output_count; i++)
        outputs[i] = nullptr;

    enum engine_execution_result result = ENGINE_REJECTED;
    struct engine_scratch scratch;
    void **addresses = engine_acquire_scratch(executable->client, &scratch,
                                              (input_count + output_count) * sizeof(void *), error);
    if (addresses && bind_inputs(&execution, (const void **)addresses) &&
        create_outputs(&execution, addresses + input_count))
        result = engine_execute_pointers(executable, (const void *const *)addresses,
                                         addresses + input_count, options, error);
    engine_release_scratch(executable->client, &scratch);

    for (size_t i = 0; is_donated && i < input_count; i++) {
        if (!is_donated[i])
            continue;
        if (result != ENGINE_REJECTED)
            complete_donation(inputs[i]);
        inputs[i]->successor = nullptr;
    }
    for (size_t i = 0; result != ENGINE_SUCCEEDED && i < output_count; i++) {
        engine_buffer_free(outputs[i]);
        outputs[i] = nullptr;
    }
    return result == ENGINE_SUCCEEDED;
}
