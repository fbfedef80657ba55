/* The mathematical functions of half, float and double are as exact as OpenCL C requires. */
#include "tests/integration/language/numbers.h"

#include <math.h>

typedef long double real;

#define PI 3.14159265358979323846264338327950288L

/* The type under test, for the references that depend on it. */
static const struct number_type *tested;

#define REFERENCE(name, expression)                               \
    static real name(real x UNUSED, real y UNUSED, real z UNUSED) \
    {                                                             \
        return expression;                                        \
    }

/* These reduce the argument exactly, so that they stay precise near their zeros. */
static real sine_of_turns(real x)
{
    real rest = remainderl(x, 2);
    return sinl(PI * (fabsl(rest) > 0.5 ? copysignl(1, rest) - rest : rest));
}

static real cosine_of_turns(real x)
{
    return sinl(PI * (0.5 - fabsl(remainderl(x, 2))));
}

static real fused(real x, real y, real z)
{
    return tested->bits == 64   ? fma((double)x, (double)y, (double)z)
           : tested->bits == 32 ? fmaf((float)x, (float)y, (float)z)
                                : fmal(x, y, z);
}

static real next_after(real x, real y)
{
    if (isnan(x) || isnan(y) || x == y)
        return isnan(x) ? x : y;
    if (isinf(x))
        return copysignl(tested->highest, x);
    return number_round(tested, nextafterl(x, y), x < y ? UPWARD : DOWNWARD);
}

static real fraction(real x)
{
    if (isinf(x) || x == 0)
        return copysignl(0, x);
    return isnan(x) ? x : fminl(x - floorl(x), next_after(1, 0));
}

static real power_of_positive(real x, real y)
{
    bool undefined =
        x < 0 || isnan(x) || isnan(y) || (y == 0 && (x == 0 || isinf(x))) || (x == 1 && isinf(y));
    return undefined ? NAN : powl(fabsl(x), y);
}

/* What SMALL gives in a kernel. */
static int small(real y)
{
    return isnan(y) ? 0 : (int)fminl(fmaxl(y, INT8_MIN), INT8_MAX);
}

#define SMALL "convert_int#(convert_char#_sat(y))"

static real root(real x, int n)
{
    if (n == 0 || (x < 0 && n % 2 == 0))
        return NAN;
    return copysignl(powl(fabsl(x), 1.0L / n), n % 2 ? x : 1);
}

/* C promises three bits of the quotient. */
static int last_bits(real x, real y)
{
    int quotient;
    remquol(x, y, &quotient);
    return quotient % 8;
}

REFERENCE(acospi_of, acosl(x) / PI)
REFERENCE(asinpi_of, asinl(x) / PI)
REFERENCE(atanpi_of, atanl(x) / PI)
REFERENCE(atan2pi_of, atan2l(x, y) / PI)
REFERENCE(sinpi_of, sine_of_turns(x))
REFERENCE(cospi_of, cosine_of_turns(x))
REFERENCE(tanpi_of, sine_of_turns(x) / cosine_of_turns(x))
REFERENCE(rsqrt_of, 1 / sqrtl(x))
REFERENCE(fma_of, fused(x, y, z))
REFERENCE(nextafter_of, next_after(x, y))
REFERENCE(fract_of, fraction(x))
REFERENCE(modf_of, modfl(x, &y))
REFERENCE(frexp_of, frexpl(x, &(int){0}))
REFERENCE(powr_of, power_of_positive(x, y))
REFERENCE(pown_of, powl(x, small(y)))
REFERENCE(rootn_of, root(x, small(y)))
REFERENCE(ldexp_of, ldexpl(x, small(y)))
REFERENCE(exponent_of, isfinite(x) && x != 0 ? ilogbl(x) + 1 : 0)
REFERENCE(last_bits_of, isfinite(x) && isfinite(y) && y != 0 ? last_bits(x, y) : 0)
REFERENCE(quotient_of, x / y)
REFERENCE(maxmag_of, fabsl(x) > fabsl(y) ? x : fabsl(y) > fabsl(x) ? y : fmaxl(x, y))

/* Allows half an ulp, and either sign of a zero. */
#define ROUNDED 0.501

