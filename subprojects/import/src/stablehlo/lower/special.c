/* The error functions and the Bessel function i1e. Coefficients are in descending order of power.
 * Those of erfc and i1e are Moshier's, from Cephes; those of erf_inv are from Giles, "Approximating
 * the erfinv function". XLA uses the same coefficients, so the results agree closely. */
#include "lower/formulas.h"

#include <math.h>

static const double erfc_near_f32[] = {
    0.02326819970068386, -0.1387039388740657, 0.3687424674597105,
    -0.5824733027278666, 0.6210004621745983,  -0.4944515323274145,
    0.3404879937665872,  -0.2741127028184656, 0.5638259427386472,
};
static const double erfc_far_f32[] = {
    -10.47766399936249, 12.97719955372516,  -7.495518717768503,  2.921019019210786,
    -1.0152652792027,   0.4218463358204948, -0.2820767439740514, 0.5641895067754075,
};
static const double erf_small_f32[] = {
    7.853861353153693e-05, -0.0008010193625184903, 0.005188327685732524, -0.02685381193529856,
    0.1128358514861418,    -0.37612625824233,      1.12837916572671,
};
static const double erfc_near_numerator[] = {
    2.461969814735305e-10, 0.5641895648310689, 7.463210564422699,
    48.63719709856814,     196.5208329560771,  526.4451949954773,
    934.5285271719576,     1027.5518868951572, 557.5353353693994,
};
static const double erfc_near_denominator[] = {
    1.0,
    13.228195115474499,
    86.70721408859897,
    354.9377788878199,
    975.7085017432055,
    1823.9091668790973,
    2246.3376081871097,
    1656.6630919416134,
    557.5353408177277,
};
static const double erfc_far_numerator[] = {
    0.5641895835477551, 1.275366707599781,  5.019050422511805,
    6.160210979930536,  7.4097426995044895, 2.9788666537210022,
};
static const double erfc_far_denominator[] = {
    1.0,
    2.2605286322011726,
    9.396035249380015,
    12.048953980809666,
    17.08144507475659,
    9.608968090632859,
    3.369076451000815,
};
static const double erf_inv_central_f32[] = {
    2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06, 0.00021858087,
    -0.00125372503, -0.00417768164, 0.246640727,    1.50140941,
};
static const double erf_inv_tail_f32[] = {
    -0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773,
    -0.0076224613,   0.00943887047,  1.00167406,    2.83297682,
};
static const double erf_inv_central[] = {
    -3.64441206401782e-21,  -1.6850591381820166e-19, 1.28584807152564e-18,
    1.1157877678025181e-17, -1.333171662854621e-16,  2.0972767875968562e-17,
    6.637638134358324e-15,  -4.054566272975207e-14,  -8.151934197605472e-14,
    2.6335093153082323e-12, -1.2975133253453532e-11, -5.415412054294628e-11,
    1.0512122733215323e-09, -4.112633980346984e-09,  -2.9070369957882005e-08,
    4.2347877827932404e-07, -1.3654692000834679e-06, -1.3882523362786469e-05,
    0.00018673420803405714, -0.000740702534166267,   -0.006033670871430149,
    0.24015818242558962,    1.6536545626831027,
};
static const double erf_inv_intermediate[] = {
    2.2137376921775787e-09, 9.075656193888539e-08,  -2.7517406297064545e-07,
    1.8239629214389228e-08, 1.5027403968909828e-06, -4.013867526981546e-06,
    2.9234449089955446e-06, 1.2475304481671779e-05, -4.7318229009055734e-05,
    6.828485145957318e-05,  2.4031110387097894e-05, -0.0003550375203628475,
    0.0009532893797373805,  -0.0016882755560235047, 0.002491442096107851,
    -0.003751208507569241,  0.005370914553590064,   1.0052589676941592,
    3.0838856104922208,
};
static const double erf_inv_tail[] = {
    -2.7109920616438573e-11, -2.555641816996525e-10,  1.5076572693500548e-09,
    -3.789465440126737e-09,  7.61570120807834e-09,    -1.496002662714924e-08,
    2.914795345090108e-08,   -6.771199775845234e-08,  2.2900482228026655e-07,
    -9.9298272942317e-07,    4.526062597223154e-06,   -1.968177810553167e-05,
    7.599527703001776e-05,   -0.00021503011930044477, -0.00013871931833623122,
    1.0103004648645344,      4.849906401408584,
};
static const double i1e_near[] = {
    2.7779141127610464e-18,  -2.111421214358166e-17,  1.5536319577362005e-16,
    -1.1055969477353862e-15, 7.600684294735408e-15,   -5.042185504727912e-14,
    3.223793365945575e-13,   -1.9839743977649436e-12, 1.1736186298890901e-11,
    -6.663489723502027e-11,  3.625590281552117e-10,   -1.8872497517228294e-09,
    9.381537386495773e-09,   -4.445059128796328e-08,  2.0032947535521353e-07,
    -8.568720264695455e-07,  3.4702513081376785e-06,  -1.3273163656039436e-05,
    4.781565107550054e-05,   -0.00016176081582589674, 0.0005122859561685758,
    -0.0015135724506312532,  0.004156422944312888,    -0.010564084894626197,
    0.024726449030626516,    -0.05294598120809499,    0.1026436586898471,
    -0.17641651835783406,    0.25258718644363365,
};
static const double i1e_far[] = {
    7.517296310842105e-18,   4.414348323071708e-18,   -4.6503053684893586e-17,
    -3.209525921993424e-17,  2.96262899764595e-16,    3.3082023109209285e-16,
    -1.8803547755107825e-15, -3.8144030724370075e-15, 1.0420276984128802e-14,
    4.272440016711951e-14,   -2.1015418427726643e-14, -4.0835511110921974e-13,
    -7.198551776245908e-13,  2.0356285441470896e-12,  1.4125807436613782e-11,
    3.2526035830154884e-11,  -1.8974958123505413e-11, -5.589743462196584e-10,
    -3.835380385964237e-09,  -2.6314688468895196e-08, -2.512236237870209e-07,
    -3.882564808877691e-06,  -0.00011058893876262371, -0.009761097491361469,
    0.7785762350182801,
};

