/* The atomic functions of OpenCL C 1.2, those in the style of C11, and cl_ext_float_atomics. */
#include "fences.h"
#include "relaxed.h"

/* ---- The relaxed operations on floating-point numbers that no processor has ---- */

/* A pointer to the same bytes as an integer. */
#define BITS_AT(type, space, p) ((volatile space SIGNED(type, ) *)(p))
#define BITS_OF(type, x) AS(SIGNED(type, ), x)

#define RELAXED_BY_RETRYING(type, space, operation, function)                                  \
    HELPER type __xpud_atomic_##operation(volatile space type *p, type x)                      \
    {                                                                                          \
        SIGNED(type, ) seen = __xpud_atomic_load(BITS_AT(type, space, p));                     \
        for (;;) {                                                                             \
            SIGNED(type, ) old = seen;                                                         \
            type result = function(AS(type, old), x);                                          \
            seen = __xpud_atomic_cmpxchg(BITS_AT(type, space, p), old, BITS_OF(type, result)); \
            if (seen == old)                                                                   \
                return AS(type, old);                                                          \
        }                                                                                      \
    }

#define RELAXED_FLOAT(type, space)                                                      \
    RELAXED_BY_RETRYING(type, space, min, fmin)                                         \
    RELAXED_BY_RETRYING(type, space, max, fmax)                                         \
    HELPER type __xpud_atomic_sub(volatile space type *p, type x)                       \
    {                                                                                   \
        return __xpud_atomic_add(p, -x);                                                \
    }                                                                                   \
    HELPER type __xpud_atomic_xchg(volatile space type *p, type x)                      \
    {                                                                                   \
        return AS(type, __xpud_atomic_xchg(BITS_AT(type, space, p), BITS_OF(type, x))); \
    }

/* ---- OpenCL C 1.2, whose operations order nothing ---- */

#define OLD_UPDATE(type, space, prefix, operation)                 \
    BUILTIN type prefix##operation(volatile space type *p, type x) \
    {                                                              \
        return __xpud_atomic_##operation(p, x);                    \
    }

#define OLD_INTEGER(type, space, prefix)                                        \
    OLD_UPDATE(type, space, prefix, add)                                        \
    OLD_UPDATE(type, space, prefix, sub)                                        \
    OLD_UPDATE(type, space, prefix, and)                                        \
    OLD_UPDATE(type, space, prefix, or)                                         \
    OLD_UPDATE(type, space, prefix, xor)                                        \
    OLD_UPDATE(type, space, prefix, min)                                        \
    OLD_UPDATE(type, space, prefix, max)                                        \
    OLD_UPDATE(type, space, prefix, xchg)                                       \
    BUILTIN type prefix##inc(volatile space type *p)                            \
    {                                                                           \
        return __xpud_atomic_add(p, (type)1);                                   \
    }                                                                           \
    BUILTIN type prefix##dec(volatile space type *p)                            \
    {                                                                           \
        return __xpud_atomic_sub(p, (type)1);                                   \
    }                                                                           \
    BUILTIN type prefix##cmpxchg(volatile space type *p, type expected, type x) \
    {                                                                           \
        return __xpud_atomic_cmpxchg(p, expected, x);                           \
    }

/* ---- The style of C11 ---- */

#define LIST(...) __VA_ARGS__
#define DEFAULT_ORDER memory_order_seq_cst
#define DEFAULT_SCOPE memory_scope_device

/* Defines the forms that leave out the scope or the order, and begins the one that has both. */
#define WITH_DEFAULTS(result, name, parameters, arguments)                       \
    BUILTIN result name##_explicit(LIST parameters, memory_order, memory_scope); \
    BUILTIN result name##_explicit(LIST parameters, memory_order order)          \
    {                                                                            \
        return name##_explicit(LIST arguments, order, DEFAULT_SCOPE);            \
    }                                                                            \
    BUILTIN result name(LIST parameters)                                         \
    {                                                                            \
        return name##_explicit(LIST arguments, DEFAULT_ORDER, DEFAULT_SCOPE);    \
    }                                                                            \
    BUILTIN result name##_explicit(LIST parameters, memory_order order, memory_scope scope)