/* Exactly one of the references is set. With 0 ulps, the result is the nearest number. */
static const struct function {
    const char *call;
    double ulps; /* of float and double; half is allowed at most 2 */
    real (*of_x)(real);
    real (*of_x_y)(real, real);
    real (*of_all)(real, real, real);
} functions[] = {
    {"acos(x)", 4, .of_x = acosl},
    {"acosh(x)", 4, .of_x = acoshl},
    {"acospi(x)", 5, .of_all = acospi_of},
    {"asin(x)", 4, .of_x = asinl},
    {"asinh(x)", 4, .of_x = asinhl},
    {"asinpi(x)", 5, .of_all = asinpi_of},
    {"atan(x)", 5, .of_x = atanl},
    {"atan2(x, y)", 6, .of_x_y = atan2l},
    {"atan2pi(x, y)", 6, .of_all = atan2pi_of},
    {"atanh(x)", 5, .of_x = atanhl},
    {"atanpi(x)", 5, .of_all = atanpi_of},
    {"cbrt(x)", 2, .of_x = cbrtl},
    {"ceil(x)", 0, .of_x = ceill},
    {"copysign(x, y)", 0, .of_x_y = copysignl},
    {"cos(x)", 4, .of_x = cosl},
    {"cosh(x)", 4, .of_x = coshl},
    {"cospi(x)", 4, .of_all = cospi_of},
    {"erf(x)", 16, .of_x = erfl},
    {"erfc(x)", 16, .of_x = erfcl},
    {"exp(x)", 3, .of_x = expl},
    {"exp2(x)", 3, .of_x = exp2l},
    {"exp10(x)", 3, .of_x = exp10l},
    {"expm1(x)", 3, .of_x = expm1l},
    {"fabs(x)", 0, .of_x = fabsl},
    {"fdim(x, y)", ROUNDED, .of_x_y = fdiml},
    {"floor(x)", 0, .of_x = floorl},
    {"fma(x, y, z)", 0, .of_all = fma_of},
    {"fmax(x, y)", ROUNDED, .of_x_y = fmaxl},
    {"fmin(x, y)", ROUNDED, .of_x_y = fminl},
    {"fmod(x, y)", 0, .of_x_y = fmodl},
    {"fract(x, &second)", ROUNDED, .of_all = fract_of},
    {"fract(x, &second), second", 0, .of_x = floorl},
    {"frexp(x, &count)", 0, .of_all = frexp_of},
    {"frexp(x, &count), TO_T(count)", 0, .of_all = exponent_of},
    {"hypot(x, y)", 4, .of_x_y = hypotl},
    {"ldexp(x, " SMALL ")", 0, .of_all = ldexp_of},
    {"log(x)", 3, .of_x = logl},
    {"log2(x)", 3, .of_x = log2l},
    {"log10(x)", 3, .of_x = log10l},
    {"log1p(x)", 2, .of_x = log1pl},
    {"logb(x)", 0, .of_x = logbl},
    {"maxmag(x, y)", ROUNDED, .of_all = maxmag_of},
    {"modf(x, &second)", 0, .of_all = modf_of},
    {"modf(x, &second), second", 0, .of_x = truncl},
    {"nextafter(x, y)", 0, .of_all = nextafter_of},
    {"pow(x, y)", 16, .of_x_y = powl},
    {"pown(x, " SMALL ")", 16, .of_all = pown_of},
    {"powr(x, y)", 16, .of_all = powr_of},
    {"remainder(x, y)", 0, .of_x_y = remainderl},
    {"remquo(x, y, &count)", 0, .of_x_y = remainderl},
    {"remquo(x, y, &count), TO_T(count % 8)", 0, .of_all = last_bits_of},
    {"rint(x)", 0, .of_x = rintl},
    {"rootn(x, " SMALL ")", 16, .of_all = rootn_of},
    {"round(x)", 0, .of_x = roundl},
    {"rsqrt(x)", 2, .of_all = rsqrt_of},
    {"sin(x)", 4, .of_x = sinl},
    {"sincos(x, &second), second", 4, .of_x = cosl},
    {"sinh(x)", 4, .of_x = sinhl},
    {"sinpi(x)", 4, .of_all = sinpi_of},
    {"sqrt(x)", ROUNDED, .of_x = sqrtl},
    {"tan(x)", 5, .of_x = tanl},
    {"tanh(x)", 5, .of_x = tanhl},
    {"tanpi(x)", 6, .of_all = tanpi_of},
    {"tgamma(x)", 16, .of_x = tgammal},
    {"trunc(x)", 0, .of_x = truncl},
    {"x / y", 2.5, .of_all = quotient_of},
};

static void check(struct trial *trial, int index)
{
    const struct function *function = &functions[index];
    double ulps = tested->bits == 16 ? fmin(function->ulps, 2) : function->ulps;
    for (int i = 0; i < SAMPLES; i++) {
        real x = trial->arguments[0][i];
        real y = trial->arguments[1][i];
        real right = function->of_x     ? function->of_x(x)
                     : function->of_x_y ? function->of_x_y(x, y)
                                        : function->of_all(x, y, trial->arguments[2][i]);
        if (ulps == 0)
            right = number_round(tested, right, TO_NEAREST);
        trial_expect(trial, index, i, right,
                     ulps * number_ulp(tested, isfinite(right) ? right : 1));
    }
}

static const struct {
    int type;
    int width;
} variants[] = {{HALF, 1}, {HALF, 2}, {FLOAT, 1}, {FLOAT, 3}, {DOUBLE, 1}};

START_TEST(functions_are_within_their_ulps)
{
    tested = &number_types[variants[_i].type];
    struct trial *trial = trial_new(tested, variants[_i].width);
    for (size_t i = 0; i < LENGTH(functions); i++)
        trial_add(trial, tested, "%s", functions[i].call);
    trial_run(trial);
    for (int i = 0; i < trial->count; i++)
        check(trial, i);
    trial_finish(trial);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tcase;
    Suite *suite = source_suite("math", &tcase);
    if (tcase)
        tcase_add_loop_test(tcase, functions_are_within_their_ulps, 0, LENGTH(variants));
    return suite;
}
