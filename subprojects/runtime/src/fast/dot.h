/* A dot as a batch of strided matrix products. In a fusion, each operand may pass through a view
 * and a convert or rounding, and the result through a transposing view. */
#pragma once

#include "fast/gather.h"
#include "fast/gemm.h"

enum rt_dot_side { RT_DOT_A, RT_DOT_B };

struct rt_dot_operand {
    size_t index;         /* operand index in the instruction */
    struct rt_view batch; /* start offset of each matrix */
    /* If two strides cannot describe the matrices, the operand is first copied through this
     * view. */
    struct rt_view reordered;
    size_t reordered_count;
};

struct rt_dot {
    size_t batch_count;
    struct rt_gemm gemm; /* with NULL data pointers */
    struct rt_dot_operand operands[2];
    struct rt_view result_batch;
};

/* Fills `out` for a dot or a fusion that contains one. Returns false for any other
 * `instruction`. */
[[nodiscard]] bool rt_dot_match(struct nx_arena *arena, const struct hlo_instruction *instruction,
                                struct rt_dot *out);
/* Returns the GEMM for index `batch`. If `a`, `b` or `result` is NULL, its data pointer is NULL. */
struct rt_gemm rt_dot_get_gemm(const struct rt_dot *dot, size_t batch, const void *a, const void *b,
                               void *result);

/* Returns true if no operand is a tuple, so that parameter numbers index the flattened operands. */
bool rt_has_only_array_operands(const struct hlo_instruction *instruction);
