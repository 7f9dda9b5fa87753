/* Compares the vectorized conversions with the scalar ones in tensor/element.h. */
#include "../unit.h"

#include "reference/loops.h"
#include "tensor/element.h"

constexpr int PATTERN_COUNT = 1 << 16;
constexpr int SAMPLE_COUNT = 9 * PATTERN_COUNT;

static bool is_identical(double a, double b)
{
    return (isnan(a) && isnan(b)) || f64_to_bits(a) == f64_to_bits(b);
}

/* Returns f32 values at and next to every rounding boundary of bf16, and boundaries of f16 and
 * tf32. */
static f32 *make_boundary_samples(void)
{
    f32 *samples = NX_NEW(test_arena, f32, SAMPLE_COUNT);
    for (u32 i = 0; i < SAMPLE_COUNT; i++) {
        static const u32 midpoints[] = {0x8000, 0x1000, 0x3000};
        samples[i] = bits_to_f32(((i / 9) << 16) + midpoints[i / 3 % 3] + i % 3 - 1);
        if (i % 9 == 8)
            samples[i] = bits_to_f32((i / 9) << 16);
    }
    return samples;
}

static void expect_conversion(enum nx_type from, enum nx_type to, const void *values, size_t count)
{
    struct nx_arena *arena = nx_arena_new(test_arena);
    struct rt_elementwise converter = rt_make_converter(arena, from, to);
    void *results = nx_alloc(arena, count, nx_types[to].bytes);
    rt_convert_elements(&converter, count, results, values);
    for (size_t i = 0; i < count; i++) {
        double value = nx_get_double(from, values, i);
        u64 expected;
        nx_set_double(to, &expected, 0, value);
        if (!is_identical(nx_get_double(to, results, i), nx_get_double(to, &expected, 0)))
            ck_abort_msg("wrong result converting %s to %s, input %a", nx_types[from].name,
                         nx_types[to].name, value);
    }
    nx_arena_free(arena);
}

START_TEST(every_narrow_float_converts_to_every_real_type)
{
    for (enum nx_type from = NX_F4E2M1FN; from <= NX_F16; from++) {
        size_t count = (size_t)1 << nx_types[from].bits;
        void *patterns = nx_alloc(test_arena, count, nx_types[from].bytes);
        for (size_t i = 0; i < count; i++)
            nx_set_integer(count > 256 ? NX_U16 : NX_U8, patterns, i, (int64_t)i);
        for (enum nx_type to = NX_PRED; to <= NX_F64; to++)
            expect_conversion(from, to, patterns, count);
    }
}
END_TEST

START_TEST(f32_rounds_at_every_boundary)
{
    const f32 *samples = make_boundary_samples();
    const enum nx_type types[] = {NX_BF16, NX_F16, NX_F8E4M3FN, NX_S32, NX_U32, NX_S64, NX_U64};
    for (size_t i = 0; i < NX_COUNT(types); i++)
        expect_conversion(NX_F32, types[i], samples, SAMPLE_COUNT);
}
END_TEST

START_TEST(nxcc_round_rounds_at_every_boundary)
{
    const struct nx_rounding formats[] = {{8, 7, false}, {8, 10, false}, {5, 10, false},
                                          {4, 3, true},  {8, 7, true},   {9, 30, false}};
    const f32 *samples = make_boundary_samples();
    f32 *results = NX_NEW(test_arena, f32, SAMPLE_COUNT);
    const struct hlo_shape *shape =
        hlo_make_array_shape(test_arena, NX_F32, HLO_INTS(SAMPLE_COUNT));
    struct hlo_instruction *x = hlo_instruction_new(test_arena, HLO_PARAMETER, shape, nullptr, 0);
    for (size_t i = 0; i < NX_COUNT(formats); i++) {
        struct hlo_instruction *instruction =
            hlo_instruction_new(test_arena, HLO_NXCC_ROUND, shape, &x, 1);
        hlo_set_int(test_arena, instruction, HLO_ATTR_EXPONENT_BITS, formats[i].exponent_bits);
        hlo_set_int(test_arena, instruction, HLO_ATTR_MANTISSA_BITS, formats[i].mantissa_bits);
        hlo_set_int(test_arena, instruction, HLO_ATTR_SATURATE, formats[i].saturate);
        struct rt_elementwise operation;
        ck_assert(
            rt_elementwise_prepare(test_arena, instruction, &operation, &(struct nx_error){0}));
        rt_convert_elements(&operation, SAMPLE_COUNT, results, samples);
        for (size_t j = 0; j < SAMPLE_COUNT; j++) {
            if (!is_identical(results[j], nx_round_to(formats[i], samples[j])))
                ck_abort_msg("format %zu: input %a has the wrong result %a", i, samples[j],
                             results[j]);
        }
    }
}
END_TEST

UNIT_TESTS(conversions, every_narrow_float_converts_to_every_real_type,
           f32_rounds_at_every_boundary, nxcc_round_rounds_at_every_boundary)
