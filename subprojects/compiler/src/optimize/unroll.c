/* Unrolls short counted loops of elementwise operations, so that all iterations share one loop
 * fusion. JAX generates random bits with such a loop, which otherwise makes five passes over
 * memory. */
#include "pass.h"
#include "tensor/element.h"

/* Arrays smaller than MIN_ELEMENTS stay in cache without unrolling. */
constexpr int MAX_ITERATIONS = 8;
constexpr int MAX_INSTRUCTIONS = 1024;
constexpr int MIN_ELEMENTS = 256;

static bool is_loop(const struct hlo_instruction *instruction)
{
    return instruction->opcode == HLO_WHILE && instruction->operands[0]->opcode == HLO_TUPLE;
}

/* Returns the index of the state element that `x` reads, or -1. */
static int64_t get_state_index(const struct hlo_instruction *x)
{
    bool reads_state =
        x->opcode == HLO_GET_TUPLE_ELEMENT && x->operands[0]->opcode == HLO_PARAMETER;
    return reads_state ? hlo_get_int(x, HLO_ATTR_TUPLE_INDEX) : -1;
}

/* Returns the value of `x` if it is an s32 or s64 constant in [0, INT16_MAX]; otherwise -1. */
static int64_t get_small_constant(const struct hlo_instruction *x)
{
    if (x->opcode != HLO_CONSTANT || (x->shape->type != NX_S32 && x->shape->type != NX_S64))
        return -1;
    int64_t value = nx_get_integer(x->shape->type, x->literal[0], 0);
    return value >= 0 && value <= INT16_MAX ? value : -1;
}

/* Returns the trip count if `loop` has the form `for (i = first; i < limit; i++)`; otherwise 0. */
static int64_t compute_trip_count(const struct hlo_instruction *loop)
{
    const struct hlo_computation *condition = loop->callees[1];
    const struct hlo_instruction *comparison = condition->root, *next = loop->callees[0]->root;
    if (comparison->opcode != HLO_COMPARE ||
        hlo_get_int(comparison, HLO_ATTR_DIRECTION) != HLO_LT || next->opcode != HLO_TUPLE)
        return 0;
    int64_t counter = get_state_index(comparison->operands[0]),
            limit = get_small_constant(comparison->operands[1]);
    if (counter < 0 || limit < 0)
        return 0;
    const struct hlo_instruction *step = next->operands[counter];
    int64_t first = get_small_constant(loop->operands[0]->operands[counter]);
    bool increments_by_one = step->opcode == HLO_ADD &&
                             get_state_index(step->operands[0]) == counter &&
                             get_small_constant(step->operands[1]) == 1;
    return increments_by_one && first >= 0 && first < limit ? limit - first : 0;
}

static bool cannot_be_fused(const struct hlo_instruction *x)
{
    switch (x->opcode) {
    case HLO_BITCAST_CONVERT:
    case HLO_BROADCAST:
    case HLO_CONSTANT:
    case HLO_GET_TUPLE_ELEMENT:
    case HLO_PARAMETER:
    case HLO_RESHAPE:
    case HLO_SLICE:
    case HLO_TUPLE:
        return false;
    default:
        return !hlo_has_trait(x, HLO_ELEMENTWISE);
    }
}

static bool is_large_elementwise(const struct hlo_instruction *x)
{
    return hlo_has_trait(x, HLO_ELEMENTWISE) && hlo_count_elements(x->shape) >= MIN_ELEMENTS;
}

static struct hlo_instruction *copy_iteration(struct hlo_builder *b,
                                              const struct hlo_computation *body,
                                              struct hlo_instruction *state,
                                              struct hlo_instruction **values)
{
    for (size_t i = 0; i < body->instructions.count; i++) {
        const struct hlo_instruction *original = body->instructions.items[i];
        if (original->opcode == HLO_PARAMETER) {
            values[i] = state;
            continue;
        }
        struct hlo_instruction *copy = hlo_instruction_clone(b->module->arena, original);
        for (size_t k = 0; k < copy->operand_count; k++)
            copy->operands[k] = values[original->operands[k]->index];
        values[i] = opt_fold_tuple_element(copy);
        if (values[i] == copy)
            hlo_append_instruction(b->module->arena, b->computation, copy);
    }
    return values[body->root->index];
}

[[nodiscard]] static struct hlo_instruction *
unroll_loop(struct hlo_builder *b, struct hlo_instruction *instruction, void *, struct nx_error *)
{
    if (!is_loop(instruction))
        return opt_fold_tuple_element(instruction);
    const struct hlo_computation *body = instruction->callees[0];
    size_t count = (size_t)compute_trip_count(instruction);
    if (count == 0 || count > MAX_ITERATIONS ||
        count * body->instructions.count > MAX_INSTRUCTIONS ||
        opt_has_instruction(body, cannot_be_fused) ||
        opt_has_instruction(instruction->callees[1], cannot_be_fused) ||
        !opt_has_instruction(body, is_large_elementwise))
        return instruction;
    struct hlo_instruction *state = instruction->operands[0], *values[MAX_INSTRUCTIONS];
    while (count-- > 0)
        state = copy_iteration(b, body, state, values);
    return state;
}

bool opt_unroll_loops(struct hlo_module *module, const struct opt_settings *settings,
                      struct nx_error *error)
{
    return opt_rewrite_module(module, settings, is_loop, unroll_loop, error);
}
