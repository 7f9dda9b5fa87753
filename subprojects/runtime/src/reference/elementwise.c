/* The elementwise kernel: selects the loop for an instruction, and wraps it in the conversions that
 * its element types need. */
#include "reference/copy.h"
#include "reference/loops.h"

constexpr int MAX_ARITY = 3;

static void run_pipeline(const struct rt_elementwise *self, size_t count, void *result,
                         const void *const *operands)
{
    const struct rt_pipeline *pipeline = self->state;
    struct rt_block_buffer widened[MAX_ARITY];
    struct rt_block_buffer computed;
    for (size_t start = 0; start < count; start += RT_BLOCK_SIZE) {
        size_t length = NX_MIN(count - start, RT_BLOCK_SIZE);
        const void *inputs[MAX_ARITY];
        for (size_t i = 0; i < pipeline->arity; i++) {
            inputs[i] = (const char *)operands[i] + start * pipeline->operand_bytes;
            if (pipeline->before.run) {
                rt_convert_elements(&pipeline->before, length, &widened[i], inputs[i]);
                inputs[i] = &widened[i];
            }
        }
        void *output = (char *)result + start * pipeline->result_bytes;
        pipeline->loop.run(&pipeline->loop, length, pipeline->after.run ? &computed : output,
                           inputs);
        if (pipeline->after.run)
            rt_convert_elements(&pipeline->after, length, output, &computed);
    }
}

struct rt_elementwise rt_make_pipeline(struct nx_arena *arena, struct rt_pipeline pipeline)
{
    if (!pipeline.loop.run) {
        struct rt_elementwise *other = pipeline.before.run ? &pipeline.before : &pipeline.after;
        pipeline.loop = *other;
        other->run = nullptr;
    }
    if (!pipeline.before.run && !pipeline.after.run)
        return pipeline.loop;
    return (struct rt_elementwise){run_pipeline,
                                   nx_copy_array(arena, &pipeline, 1, sizeof pipeline)};
}

/* Returns the type as which an operand is widened: bit operations determine whether a narrow
 * integer is sign- or zero-extended. */
static enum nx_type get_operand_type(enum hlo_opcode opcode, enum nx_type type)
{
    if (!nx_is_integer(type))
        return type;
    switch (opcode) {
    case HLO_COUNT_LEADING_ZEROS:
    case HLO_POPCNT:
    case HLO_SHIFT_RIGHT_LOGICAL:
        return rt_find_integer_type(NX_CLASS_UNSIGNED, nx_types[type].bits);
    case HLO_SHIFT_RIGHT_ARITHMETIC:
        return rt_find_integer_type(NX_CLASS_SIGNED, nx_types[type].bits);
    default:
        return type;
    }
}

/* Sets `*loop` and returns its operand type. `loop->run` stays NULL if no loop exists. */
static enum nx_type select_loop(struct nx_arena *arena, const struct hlo_instruction *instruction,
                                enum nx_type type, struct rt_elementwise *loop)
{
    enum hlo_opcode opcode = instruction->opcode;
    enum nx_type work = rt_get_work_type(type);
    if (opcode == HLO_REDUCE_PRECISION || opcode == HLO_NXCC_ROUND)
        return nx_is_float(type) ? rt_precision_prepare(arena, instruction, loop) : type;
    if (opcode == HLO_COMPARE) {
        loop->run =
            rt_find_compare_loop((enum hlo_direction)hlo_get_int(instruction, HLO_ATTR_DIRECTION),
                                 hlo_get_int(instruction, HLO_ATTR_TOTAL_ORDER), work);
        return work;
    }
    if (type == NX_PRED && rt_find_arithmetic_loop(opcode, NX_PRED))
        work = NX_PRED;
    *loop = (struct rt_elementwise){rt_find_arithmetic_loop(opcode, work), &nx_types[type]};
    return work;
}

static enum nx_type get_loop_result_type(enum hlo_opcode opcode, enum nx_type work)
{
    switch (opcode) {
    case HLO_COMPARE:
    case HLO_IS_FINITE:
        return NX_PRED;
    case HLO_COMPLEX:
        return work == NX_F32 ? NX_C64 : NX_C128;
    case HLO_ABS:
    case HLO_IMAG:
    case HLO_REAL:
        return work == NX_C128 ? NX_F64 : work;
    default:
        return work;
    }
}

/* Returns the loop for a bitcast to `to`. It is a copy, except for sub-byte types, which are stored
 * sign- or zero-extended. */
static struct rt_elementwise make_bitcast_loop(struct nx_arena *arena, enum nx_type to)
{
    if (nx_types[to].bits >= 8)
        return rt_make_converter(arena, to, to);
    if (!nx_is_integer(to))
        to = rt_find_integer_type(NX_CLASS_UNSIGNED, nx_types[to].bits);
    return rt_make_converter(arena, NX_U8, to);
}

