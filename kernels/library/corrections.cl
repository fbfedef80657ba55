/*
 * The mathematical functions that libclc gets wrong. Its versions for float lose subnormal numbers,
 * its ldexp loses NaN, its tgamma is imprecise, and its sinh and cosh read outside a table.
 */
#include "library.h"

/* ---- Powers of two ---- */

/* ldexp's last factor takes as much as it can, so that only it can round the result. */
#define LDEXP(n, type, bias, fraction_bits)                                          \
    HELPER type##n power_##type(int##n k)                                            \
    {                                                                                \
        return AS(type##n, (CAST(n, UNSIGNED(type, n), k) + bias) << fraction_bits); \
    }                                                                                \
    BUILTIN type##n ldexp(type##n x, int##n k)                                       \
    {                                                                                \
        int##n last = clamp(k, 1 - bias, bias);                                      \
        int##n second = clamp(k - last, 1 - bias, bias);                             \
        int##n first = clamp(k - last - second, 1 - bias, bias);                     \
        return x * power_##type(first) * power_##type(second) * power_##type(last);  \
    }

#define LDEXP_BY_SCALAR(n, type)            \
    BUILTIN type##n ldexp(type##n x, int k) \
    {                                       \
        return ldexp(x, (int##n)k);         \
    }

EACH_WIDTH(LDEXP, float, 127, 23)
EACH_WIDTH(LDEXP, double, 1023, 52)
EACH_VECTOR(LDEXP_BY_SCALAR, float)
EACH_VECTOR(LDEXP_BY_SCALAR, double)

/* ---- Powers of e ---- */

/* Adding this rounds a small number to a whole one, and leaves that in the sum's last bits. */
#define ROUNDER 0x1.8p23f

/* The first has so few bits that its product with an exponent is exact. */
#define LN2_HIGH 0x1.62ep-1f
#define LN2_LOW 0x1.0bfbe8p-15f

#define EXPONENTIALS(n, ...)                                                              \
    /* Taylor's series of e to the `rest`, times 2 to the number that `rounded` holds. */ \
    HELPER float##n scaled_exp(float##n rest, float##n rounded)                           \
    {                                                                                     \
        float##n sum = 1.0f / 720 + rest * (1.0f / 5040);                                 \
        sum = 1.0f / 120 + rest * sum;                                                    \
        sum = 1.0f / 24 + rest * sum;                                                     \
        sum = 1.0f / 6 + rest * sum;                                                      \
        sum = 0.5f + rest * sum;                                                          \
        sum = 1 + rest * (1 + rest * sum);                                                \
        int##n k = AS(int##n, AS(uint##n, rounded) - AS(uint, ROUNDER));                  \
        return sum * power_float(k >> 1) * power_float(k - (k >> 1));                     \
    }                                                                                     \
    BUILTIN float##n exp(float##n x)                                                      \
    {                                                                                     \
        x = min(max(x, -105.0f), 90.0f);                                                  \
        float##n rounded = x * M_LOG2E_F + ROUNDER;                                       \
        float##n k = rounded - ROUNDER;                                                   \
        return scaled_exp(x - k * LN2_HIGH - k * LN2_LOW, rounded);                       \
    }                                                                                     \
    BUILTIN float##n exp2(float##n x)                                                     \
    {                                                                                     \
        x = min(max(x, -152.0f), 129.0f);                                                 \
        float##n rounded = x + ROUNDER;                                                   \
        return scaled_exp((x - (rounded - ROUNDER)) * M_LN2_F, rounded);                  \
    }

EACH_WIDTH(EXPONENTIALS)

/* Above this, e to the -x does not matter, and e to the x is about to overflow. */
#define HYPERBOLIC_FAR 700

HELPER double half_of_exp(double x)
{
    double root = exp(x / 2);
    return root / 2 * root;
}

BUILTIN double sinh(double x)
{
    if (fabs(x) > HYPERBOLIC_FAR)
        return copysign(half_of_exp(fabs(x)), x);
    double grown = expm1(fabs(x));
    return copysign((grown + grown / (grown + 1)) / 2, x);
}

BUILTIN double cosh(double x)
{
    if (fabs(x) > HYPERBOLIC_FAR)
        return half_of_exp(fabs(x));
    double power = exp(fabs(x));
    return (power + 1 / power) / 2;
}

EACH_VECTOR(LANEWISE_1, double, sinh)
EACH_VECTOR(LANEWISE_1, double, cosh)

/* ---- Remainders ---- */

/* A positive number is its significand times 2 to the power of its exponent. */
HELPER int exponent_of(float x)
{
    return max(AS(int, x) >> 23, 1) - 150;
}

HELPER uint significand_of(float x)
{
    return AS(uint, x) - ((exponent_of(x) + 149) << 23);
}

/* Long division of magnitudes, a byte at a time. `quotient` gets the last 32 bits of that. */
static float divide(float x, float y, private uint *quotient)
{
    *quotient = 0;
    if (!isfinite(x) || !(y > 0))
        return NAN;
    if (x < y)
        return x;
    uint divisor = significand_of(y);
    uint rest = significand_of(x);
    int left = exponent_of(x) - exponent_of(y);
    do {
        int shift = min(left, 8);
        *quotient = (*quotient << shift) + (rest << shift) / divisor;
        rest = (rest << shift) % divisor;
        left -= shift;
    } while (left > 0);
    return ldexp((float)rest, exponent_of(y));
}

BUILTIN float fmod(float x, float y)
{
    uint quotient;
    return copysign(divide(fabs(x), fabs(y), &quotient), x);
}

BUILTIN float remquo(float x, float y, private int *last_bits)
{
    uint quotient;
    float rest = divide(fabs(x), fabs(y), &quotient);
    float lacking = fabs(y) - rest;
    if (rest > lacking || (rest == lacking && quotient % 2)) {
        rest = -lacking;
        quotient++;
    }
    *last_bits = (int)(quotient % 128) * (signbit(x) == signbit(y) ? 1 : -1);
    return signbit(x) ? -rest : rest;
}

BUILTIN float remainder(float x, float y)
{
    int last_bits;
    return remquo(x, y, &last_bits);
}

#define REMQUO(n, ...)                                                     \
    BUILTIN float##n remquo(float##n x, float##n y, private int##n *bits)  \
    {                                                                      \
        JOIN(int, LOW_WIDTH_##n) low;                                      \
        JOIN(int, HIGH_WIDTH_##n) high;                                    \
        float##n rest = (float##n)(remquo(x.LOW_##n, y.LOW_##n, &low),     \
                                   remquo(x.HIGH_##n, y.HIGH_##n, &high)); \
        *bits = (int##n)(low, high);                                       \
        return rest;                                                       \
    }

EACH_VECTOR(LANEWISE_2, float, fmod)
EACH_VECTOR(LANEWISE_2, float, remainder)
EACH_VECTOR(REMQUO)

/* ---- The gamma function ---- */

#define STIRLING_FROM 12
#define LAST_EXACT_FACTORIAL 22
#define SQRT_2_PI 2.5066282746310005024

/* Stirling's series, in two factors, whose product may overflow where its inverse does not. */
static double2 stirling(double x)
{
    double s = 1 / (x * x);
    double tail = 1.0 / 1188 - s * (691.0 / 360360 - s / 156);
    double middle = 1.0 / 1260 - s * (1.0 / 1680 - s * tail);
    double series = (1.0 / 12 - s * (1.0 / 360 - s * middle)) / x;
    double root = pow(x, x / 2 - 0.25);
    return (double2)(root * exp(-x) * (SQRT_2_PI + SQRT_2_PI * expm1(series)), root);
}

/* Steps up to where the series is precise, and then makes up for the rounding of x + steps. */
static double gamma_by_steps(double x)
{
    double product = 1;
    int steps = 0;
    if (x == floor(x) && x <= LAST_EXACT_FACTORIAL + 1) {
        while (--x > 1)
            product *= x;
        return product;
    }
    for (; x + steps < STIRLING_FROM; steps++)
        product *= steps ? x + steps : 1;
    double far = x + steps;
    double2 factors = stirling(far);
    double gamma = (factors.x + factors.x * log(far) * (x - (far - steps))) * factors.y;
    return steps ? gamma / product / x : gamma;
}

__attribute__((overloadable)) double tgamma(double x)
{
    if (x == 0)
        return 1 / x;
    if (isnan(x) || (x < 0 && x == floor(x)))
        return NAN;
    if (x > 172)
        return INFINITY;
    if (x > -STIRLING_FROM)
        return gamma_by_steps(x);
    double2 factors = stirling(min(-x, 200.0));
    return -M_PI / (x * sinpi(x)) / factors.x / factors.y;
}

EACH_VECTOR(LANEWISE_1, double, tgamma)

/* ---- Rarely used functions compute in double ---- */

#define IN_DOUBLE(n, name)                                     \
    BUILTIN float##n name(float##n x)                          \
    {                                                          \
        return CAST(n, float##n, name(CAST(n, double##n, x))); \
    }

#define ROOTN(n, ...)                                              \
    BUILTIN float##n rootn(float##n x, int##n k)                   \
    {                                                              \
        return CAST(n, float##n, rootn(CAST(n, double##n, x), k)); \
    }

EACH_WIDTH(IN_DOUBLE, tgamma)
EACH_WIDTH(IN_DOUBLE, erfc)
EACH_WIDTH(ROOTN)
