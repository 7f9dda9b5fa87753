#include "precision/format.h"

#include <math.h>

static const struct format {
    const char *name;
    struct nx_rounding rounding;
} formats[] = {
    [OPT_BF16] = {"bf16", {8, 7, false}},  [OPT_FP16] = {"fp16", {5, 10, false}},
    [OPT_TF32] = {"tf32", {8, 10, false}}, [OPT_FP8_E4M3] = {"fp8_e4m3", {4, 3, true}},
    [OPT_FP32] = {"fp32", {8, 23, false}},
};

const char *opt_get_format_name(enum opt_cast_format format)
{
    return formats[format].name;
}

struct nx_rounding opt_get_rounding(enum opt_cast_format format)
{
    return formats[format].rounding;
}

double opt_get_format_max(enum opt_cast_format format)
{
    struct nx_rounding rounding = formats[format].rounding;
    rounding.saturate = true;
    return nx_round_to(rounding, INFINITY);
}

double opt_get_saturation_limit(enum nx_type type)
{
    if (type == NX_F32)
        return opt_get_format_max(OPT_FP32);
    if (type == NX_BF16)
        return opt_get_format_max(OPT_BF16);
    return type == NX_F16 ? opt_get_format_max(OPT_FP16) : INFINITY;
}

bool opt_is_narrowing(enum opt_cast_format format, enum nx_type type)
{
    if (type == NX_F32)
        return format != OPT_FP32;
    return format == OPT_FP8_E4M3 && (type == NX_BF16 || type == NX_F16);
}

bool opt_can_represent_type(enum opt_cast_format format, enum nx_type type)
{
    if (type == NX_BF16)
        return format == OPT_BF16 || format == OPT_TF32;
    if (type == NX_F16)
        return format == OPT_FP16 || format == OPT_TF32;
    return type == NX_PRED;
}

bool opt_can_represent_value(enum opt_cast_format format, double value)
{
    return nx_round_to(formats[format].rounding, value) == value;
}

struct hlo_instruction *opt_emit_round(struct hlo_builder *b, struct hlo_instruction *x,
                                       enum opt_cast_format format)
{
    struct nx_arena *arena = b->module->arena;
    struct nx_rounding rounding = formats[format].rounding;
    struct hlo_instruction *round = hlo_emit_unary(b, HLO_NXCC_ROUND, x);
    hlo_set_int(arena, round, HLO_ATTR_EXPONENT_BITS, rounding.exponent_bits);
    hlo_set_int(arena, round, HLO_ATTR_MANTISSA_BITS, rounding.mantissa_bits);
    hlo_set_int(arena, round, HLO_ATTR_SATURATE, rounding.saturate);
    return round;
}
