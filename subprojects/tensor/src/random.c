/* A counter-based generator. SplitMix64 derives a key for each block, and a keyed 32-bit hash
 * (the constants of Wellons's lowbias32) maps each index in the block to its bits. Users store
 * outputs that depend on these values, so a change here is a breaking change. */
#include "tensor/random.h"

#include "base/number.h"
#include "tensor/element.h"

#include <math.h>
#include <string.h>

/* Under ThreadSanitizer, the resolver of a clone crashes: it runs before the sanitizer starts. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) &&                            \
    !defined(__SANITIZE_THREAD__)
#define AVX2_CLONE [[gnu::target_clones("avx2", "default")]]
#else
#define AVX2_CLONE
#endif

constexpr int BLOCK_LENGTH = 1024;
constexpr int INTEGER_BOUND = 10;

static uint64_t compute_splitmix64(uint64_t state, uint64_t index)
{
    uint64_t z = state + (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ (z >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ (z >> 27)) * UINT64_C(0x94d049bb133111eb);
    return z ^ (z >> 31);
}

static inline uint32_t hash_index(uint64_t key, uint32_t index)
{
    uint32_t x = index + (uint32_t)key;
    x = (x ^ (x >> 16)) * 0x7feb352dU + (uint32_t)(key >> 32);
    x = (x ^ (x >> 15)) * 0x846ca68bU;
    return x ^ (x >> 16);
}

/* The addition precedes the multiplication, so no compiler can contract them into an FMA. */
AVX2_CLONE static void generate_reals(uint64_t key, float low, float high, float *values)
{
    float step = (high - low) * 0x1p-24F, offset = low / step;
    for (uint32_t i = 0; i < BLOCK_LENGTH; i++)
        values[i] = ((float)(int32_t)(hash_index(key, i) >> 8) + offset) * step;
}

/* Rounds finite `values` to nearest, ties to even. */
AVX2_CLONE static void round_to_bf16(const float *restrict values, uint16_t *restrict rounded)
{
    for (size_t i = 0; i < BLOCK_LENGTH; i++) {
        uint32_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        rounded[i] = (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
    }
}

/* Rounds finite `values` to nearest, ties to even. Adding 0.5 makes the FPU round a subnormal. */
AVX2_CLONE static void round_to_f16(const float *restrict values, uint16_t *restrict rounded)
{
    constexpr int32_t BIAS_DIFFERENCE = (127 - 15) << 23;
    constexpr int32_t MIN_NORMAL_BITS = (127 - 14) << 23;
    constexpr int32_t ONE_HALF_BITS = (127 - 1) << 23;
    constexpr int32_t F16_INFINITY = 0x7c00;
    for (size_t i = 0; i < BLOCK_LENGTH; i++) {
        float aligned = fabsf(values[i]) + 0.5F;
        int32_t bits, aligned_bits;
        memcpy(&bits, &values[i], sizeof bits);
        memcpy(&aligned_bits, &aligned, sizeof aligned_bits);
        int32_t magnitude = bits & INT32_MAX, subnormal_mask = -(magnitude < MIN_NORMAL_BITS);
        int32_t normal = (magnitude - BIAS_DIFFERENCE + 0xfff + (magnitude >> 13 & 1)) >> 13;
        int32_t half = ((aligned_bits - ONE_HALF_BITS) & subnormal_mask) |
                       (NX_MIN(normal, F16_INFINITY) & ~subnormal_mask);
        rounded[i] = (uint16_t)(half | (bits >> 16 & 0x8000));
    }
}

static void fill_real_block(enum nx_type type, void *data, size_t count,
                            struct nx_distribution distribution, uint64_t key)
{
    float values[BLOCK_LENGTH];
    generate_reals(key, distribution.low, distribution.high, values);
    if (type == NX_F32) {
        memcpy(data, values, count * sizeof *values);
    } else if (type == NX_BF16 || type == NX_F16) {
        uint16_t rounded[BLOCK_LENGTH];
        (type == NX_BF16 ? round_to_bf16 : round_to_f16)(values, rounded);
        memcpy(data, rounded, count * sizeof *rounded);
    } else {
        for (size_t i = 0; i < count; i++)
            nx_set_double(type, data, i, values[i]);
    }
}

static void fill_integer_block(enum nx_type type, void *data, size_t count,
                               struct nx_distribution distribution, uint64_t key)
{
    int64_t low = (int64_t)distribution.low, high = (int64_t)distribution.high;
    if (!nx_is_float(type)) {
        bool is_signed = nx_types[type].class == NX_CLASS_SIGNED;
        int64_t limit = INT64_C(1) << NX_MIN(nx_types[type].bits - is_signed, 31);
        high = NX_MIN(high, limit - 1);
        low = NX_MIN(NX_MAX(low, is_signed ? -limit : 0), high);
    }
    for (uint32_t i = 0; i < count; i++) {
        int64_t value = low + (int64_t)(hash_index(key, i) * (uint64_t)(high - low + 1) >> 32);
        if (nx_is_float(type))
            nx_set_double(type, data, i, (double)value);
        else
            nx_set_integer(type, data, i, value);
    }
}

struct nx_distribution nx_get_default_distribution(enum nx_type type)
{
    if (!nx_is_float(type) && !nx_is_complex(type))
        return (struct nx_distribution){NX_UNIFORM_INTEGER, -INTEGER_BOUND, INTEGER_BOUND, 0};
    /* f8e8m0fnu has no sign and no zero. */
    return (struct nx_distribution){NX_UNIFORM_REAL, type == NX_F8E8M0FNU ? 0.125F : -1, 1, 0};
}

void nx_random_fill(enum nx_type type, void *data, size_t count,
                    struct nx_distribution distribution, uint64_t seed, uint64_t stream)
{
    if (nx_is_complex(type)) {
        type = type == NX_C64 ? NX_F32 : NX_F64;
        count *= 2;
    }
    uint64_t state = compute_splitmix64(compute_splitmix64(seed, 0), stream);
    for (size_t start = 0; start < count; start += BLOCK_LENGTH) {
        uint64_t key = compute_splitmix64(state, start / BLOCK_LENGTH);
        void *block = (char *)data + start * nx_types[type].bytes;
        size_t length = NX_MIN(count - start, BLOCK_LENGTH);
        switch (distribution.kind) {
        case NX_UNIFORM_REAL:
            fill_real_block(type, block, length, distribution, key);
            break;
        case NX_UNIFORM_INTEGER:
            fill_integer_block(type, block, length, distribution, key);
            break;
        case NX_BERNOULLI_MASK:
            for (uint32_t i = 0; i < length; i++)
                nx_set_double(type, block, i,
                              hash_index(key, i) >> 30 != 0 ||
                                  (start + i) % distribution.row_length == 0);
            break;
        }
    }
}
