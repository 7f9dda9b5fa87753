/* Bytecode for a register machine that runs loops over scalars and small tensors.
 *
 * A kernel call takes tens of nanoseconds, and one bytecode operation about one. Each element of a
 * small value has its own register. Larger values stay in their planned buffers, and are accessed
 * by loads and stores or by kernel calls. */
#pragma once

#include "reference/loops.h"

/* A value of fewer than four bytes is zero-extended to four. */
union rt_register {
    u64 u64;
    s64 s64;
    f64 f64;
    u32 u32;
    s32 s32;
    f32 f32;
};

/* Reserved registers: the constant 0, which is also the base of absolute addresses; the address of
 * the spill area for kernel operands; then the addresses of the loop's operands and results. */
enum rt_reserved_register { RT_ZERO, RT_SPILLS, RT_FIRST_PORT };

/* X(name, operand type, result type, expression of a, b and c). `name` is an HLO opcode or a
 * comparison direction. All other operations call the loops of the reference kernels. */
/* clang-format off */
#define RT_COMPARISONS(X, T) \
    X(EQ, T, u32, a == b) X(NE, T, u32, a != b) X(LT, T, u32, a < b) X(LE, T, u32, a <= b)

#define RT_RING(X, T) \
    X(ADD, T, T, a + b) X(SUBTRACT, T, T, a - b) X(MULTIPLY, T, T, (a * b)) X(NEGATE, T, T, -a)

#define RT_FLOATS(X, T, fabs, sqrt) \
    RT_RING(X, T) X(DIVIDE, T, T, a / b) X(ABS, T, T, fabs(a)) X(SQRT, T, T, sqrt(a)) \
    X(MAXIMUM, T, T, maximum_##T(a, b)) X(MINIMUM, T, T, minimum_##T(a, b))

/* Also used for signed integers. */
#define RT_BITS(X, T) \
    RT_RING(X, T) X(AND, T, T, (a & b)) X(OR, T, T, a | b) X(XOR, T, T, a ^ b) \
    X(SHIFT_LEFT, T, T, b < 8 * sizeof(T) ? a << b : 0) \
    X(SHIFT_RIGHT_LOGICAL, T, T, b < 8 * sizeof(T) ? a >> b : 0)

#define RT_SIGNED(X, T, U) \
    X(MAXIMUM, T, T, NX_MAX(a, b)) X(MINIMUM, T, T, NX_MIN(a, b)) \
    X(DIVIDE, T, T, b == 0 ? -1 : b == -1 ? (T)(0 - (U)a) : a / b) \
    X(REMAINDER, T, T, b == 0 ? a : b == -1 ? 0 : a % b)

#define RT_ARITHMETIC(X) \
    RT_FLOATS(X, f32, fabsf, sqrtf) RT_FLOATS(X, f64, fabs, sqrt) \
    RT_BITS(X, u32) RT_BITS(X, u64) RT_SIGNED(X, s32, u32) RT_SIGNED(X, s64, u64) \
    X(EXPONENTIAL, f32, f32, expf(a)) X(LOG, f32, f32, logf(a))

#define RT_ALL_COMPARISONS(X) \
    RT_COMPARISONS(X, f32) RT_COMPARISONS(X, f64) RT_COMPARISONS(X, s32) \
    RT_COMPARISONS(X, u32) RT_COMPARISONS(X, s64) RT_COMPARISONS(X, u64)

/* Register d becomes the expression. SELECT's c is the predicate, which is 0 or 1. */
#define RT_EXPRESSIONS(X) \
    RT_ARITHMETIC(X) RT_ALL_COMPARISONS(X) \
    X(MOVE, u32, u32, a) X(MOVE, u64, u64, a) X(TO_FLOAT, s32, f32, a) \
    X(MULTIPLY_ADD, f32, f32, (a * b) + c) X(MULTIPLY_ADD, f64, f64, (a * b) + c) \
    X(MULTIPLY_ADD, u32, u32, (a * b) + c) X(SELECT, u32, u32, b ^ ((a ^ b) & -c))

#define RT_ACTIONS(X) \
    X(SELECT_u64) \
    X(REFERENCE)         /* d = the elementwise operation `data`, of a, b and c */ \
    X(ADDRESS)           /* d = a + x */ \
    X(INDEX)             /* d = a + y * b, where b, of any `type`, is first clamped to [0, x] */ \
    X(INDEX_s32)         /* like INDEX, but first adds c to a negative b, as in NumPy */ \
    X(LOAD_1) X(LOAD_2) X(LOAD_4) X(LOAD_8)     /* d = memory[a + x] */ \
    X(STORE_1) X(STORE_2) X(STORE_4) X(STORE_8) /* memory[a + x] = e */ \
    X(INDEXED_LOAD_4) X(INDEXED_STORE_4)        /* address as in INDEX_s32, plus `offset` */ \
    X(COPY)              /* copies x bytes from b to a, unless a == b */ \
    X(CALL)              /* runs the rt_kernel_call `data` */ \
    X(JUMP_IF_EQUAL)     /* jumps by y operations if a == x */ \
    X(JUMP_UNLESS_EQUAL) \
    X(JUMP_IF_LESS)      /* if a < b, as s32 */ \
    X(JUMP_IF_OUTSIDE)   /* if b, of any `type`, is outside [0, x] */ \
    X(JUMP_IF_OUTSIDE_s32) /* likewise, with c as in INDEX_s32 */ \
    X(STOP)

enum rt_code {
    RT_NO_CODE,
#define X(name, T, ...) RT_OP_##name##_##T,
    RT_EXPRESSIONS(X)
#undef X
#define X(name) RT_OP_##name,
    RT_ACTIONS(X)
#undef X
};
/* clang-format on */

/* Registers that an operation does not use are RT_ZERO. */
struct rt_operation {
    uint16_t code, type;
    uint32_t d;          /* written */
    uint32_t a, b, c, e; /* read */
    int64_t offset;
    int64_t x;
    union {
        int64_t y;
        const void *data;
    };
};

/* An address: the value of register `base` plus `offset` bytes. */
struct rt_address {
    uint32_t base;
    int64_t offset;
};

struct rt_kernel_call {
    struct rt_kernel kernel;
    const struct rt_address *addresses; /* operands, then results */
    size_t operand_count, address_count;
};

struct rt_scalar_program {
    NX_LIST(struct rt_operation) operations;
    NX_LIST(union rt_register) registers; /* initial values */
    size_t operand_count, result_count;
    /* Scratch offsets of the regions that follow the registers. */
    size_t spills_offset, pointers_offset, kernel_scratch_offset;
};

void rt_run_scalar_program(const void *opaque, const struct rt_call *call);
