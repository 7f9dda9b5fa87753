/* The vector kernels. Their sources are portable C, compiled once per instruction set;
 * rt_get_vector_kernels() selects the widest set that the CPU supports. */
#pragma once

#include "parallel.h"
#include "tensor/element.h"

/* Elementwise operations, on f32 unless the name has another type. INT means s32 or u32. */
enum rt_map_id {
    RT_MAP_NONE,
    RT_MAP_ADD,
    RT_MAP_SUBTRACT,
    RT_MAP_MULTIPLY,
    RT_MAP_DIVIDE,
    RT_MAP_MAXIMUM,
    RT_MAP_MINIMUM,
    RT_MAP_NEGATE,
    RT_MAP_ABS,
    RT_MAP_SQRT,
    RT_MAP_RSQRT,
    RT_MAP_EXP,
    RT_MAP_TANH,
    RT_MAP_LOGISTIC,
    RT_MAP_LOG,
    RT_MAP_LOG1P,
    RT_MAP_EXPM1,
    RT_MAP_ERF,
    RT_MAP_SIN,
    RT_MAP_COS,
    RT_MAP_ROUND,
    RT_MAP_FROM_BF16,
    RT_MAP_FROM_F16,
    RT_MAP_FROM_S32,
    RT_MAP_FROM_S8,
    RT_MAP_FROM_U8,
    RT_MAP_TO_BF16,
    RT_MAP_TO_F16,
    RT_MAP_SELECT_32,
    RT_MAP_C64_ABS,
    RT_MAP_C64_MULTIPLY,
    RT_MAP_C64_REAL,
    RT_MAP_C64_IMAG,
    RT_MAP_LONG_ADD, /* the LONG maps have 64-bit integer operands */
    RT_MAP_LONG_SHIFT_RIGHT,
    RT_MAP_LONG_TO_INT,
    RT_MAP_INT_ADD,
    RT_MAP_INT_SUBTRACT,
    RT_MAP_INT_MULTIPLY,
    RT_MAP_INT_AND,
    RT_MAP_INT_OR,
    RT_MAP_INT_XOR,
    RT_MAP_INT_SHIFT_LEFT,
    RT_MAP_INT_SHIFT_RIGHT,
    RT_MAP_COMPARE,                          /* six, in the order of enum hlo_direction */
    RT_MAP_COMPARE_S32 = RT_MAP_COMPARE + 6, /* likewise */
    RT_MAP_COUNT = RT_MAP_COMPARE_S32 + 6
};

struct rt_map_options {
    /* Bit k is set if operand k is a broadcast scalar. Allowed only for the last two operands of a
     * binary or ternary operation, and not for both operands of a binary one. */
    unsigned scalars;
    struct nx_rounding
        rounding; /* for ROUND; no wider than f32, and with fewer exponent bits if it saturates */
};

static inline bool rt_rounds_only_mantissa(struct nx_rounding rounding)
{
    return rounding.exponent_bits == 8 && !rounding.saturate;
}

/* `result` may alias an operand of the same element size. The result for an element does not depend
 * on its index, so equal inputs produce equal outputs. */
typedef void rt_map(size_t count, void *result, const void *const *operands,
                    const struct rt_map_options *options);

/* A chain runs several cheap maps in one pass. A block of elements stays in registers as the
 * accumulator, and each link combines it with one value of the loop. Results are bit-identical to
 * those of the separate maps, except for NaN payloads. */
enum rt_link_form {
    RT_LINK_LOAD,
    RT_LINK_STORE,
    RT_LINK_END,
    /* One Threefry round, encoded as four links: x, the destination of x + y, r and s. The
     * accumulator y becomes (x + y) ^ (y << r | y >> s). */
    RT_LINK_THREEFRY,
    RT_LINK_UNARY, /* all operands are the accumulator */
    RT_LINK_LEFT,  /* operands: the accumulator, then an array */
    RT_LINK_RIGHT,
    RT_LINK_LEFT_OF_SCALAR,
    RT_LINK_RIGHT_OF_SCALAR,
};

struct rt_link {
    int code;
    size_t value;
    float rounding[5]; /* rounding constants, private to the kernel */
};

struct rt_chain_kernels {
    size_t block; /* in elements; a power of two that divides `count` */
    /* Fills `link` except for `value`. Returns false if `map` has no link of this `form`. */
    bool (*make_link)(enum rt_map_id map, enum rt_link_form form, struct nx_rounding rounding,
                      struct rt_link *link);
    /* Must be called once on the complete chain before `run`. */
    void (*finalize)(struct rt_link *links);
    void (*run)(const struct rt_link *links, const void *const *values, size_t count);
};

