/*
 * convert_TYPE, in each rounding mode, with and without saturation. libclc has none for half, and
 * gets NaN and the ends of the ranges wrong.
 */
#include "library.h"

/* The smallest power of two that an integer type cannot hold. */
#define BEYOND(type) ((float)(HIGHEST_##type / 2 + 1) * 2)

/* A type that holds each value of a floating-point type, and BEYOND of each integer type. */
#define ROOMY_half float
#define ROOMY_float float
#define ROOMY_double double

#define CONVERT(n, to, suffix, from) BUILTIN to##n convert_##to##n##suffix(from##n x)

#define SAME_AS(n, to, suffix, from, other) \
    CONVERT(n, to, suffix, from)            \
    {                                       \
        return convert_##to##n##other(x);   \
    }

/* ---- To integers ---- */

#define NEVER_ROUNDED(n, to, saturation, from)         \
    SAME_AS(n, to, saturation##_rte, from, saturation) \
    SAME_AS(n, to, saturation##_rtz, from, saturation) \
    SAME_AS(n, to, saturation##_rtp, from, saturation) \
    SAME_AS(n, to, saturation##_rtn, from, saturation)

#define INTEGER_TO_INTEGER(n, from, to)                  \
    CONVERT(n, to, , from)                               \
    {                                                    \
        return CAST(n, to##n, x);                        \
    }                                                    \
    CONVERT(n, to, _sat, from)                           \
    {                                                    \
        if ((long)LOWEST_##to > (long)LOWEST_##from)     \
            x = max(x, (from##n)(from)LOWEST_##to);      \
        if ((ulong)HIGHEST_##to < (ulong)HIGHEST_##from) \
            x = min(x, (from##n)(from)HIGHEST_##to);     \
        return CAST(n, to##n, x);                        \
    }                                                    \
    NEVER_ROUNDED(n, to, , from)                         \
    NEVER_ROUNDED(n, to, _sat, from)

#define ROUNDED_BY(n, to, saturation, mode, from, function) \
    CONVERT(n, to, saturation##mode, from)                  \
    {                                                       \
        return convert_##to##n##saturation(function(x));    \
    }

#define ROUNDED(n, to, saturation, from)               \
    SAME_AS(n, to, saturation##_rtz, from, saturation) \
    ROUNDED_BY(n, to, saturation, _rte, from, rint)    \
    ROUNDED_BY(n, to, saturation, _rtp, from, ceil)    \
    ROUNDED_BY(n, to, saturation, _rtn, from, floor)

/* A cast has no result outside the range, so even lanes that are then dropped must be inside. */
#define FLOAT_TO_INTEGER(n, from, to)                                                       \
    CONVERT(n, to, , from)                                                                  \
    {                                                                                       \
        return CAST(n, to##n, x);                                                           \
    }                                                                                       \
    CONVERT(n, to, _sat, from)                                                              \
    {                                                                                       \
        typedef JOIN(ROOMY_##from, n) roomy;                                                \
        roomy wide = CAST(n, roomy, x);                                                     \
        roomy inside = wide < (roomy)BEYOND(to) ? max(wide, (roomy)LOWEST_##to) : (roomy)0; \
        return CAST(n, SIGNED(to, n), wide >= (roomy)BEYOND(to)) ? (to##n)HIGHEST_##to      \
                                                                 : CAST(n, to##n, inside);  \
    }                                                                                       \
    ROUNDED(n, to, , from)                                                                  \
    ROUNDED(n, to, _sat, from)

#define FROM(from, define, to) EACH_WIDTH(define, from, to)
#define TO_INTEGER(to) \
    EACH_INTEGER(FROM, INTEGER_TO_INTEGER, to) EACH_FLOAT(FROM, FLOAT_TO_INTEGER, to)

TO_INTEGER(char)
TO_INTEGER(uchar)
TO_INTEGER(short)
TO_INTEGER(ushort)
TO_INTEGER(int)
TO_INTEGER(uint)
TO_INTEGER(long)
TO_INTEGER(ulong)

/* ---- To the nearest floating-point number ---- */

#define NEAREST(n, from, to)      \
    CONVERT(n, to, , from)        \
    {                             \
        return CAST(n, to##n, x); \
    }

/* A float holds each integer exactly that is finite as a half. */
#define NEAREST_BY_FLOAT(n, from, to)                \
    CONVERT(n, to, , from)                           \
    {                                                \
        return CAST(n, to##n, CAST(n, float##n, x)); \
    }

#define LANEWISE(n, to, suffix, from)                                                 \
    CONVERT(n, to, suffix, from)                                                      \
    {                                                                                 \
        return (to##n)(JOIN(JOIN(convert_##to, LOW_WIDTH_##n), suffix)(x.LOW_##n),    \
                       JOIN(JOIN(convert_##to, HIGH_WIDTH_##n), suffix)(x.HIGH_##n)); \
    }

EACH_TYPE(FROM, NEAREST, float)
EACH_TYPE(FROM, NEAREST, double)
EACH_INTEGER(FROM, NEAREST_BY_FLOAT, half)
FROM(half, NEAREST, half)
FROM(float, NEAREST, half)

/* This goes by way of float. An odd last bit marks an inexact one, which is then no tie. */
CONVERT(, half, , double)
{
    float cut = convert_float_rtz(x);
    return AS(float, AS(uint, cut) | (cut != x));
}

EACH_VECTOR(LANEWISE, half, , double)

/* ---- In the other modes, the nearest number may have to move by one place ---- */

/* These give -1, 0 or 1 as `near` is below x, equal to it, or above. */
#define SIDE_OF_INTEGER(from, to)                         \
    HELPER int side_of(from x, to near)                   \
    {                                                     \
        if ((ROOMY_##to)near >= BEYOND(from))             \
            return 1;                                     \
        if ((ROOMY_##to)near < (ROOMY_##to)LOWEST_##from) \
            return -1;                                    \
        return ((from)near > x) - ((from)near < x);       \
    }

#define SIDE_OF_FLOAT(from, to)         \
    HELPER int side_of(from x, to near) \
    {                                   \
        return (near > x) - (near < x); \
    }

/* Adding 1 to a number's bits moves it away from zero. */
#define DIRECTED(to, mode, from, step)                                  \
    CONVERT(, to, mode, from)                                           \
    {                                                                   \
        to near = convert_##to(x);                                      \
        if (BITS_##from < BITS_##to)                                    \
            return near;                                                \
        int side = side_of(x, near);                                    \
        int upward = signbit(near) ? -1 : 1;                            \
        return AS(to, (SIGNED(to, ))(AS(SIGNED(to, ), near) + (step))); \
    }                                                                   \
    EACH_VECTOR(LANEWISE, to, mode, from)

#define MODES(from, to)                              \
    EACH_WIDTH(SAME_AS, to, _rte, from, )            \
    DIRECTED(to, _rtp, from, side < 0 ? upward : 0)  \
    DIRECTED(to, _rtn, from, side > 0 ? -upward : 0) \
    DIRECTED(to, _rtz, from, side == upward ? -1 : 0)

#define TO_FLOAT(to) \
    EACH_INTEGER(SIDE_OF_INTEGER, to) EACH_FLOAT(SIDE_OF_FLOAT, to) EACH_TYPE(MODES, to)

TO_FLOAT(half)
TO_FLOAT(float)
TO_FLOAT(double)
