/* The gamma function family. Uses the Lanczos approximation with g = 7 for x >= 1/2, and the
 * reflection formula below that. Poles and domain boundaries match XLA. */
#include "lower/formulas.h"

#include <math.h>

constexpr double LANCZOS_SHIFT = 7.5; /* g + 1/2 */
constexpr double LANCZOS_BASE = 0.99999999999980993;
static const double lanczos[] = {
    676.5203681218851,  -1259.1392167224028,  771.3234287776531,     -176.6150291621406,
    12.507343278686905, -0.13857109526572012, 9.984369578019572e-06, 1.5056327351493116e-07,
};

/* B(2k) / (2k)! for k >= 1, where B is the Bernoulli number. */
static const double bernoulli_coefficients[] = {
    0.08333333333333333,   -0.001388888888888889,  3.306878306878307e-05,  -8.267195767195768e-07,
    2.08767569878681e-08,  -5.284190138687493e-10, 1.3382536530684679e-11, -3.3896802963225827e-13,
    8.586062056277845e-15, -2.174868698558062e-16, 5.5090028283602295e-18, -1.3954464685812522e-19,
};
constexpr int ZETA_DIRECT_TERMS = 10;

/* The terms of gamma(z + 1) = sqrt(2 pi) t^(z + 1/2) exp(-t) sum. */
struct lanczos {
    value is_reflected, z, t, log_t, sum, derivative; /* `derivative` is that of `sum` */
};

static struct lanczos emit_lanczos_terms(struct lowering *lowering, value x, bool with_derivative)
{
    struct lanczos a = {.is_reflected = COMPARE_SCALAR(x, LT, 0.5),
                        .sum = SPLAT_LIKE(x, LANCZOS_BASE)};
    value reflected = UNARY(NEGATE, x);
    a.z = emit_select(lowering, a.is_reflected, reflected, add_scalar(lowering, x, -1));
    a.derivative = with_derivative ? SPLAT_LIKE(x, 0) : nullptr;
    for (size_t i = 0; i < NX_COUNT(lanczos); i++) {
        value denominator = add_scalar(lowering, a.z, (double)i + 1),
              weight = SPLAT_LIKE(x, lanczos[i]);
        a.sum = ADD(a.sum, DIV(weight, denominator));
        if (with_derivative)
            a.derivative = SUB(a.derivative, DIV(weight, MUL(denominator, denominator)));
    }
    a.t = add_scalar(lowering, a.z, LANCZOS_SHIFT);
    a.log_t = add_scalar(lowering, UNARY(LOG_PLUS_ONE, DIV(a.z, SPLAT_LIKE(x, LANCZOS_SHIFT))),
                         log(LANCZOS_SHIFT));
    return a;
}

/* Returns pi * (x - round(x)). The subtraction is exact for any `x`. */
static value emit_reduced_angle(struct lowering *lowering, value x)
{
    return multiply_scalar(lowering, SUB(x, UNARY(ROUND_NEAREST_EVEN, x)), M_PI);
}

static value emit_is_integer(struct lowering *lowering, value x)
{
    return COMPARE(x, EQ, UNARY(FLOOR, x));
}

static value emit_is_pole(struct lowering *lowering, value x)
{
    value is_integral = emit_is_integer(lowering, x);
    return BINARY(AND, is_integral, COMPARE_SCALAR(x, LE, 0));
}

value shlo_emit_lgamma(struct lowering *lowering, value x, value)
{
    struct lanczos a = emit_lanczos_terms(lowering, x, false);
    /* (z + 1/2) log t - t, in an order that does not overflow early. */
    value power = add_scalar(lowering, a.z, 0.5);
    power = MUL(SUB(power, DIV(a.t, a.log_t)), a.log_t);
    value direct = add_scalar(lowering, power, log(2 * M_PI) / 2);
    direct = ADD(direct, UNARY(LOG, a.sum));

    value log_sine = UNARY(LOG, UNARY(SINE, UNARY(ABS, emit_reduced_angle(lowering, x))));
    value reflected = SUB(SUB(SPLAT_LIKE(x, log(M_PI)), log_sine), direct);
    reflected = replace_where(lowering, reflected, emit_is_integer(lowering, x), INFINITY);
    value result = emit_select(lowering, a.is_reflected, reflected, direct);
    return replace_where(lowering, result, COMPARE_SCALAR(UNARY(ABS, x), EQ, INFINITY), INFINITY);
}

