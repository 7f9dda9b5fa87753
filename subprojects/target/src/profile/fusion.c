/* Predicts producer-consumer fusion, with XLA's rules: an elementwise operation or a move fuses
 * into its only consumer kernel, and a cheap one is duplicated into several. */
#include "profile/program.h"

constexpr uint32_t SEVERAL_KERNELS = NO_INDEX - 1;

static bool is_fusible(const struct operation *operation)
{
    return (operation->class == CLASS_ELEMENTWISE || operation->class == CLASS_MOVE) &&
           operation->output_count == 1;
}

static bool is_expensive(enum hlo_opcode opcode)
{
    switch (opcode) {
    case HLO_ATAN2:
    case HLO_CBRT:
    case HLO_COSINE:
    case HLO_DIVIDE:
    case HLO_ERF:
    case HLO_EXPONENTIAL:
    case HLO_EXPONENTIAL_MINUS_ONE:
    case HLO_GATHER:
    case HLO_LOG:
    case HLO_LOG_PLUS_ONE:
    case HLO_LOGISTIC:
    case HLO_POWER:
    case HLO_REMAINDER:
    case HLO_RSQRT:
    case HLO_SINE:
    case HLO_SQRT:
    case HLO_TAN:
    case HLO_TANH:
        return true;
    default:
        return false;
    }
}

/* Returns true if recomputing `operation` keeps no more data live than storing its result does. */
static bool is_worth_duplicating(const struct program *program, const struct operation *operation)
{
    const struct tensor *result = &program->tensors.items[operation->first_output];
    if (result->is_generated)
        return true;
    uint64_t input_bytes = 0;
    for (size_t k = 0; k < operation->input_count; k++) {
        const struct tensor *input = &program->tensors.items[operation->inputs[k]];
        const struct operation *producer = &program->operations.items[input->producer];
        bool is_repeated = k > 0 && operation->inputs[k] == operation->inputs[k - 1];
        if (!is_repeated && !input->is_generated && input->shape->rank > 0 &&
            producer->class != CLASS_RESIDENT &&
            producer->node->instruction->opcode != HLO_BROADCAST)
            input_bytes = add_bytes(input_bytes, input->bytes);
    }
    return input_bytes <= result->bytes && !is_expensive(operation->node->instruction->opcode);
}

void fuse_operations(struct nx_arena *arena, struct program *program)
{
    struct nx_arena *scratch = nx_arena_new(arena);
    /* By tensor: the root operation of the kernel that reads it. */
    uint32_t *consumers = NX_NEW(scratch, uint32_t, program->tensors.count);
    for (size_t t = 0; t < program->tensors.count; t++)
        consumers[t] = NO_INDEX;
    for (size_t o = program->operations.count; o-- > 0;) {
        struct operation *operation = &program->operations.items[o];
        uint32_t kernel = (uint32_t)o;
        if (is_fusible(operation) && !program->tensors.items[operation->first_output].is_pinned) {
            uint32_t consumer = consumers[operation->first_output];
            operation->is_fused =
                consumer != SEVERAL_KERNELS || is_worth_duplicating(program, operation);
            kernel = operation->is_fused ? consumer : kernel;
        }
        for (size_t k = 0; k < operation->input_count; k++) {
            uint32_t input = operation->inputs[k];
            bool accepts_producer = is_fusible(operation) || operation->class == CLASS_REDUCE ||
                                    (operation->class == CLASS_UPDATE && k > 0);
            program->tensors.items[input].is_pinned |= !accepts_producer;
            consumers[input] = consumers[input] == NO_INDEX || consumers[input] == kernel
                                   ? kernel
                                   : SEVERAL_KERNELS;
        }
    }
    nx_arena_free(scratch);
}
