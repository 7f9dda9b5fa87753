/* Enumerates the instruction set variants of the vector kernels that this CPU supports. */
#pragma once

#include "../unit.h"
#include "vector/vector.h"

#include <stdlib.h>
#include <string.h>

/* Returns NULL if `index` is out of range. */
static inline const struct rt_vectors *get_variant(int index)
{
    static const char *const names[] = {"portable", "avx2", "avx512_emulated", "avx512"};
    for (size_t i = 0; i < NX_COUNT(names); i++) {
        setenv("NXCC_MAX_ISA", names[i], 1);
        const struct rt_vectors *selected = rt_get_vector_kernels();
        if (strcmp(selected->name, names[i]) == 0 && index-- == 0)
            return selected;
    }
    return nullptr;
}

static inline int count_variants(void)
{
    int count = 0;
    while (get_variant(count))
        count++;
    ck_assert_int_gt(count, 0);
    return count;
}
