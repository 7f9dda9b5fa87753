/* Orders the kernels breadth first, as XLA's default scheduler does, and computes the live range of
 * each buffer. */
#include "profile/program.h"

#include "base/number.h"

static bool is_kernel(const struct operation *operation)
{
    return !operation->is_fused && operation->class != CLASS_RESIDENT;
}

/* Returns which operations are all-reduces that XLA combines into one: those at the end of their
 * control-flow block, such as of gradients, that no matrix product depends on. */
static const bool *find_combined_all_reduces(struct nx_arena *arena, const struct program *program)
{
    size_t count = program->operations.count;
    const struct tensor *tensors = program->tensors.items;
    bool *feeds_product = NX_NEW(arena, bool, count), *is_combined = NX_NEW(arena, bool, count),
         *is_dependent = NX_NEW(arena, bool, count);
    for (size_t o = count; o-- > 0;) {
        const struct operation *operation = &program->operations.items[o];
        bool is_product = operation->class == CLASS_OPAQUE && !operation->is_all_reduce;
        for (size_t k = 0; (is_product || feeds_product[o]) && k < operation->input_count; k++)
            feeds_product[tensors[operation->inputs[k]].producer] = true;
    }
    for (size_t o = 0; o < count; o++) {
        const struct operation *operation = &program->operations.items[o];
        for (size_t k = 0; k < operation->input_count; k++) {
            uint32_t producer = tensors[operation->inputs[k]].producer;
            is_dependent[o] |= is_dependent[producer] || is_combined[producer];
        }
        is_combined[o] = operation->is_all_reduce && !feeds_product[o] && !is_dependent[o];
    }
    return is_combined;
}

/* The levels of the operations between two fences. */
struct block_levels {
    uint32_t first, last;
    uint32_t all_reduce; /* of the combined all-reduce */
};

static void assign_block_levels(const struct program *program, const bool *is_combined,
                                size_t begin, size_t end, struct block_levels *block,
                                uint32_t *levels)
{
    for (size_t o = begin; o < end; o++) {
        const struct operation *operation = &program->operations.items[o];
        uint32_t level = operation->class == CLASS_FENCE ? block->last : block->first;
        for (size_t k = 0; k < operation->input_count; k++)
            level = NX_MAX(level, levels[program->tensors.items[operation->inputs[k]].producer]);
        levels[o] = level + is_kernel(operation);
        if (is_combined[o])
            levels[o] = block->all_reduce = NX_MAX(block->all_reduce, levels[o]);
        block->last = NX_MAX(block->last, levels[o]);
    }
}

/* Returns the level of each operation: the length of the longest chain of kernels up to it. */
static const uint32_t *compute_levels(struct nx_arena *arena, const struct program *program,
                                      const bool *is_combined)
{
    size_t count = program->operations.count;
    uint32_t *levels = NX_NEW(arena, uint32_t, count);
    for (size_t begin = 0, end = 0; begin < count; begin = end) {
        while (end < count && program->operations.items[end++].class != CLASS_FENCE)
            continue;
        uint32_t first = begin > 0 ? levels[begin - 1] : 0;
        struct block_levels block = {first, first, 0};
        /* The first pass finds the level of the combined all-reduce, and the second applies it. */
        assign_block_levels(program, is_combined, begin, end, &block, levels);
        block.last = first;
        assign_block_levels(program, is_combined, begin, end, &block, levels);
    }
    return levels;
}

static void order_kernels(struct nx_arena *arena, struct nx_arena *scratch, struct program *program,
                          const bool *is_combined)
{
    size_t count = program->operations.count;
    const uint32_t *levels = compute_levels(scratch, program, is_combined);
    uint32_t *next_steps = NX_NEW(scratch, uint32_t, count + 2);
    for (size_t o = 0; o < count; o++)
        next_steps[levels[o] + 1] += is_kernel(&program->operations.items[o]);
    for (size_t level = 0; level <= count; level++)
        next_steps[level + 1] += next_steps[level];
    program->step_count = next_steps[count + 1];
    program->kernels = NX_NEW(arena, uint32_t, program->step_count);
    for (size_t o = 0; o < count; o++) {
        struct operation *operation = &program->operations.items[o];
        if (is_kernel(operation))
            program->kernels[operation->step = next_steps[levels[o]]++] = (uint32_t)o;
    }
}

