/*
 * The functions of floating-point numbers that are one instruction or a few. Transcendental ones
 * come from libclc, and halves.cl has those that compute in float for half.
 */
#include "library.h"

#define INSTRUCTIONS(n, type)                          \
    FROM_INTRINSIC_1(n, type, f, fabs, "fabs")         \
    FROM_INTRINSIC_1(n, type, f, ceil, "ceil")         \
    FROM_INTRINSIC_1(n, type, f, floor, "floor")       \
    FROM_INTRINSIC_1(n, type, f, trunc, "trunc")       \
    FROM_INTRINSIC_1(n, type, f, rint, "rint")         \
    FROM_INTRINSIC_1(n, type, f, sqrt, "sqrt")         \
    FROM_INTRINSIC_2(n, type, f, copysign, "copysign") \
    FROM_INTRINSIC_2(n, type, f, fmin, "minnum")       \
    FROM_INTRINSIC_2(n, type, f, fmax, "maxnum")       \
    FROM_INTRINSIC_3(n, type, f, fma, "fma")           \
    FROM_INTRINSIC_3(n, type, f, mad, "fmuladd")

#define FORMULAS(n, type)                                                              \
    BUILTIN type##n round(type##n x)                                                   \
    {                                                                                  \
        type##n whole = trunc(x);                                                      \
        return fabs(x - whole) >= (type)0.5 ? whole + copysign((type##n)1, x) : whole; \
    }                                                                                  \
    BUILTIN type##n rsqrt(type##n x)                                                   \
    {                                                                                  \
        return 1 / sqrt(x);                                                            \
    }                                                                                  \
    BUILTIN type##n mix(type##n x, type##n y, type##n share)                           \
    {                                                                                  \
        return mad(y - x, share, x);                                                   \
    }                                                                                  \
    BUILTIN type##n smoothstep(type##n low, type##n high, type##n x)                   \
    {                                                                                  \
        type##n t = clamp((x - low) / (high - low), (type##n)0, (type##n)1);           \
        return t * t * (3 - 2 * t);                                                    \
    }

#define COMPARISONS(n, type)                                    \
    BUILTIN type##n min(type##n x, type##n y)                   \
    {                                                           \
        return y < x ? y : x;                                   \
    }                                                           \
    BUILTIN type##n max(type##n x, type##n y)                   \
    {                                                           \
        return x < y ? y : x;                                   \
    }                                                           \
    BUILTIN type##n clamp(type##n x, type##n low, type##n high) \
    {                                                           \
        return fmin(fmax(x, low), high);                        \
    }                                                           \
    BUILTIN type##n step(type##n edge, type##n x)               \
    {                                                           \
        return x < edge ? (type##n)0 : (type##n)1;              \
    }

/* The translator of SPIR-V leaves min and max of floating-point numbers under SPIR-V's names. */
#define RENAMED(n, type, name)                             \
    BUILTIN type##n f##name##_common(type##n x, type##n y) \
    {                                                      \
        return name(x, y);                                 \
    }

#define SPIRV_NAMES(n, type) RENAMED(n, type, min) RENAMED(n, type, max)

#define WITH_SCALAR(n, type, name)          \
    BUILTIN type##n name(type##n x, type y) \
    {                                       \
        return name(x, (type##n)y);         \
    }

#define WITH_SCALARS(n, type)                                  \
    WITH_SCALAR(n, type, min)                                  \
    WITH_SCALAR(n, type, max)                                  \
    WITH_SCALAR(n, type, fmin)                                 \
    WITH_SCALAR(n, type, fmax)                                 \
    BUILTIN type##n clamp(type##n x, type low, type high)      \
    {                                                          \
        return clamp(x, (type##n)low, (type##n)high);          \
    }                                                          \
    BUILTIN type##n mix(type##n x, type##n y, type share)      \
    {                                                          \
        return mix(x, y, (type##n)share);                      \
    }                                                          \
    BUILTIN type##n step(type edge, type##n x)                 \
    {                                                          \
        return step((type##n)edge, x);                         \
    }                                                          \
    BUILTIN type##n smoothstep(type low, type high, type##n x) \
    {                                                          \
        return smoothstep((type##n)low, (type##n)high, x);     \
    }

/* The widths 8 and 16 are for SPIR-V's OpDot. */
#define DOT(n, type)                                                    \
    BUILTIN type dot(type##n x, type##n y)                              \
    {                                                                   \
        return dot(x.LOW_##n, y.LOW_##n) + dot(x.HIGH_##n, y.HIGH_##n); \
    }

#define FLOAT(type)                  \
    EACH_WIDTH(INSTRUCTIONS, type)   \
    EACH_WIDTH(FORMULAS, type)       \
    BUILTIN type dot(type x, type y) \
    {                                \
        return x * y;                \
    }                                \
    EACH_VECTOR(DOT, type)

FLOAT(float)
FLOAT(double)
EACH_FLOAT(IN_EACH_WIDTH, COMPARISONS)
EACH_FLOAT(IN_EACH_WIDTH, SPIRV_NAMES)
EACH_FLOAT(IN_EACH_VECTOR, WITH_SCALARS)

/* ---- The native functions are the precise ones, unless a layer has faster scalars ---- */

#define NATIVE(name)                     \
    BUILTIN float native_##name(float x) \
    {                                    \
        return name(x);                  \
    }                                    \
    EACH_VECTOR(LANEWISE_1, float, native_##name)

#define recip(x) (1 / (x))

NATIVE(cos)
NATIVE(exp)
NATIVE(exp2)
NATIVE(exp10)
NATIVE(log)
NATIVE(log2)
NATIVE(log10)
NATIVE(recip)
NATIVE(rsqrt)
NATIVE(sin)
NATIVE(sqrt)
NATIVE(tan)

BUILTIN float native_divide(float x, float y)
{
    return x / y;
}

BUILTIN float native_powr(float x, float y)
{
    return powr(x, y);
}

EACH_VECTOR(LANEWISE_2, float, native_divide)
EACH_VECTOR(LANEWISE_2, float, native_powr)
