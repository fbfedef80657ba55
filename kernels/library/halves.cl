/* The mathematics of `half`. Most functions compute in float, and round the result once. */
#include "library.h"

#define WIDE(n, x) CAST(n, float##n, x)
#define NARROW(n, x) CAST(n, half##n, x)

#define SIGN_BIT ((ushort)0x8000)
#define QUIET_NAN ((ushort)0x7e00)
#define LARGEST_BELOW_1 0x1.ffcp-1f

#define UNARY_OF(n, name)                   \
    BUILTIN half##n name(half##n x)         \
    {                                       \
        return NARROW(n, name(WIDE(n, x))); \
    }

#define BINARY_OF(n, name)                              \
    BUILTIN half##n name(half##n x, half##n y)          \
    {                                                   \
        return NARROW(n, name(WIDE(n, x), WIDE(n, y))); \
    }

#define TERNARY_OF(n, name)                                         \
    BUILTIN half##n name(half##n x, half##n y, half##n z)           \
    {                                                               \
        return NARROW(n, name(WIDE(n, x), WIDE(n, y), WIDE(n, z))); \
    }

#define WITH_INT_OF(n, name, integer)          \
    BUILTIN half##n name(half##n x, integer k) \
    {                                          \
        return NARROW(n, name(WIDE(n, x), k)); \
    }

#define UNARY(name) EACH_WIDTH(UNARY_OF, name)
#define BINARY(name) EACH_WIDTH(BINARY_OF, name)

UNARY(acos) UNARY(acosh) UNARY(acospi) UNARY(asin) UNARY(asinh) UNARY(asinpi)
UNARY(atan) UNARY(atanh) UNARY(atanpi) UNARY(cos) UNARY(cosh) UNARY(cospi)
UNARY(sin) UNARY(sinh) UNARY(sinpi) UNARY(tan) UNARY(tanh) UNARY(tanpi)
UNARY(exp) UNARY(exp2) UNARY(exp10) UNARY(expm1)
UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p) UNARY(logb)
UNARY(erf) UNARY(erfc) UNARY(lgamma) UNARY(tgamma) UNARY(cbrt) UNARY(sqrt) UNARY(rsqrt)
UNARY(ceil) UNARY(floor) UNARY(rint) UNARY(round) UNARY(trunc)
UNARY(degrees) UNARY(radians) UNARY(sign)

BINARY(atan2) BINARY(atan2pi) BINARY(hypot) BINARY(pow) BINARY(powr) BINARY(fmod) BINARY(remainder)
BINARY(fdim) BINARY(fmax) BINARY(fmin) BINARY(maxmag) BINARY(minmag)

EACH_WIDTH(TERNARY_OF, mix)
EACH_WIDTH(TERNARY_OF, smoothstep)
EACH_VECTOR(WITH_INT_OF, ldexp, int)

/* Only the functions with a private pointer are here. pointers.cl makes the others of them. */
#define OTHERS(n, ...)                                                                          \
    FROM_INTRINSIC_3(n, half, f, fma, "fma")                                                    \
    FROM_INTRINSIC_3(n, half, f, mad, "fmuladd")                                                \
    WITH_INT_OF(n, ldexp, int##n)                                                               \
    WITH_INT_OF(n, pown, int##n)                                                                \
    WITH_INT_OF(n, rootn, int##n)                                                               \
    BUILTIN half##n fabs(half##n x)                                                             \
    {                                                                                           \
        return AS(half##n, (ushort##n)(AS(ushort##n, x) & (ushort)~SIGN_BIT));                  \
    }                                                                                           \
    BUILTIN half##n copysign(half##n x, half##n y)                                              \
    {                                                                                           \
        return AS(half##n, bitselect(AS(ushort##n, x), AS(ushort##n, y), (ushort##n)SIGN_BIT)); \
    }                                                                                           \
    BUILTIN half##n nan(ushort##n code)                                                         \
    {                                                                                           \
        return AS(half##n, (ushort##n)((code & (ushort)~SIGN_BIT) | QUIET_NAN));                \
    }                                                                                           \
    BUILTIN int##n ilogb(half##n x)                                                             \
    {                                                                                           \
        return ilogb(WIDE(n, x));                                                               \
    }                                                                                           \
    BUILTIN half##n frexp(half##n x, private int##n *exponent)                                  \
    {                                                                                           \
        return NARROW(n, frexp(WIDE(n, x), exponent));                                          \
    }                                                                                           \
    BUILTIN half##n lgamma_r(half##n x, private int##n *sign)                                   \
    {                                                                                           \
        return NARROW(n, lgamma_r(WIDE(n, x), sign));                                           \
    }                                                                                           \
    BUILTIN half##n remquo(half##n x, half##n y, private int##n *quotient)                      \
    {                                                                                           \
        return NARROW(n, remquo(WIDE(n, x), WIDE(n, y), quotient));                             \
    }                                                                                           \
    TWO_RESULTS(n, modf, first)                                                                 \
    TWO_RESULTS(n, sincos, first)                                                               \
    TWO_RESULTS(n, fract, min(first, LARGEST_BELOW_1))

#define TWO_RESULTS(n, name, result)                         \
    BUILTIN half##n name(half##n x, private half##n *second) \
    {                                                        \
        float##n wide;                                       \
        float##n first = name(WIDE(n, x), &wide);            \
        *second = NARROW(n, wide);                           \
        return NARROW(n, result);                            \
    }

EACH_WIDTH(OTHERS)

BUILTIN half nextafter(half x, half y)
{
    if (x != x || y != y)
        return x + y;
    if (x == y)
        return y;
    if (x == 0)
        return copysign(AS(half, (ushort)1), y);
    return AS(half, (ushort)(AS(ushort, x) + ((x < y) == (x > 0) ? 1 : -1)));
}

EACH_VECTOR(LANEWISE_2, half, nextafter)

/* ---- Geometry ---- */

#define DOT(n, ...)                         \
    BUILTIN half dot(half##n x, half##n y)  \
    {                                       \
        return dot(WIDE(n, x), WIDE(n, y)); \
    }

#define GEOMETRY(n)                              \
    UNARY_OF(n, normalize)                       \
    BUILTIN half length(half##n x)               \
    {                                            \
        return length(WIDE(n, x));               \
    }                                            \
    BUILTIN half distance(half##n x, half##n y)  \
    {                                            \
        return distance(WIDE(n, x), WIDE(n, y)); \
    }

BUILTIN float dot(float8 x, float8 y);
BUILTIN float dot(float16 x, float16 y);

EACH_WIDTH(DOT)
GEOMETRY()
GEOMETRY(2)
GEOMETRY(3)
GEOMETRY(4)
BINARY_OF(3, cross)
BINARY_OF(4, cross)