/* Number of trailing Chebyshev terms of i1e that single precision needs. */
constexpr int I1E_NEAR_F32_TERM_COUNT = 17;
constexpr int I1E_FAR_F32_TERM_COUNT = 7;

static value emit_polynomial(struct lowering *lowering, value x, const double *coefficients,
                             size_t count)
{
    value sum = SPLAT_LIKE(x, coefficients[0]);
    for (size_t i = 1; i < count; i++)
        sum = add_scalar(lowering, MUL(sum, x), coefficients[i]);
    return sum;
}

#define POLYNOMIAL(x, coefficients)                                                                \
    emit_polynomial(lowering, x, coefficients, NX_COUNT(coefficients))

/* Returns erfc(a) / exp(-a^2), for a >= 1. */
static value emit_scaled_erfc(struct lowering *lowering, value a)
{
    if (a->shape->type == NX_F32) {
        value inverse = DIV(SPLAT_LIKE(a, 1), a), square = MUL(inverse, inverse);
        value near = POLYNOMIAL(square, erfc_near_f32), far = POLYNOMIAL(square, erfc_far_f32);
        return MUL(inverse, emit_select(lowering, COMPARE_SCALAR(a, LT, 2), near, far));
    }
    value near = POLYNOMIAL(a, erfc_near_numerator), far = POLYNOMIAL(a, erfc_far_numerator);
    near = DIV(near, POLYNOMIAL(a, erfc_near_denominator));
    far = DIV(far, POLYNOMIAL(a, erfc_far_denominator));
    return emit_select(lowering, COMPARE_SCALAR(a, LT, 8), near, far);
}

