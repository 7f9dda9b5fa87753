#include "../unit.h"

#include "tensor/element.h"

#include <float.h>
#include <math.h>

/* Expected values from each format's specification, independent of the codec's table. */
static const struct narrow_format {
    enum nx_type type;
    uint32_t largest_code;
    double largest, smallest, overflow;
    size_t nans;
} narrow_formats[] = {
    {NX_F4E2M1FN, 0x7, 6, 0.5, 6, 0},
    {NX_F8E3M4, 0x6f, 15.5, 0x1p-6, INFINITY, 30},
    {NX_F8E4M3, 0x77, 240, 0x1p-9, INFINITY, 14},
    {NX_F8E4M3FN, 0x7e, 448, 0x1p-9, NAN, 2},
    {NX_F8E4M3FNUZ, 0x7f, 240, 0x1p-10, NAN, 1},
    {NX_F8E4M3B11FNUZ, 0x7f, 30, 0x1p-13, NAN, 1},
    {NX_F8E5M2, 0x7b, 57344, 0x1p-16, INFINITY, 6},
    {NX_F8E5M2FNUZ, 0x7f, 57344, 0x1p-17, NAN, 1},
    {NX_BF16, 0x7f7f, 0x1.fep127, 0x1p-133, INFINITY, 254},
    {NX_F16, 0x7bff, 65504, 0x1p-24, INFINITY, 2046},
};

static bool is_same_value(double a, double b)
{
    return a == b || (isnan(a) && isnan(b));
}

static double round_trip(enum nx_type type, double value)
{
    return nx_float_decode(type, nx_float_encode(type, value));
}

START_TEST(formats_have_their_ranges)
{
    for (size_t i = 0; i < NX_COUNT(narrow_formats); i++) {
        const struct narrow_format *n = &narrow_formats[i];
        ck_assert(nx_float_decode(n->type, n->largest_code) == n->largest);
        ck_assert(nx_float_decode(n->type, 1) == n->smallest);
        ck_assert(is_same_value(round_trip(n->type, INFINITY), n->overflow));
        ck_assert(is_same_value(round_trip(n->type, -DBL_MAX), -n->overflow));
        ck_assert(round_trip(n->type, DBL_TRUE_MIN) == 0);
        ck_assert(n->nans == 0 || isnan(round_trip(n->type, NAN)));
    }
}
END_TEST

START_TEST(every_bit_pattern_round_trips)
{
    for (size_t i = 0; i < NX_COUNT(narrow_formats); i++) {
        enum nx_type type = narrow_formats[i].type;
        size_t nans = 0;
        for (uint32_t code = 0; code < 1U << nx_types[type].bits; code++) {
            double value = nx_float_decode(type, code);
            nans += isnan(value) != 0;
            if (!isnan(value) && nx_float_encode(type, value) != code)
                ck_abort_msg("%s %#x", nx_types[type].name, code);
        }
        ck_assert_uint_eq(nans, narrow_formats[i].nans);
    }
}
END_TEST

/* Tests the doubles adjacent to each midpoint, which rounding through f32 would get wrong. */
START_TEST(every_boundary_rounds_to_nearest_even)
{
    for (size_t i = 0; i < NX_COUNT(narrow_formats); i++) {
        const struct narrow_format *n = &narrow_formats[i];
        double step = 0;
        for (uint32_t code = 0; code <= n->largest_code; code++) {
            double low = nx_float_decode(n->type, code);
            double high = code < n->largest_code ? nx_float_decode(n->type, code + 1) : n->overflow;
            step = code < n->largest_code ? high - low : step;
            double middle = low + step / 2;
            for (int sign = -1; sign <= 1; sign += 2) {
                if (!is_same_value(round_trip(n->type, sign * nextafter(middle, 0)), sign * low) ||
                    !is_same_value(round_trip(n->type, sign * middle),
                                   sign * (code % 2 ? high : low)) ||
                    !is_same_value(round_trip(n->type, sign * nextafter(middle, INFINITY)),
                                   sign * high))
                    ck_abort_msg("%s above %#x", nx_types[n->type].name, code);
            }
        }
    }
}
END_TEST

START_TEST(scales_are_powers_of_two)
{
    for (uint32_t code = 0; code < 0xff; code++) {
        ck_assert(nx_float_decode(NX_F8E8M0FNU, code) == ldexp(1, (int)code - 127));
        ck_assert_uint_eq(nx_float_encode(NX_F8E8M0FNU, ldexp(1, (int)code - 127)), code);
    }
    ck_assert(round_trip(NX_F8E8M0FNU, 2.99) == 2 && round_trip(NX_F8E8M0FNU, 3) == 4);
    const double unrepresentable[] = {0, -1, NAN, INFINITY, 0x1.8p127};
    for (size_t i = 0; i < NX_COUNT(unrepresentable); i++)
        ck_assert(isnan(round_trip(NX_F8E8M0FNU, unrepresentable[i])));
}
END_TEST

START_TEST(rounds_to_formats_that_have_no_type)
{
    const struct nx_rounding tf32 = {8, 10, false};
    ck_assert(nx_round_to(tf32, 1 + 0x1p-11) == 1);
    ck_assert(nx_round_to(tf32, 1 + 0x3p-11) == 1 + 0x1p-9);
    ck_assert(nx_round_to(tf32, 0x1.1p-137) == 0x1p-136);
    ck_assert(nx_round_to(tf32, FLT_MAX) == INFINITY);
    ck_assert(signbit(nx_round_to(tf32, -0x1p-140)));
    const struct nx_rounding saturating = {4, 3, true};
    ck_assert(nx_round_to(saturating, 1e9) == 240 && nx_round_to(saturating, -INFINITY) == -240);
    ck_assert(isnan(nx_round_to(saturating, NAN)));
    ck_assert(nx_round_to((struct nx_rounding){11, 52, false}, DBL_TRUE_MIN) == DBL_TRUE_MIN);
}
END_TEST

START_TEST(integers_saturate_from_doubles_and_wrap_from_integers)
{
    static const struct {
        enum nx_type type;
        int64_t minimum, maximum, wrapped;
    } cases[] = {
        {NX_S1, -1, 0, -1},
        {NX_S4, -8, 7, -3},
        {NX_U2, 0, 3, 1},
        {NX_S8, -128, 127, -3},
        {NX_U16, 0, 65535, 253},
        {NX_U64, 0, -1, 0x100fd},
        {NX_S64, INT64_MIN, INT64_MAX, 0x100fd},
    };
    for (size_t i = 0; i < NX_COUNT(cases); i++) {
        enum nx_type type = cases[i].type;
        int64_t data[4];
        nx_set_double(type, data, 0, -1e30);
        nx_set_double(type, data, 1, 0x1p64);
        nx_set_double(type, data, 2, NAN);
        nx_set_integer(type, data, 3, 0x100fd);
        ck_assert_int_eq(nx_get_integer(type, data, 0), cases[i].minimum);
        ck_assert_int_eq(nx_get_integer(type, data, 1), cases[i].maximum);
        ck_assert_int_eq(nx_get_integer(type, data, 2), 0);
        ck_assert_int_eq(nx_get_integer(type, data, 3), cases[i].wrapped);
        ck_assert(nx_get_double(type, data, 0) == (double)cases[i].minimum);
    }
}
END_TEST

UNIT_TESTS(element, formats_have_their_ranges, every_bit_pattern_round_trips,
           every_boundary_rounds_to_nearest_even, scales_are_powers_of_two,
           rounds_to_formats_that_have_no_type,
           integers_saturate_from_doubles_and_wrap_from_integers)
