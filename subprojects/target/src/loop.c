/* Recognizes counted loops: one element of the loop state has a constant initial value, a constant
 * step and a constant bound. The step and the bound may also be loop-invariant elements of the
 * state. */
#include "analysis.h"

#include "tensor/element.h"

constexpr int ENTIRE_STATE = -1;
constexpr int NOT_STATE = -2;
constexpr int MAX_WRAPPERS = 8;

static const struct hlo_instruction *skip_wrappers(const struct hlo_instruction *value)
{
    for (int i = 0; i < MAX_WRAPPERS; i++) {
        bool same_type =
            value->operand_count == 1 && value->operands[0]->shape->type == value->shape->type;
        if (!same_type || (value->opcode != HLO_COPY && value->opcode != HLO_CONVERT &&
                           value->opcode != HLO_RESHAPE && value->opcode != HLO_BROADCAST))
            break;
        value = value->operands[0];
    }
    return value;
}

/* Returns the tuple index of `value` in the loop state, ENTIRE_STATE or NOT_STATE. */
static int64_t get_state_slot(const struct hlo_instruction *value)
{
    value = skip_wrappers(value);
    if (value->opcode == HLO_PARAMETER)
        return ENTIRE_STATE;
    if (value->opcode == HLO_GET_TUPLE_ELEMENT && value->operands[0]->opcode == HLO_PARAMETER)
        return hlo_get_int(value, HLO_ATTR_TUPLE_INDEX);
    return NOT_STATE;
}

/* Returns the instruction that defines element `slot` of `state`, or nullptr if it is unknown. */
static const struct hlo_instruction *get_state_element(const struct hlo_instruction *state,
                                                       int64_t slot)
{
    state = skip_wrappers(state);
    if (slot == ENTIRE_STATE)
        return state;
    return slot >= 0 && state->opcode == HLO_TUPLE ? skip_wrappers(state->operands[slot]) : nullptr;
}

[[nodiscard]] static bool get_integer_constant(const struct hlo_instruction *value, int64_t *out)
{
    if (!value || value->opcode != HLO_CONSTANT || !value->literal ||
        !nx_is_integer(value->shape->type) || hlo_count_elements(value->shape) != 1)
        return false;
    *out = nx_get_integer(value->shape->type, value->literal[0], 0);
    return *out >= 0 || nx_types[value->shape->type].class == NX_CLASS_SIGNED;
}

[[nodiscard]] static bool get_loop_constant(const struct hlo_instruction *loop,
                                            const struct hlo_instruction *value, int64_t *out)
{
    int64_t slot = get_state_slot(value);
    if (slot == NOT_STATE)
        return get_integer_constant(skip_wrappers(value), out);
    const struct hlo_instruction *next = get_state_element(loop->callees[0]->root, slot);
    return next && get_state_slot(next) == slot &&
           get_integer_constant(get_state_element(loop->operands[0], slot), out);
}

[[nodiscard]] static bool get_counter_step(const struct hlo_instruction *loop, int64_t slot,
                                           __int128 *step)
{
    const struct hlo_instruction *next = get_state_element(loop->callees[0]->root, slot);
    if (!next || (next->opcode != HLO_ADD && next->opcode != HLO_SUBTRACT))
        return false;
    size_t counter_index = next->opcode == HLO_ADD && get_state_slot(next->operands[0]) != slot;
    int64_t amount = 0;
    if (get_state_slot(next->operands[counter_index]) != slot ||
        !get_loop_constant(loop, next->operands[1 - counter_index], &amount))
        return false;
    *step = next->opcode == HLO_ADD ? amount : -(__int128)amount;
    return true;
}

static bool is_representable(enum nx_type type, __int128 value)
{
    __int128 value_count = (__int128)1 << nx_types[type].bits;
    __int128 minimum = nx_types[type].class == NX_CLASS_SIGNED ? -value_count / 2 : 0;
    return value >= minimum && value < minimum + value_count;
}

/* `counter_index` is the operand index of the counter in `comparison`. */
[[nodiscard]] static bool count_trips(const struct hlo_instruction *loop,
                                      const struct hlo_instruction *comparison,
                                      size_t counter_index, uint64_t *count)
{
    int64_t slot = get_state_slot(comparison->operands[counter_index]), start = 0, bound = 0;
    __int128 step = 0;
    if (!get_integer_constant(get_state_element(loop->operands[0], slot), &start) ||
        !get_counter_step(loop, slot, &step) ||
        !get_loop_constant(loop, comparison->operands[1 - counter_index], &bound))
        return false;

    int64_t direction = hlo_get_int(comparison, HLO_ATTR_DIRECTION);
    bool is_increasing = (direction == HLO_LT || direction == HLO_LE) == (counter_index == 0);
    if (direction == HLO_NE)
        is_increasing = step > 0;
    __int128 distance = is_increasing ? (__int128)bound - start : (__int128)start - bound;
    step = is_increasing ? step : -step;
    if (direction == HLO_EQ || step <= 0 ||
        (direction == HLO_NE && (distance < 0 || distance % step != 0)))
        return false;
    distance += direction == HLO_LE || direction == HLO_GE;
    __int128 trip_count = distance > 0 ? (distance + step - 1) / step : 0;
    *count = (uint64_t)trip_count;
    /* A counter that overflows its type never reaches the bound. */
    return is_representable(comparison->operands[counter_index]->shape->type,
                            start + trip_count * (is_increasing ? step : -step));
}

bool compute_trip_count(const struct hlo_instruction *loop, uint64_t *count)
{
    const struct hlo_instruction *comparison = skip_wrappers(loop->callees[1]->root);
    return comparison->opcode == HLO_COMPARE &&
           (count_trips(loop, comparison, 0, count) || count_trips(loop, comparison, 1, count));
}
