/* Comparisons, and the functions that choose among lanes or bits. */
#include "library.h"

/* A true comparison is 1 for a scalar, and all ones in each lane of a vector. */
#define TRUTH(type, n) TRUTH_##n(type, n)
#define TRUTH_(type, n) int
#define TRUTH_2 SIGNED
#define TRUTH_3 SIGNED
#define TRUTH_4 SIGNED
#define TRUTH_8 SIGNED
#define TRUTH_16 SIGNED

#define SMALLEST_NORMAL_half HALF_MIN
#define SMALLEST_NORMAL_float FLT_MIN
#define SMALLEST_NORMAL_double DBL_MIN

#define TEST(n, type, name, condition)     \
    BUILTIN TRUTH(type, n) name(type##n x) \
    {                                      \
        return condition;                  \
    }

#define COMPARE(n, type, name, condition)             \
    BUILTIN TRUTH(type, n) name(type##n x, type##n y) \
    {                                                 \
        return condition;                             \
    }

#define COMPARISONS(n, type)                                                         \
    COMPARE(n, type, isequal, x == y)                                                \
    COMPARE(n, type, isnotequal, x != y)                                             \
    COMPARE(n, type, isgreater, x > y)                                               \
    COMPARE(n, type, isgreaterequal, x >= y)                                         \
    COMPARE(n, type, isless, x < y)                                                  \
    COMPARE(n, type, islessequal, x <= y)                                            \
    COMPARE(n, type, islessgreater, (x < y) | (x > y))                               \
    COMPARE(n, type, isordered, (x == x) & (y == y))                                 \
    COMPARE(n, type, isunordered, (x != x) | (y != y))                               \
    TEST(n, type, isnan, x != x)                                                     \
    TEST(n, type, isinf, fabs(x) == (type)INFINITY)                                  \
    TEST(n, type, isfinite, fabs(x) < (type)INFINITY)                                \
    TEST(n, type, isnormal, isfinite(x) & (fabs(x) >= (type)SMALLEST_NORMAL_##type)) \
    TEST(n, type, signbit, AS(SIGNED(type, n), x) < (SIGNED(type, n))0)

EACH_FLOAT(IN_EACH_WIDTH, COMPARISONS)

#define ANY_AND_ALL(n, type)                     \
    BUILTIN int any(type##n x)                   \
    {                                            \
        return any(x.LOW_##n) | any(x.HIGH_##n); \
    }                                            \
    BUILTIN int all(type##n x)                   \
    {                                            \
        return all(x.LOW_##n) & all(x.HIGH_##n); \
    }

#define TOP_BITS(type, ...) \
    TEST(, type, any, x < 0) TEST(, type, all, x < 0) EACH_VECTOR(ANY_AND_ALL, type)

EACH_SIGNED(TOP_BITS)

/* OpenCL C's `?:` looks at a scalar's whole value and at each lane's top bit, as select does. */
#define SELECT(n, type)                                                                            \
    BUILTIN type##n select(type##n x, type##n y, SIGNED(type, n) takes_y)                          \
    {                                                                                              \
        return takes_y ? y : x;                                                                    \
    }                                                                                              \
    BUILTIN type##n select(type##n x, type##n y, UNSIGNED(type, n) takes_y)                        \
    {                                                                                              \
        return AS(SIGNED(type, n), takes_y) ? y : x;                                               \
    }                                                                                              \
    BUILTIN type##n bitselect(type##n x, type##n y, type##n takes_y)                               \
    {                                                                                              \
        SIGNED(type, n) mask = AS(SIGNED(type, n), takes_y);                                       \
        SIGNED(type, n) bits = (AS(SIGNED(type, n), x) & ~mask) | (AS(SIGNED(type, n), y) & mask); \
        return AS(type##n, bits);                                                                  \
    }

EACH_TYPE(IN_EACH_WIDTH, SELECT)

/* Picks n lanes from vectors of m. */
#define SHUFFLE(n, m, type)                                                              \
    BUILTIN type##n shuffle(type##m x, UNSIGNED(type, n) lanes)                          \
    {                                                                                    \
        type##n picked = 0;                                                              \
        _Pragma("unroll") for (int i = 0; i < n; i++)                                    \
            picked[i] = x[lanes[i] % m];                                                 \
        return picked;                                                                   \
    }                                                                                    \
    BUILTIN type##n shuffle2(type##m x, type##m y, UNSIGNED(type, n) lanes)              \
    {                                                                                    \
        return (lanes & (UNSIGNED(type, ))m) != (UNSIGNED(type, ))0 ? shuffle(y, lanes)  \
                                                                    : shuffle(x, lanes); \
    }

#define SHUFFLES_FROM(m, type) \
    SHUFFLE(2, m, type) SHUFFLE(4, m, type) SHUFFLE(8, m, type) SHUFFLE(16, m, type)
#define SHUFFLES(type, ...) \
    SHUFFLES_FROM(2, type) SHUFFLES_FROM(4, type) SHUFFLES_FROM(8, type) SHUFFLES_FROM(16, type)

EACH_TYPE(SHUFFLES)
