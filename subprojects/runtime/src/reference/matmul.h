/* The matrix multiplication used by the reference dot and convolution kernels. */
#pragma once

#include "hlo/ir.h"

/* Row-major matrices; a pitch is the distance between rows, in elements. */
struct rt_matrices {
    size_t rows, depth, columns;
    const void *a, *b;
    void *c;
    size_t a_pitch, b_pitch, c_pitch;
};

/* Tile sizes. Callers must not exceed the row and column limits; the depth may be larger. */
constexpr int RT_PRODUCT_ROWS = 128;
constexpr int RT_PRODUCT_COLUMNS = 256;
constexpr int RT_PRODUCT_DEPTH = 256;

struct rt_matmul {
    enum nx_type type; /* element type of the converted operands and the sums */
    void (*add_product)(const struct rt_matrices *product); /* c += a b */
};

/* Selects the matmul for an instruction that contracts its two operands. */
struct rt_matmul rt_select_matmul(const struct hlo_instruction *instruction);
/* Sets `product->c` to zero. */
void rt_clear_product(const struct rt_matrices *product, size_t element_bytes);
