/* Runs the steps of the model, and sums the work of each scope. */
#include "profile/program.h"

#include "base/number.h"

static uint64_t sum_tensor_bytes(const struct program *program, const uint32_t *tensors,
                                 size_t count)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes = add_bytes(bytes, program->tensors.items[tensors[i]].bytes);
    return bytes;
}

static uint64_t count_constant_bytes(const struct program *program)
{
    uint64_t bytes = 0;
    for (size_t t = 0; t < program->tensors.count; t++) {
        const struct tensor *tensor = &program->tensors.items[t];
        const struct operation *producer = &program->operations.items[tensor->producer];
        if (producer->class == CLASS_RESIDENT && producer->node->kind != HLO_NODE_PARAMETER &&
            has_own_buffer(program, tensor))
            bytes = add_bytes(bytes, tensor->bytes);
    }
    return bytes;
}

/* Returns the device memory traffic of one execution of `operation`. `last_read_steps` holds, by
 * tensor, one more than the last step that read all of it, so that a kernel reads an input once. */
static double count_moved_bytes(const struct program *program, const struct operation *operation,
                                uint32_t *last_read_steps)
{
    enum operation_class class = operation->class;
    if (class == CLASS_RESIDENT || class == CLASS_FENCE || class == CLASS_ASSIGN)
        return 0;
    double result_bytes = 0, read_bytes = 0;
    for (size_t i = 0; i < operation->output_count; i++)
        result_bytes += (double)program->tensors.items[operation->first_output + i].bytes;
    /* An update writes only the updated elements, and a slice or gather reads only its result. */
    if (class == CLASS_UPDATE)
        result_bytes = NX_MIN(result_bytes, (double)sum_tensor_bytes(program, operation->inputs + 1,
                                                                     operation->input_count - 1));
    for (size_t k = class == CLASS_UPDATE; k < operation->input_count; k++) {
        const struct tensor *input = &program->tensors.items[operation->inputs[k]];
        uint32_t *last_read_step = &last_read_steps[operation->inputs[k]];
        if (program->operations.items[input->producer].is_fused ||
            *last_read_step == operation->step + 1)
            continue;
        bool is_partial = class == CLASS_MOVE && result_bytes < (double)input->bytes;
        read_bytes += is_partial ? result_bytes : (double)input->bytes;
        if (!is_partial)
            *last_read_step = operation->step + 1;
    }
    return read_bytes + (operation->is_fused ? 0 : result_bytes);
}

static void count_scope_work(struct nx_arena *scratch, const struct program *program,
                             const struct attribution *attributions, struct target_profile *profile)
{
    uint32_t *last_read_steps = NX_NEW(scratch, uint32_t, program->tensors.count);
    for (size_t o = 0; o < program->operations.count; o++) {
        const struct operation *operation = &program->operations.items[o];
        struct target_scope *scope = &profile->scopes.items[attributions[o].scope];
        double count = program->execution_counts[operation->node->site];
        double moved_bytes = count * count_moved_bytes(program, operation, last_read_steps);
        struct target_node_cost *node =
            &profile->node_costs[operation->node - program->graph->nodes.items];
        node->flops += count * operation->flops;
        node->moved_bytes += moved_bytes;
        node->collective_bytes += count * operation->sent_bytes;
        scope->flops += count * operation->flops;
        scope->moved_bytes += moved_bytes;
        scope->collective_bytes += count * operation->sent_bytes;
        if (operation->class == CLASS_COLLECTIVE)
            profile->implied_collective_bytes += count * operation->sent_bytes;
    }
}

static void add_scopes_to_parents(struct target_profile *profile)
{
    for (size_t s = profile->scopes.count; s-- > 1;) {
        const struct target_scope *child = &profile->scopes.items[s];
        struct target_scope *parent = &profile->scopes.items[child->parent];
        parent->parameter_bytes = add_bytes(parent->parameter_bytes, child->parameter_bytes);
        parent->activation_bytes = add_bytes(parent->activation_bytes, child->activation_bytes);
        parent->live_bytes = add_bytes(parent->live_bytes, child->live_bytes);
        parent->flops += child->flops;
        parent->moved_bytes += child->moved_bytes;
        parent->collective_bytes += child->collective_bytes;
    }
}

void profile_module(struct nx_arena *arena, const struct usage *usage,
                    const struct shard_sizes *shard_sizes, struct target_memory *memory,
                    struct target_profile *profile)
{
    struct nx_arena *scratch = nx_arena_new(arena);
    struct program program = partition_program(scratch, usage, shard_sizes);
    fuse_operations(scratch, &program);
    const uint64_t *live_bytes = schedule_program(scratch, &program);
    size_t peak_step = 0;
    for (size_t step = 1; step < program.step_count; step++)
        if (live_bytes[step] > live_bytes[peak_step])
            peak_step = step;
    memory->peak = live_bytes[peak_step];
    memory->constants = count_constant_bytes(&program);
    memory->intermediates =
        memory->peak - NX_MIN(memory->peak, add_bytes(memory->required, memory->constants));
    if (profile) {
        *profile = (struct target_profile){.peak_bytes = memory->peak, .peak_step = peak_step};
        const struct attribution *attributions =
            attribute_operations(arena, scratch, &program, profile);
        for (size_t step = 0; step < program.step_count; step++) {
            uint32_t kernel = program.kernels[step];
            NX_PUSH(arena, &profile->steps,
                    (struct target_step){program.operations.items[kernel].node->instruction,
                                         attributions[kernel].scope, live_bytes[step]});
        }
        explain_peak(arena, scratch, &program, attributions, profile);
        count_scope_work(scratch, &program, attributions, profile);
        add_scopes_to_parents(profile);
        profile->roofline = compute_roofline(&program, profile);
    }
    nx_arena_free(scratch);
}
