/* Element access for every type, and the float formats that C lacks. Rounding is to nearest, ties
 * to even, in one step, and preserves subnormals. */
#pragma once

#include "tensor/type.h"

#include <stdint.h>

/* Convert between a double and the bits of a float type of 16 bits or fewer. Overflow follows
 * XLA. */
double nx_float_decode(enum nx_type type, uint32_t bits);
uint32_t nx_float_encode(enum nx_type type, double value);

/* An IEEE-like format that auto-cast rounds to: bf16 {8, 7}, tf32 {8, 10}, fp16 {5, 10}, f8e4m3 {4,
 * 3}. Overflow gives infinity or, with `saturate`, the largest finite value. */
struct nx_rounding {
    int exponent_bits, mantissa_bits;
    bool saturate;
};
double nx_round_to(struct nx_rounding rounding, double value);

/* Element `index` of any real or pred type. Integers saturate when set from a double. */
double nx_get_double(enum nx_type type, const void *data, size_t index);
void nx_set_double(enum nx_type type, void *data, size_t index, double value);
/* Element `index` of an integer or pred type. Both wrap. */
int64_t nx_get_integer(enum nx_type type, const void *data, size_t index);
void nx_set_integer(enum nx_type type, void *data, size_t index, int64_t value);