bool rt_elementwise_prepare(struct nx_arena *arena, const struct hlo_instruction *instruction,
                            struct rt_elementwise *out, struct nx_error *error)
{
    enum hlo_opcode opcode = instruction->opcode;
    enum nx_type declared = instruction->operands[0]->shape->type;
    enum nx_type result = instruction->shape->type;
    switch (opcode) {
    case HLO_CONVERT:
        *out = rt_make_converter(arena, declared, result);
        return true;
    case HLO_BITCAST_CONVERT:
        *out = make_bitcast_loop(arena, result);
        return true;
    case HLO_SELECT:
        *out = (struct rt_elementwise){.run = rt_get_select_loop(result)};
        return true;
    default:
        break;
    }
    struct rt_pipeline pipeline = {
        .arity = instruction->operand_count,
        .operand_bytes = nx_types[declared].bytes,
        .result_bytes = nx_types[result].bytes,
    };
    enum nx_type type = get_operand_type(opcode, declared);
    enum nx_type work = select_loop(arena, instruction, type, &pipeline.loop);
    if (!pipeline.loop.run)
        return nx_fail(error, "%s is not defined for %s elements", hlo_opcodes[opcode].name,
                       nx_types[declared].name);
    pipeline.before = rt_make_converter_if_needed(arena, type, work);
    pipeline.after = rt_make_converter_if_needed(arena, get_loop_result_type(opcode, work), result);
    *out = rt_make_pipeline(arena, pipeline);
    return true;
}

struct elementwise_kernel {
    struct rt_elementwise operation;
    size_t count, cost, arity, result_bytes;
    size_t operand_bytes[MAX_ARITY];
    bool is_broadcast[MAX_ARITY]; /* clamp and select may have scalar operands */
    bool has_broadcast;
};

static void run_range(void *context, size_t begin, size_t end, unsigned)
{
    const struct rt_job *job = context;
    const struct elementwise_kernel *kernel = job->state;
    struct rt_block_buffer broadcasts[MAX_ARITY];
    size_t step = kernel->has_broadcast ? NX_MIN(end - begin, RT_BLOCK_SIZE) : end - begin;
    for (size_t start = begin; start < end; start += step) {
        const void *operands[MAX_ARITY];
        for (size_t i = 0; i < kernel->arity; i++) {
            const char *operand = job->call->operands[i];
            size_t bytes = kernel->operand_bytes[i];
            if (kernel->is_broadcast[i] && start == begin)
                rt_copy_line(&broadcasts[i], 1, operand, 0, step, bytes);
            operands[i] = kernel->is_broadcast[i] ? broadcasts[i].bytes : operand + start * bytes;
        }
        kernel->operation.run(&kernel->operation, NX_MIN(step, end - start),
                              (char *)job->call->results[0] + start * kernel->result_bytes,
                              operands);
    }
}

static void run_elementwise(const void *state, const struct rt_call *call)
{
    const struct elementwise_kernel *kernel = state;
    if (kernel->count <= RT_BLOCK_SIZE && !kernel->has_broadcast)
        kernel->operation.run(&kernel->operation, kernel->count, call->results[0], call->operands);
    else
        rt_parallel_for(call->threads, kernel->count, kernel->cost, run_range,
                        &(struct rt_job){state, call});
}

/* Estimates the cost per element: 1 for one vector instruction, 8 for a division or libm call. */
static size_t estimate_cost(enum hlo_opcode opcode)
{
    switch (opcode) {
    case HLO_ABS:
    case HLO_BITCAST_CONVERT:
    case HLO_CLAMP:
    case HLO_COMPARE:
    case HLO_CONVERT:
    case HLO_NEGATE:
    case HLO_NOT:
    case HLO_SELECT:
    case HLO_SUBTRACT:
        return 1;
    default:
        return hlo_opcodes[opcode].traits & HLO_COMMUTATIVE ? 1 : 8;
    }
}

bool rt_prepare_elementwise(struct rt_setup *setup, const struct hlo_instruction *instruction,
                            struct rt_kernel *kernel)
{
    struct elementwise_kernel *state = NX_NEW(setup->arena, struct elementwise_kernel, 1);
    state->count = hlo_count_elements(instruction->shape);
    state->cost = estimate_cost(instruction->opcode);
    state->arity = instruction->operand_count;
    state->result_bytes = rt_get_element_bytes(instruction->shape);
    for (size_t i = 0; i < state->arity; i++) {
        const struct hlo_shape *operand = instruction->operands[i]->shape;
        state->operand_bytes[i] = rt_get_element_bytes(operand);
        state->is_broadcast[i] = operand->rank == 0 && state->count > 1;
        state->has_broadcast |= state->is_broadcast[i];
    }
    return rt_elementwise_prepare(setup->arena, instruction, &state->operation, setup->error) &&
           rt_install_kernel(kernel, run_elementwise, state);
}
