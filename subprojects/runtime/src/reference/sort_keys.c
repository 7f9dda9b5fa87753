/* Recognises the comparators that frameworks write:
 *
 *     comparator := less(f(a), f(b))
 *                 | or(less(f(a), f(b)), and(equal(f(a), f(b)), comparator))
 *
 * where a and b are the even and the odd parameters, f is any elementwise function, and `less` is a
 * compare in either direction. */
#include "reference/ordering.h"
#include "reference/vectorized.h"

/* Matching traverses a DAG as a tree, which can take exponential time, so the steps are limited. */
constexpr int MAX_STEPS = 4096;

static bool is_same_operation(const struct hlo_instruction *a, const struct hlo_instruction *b)
{
    static const enum hlo_attribute_key attributes[] = {
        HLO_ATTR_DIRECTION,     HLO_ATTR_TOTAL_ORDER, HLO_ATTR_EXPONENT_BITS,
        HLO_ATTR_MANTISSA_BITS, HLO_ATTR_SATURATE,
    };
    for (size_t i = 0; i < NX_COUNT(attributes); i++) {
        if (hlo_get_int(a, attributes[i]) != hlo_get_int(b, attributes[i]))
            return false;
    }
    return a->opcode == b->opcode && a->shape->type == b->shape->type;
}

/* Returns true if `b` equals `a` with each even parameter n replaced by parameter n + 1. */
static bool is_same_key_function(const struct hlo_instruction *a, const struct hlo_instruction *b,
                                 int *steps)
{
    if (++*steps > MAX_STEPS || !is_same_operation(a, b))
        return false;
    if (a->opcode == HLO_PARAMETER) {
        int64_t number = hlo_get_int(a, HLO_ATTR_PARAMETER_NUMBER);
        return number % 2 == 0 && hlo_get_int(b, HLO_ATTR_PARAMETER_NUMBER) == number + 1;
    }
    if (a->opcode == HLO_CONSTANT)
        return memcmp(a->literal[0], b->literal[0], rt_get_element_bytes(a->shape)) == 0;
    for (size_t i = 0; i < a->operand_count; i++) {
        if (!is_same_key_function(a->operands[i], b->operands[i], steps))
            return false;
    }
    return true;
}

static bool match_less(const struct hlo_instruction *less, struct rt_sort_key *key)
{
    if (less->opcode != HLO_COMPARE || nx_is_complex(less->operands[0]->shape->type))
        return false;
    int64_t direction = hlo_get_int(less, HLO_ATTR_DIRECTION);
    if (direction != HLO_LT && direction != HLO_GT)
        return false;
    for (size_t even = 0; even < 2; even++) {
        if (is_same_key_function(less->operands[even], less->operands[!even], &(int){0})) {
            *key =
                (struct rt_sort_key){less->operands[even], hlo_get_int(less, HLO_ATTR_TOTAL_ORDER),
                                     (direction == HLO_GT) != even};
            return true;
        }
    }
    return false;
}

static bool is_matching_equality(const struct hlo_instruction *equal,
                                 const struct hlo_instruction *less)
{
    return equal->opcode == HLO_COMPARE && hlo_get_int(equal, HLO_ATTR_DIRECTION) == HLO_EQ &&
           hlo_get_int(equal, HLO_ATTR_TOTAL_ORDER) == hlo_get_int(less, HLO_ATTR_TOTAL_ORDER) &&
           ((equal->operands[0] == less->operands[0] && equal->operands[1] == less->operands[1]) ||
            (equal->operands[0] == less->operands[1] && equal->operands[1] == less->operands[0]));
}

/* Fills `key` from `level` and returns the tie-breaking comparator, or NULL if `level` does not
 * match. */
static const struct hlo_instruction *match_level(const struct hlo_instruction *level,
                                                 struct rt_sort_key *key)
{
    for (size_t i = 0; level->opcode == HLO_OR && i < 2; i++) {
        const struct hlo_instruction *less = level->operands[i];
        const struct hlo_instruction *tie_breaker = level->operands[!i];
        for (size_t j = 0; tie_breaker->opcode == HLO_AND && j < 2; j++) {
            if (match_less(less, key) && is_matching_equality(tie_breaker->operands[j], less))
                return tie_breaker->operands[!j];
        }
    }
    return nullptr;
}

size_t rt_find_sort_keys(const struct hlo_computation *comparator, struct rt_sort_key *keys)
{
    const struct hlo_instruction *level =
        rt_is_elementwise(comparator) ? comparator->root : nullptr;
    for (size_t count = 0; level && count < RT_MAX_SORT_KEYS; count++) {
        if (match_less(level, &keys[count]))
            return count + 1;
        level = match_level(level, &keys[count]);
    }
    return 0;
}