enum rt_fold_id { RT_FOLD_ADD, RT_FOLD_MAXIMUM, RT_FOLD_MINIMUM, RT_FOLD_COUNT };

/* Reduces each row of `width` elements, together with `initial`, to one element of `result`. */
typedef void rt_fold(size_t rows, size_t width, float *result, const float *source, float initial);

/* Element (i, j) is at data[i * row + j * column]. */
struct rt_block {
    const float *data;
    ptrdiff_t row, column;
};

/* Memory to prefetch incrementally during a multiplication: `runs` ranges of `bytes` bytes each,
 * `stride` bytes apart. */
struct rt_lookahead {
    const char *run;
    ptrdiff_t stride;
    size_t runs, bytes;
    size_t offset;         /* bytes already prefetched from `run` */
    size_t lines_per_step; /* cache lines per strip of each panel */
};

/* C = A B, or C += A B with `accumulate`. A is m by k; C is m by n with row stride `c_row`. */
struct rt_product {
    size_t m, n, k;
    struct rt_block a;
    /* For multiply_panels, B is split into panels of `panel_width` columns: `row` is the stride
     * along k within a panel, and `column` is the stride between panels. */
    struct rt_block b;
    float *c;
    ptrdiff_t c_row;
    bool accumulate;
    struct rt_lookahead *lookahead; /* may be NULL */
    ptrdiff_t b_prefetch_bytes;     /* prefetch distance for B in bytes, used when m is small */
};

constexpr int RT_MAX_PREFETCH_ROWS = 2;

struct rt_matrix_kernels {
    size_t panel_width, strip_height;
    /* Reads full panels, so a final partial panel must be padded. */
    void (*multiply_panels)(const struct rt_product *product);
    /* Requires that A and B are both contiguous along k. */
    void (*multiply_along_k)(const struct rt_product *product);
    /* Packs k by n elements of `source` into padded panels. Its rows or columns must be
     * contiguous. */
    void (*pack)(struct rt_block source, size_t k, size_t n, float *panels, size_t panel_stride);
};

struct rt_segment {
    ptrdiff_t offset;
    size_t length;
};

/* An m by n matrix product for a convolution. Row i of A is the concatenation of `segments`,
 * relative to a + a_rows[i]. Row i of C is at c + c_rows[i]. */
struct rt_patches {
    size_t m, n;
    const float *a, *b;
    float *c;
    const ptrdiff_t *a_rows, *c_rows;
    const struct rt_segment *segments;
    size_t segment_count, b_stride;
    bool accumulate;
};

struct rt_patch_kernels {
    /* B is packed, and `b_stride` is the stride between panels. */
    void (*multiply_panels)(const struct rt_patches *patches);
    /* Column j reads A at an offset of j floats. B has one row per segment, with row stride
     * `b_stride`. The arrays must have at least half a panel's width of columns up to the last
     * column. */
    void (*multiply_lanes)(const struct rt_patches *patches);
};

/* c += a B, where c has n elements and a has k. The rows or columns of B are contiguous. B is bf16,
 * f16, or f32 that is rounded on load. */
struct rt_row_product {
    size_t n, k;
    const float *a;
    const void *b;
    ptrdiff_t b_row, b_column;
    enum nx_type type;
    struct nx_rounding rounding;
    float *c;
};

typedef void rt_row_kernel(const struct rt_row_product *product);

/* A c64 FFT of `count` lines, one per lane. A real line of even length is transformed as a complex
 * line of half that length. */
struct rt_lines {
    size_t length, count; /* count is at most half a panel's width */
    bool inverse, real;
    const float *roots; /* `length` roots of unity, clockwise, as (real, imaginary) */
    const float *from;
    float *to;
    ptrdiff_t from_pitch, to_pitch, step; /* in floats: between lines; `step`: between pairs */
    float *scratch;                       /* 4 * (length + 1) floats for each lane */
};

typedef void rt_fourier_kernel(const struct rt_lines *lines);

struct rt_vectors {
    const char *name;
    rt_map *const *maps;
    const struct rt_chain_kernels *chain;
    rt_fold *const *folds;
    const struct rt_matrix_kernels *matrix;
    const struct rt_patch_kernels *patches;
    rt_row_kernel *add_row_product;
    rt_fourier_kernel *transform;
};

/* Returns the kernels for this CPU. NXCC_MAX_ISA=portable or avx2 caps the instruction set. */
const struct rt_vectors *rt_get_vector_kernels(void);