/* A fused operation runs in the kernels of its consumers, so its inputs live until the last. */
static void compute_live_ranges(struct program *program)
{
    struct tensor *tensors = program->tensors.items;
    for (size_t o = program->operations.count; o-- > 0;) {
        struct operation *operation = &program->operations.items[o];
        if (operation->is_fused)
            operation->step = NX_MAX(tensors[operation->first_output].end_step, 1) - 1;
        for (size_t i = 0; i < operation->output_count; i++) {
            struct tensor *output = &tensors[operation->first_output + i];
            output->first_step = operation->step;
            output->end_step = output->is_output || operation->class == CLASS_RESIDENT
                                   ? program->step_count + 1
                                   : NX_MAX(output->end_step, operation->step + 1);
        }
        for (size_t k = 0; k < operation->input_count; k++) {
            struct tensor *input = &tensors[operation->inputs[k]];
            input->end_step = NX_MAX(input->end_step, operation->step + 1);
        }
    }
}

/* The inputs of a combined all-reduce are live until all of its results are written. */
static void extend_all_reduce_inputs(struct program *program, const bool *is_combined)
{
    uint32_t end_step = 0;
    for (uint32_t step = program->step_count; step-- > 0;) {
        const struct operation *operation = &program->operations.items[program->kernels[step]];
        if (operation->class == CLASS_FENCE)
            end_step = 0;
        if (!is_combined[program->kernels[step]])
            continue;
        end_step = NX_MAX(end_step, step + 1);
        for (size_t k = 0; k < operation->input_count; k++) {
            struct tensor *input = &program->tensors.items[operation->inputs[k]];
            input->end_step = NX_MAX(input->end_step, end_step);
        }
    }
}

/* Lets each kernel overwrite one input of its result's size, if the kernel is its last use. */
static void reuse_input_buffers(struct nx_arena *scratch, struct program *program)
{
    struct tensor *tensors = program->tensors.items;
    bool *has_reused = NX_NEW(scratch, bool, program->step_count);
    for (size_t o = 0; o < program->operations.count; o++) {
        const struct operation *operation = &program->operations.items[o];
        bool is_update = operation->class == CLASS_UPDATE || operation->class == CLASS_ASSIGN;
        if ((!is_update && operation->class != CLASS_ELEMENTWISE) ||
            operation->step >= program->step_count)
            continue;
        const struct operation *kernel =
            &program->operations.items[program->kernels[operation->step]];
        if (kernel->output_count == 0)
            continue;
        struct tensor *output = &tensors[kernel->first_output];
        for (size_t k = 0; k < (is_update ? 1 : operation->input_count); k++) {
            struct tensor *input = &tensors[operation->inputs[k]];
            if (operation->class == CLASS_UPDATE && !output->is_output &&
                input->end_step > operation->step + 1 && input->is_persistent)
                output->shares_buffer = output->is_persistent = true;
            if (has_reused[operation->step] || input->end_step != operation->step + 1 ||
                input->bytes != output->bytes || !has_own_buffer(program, input) ||
                output->shares_buffer)
                continue;
            input->end_step--;
            has_reused[operation->step] = true;
        }
    }
}

const uint64_t *schedule_program(struct nx_arena *arena, struct program *program)
{
    struct nx_arena *scratch = nx_arena_new(arena);
    const bool *is_combined = find_combined_all_reduces(scratch, program);
    order_kernels(arena, scratch, program, is_combined);
    compute_live_ranges(program);
    extend_all_reduce_inputs(program, is_combined);
    reuse_input_buffers(scratch, program);
    byte_sum *changes = NX_NEW(scratch, byte_sum, program->step_count + 2), total = 0;
    for (size_t t = 0; t < program->tensors.count; t++) {
        const struct tensor *tensor = &program->tensors.items[t];
        if (!has_own_buffer(program, tensor))
            continue;
        changes[tensor->first_step] += tensor->bytes;
        changes[tensor->end_step] -= tensor->bytes;
    }
    uint64_t *live_bytes = NX_NEW(arena, uint64_t, program->step_count + 1);
    for (size_t step = 0; step <= program->step_count; step++)
        live_bytes[step] = saturate_bytes(total += changes[step]);
    nx_arena_free(scratch);
    return live_bytes;
}
