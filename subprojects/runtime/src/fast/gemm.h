/* Single-threaded GEMM on strided operands, which may be 16-bit floats or need rounding. */
#pragma once

#include "vector/vector.h"

/* Element (i, j) is at i * row + j * column. */
struct rt_matrix {
    const void *data;
    ptrdiff_t row, column;
    enum nx_type type;           /* f32, bf16 or f16 */
    struct nx_rounding rounding; /* applied on load, unless all fields are 0 */
};

/* A cache of packed B, for a series of products that differ only in A and C. */
struct rt_packed {
    float *panels;      /* of rt_gemm_get_packed_bytes() bytes */
    const void *source; /* the B in `panels`, or NULL */
    /* Optional bounds for the next GEMM call; 0 disables each. Only columns [0, `required_n`) of C
     * are computed. Columns of A from `nonzero_k` on are zero. A caller that sets `nonzero_k` must
     * set it on every call. */
    size_t required_n, nonzero_k;
    bool is_finite; /* B is finite; valid only if `nonzero_k` is set */
};

/* C (m by n, f32) = A (m by k) times B. No size is 0. */
struct rt_gemm {
    size_t m, n, k;
    struct rt_matrix a, b, c;
    const struct rt_vectors *vectors;
    struct rt_packed *packed; /* may be NULL */
    bool is_block; /* a row block of a larger product: summation order must not depend on m */
};

constexpr int RT_GEMM_SCRATCH_BYTES = 448 << 10;

/* Returns true if the rows or columns of `matrix` are contiguous, as every GEMM matrix requires. */
bool rt_matrix_has_contiguous_axis(const struct rt_matrix *matrix, size_t rows, size_t columns);
bool rt_matrix_is_unrounded_f32(const struct rt_matrix *matrix);
/* Returns the submatrix of `matrix` that starts at element (i, j). */
struct rt_matrix rt_get_submatrix(struct rt_matrix matrix, size_t i, size_t j);

/* Returns the cost in the units of rt_parallel_for(). */
size_t rt_gemm_get_cost(const struct rt_gemm *gemm);
size_t rt_gemm_get_packed_bytes(const struct rt_gemm *gemm);
/* Returns the equivalent product C^T = B^T A^T. */
struct rt_gemm rt_gemm_transpose(const struct rt_gemm *gemm);
/* Computes partition `part` of `parts` of the product. The result does not depend on `parts`. */
void rt_gemm_run(const struct rt_gemm *gemm, size_t part, size_t parts, void *scratch);
