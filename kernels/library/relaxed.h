/*
 * LLVM's relaxed atomic instructions, as functions. For spir64 clang would make calls of a runtime
 * library in their place, so relaxed.cl, which defines RELAXED_BODY, is compiled for x86-64.
 */
#pragma once

#include "library.h"

#ifndef RELAXED_BODY
#define RELAXED_BODY(...) ;
#endif

#define EACH_ATOMIC_INTEGER(define, ...) \
    define(int, __VA_ARGS__)             \
    define(uint, __VA_ARGS__)            \
    define(long, __VA_ARGS__)            \
    define(ulong, __VA_ARGS__)

/* All but the store give the value that was there before. */
#define RELAXED_UPDATE(type, space, operation, builtin)                    \
    BUILTIN type __xpud_atomic_##operation(volatile space type *p, type x) \
        RELAXED_BODY(return builtin(p, x, __ATOMIC_RELAXED);)

#define RELAXED_INTEGER(type, space)                                                           \
    RELAXED_UPDATE(type, space, add, __atomic_fetch_add)                                       \
    RELAXED_UPDATE(type, space, sub, __atomic_fetch_sub)                                       \
    RELAXED_UPDATE(type, space, and, __atomic_fetch_and)                                       \
    RELAXED_UPDATE(type, space, or, __atomic_fetch_or)                                         \
    RELAXED_UPDATE(type, space, xor, __atomic_fetch_xor)                                       \
    RELAXED_UPDATE(type, space, min, __atomic_fetch_min)                                       \
    RELAXED_UPDATE(type, space, max, __atomic_fetch_max)                                       \
    RELAXED_UPDATE(type, space, xchg, __atomic_exchange_n)                                     \
    BUILTIN type __xpud_atomic_load(volatile space type *p)                                    \
        RELAXED_BODY(return __atomic_load_n(p, __ATOMIC_RELAXED);)                             \
    BUILTIN void __xpud_atomic_store(volatile space type *p, type x)                           \
        RELAXED_BODY(__atomic_store_n(p, x, __ATOMIC_RELAXED);)                                \
    BUILTIN type __xpud_atomic_cmpxchg(volatile space type *p, type old, type x) RELAXED_BODY( \
        __atomic_compare_exchange_n(p, &old, x, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);    \
        return old;)

#define RELAXED(space)                                    \
    EACH_ATOMIC_INTEGER(RELAXED_INTEGER, space)           \
    RELAXED_UPDATE(float, space, add, __atomic_fetch_add) \
    RELAXED_UPDATE(double, space, add, __atomic_fetch_add)

RELAXED(global)
RELAXED(local)
RELAXED(generic)
