#include "fast/maps.h"

#include "hlo/build.h"

static const enum rt_map_id f32_maps[HLO_OPCODE_COUNT] = {
    [HLO_ADD] = RT_MAP_ADD,
    [HLO_SUBTRACT] = RT_MAP_SUBTRACT,
    [HLO_MULTIPLY] = RT_MAP_MULTIPLY,
    [HLO_DIVIDE] = RT_MAP_DIVIDE,
    [HLO_MAXIMUM] = RT_MAP_MAXIMUM,
    [HLO_MINIMUM] = RT_MAP_MINIMUM,
    [HLO_NEGATE] = RT_MAP_NEGATE,
    [HLO_ABS] = RT_MAP_ABS,
    [HLO_SQRT] = RT_MAP_SQRT,
    [HLO_RSQRT] = RT_MAP_RSQRT,
    [HLO_EXPONENTIAL] = RT_MAP_EXP,
    [HLO_TANH] = RT_MAP_TANH,
    [HLO_LOGISTIC] = RT_MAP_LOGISTIC,
    [HLO_LOG] = RT_MAP_LOG,
    [HLO_LOG_PLUS_ONE] = RT_MAP_LOG1P,
    [HLO_EXPONENTIAL_MINUS_ONE] = RT_MAP_EXPM1,
    [HLO_ERF] = RT_MAP_ERF,
    [HLO_SINE] = RT_MAP_SIN,
    [HLO_COSINE] = RT_MAP_COS,
};

static const enum rt_map_id int32_maps[HLO_OPCODE_COUNT] = {
    [HLO_ADD] = RT_MAP_INT_ADD,
    [HLO_SUBTRACT] = RT_MAP_INT_SUBTRACT,
    [HLO_MULTIPLY] = RT_MAP_INT_MULTIPLY,
    [HLO_AND] = RT_MAP_INT_AND,
    [HLO_OR] = RT_MAP_INT_OR,
    [HLO_XOR] = RT_MAP_INT_XOR,
    [HLO_SHIFT_LEFT] = RT_MAP_INT_SHIFT_LEFT,
    [HLO_SHIFT_RIGHT_LOGICAL] = RT_MAP_INT_SHIFT_RIGHT,
};

static const enum rt_map_id int64_maps[HLO_OPCODE_COUNT] = {
    [HLO_ADD] = RT_MAP_LONG_ADD,
    [HLO_SHIFT_RIGHT_LOGICAL] = RT_MAP_LONG_SHIFT_RIGHT,
};

static const enum rt_map_id c64_maps[HLO_OPCODE_COUNT] = {
    [HLO_ABS] = RT_MAP_C64_ABS,
    [HLO_MULTIPLY] = RT_MAP_C64_MULTIPLY,
    [HLO_REAL] = RT_MAP_C64_REAL,
    [HLO_IMAG] = RT_MAP_C64_IMAG,
};

static const enum rt_map_id to_f32[NX_TYPE_COUNT] = {
    [NX_BF16] = RT_MAP_FROM_BF16, [NX_F16] = RT_MAP_FROM_F16, [NX_S32] = RT_MAP_FROM_S32,
    [NX_S8] = RT_MAP_FROM_S8,     [NX_U8] = RT_MAP_FROM_U8,   [NX_PRED] = RT_MAP_FROM_U8,
};

static const enum rt_map_id from_f32[NX_TYPE_COUNT] = {
    [NX_BF16] = RT_MAP_TO_BF16,
    [NX_F16] = RT_MAP_TO_F16,
};

static enum rt_map_id select_compare_map(const struct hlo_instruction *compare, enum nx_type type)
{
    if (hlo_get_int(compare, HLO_ATTR_TOTAL_ORDER) || (type != NX_F32 && type != NX_S32))
        return RT_MAP_NONE;
    return (type == NX_F32 ? RT_MAP_COMPARE : RT_MAP_COMPARE_S32) +
           hlo_get_int(compare, HLO_ATTR_DIRECTION);
}

static enum rt_map_id select_round_map(const struct hlo_instruction *round, struct nx_rounding *out)
{
    int64_t exponent = hlo_get_int(round, HLO_ATTR_EXPONENT_BITS);
    int64_t mantissa = hlo_get_int(round, HLO_ATTR_MANTISSA_BITS);
    bool saturate = hlo_get_int(round, HLO_ATTR_SATURATE);
    if (round->shape->type != NX_F32 || exponent < 2 || exponent > (saturate ? 7 : 8) ||
        mantissa < 1 || mantissa > 22)
        return RT_MAP_NONE;
    *out = (struct nx_rounding){(int)exponent, (int)mantissa, saturate};
    return RT_MAP_ROUND;
}

enum rt_map_id rt_find_map(const struct hlo_instruction *elementwise,
                           struct rt_map_options *options)
{
    enum nx_type from = elementwise->operands[0]->shape->type, to = elementwise->shape->type;
    switch (elementwise->opcode) {
    case HLO_CONVERT:
        if (from == NX_U64 && to == NX_U32)
            return RT_MAP_LONG_TO_INT;
        return to == NX_F32 ? to_f32[from] : from == NX_F32 ? from_f32[to] : RT_MAP_NONE;
    case HLO_COMPARE:
        return select_compare_map(elementwise, from);
    case HLO_SELECT:
        return nx_types[to].bytes == 4 ? RT_MAP_SELECT_32 : RT_MAP_NONE;
    case HLO_NXCC_ROUND:
        return select_round_map(elementwise, &options->rounding);
    default:
        if (from == to && (to == NX_S32 || to == NX_U32))
            return int32_maps[elementwise->opcode];
        if (from == to && (to == NX_S64 || to == NX_U64))
            return int64_maps[elementwise->opcode];
        if (from == NX_C64 && to == (elementwise->opcode == HLO_MULTIPLY ? NX_C64 : NX_F32))
            return c64_maps[elementwise->opcode];
        return from == to && to == NX_F32 ? f32_maps[elementwise->opcode] : RT_MAP_NONE;
    }
}

enum rt_fold_id rt_find_fold(const struct hlo_instruction *reduce)
{
    enum hlo_opcode combiner;
    if (reduce->shape->type != NX_F32 || reduce->operands[0]->shape->type != NX_F32 ||
        !hlo_is_binary_combiner(reduce->callees[0], &combiner))
        return RT_FOLD_COUNT;
    return combiner == HLO_ADD       ? RT_FOLD_ADD
           : combiner == HLO_MAXIMUM ? RT_FOLD_MAXIMUM
           : combiner == HLO_MINIMUM ? RT_FOLD_MINIMUM
                                     : RT_FOLD_COUNT;
}
