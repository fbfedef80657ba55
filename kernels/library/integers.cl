/* The integer functions, written so that each becomes the instruction that does its job. */
#include "library.h"

typedef _BitInt(128) int128;
typedef unsigned _BitInt(128) uint128;

#define WIDER_char short
#define WIDER_uchar ushort
#define WIDER_short int
#define WIDER_ushort uint
#define WIDER_int long
#define WIDER_uint ulong
#define WIDER_long int128
#define WIDER_ulong uint128

/* The intrinsic's second parameter asks for no result at all if x is 0. */
#define COUNT_ZEROS(n, type, name, intrinsic)                                             \
    PURE type##n llvm_##name##_##type##n(type##n, bool) INTRINSIC(n, type, i, intrinsic); \
    BUILTIN type##n name(type##n x)                                                       \
    {                                                                                     \
        return llvm_##name##_##type##n(x, false);                                         \
    }

/* `sign` is the letter by which LLVM tells the signed intrinsics from the unsigned ones. */
#define ANY_WIDTH(n, type, sign)                                                                \
    FROM_INTRINSIC_2(n, type, i, min, sign "min")                                               \
    FROM_INTRINSIC_2(n, type, i, max, sign "max")                                               \
    FROM_INTRINSIC_2(n, type, i, add_sat, sign "add.sat")                                       \
    FROM_INTRINSIC_2(n, type, i, sub_sat, sign "sub.sat")                                       \
    FROM_INTRINSIC_1(n, type, i, popcount, "ctpop")                                             \
    COUNT_ZEROS(n, type, clz, "ctlz")                                                           \
    COUNT_ZEROS(n, type, ctz, "cttz")                                                           \
    PURE type##n llvm_shift_##type##n(type##n, type##n, type##n) INTRINSIC(n, type, i, "fshl"); \
    BUILTIN type##n rotate(type##n x, type##n count)                                            \
    {                                                                                           \
        return llvm_shift_##type##n(x, x, count);                                               \
    }                                                                                           \
    BUILTIN UNSIGNED(type, n) abs_diff(type##n x, type##n y)                                    \
    {                                                                                           \
        return AS(UNSIGNED(type, n), max(x, y)) - AS(UNSIGNED(type, n), min(x, y));             \
    }                                                                                           \
    BUILTIN type##n hadd(type##n x, type##n y)                                                  \
    {                                                                                           \
        return (x & y) + ((x ^ y) >> 1);                                                        \
    }                                                                                           \
    BUILTIN type##n rhadd(type##n x, type##n y)                                                 \
    {                                                                                           \
        return (x | y) - ((x ^ y) >> 1);                                                        \
    }                                                                                           \
    BUILTIN type##n clamp(type##n x, type##n low, type##n high)                                 \
    {                                                                                           \
        return min(max(x, low), high);                                                          \
    }                                                                                           \
    BUILTIN type##n mad_hi(type##n x, type##n y, type##n z)                                     \
    {                                                                                           \
        UNSIGNED(type, n) sum = AS(UNSIGNED(type, n), mul_hi(x, y)) + AS(UNSIGNED(type, n), z); \
        return AS(type##n, sum);                                                                \
    }

#define WITH_SCALARS(n, type)                             \
    BUILTIN type##n min(type##n x, type y)                \
    {                                                     \
        return min(x, (type##n)y);                        \
    }                                                     \
    BUILTIN type##n max(type##n x, type y)                \
    {                                                     \
        return max(x, (type##n)y);                        \
    }                                                     \
    BUILTIN type##n clamp(type##n x, type low, type high) \
    {                                                     \
        return clamp(x, (type##n)low, (type##n)high);     \
    }

#define INTEGER(type, sign)                                                                     \
    BUILTIN type mad_sat(type x, type y, type z)                                                \
    {                                                                                           \
        WIDER_##type exact = (WIDER_##type)x * y + z;                                           \
        return exact == (type)exact ? (type)exact : exact > 0 ? HIGHEST_##type : LOWEST_##type; \
    }                                                                                           \
    EACH_VECTOR(LANEWISE_3, type, mad_sat)                                                      \
    EACH_WIDTH(ANY_WIDTH, type, sign)                                                           \
    EACH_VECTOR(WITH_SCALARS, type)

EACH_SIGNED(INTEGER, "s")
EACH_UNSIGNED(INTEGER, "u")

#define ABS_OF_SIGNED(n, type)                                                      \
    PURE u##type##n llvm_abs_##type##n(type##n, bool) INTRINSIC(n, type, i, "abs"); \
    BUILTIN u##type##n abs(type##n x)                                               \
    {                                                                               \
        return llvm_abs_##type##n(x, false);                                        \
    }

#define ABS_OF_UNSIGNED(n, type)   \
    BUILTIN type##n abs(type##n x) \
    {                              \
        return x;                  \
    }

EACH_SIGNED(IN_EACH_WIDTH, ABS_OF_SIGNED)
EACH_UNSIGNED(IN_EACH_WIDTH, ABS_OF_UNSIGNED)

#define MUL_HI(n, type)                                                                \
    BUILTIN type##n mul_hi(type##n x, type##n y)                                       \
    {                                                                                  \
        typedef JOIN(WIDER_##type, n) wider;                                           \
        return CAST(n, type##n, CAST(n, wider, x) * CAST(n, wider, y) >> BITS_##type); \
    }

EACH_WIDTH(MUL_HI, char)
EACH_WIDTH(MUL_HI, uchar)
EACH_WIDTH(MUL_HI, short)
EACH_WIDTH(MUL_HI, ushort)
EACH_WIDTH(MUL_HI, int)
EACH_WIDTH(MUL_HI, uint)
MUL_HI(, long)
MUL_HI(, ulong)
EACH_VECTOR(LANEWISE_2, long, mul_hi)
EACH_VECTOR(LANEWISE_2, ulong, mul_hi)

/* Operands of more than 24 bits may give any result, and a whole multiplication is as fast. */
#define MULTIPLY_24(n, type)                                                  \
    BUILTIN type##n mul24(type##n x, type##n y)                               \
    {                                                                         \
        return AS(type##n, AS(uint##n, x) * AS(uint##n, y));                  \
    }                                                                         \
    BUILTIN type##n mad24(type##n x, type##n y, type##n z)                    \
    {                                                                         \
        return AS(type##n, AS(uint##n, x) * AS(uint##n, y) + AS(uint##n, z)); \
    }

EACH_WIDTH(MULTIPLY_24, int)
EACH_WIDTH(MULTIPLY_24, uint)

#define UPSAMPLE(n, type, wider)                                                \
    BUILTIN wider##n upsample(type##n high, UNSIGNED(type, n) low)              \
    {                                                                           \
        return CAST(n, wider##n, high) << BITS_##type | CAST(n, wider##n, low); \
    }

EACH_WIDTH(UPSAMPLE, char, short)
EACH_WIDTH(UPSAMPLE, uchar, ushort)
EACH_WIDTH(UPSAMPLE, short, int)
EACH_WIDTH(UPSAMPLE, ushort, uint)
EACH_WIDTH(UPSAMPLE, int, long)
EACH_WIDTH(UPSAMPLE, uint, ulong)