value shlo_emit_erfc(struct lowering *lowering, value x, value)
{
    value a = UNARY(ABS, x), square = MUL(x, x), decay = UNARY(EXPONENTIAL, UNARY(NEGATE, square));
    value tail = MUL(decay, emit_scaled_erfc(lowering, a));
    tail = replace_where(lowering, tail, COMPARE_SCALAR(decay, EQ, 0), 0);
    value reflected = SUB(SPLAT_LIKE(x, 2), tail);
    tail = emit_select(lowering, COMPARE_SCALAR(x, LT, 0), reflected, tail);
    value erf =
        x->shape->type == NX_F32 ? MUL(x, POLYNOMIAL(square, erf_small_f32)) : UNARY(ERF, x);
    value central = SUB(SPLAT_LIKE(x, 1), erf);
    return emit_select(lowering, COMPARE_SCALAR(a, LT, 1), central, tail);
}

value shlo_emit_erf_inv(struct lowering *lowering, value x, value)
{
    value w = UNARY(NEGATE, UNARY(LOG_PLUS_ONE, MUL(x, UNARY(NEGATE, x))));
    value root = UNARY(SQRT, w), central, tail;
    if (x->shape->type == NX_F32) {
        central = POLYNOMIAL(add_scalar(lowering, w, -2.5), erf_inv_central_f32);
        tail = POLYNOMIAL(add_scalar(lowering, root, -3), erf_inv_tail_f32);
    } else {
        central = POLYNOMIAL(add_scalar(lowering, w, -3.125), erf_inv_central);
        value intermediate = POLYNOMIAL(add_scalar(lowering, root, -3.25), erf_inv_intermediate);
        tail = POLYNOMIAL(add_scalar(lowering, root, -5), erf_inv_tail);
        tail = emit_select(lowering, COMPARE_SCALAR(w, LT, 16), intermediate, tail);
    }
    value factor = emit_select(lowering, COMPARE_SCALAR(w, LT, x->shape->type == NX_F32 ? 5 : 6.25),
                               central, tail);
    return MUL(x, replace_where(lowering, factor, COMPARE_SCALAR(UNARY(ABS, x), EQ, 1), INFINITY));
}

/* Evaluates the last `used_count` terms of a Chebyshev series on [-2, 2] by Clenshaw's
 * recurrence. */
static value emit_chebyshev_series(struct lowering *lowering, value x, const double *terms,
                                   size_t count, size_t used_count)
{
    value b0 = SPLAT_LIKE(x, 0), b1 = b0, b2 = b0;
    for (size_t i = count - used_count; i < count; i++) {
        b2 = b1;
        b1 = b0;
        b0 = add_scalar(lowering, SUB(MUL(x, b1), b2), terms[i]);
    }
    return multiply_scalar(lowering, SUB(b0, b2), 0.5);
}

value shlo_emit_bessel_i1e(struct lowering *lowering, value x, value)
{
    bool is_single = x->shape->type == NX_F32;
    value a = UNARY(ABS, x);
    value near = emit_chebyshev_series(
        lowering, add_scalar(lowering, multiply_scalar(lowering, a, 0.5), -2), i1e_near,
        NX_COUNT(i1e_near), is_single ? I1E_NEAR_F32_TERM_COUNT : NX_COUNT(i1e_near));
    value far = emit_chebyshev_series(lowering, add_scalar(lowering, DIV(SPLAT_LIKE(a, 32), a), -2),
                                      i1e_far, NX_COUNT(i1e_far),
                                      is_single ? I1E_FAR_F32_TERM_COUNT : NX_COUNT(i1e_far));
    near = MUL(a, near);
    far = DIV(far, UNARY(SQRT, a));
    value magnitude = emit_select(lowering, COMPARE_SCALAR(a, LE, 8), near, far);
    return MUL(UNARY(SIGN, x), magnitude);
}