value shlo_emit_digamma(struct lowering *lowering, value x, value)
{
    struct lanczos a = emit_lanczos_terms(lowering, x, true);
    value direct = ADD(a.log_t, DIV(a.derivative, a.sum));
    direct = SUB(direct, DIV(SPLAT_LIKE(x, LANCZOS_SHIFT - 0.5), a.t));
    value angle = emit_reduced_angle(lowering, x),
          cosine = multiply_scalar(lowering, UNARY(COSINE, angle), M_PI);
    value reflected = SUB(direct, DIV(cosine, UNARY(SINE, angle)));
    value result = emit_select(lowering, a.is_reflected, reflected, direct);
    return replace_where(lowering, result, emit_is_pole(lowering, x), NAN);
}

/* Returns the Euler-Maclaurin sum of (a + k)^-s over k >= 0. `first` is a^-s. */
static value emit_zeta_tail(struct lowering *lowering, value s, value a, value first)
{
    value inverse_square = DIV(SPLAT_LIKE(a, 1), MUL(a, a)), nested = SPLAT_LIKE(a, 0);
    for (size_t k = NX_COUNT(bernoulli_coefficients) - 1; k > 0; k--) {
        value rising = add_scalar(lowering, s, 2 * (double)k - 1);
        rising = MUL(MUL(rising, add_scalar(lowering, s, 2 * (double)k)), inverse_square);
        nested = MUL(rising, add_scalar(lowering, nested, bernoulli_coefficients[k]));
    }
    nested = add_scalar(lowering, nested, bernoulli_coefficients[0]);
    value corrections = add_scalar(lowering, MUL(DIV(s, a), nested), 0.5);
    return MUL(first, ADD(corrections, DIV(a, add_scalar(lowering, s, -1))));
}

static value emit_is_even(struct lowering *lowering, value x)
{
    return COMPARE_SCALAR(BINARY(REMAINDER, x, SPLAT_LIKE(x, 2)), EQ, 0);
}

/* The Hurwitz zeta function: the sum of (q + k)^-s over k >= 0. */
value shlo_emit_zeta(struct lowering *lowering, value s, value q)
{
    value exponent = UNARY(NEGATE, s), sum = BINARY(POWER, q, exponent);
    for (int k = 1; k < ZETA_DIRECT_TERMS; k++)
        sum = ADD(sum, BINARY(POWER, add_scalar(lowering, q, k), exponent));
    value a = add_scalar(lowering, q, ZETA_DIRECT_TERMS), first = BINARY(POWER, a, exponent);
    value corrected_sum = ADD(sum, emit_zeta_tail(lowering, s, a, first));
    /* If the remaining terms are negligible, skip the correction, which may not be finite. */
    value negligible =
        multiply_scalar(lowering, UNARY(ABS, sum), s->shape->type == NX_F32 ? 0x1p-48 : 0x1p-106);
    value result =
        emit_select(lowering, COMPARE(UNARY(ABS, first), LT, negligible), sum, corrected_sum);

    result = replace_where(lowering, result, COMPARE_SCALAR(s, LT, 1), NAN);
    value fractional = UNARY(NOT, emit_is_integer(lowering, s));
    result =
        replace_where(lowering, result, BINARY(AND, fractional, COMPARE_SCALAR(q, LE, 0)), NAN);
    value at_pole = SPLAT_LIKE(s, NAN);
    at_pole = replace_where(lowering, at_pole, emit_is_even(lowering, s), INFINITY);
    result = emit_select(lowering, emit_is_pole(lowering, q), at_pole, result);
    return replace_where(lowering, result, COMPARE_SCALAR(s, EQ, 1), INFINITY);
}

/* (-1)^(n + 1) n! zeta(n + 1, x) */
value shlo_emit_polygamma(struct lowering *lowering, value n, value x)
{
    value next = add_scalar(lowering, n, 1),
          factorial = UNARY(EXPONENTIAL, shlo_emit_lgamma(lowering, next, nullptr));
    value magnitude = MUL(factorial, shlo_emit_zeta(lowering, next, x)),
          negated = UNARY(NEGATE, magnitude);
    value result = emit_select(lowering, emit_is_even(lowering, n), negated, magnitude);
    value digamma = shlo_emit_digamma(lowering, x, nullptr);
    result = emit_select(lowering, COMPARE_SCALAR(n, EQ, 0), digamma, result);
    value fractional = UNARY(NOT, emit_is_integer(lowering, n));
    return replace_where(lowering, result, BINARY(OR, fractional, COMPARE_SCALAR(n, LT, 0)), NAN);
}