#define UPDATE_BY(type, space, name, operation, operand)                             \
    WITH_DEFAULTS(type, name, (volatile space atomic_##type * p, operand x), (p, x)) \
    {                                                                                \
        fence_before(order, scope);                                                  \
        type old = __xpud_atomic_##operation((volatile space type *)p, (type)x);     \
        fence_after(order, scope);                                                   \
        return old;                                                                  \
    }

#define FETCH(type, space, operation) \
    UPDATE_BY(type, space, atomic_fetch_##operation, operation, type)

/* A failure's order is never stronger than a success's, so the latter serves both. */
#define COMPARE_EXCHANGE(expected_space, type, space, name)                                      \
    BUILTIN bool name##_explicit(volatile space atomic_##type *p, expected_space type *expected, \
                                 type x, memory_order order, memory_order failure,               \
                                 memory_scope scope)                                             \
    {                                                                                            \
        SIGNED(type, ) wanted = BITS_OF(type, *expected);                                        \
        fence_before(order, scope);                                                              \
        SIGNED(type, ) old =                                                                     \
            __xpud_atomic_cmpxchg(BITS_AT(type, space, p), wanted, BITS_OF(type, x));            \
        fence_after(failure == memory_order_relaxed ? order : failure, scope);                   \
        if (old != wanted)                                                                       \
            *expected = AS(type, old);                                                           \
        return old == wanted;                                                                    \
    }                                                                                            \
    BUILTIN bool name##_explicit(volatile space atomic_##type *p, expected_space type *expected, \
                                 type x, memory_order order, memory_order failure)               \
    {                                                                                            \
        return name##_explicit(p, expected, x, order, failure, DEFAULT_SCOPE);                   \
    }                                                                                            \
    BUILTIN bool name(volatile space atomic_##type *p, expected_space type *expected, type x)    \
    {                                                                                            \
        return name##_explicit(p, expected, x, DEFAULT_ORDER, DEFAULT_ORDER, DEFAULT_SCOPE);     \
    }

#define ANY_TYPE(type, space)                                                             \
    BUILTIN void atomic_init(volatile space atomic_##type *p, type x)                     \
    {                                                                                     \
        *(volatile space type *)p = x;                                                    \
    }                                                                                     \
    WITH_DEFAULTS(type, atomic_load, (volatile space atomic_##type * p), (p))             \
    {                                                                                     \
        fence_before(order, scope);                                                       \
        type x = AS(type, __xpud_atomic_load(BITS_AT(type, space, p)));                   \
        fence_after(order, scope);                                                        \
        return x;                                                                         \
    }                                                                                     \
    WITH_DEFAULTS(void, atomic_store, (volatile space atomic_##type * p, type x), (p, x)) \
    {                                                                                     \
        fence_before(order, scope);                                                       \
        __xpud_atomic_store(BITS_AT(type, space, p), BITS_OF(type, x));                   \
        fence_after(order, scope);                                                        \
    }                                                                                     \
    UPDATE_BY(type, space, atomic_exchange, xchg, type)                                   \
    FETCH(type, space, add)                                                               \
    FETCH(type, space, sub)                                                               \
    FETCH(type, space, min)                                                               \
    FETCH(type, space, max)                                                               \
    EACH_WRITABLE_SPACE(COMPARE_EXCHANGE, type, space, atomic_compare_exchange_strong)    \
    EACH_WRITABLE_SPACE(COMPARE_EXCHANGE, type, space, atomic_compare_exchange_weak)

#define BITWISE(type, space) FETCH(type, space, and) FETCH(type, space, or) FETCH(type, space, xor)

#define FLAG(space)                                                                      \
    WITH_DEFAULTS(bool, atomic_flag_test_and_set, (volatile space atomic_flag * p), (p)) \
    {                                                                                    \
        return atomic_exchange_explicit(p, 1, order, scope);                             \
    }                                                                                    \
    WITH_DEFAULTS(void, atomic_flag_clear, (volatile space atomic_flag * p), (p))        \
    {                                                                                    \
        atomic_store_explicit(p, 0, order, scope);                                       \
    }

#define ATOMICS(space)                                                                 \
    RELAXED_FLOAT(float, space)                                                        \
    RELAXED_FLOAT(double, space)                                                       \
    EACH_ATOMIC_INTEGER(OLD_INTEGER, space, atomic_)                                   \
    EACH_ATOMIC_INTEGER(OLD_INTEGER, space, atom_)                                     \
    OLD_UPDATE(float, space, atomic_, xchg)                                            \
    EACH_ATOMIC_INTEGER(ANY_TYPE, space)                                               \
    EACH_ATOMIC_INTEGER(BITWISE, space)                                                \
    ANY_TYPE(float, space)                                                             \
    ANY_TYPE(double, space)                                                            \
    UPDATE_BY(ulong, space, atomic_fetch_add, add, long) /* uintptr_t and ptrdiff_t */ \
    UPDATE_BY(ulong, space, atomic_fetch_sub, sub, long)                               \
    FLAG(space)

ATOMICS(global)
ATOMICS(local)
ATOMICS(generic)
