/* NaN signs and payloads, which HLO text writes as `-nan(0x1)`. */
#pragma once

#include "tensor/element.h"

#include <math.h>
#include <string.h>

static inline uint64_t hlo_get_float_bits(enum nx_type type, const void *data, size_t index)
{
    uint64_t bits = 0;
    memcpy(&bits, (const char *)data + index * nx_types[type].bytes, nx_types[type].bytes);
    return bits;
}

/* Returns the bits of infinity, to which a NaN adds its payload, or 0 if `type` has no infinity and
 * therefore no payloads. */
static inline uint64_t hlo_get_infinity_bits(enum nx_type type)
{
    uint64_t bits = 0;
    double element = 0;
    nx_set_double(type, &element, 0, INFINITY);
    if (isinf(nx_get_double(type, &element, 0)))
        memcpy(&bits, &element, sizeof bits);
    return bits;
}

static inline uint64_t hlo_get_payload_mask(uint64_t infinity_bits)
{
    return infinity_bits ? (infinity_bits & -infinity_bits) - 1 : 0;
}
