/* The generic address space, and the mathematical functions that store a second result. */
#include "library.h"

/* Clang gives to_global, to_local and to_private these names. */
__attribute__((always_inline)) global void *__to_global(generic void *p)
{
    return __xpud_is_local(p) || __xpud_is_private(p) ? NULL : (global void *)p;
}

__attribute__((always_inline)) local void *__to_local(generic void *p)
{
    return __xpud_is_local(p) ? (local void *)p : NULL;
}

__attribute__((always_inline)) private void *__to_private(generic void *p)
{
    return __xpud_is_private(p) ? (private void *)p : NULL;
}

BUILTIN cl_mem_fence_flags get_fence(const generic void *p)
{
    return __xpud_is_local(p) ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE;
}

BUILTIN cl_mem_fence_flags get_fence(generic void *p)
{
    return get_fence((const generic void *)p);
}

/* ---- Each of these calls the function for a private pointer ---- */

#define SECOND_RESULT(space, type, name, second_type)    \
    BUILTIN type name(type x, space second_type *second) \
    {                                                    \
        second_type kept;                                \
        type first = name(x, &kept);                     \
        *second = kept;                                  \
        return first;                                    \
    }

#define SECOND_RESULTS_IN(space, n, type)                                \
    SECOND_RESULT(space, type##n, fract, type##n)                        \
    SECOND_RESULT(space, type##n, modf, type##n)                         \
    SECOND_RESULT(space, type##n, sincos, type##n)                       \
    SECOND_RESULT(space, type##n, frexp, int##n)                         \
    SECOND_RESULT(space, type##n, lgamma_r, int##n)                      \
    BUILTIN type##n remquo(type##n x, type##n y, space int##n *quotient) \
    {                                                                    \
        int##n kept;                                                     \
        type##n rest = remquo(x, y, &kept);                              \
        *quotient = kept;                                                \
        return rest;                                                     \
    }

#define SECOND_RESULTS(n, type)        \
    SECOND_RESULTS_IN(global, n, type) \
    SECOND_RESULTS_IN(local, n, type)  \
    SECOND_RESULTS_IN(generic, n, type)

EACH_FLOAT(IN_EACH_WIDTH, SECOND_RESULTS)
