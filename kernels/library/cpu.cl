/*
 * The CPU's layer of the library. The CPU's pass replaces the primitives that are not defined here,
 * since they depend on how it runs a work-group.
 */
#include "library.h"

/* One thread runs all of a work-group's items, so they see each other's accesses in order. */
__attribute__((always_inline)) void __xpud_fence_group(void)
{
}

__attribute__((always_inline)) void __xpud_fence_device(void)
{
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

__attribute__((always_inline)) void __xpud_fence_system(void)
{
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

/* ---- The precise forms of these work on whole vectors ---- */

#define NATIVE(n, ...)                                     \
    BUILTIN float##n native_sqrt(float##n x)               \
    {                                                      \
        return sqrt(x);                                    \
    }                                                      \
    BUILTIN float##n native_rsqrt(float##n x)              \
    {                                                      \
        return rsqrt(x);                                   \
    }                                                      \
    BUILTIN float##n native_exp(float##n x)                \
    {                                                      \
        return exp(x);                                     \
    }                                                      \
    BUILTIN float##n native_exp2(float##n x)               \
    {                                                      \
        return exp2(x);                                    \
    }                                                      \
    BUILTIN float##n native_recip(float##n x)              \
    {                                                      \
        return 1 / x;                                      \
    }                                                      \
    BUILTIN float##n native_divide(float##n x, float##n y) \
    {                                                      \
        return x / y;                                      \
    }

EACH_VECTOR(NATIVE)

/* LLVM would compute this in float, and so round twice. */
BUILTIN half fma(half x, half y, half z)
{
    return convert_half((double)x * y + z);
}

EACH_VECTOR(LANEWISE_3, half, fma)
