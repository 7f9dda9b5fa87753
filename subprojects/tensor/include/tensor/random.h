/* Seeded pseudorandom tensors, identical on every machine. */
#pragma once

#include "tensor/type.h"

#include <stdint.h>

enum nx_distribution_kind {
    NX_UNIFORM_REAL,    /* in [low, high) before rounding; for float and complex types */
    NX_UNIFORM_INTEGER, /* in [low, high], limited to the range of an integer type */
    NX_BERNOULLI_MASK,  /* 1 with probability 3/4, else 0; each row starts with 1 */
};

struct nx_distribution {
    enum nx_distribution_kind kind;
    float low, high;
    size_t row_length; /* of NX_BERNOULLI_MASK; at least 1 */
};

/* Reals in [-1, 1), signed integers in [-10, 10], unsigned integers in [0, 10], preds 0 or 1. */
struct nx_distribution nx_get_default_distribution(enum nx_type type);

/* Element i depends only on `distribution`, `seed`, `stream` and i. The two parts of a complex
 * number are independent. `stream` separates the tensors of one seed. */
void nx_random_fill(enum nx_type type, void *data, size_t count,
                    struct nx_distribution distribution, uint64_t seed, uint64_t stream);
