/* The formats that values are narrowed to. */
#pragma once

#include "compiler/cast.h"
#include "pass.h"

double opt_get_format_max(enum opt_cast_format format);
/* Returns the largest finite f32, bf16 or f16, or infinity for a `type` that never saturates. */
double opt_get_saturation_limit(enum nx_type type);
/* Whether a cast to `format` applies to values of `type`. */
bool opt_is_narrowing(enum opt_cast_format format, enum nx_type type);
/* Returns true if `format` represents every value of `type`. */
bool opt_can_represent_type(enum opt_cast_format format, enum nx_type type);
bool opt_can_represent_value(enum opt_cast_format format, double value);
/* Emits the nxcc-round of `x`. */
struct hlo_instruction *opt_emit_round(struct hlo_builder *b, struct hlo_instruction *x,
                                       enum opt_cast_format format);
