/*
 * What the files of the library share. They are compiled without optimisation, so a call of another
 * built-in function stays a call, and a layer can replace a scalar function for all widths.
 *
 * In the macros, `n` is a vector's width, or nothing for a scalar, so `type##n` names the type.
 */
#pragma once

/* Clang's declarations come first, so a definition with a wrong result type is an error. */
#define __opencl_c_named_address_space_builtins 1
#include <opencl-c.h>

#include "primitives.h"

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define BUILTIN __attribute__((overloadable, always_inline))
#define HELPER static __attribute__((overloadable, always_inline, unused))

#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)
#define TEXT_NOW(x) #x
#define TEXT(x) TEXT_NOW(x)

HELPER uint items_in_group(void)
{
    return __xpud_local_size(0) * __xpud_local_size(1) * __xpud_local_size(2);
}

/* ---- Lists. Each calls `define` with one item, followed by the other arguments. ---- */

#define EACH_VECTOR(define, ...) \
    define(2, __VA_ARGS__)       \
    define(3, __VA_ARGS__)       \
    define(4, __VA_ARGS__)       \
    define(8, __VA_ARGS__)       \
    define(16, __VA_ARGS__)

#define EACH_WIDTH(define, ...) define(, __VA_ARGS__) EACH_VECTOR(define, __VA_ARGS__)

#define EACH_SIGNED(define, ...) \
    define(char, __VA_ARGS__)    \
    define(short, __VA_ARGS__)   \
    define(int, __VA_ARGS__)     \
    define(long, __VA_ARGS__)

#define EACH_UNSIGNED(define, ...) \
    define(uchar, __VA_ARGS__)     \
    define(ushort, __VA_ARGS__)    \
    define(uint, __VA_ARGS__)      \
    define(ulong, __VA_ARGS__)

#define EACH_INTEGER(define, ...) \
    EACH_SIGNED(define, __VA_ARGS__) EACH_UNSIGNED(define, __VA_ARGS__)

#define EACH_FLOAT(define, ...) \
    define(half, __VA_ARGS__) define(float, __VA_ARGS__) define(double, __VA_ARGS__)

#define EACH_TYPE(define, ...) EACH_INTEGER(define, __VA_ARGS__) EACH_FLOAT(define, __VA_ARGS__)

#define EACH_WRITABLE_SPACE(define, ...) \
    define(global, __VA_ARGS__)          \
    define(local, __VA_ARGS__)           \
    define(private, __VA_ARGS__)         \
    define(generic, __VA_ARGS__)

#define EACH_SPACE(define, ...) \
    EACH_WRITABLE_SPACE(define, __VA_ARGS__) define(constant, __VA_ARGS__)

/* For a list of types: calls `define` with each width and the type. */
#define IN_EACH_WIDTH(type, define) EACH_WIDTH(define, type)
#define IN_EACH_VECTOR(type, define) EACH_VECTOR(define, type)

/* ---- Facts about types ---- */

#define BITS_char 8
#define BITS_uchar 8
#define BITS_short 16
#define BITS_ushort 16
#define BITS_half 16
#define BITS_int 32
#define BITS_uint 32
#define BITS_float 32
#define BITS_long 64
#define BITS_ulong 64
#define BITS_double 64

#define SIGNED_8 char
#define SIGNED_16 short
#define SIGNED_32 int
#define SIGNED_64 long

/* The integer types that are as wide as type##n. */
#define SIGNED(type, n) JOIN(JOIN(SIGNED_, BITS_##type), n)
#define UNSIGNED(type, n) JOIN(u, SIGNED(type, n))

#define LOWEST_char CHAR_MIN
#define LOWEST_uchar 0
#define LOWEST_short SHRT_MIN
#define LOWEST_ushort 0
#define LOWEST_int INT_MIN
#define LOWEST_uint 0
#define LOWEST_long LONG_MIN
#define LOWEST_ulong 0
#define LOWEST_half (-INFINITY)
#define LOWEST_float (-INFINITY)
#define LOWEST_double (-INFINITY)

#define HIGHEST_char CHAR_MAX
#define HIGHEST_uchar UCHAR_MAX
#define HIGHEST_short SHRT_MAX
#define HIGHEST_ushort USHRT_MAX
#define HIGHEST_int INT_MAX
#define HIGHEST_uint UINT_MAX
#define HIGHEST_long LONG_MAX
#define HIGHEST_ulong ULONG_MAX
#define HIGHEST_half INFINITY
#define HIGHEST_float INFINITY
#define HIGHEST_double INFINITY

/* ---- Vectors ---- */

#define AS(type, x) __builtin_astype(x, type)

/* C's conversion of each lane, to a type of width n. */
#define CAST(n, type, x) CAST_##n(type, x)
#define CAST_(type, x) ((type)(x))
#define CAST_2(type, x) __builtin_convertvector(x, type)
#define CAST_3 CAST_2
#define CAST_4 CAST_2
#define CAST_8 CAST_2
#define CAST_16 CAST_2

/* These vectors are aligned only as their lanes are. */
#define UNALIGNED(n, type) \
    typedef type##n unaligned_##type##n __attribute__((aligned(sizeof(type))));

EACH_TYPE(IN_EACH_WIDTH, UNALIGNED)

/* A vector's two parts, and their widths. */
#define LOW_2 s0
#define LOW_3 s01
#define LOW_4 lo
#define LOW_8 lo
#define LOW_16 lo
#define HIGH_2 s1
#define HIGH_3 s2
#define HIGH_4 hi
#define HIGH_8 hi
#define HIGH_16 hi
#define LOW_WIDTH_2
#define LOW_WIDTH_3 2
#define LOW_WIDTH_4 2
#define LOW_WIDTH_8 4
#define LOW_WIDTH_16 8
#define HIGH_WIDTH_2
#define HIGH_WIDTH_3
#define HIGH_WIDTH_4 2
#define HIGH_WIDTH_8 4
#define HIGH_WIDTH_16 8

/* These define a function of vectors by calling it for their two parts. */
#define LANEWISE_1(n, type, name)                            \
    BUILTIN type##n name(type##n x)                          \
    {                                                        \
        return (type##n)(name(x.LOW_##n), name(x.HIGH_##n)); \
    }

#define LANEWISE_2(n, type, name)                                                   \
    BUILTIN type##n name(type##n x, type##n y)                                      \
    {                                                                               \
        return (type##n)(name(x.LOW_##n, y.LOW_##n), name(x.HIGH_##n, y.HIGH_##n)); \
    }

#define LANEWISE_3(n, type, name)                                   \
    BUILTIN type##n name(type##n x, type##n y, type##n z)           \
    {                                                               \
        return (type##n)(name(x.LOW_##n, y.LOW_##n, z.LOW_##n),     \
                         name(x.HIGH_##n, y.HIGH_##n, z.HIGH_##n)); \
    }

/* ---- LLVM's intrinsic functions ---- */

#define LLVM_WIDTH_
#define LLVM_WIDTH_2 "v2"
#define LLVM_WIDTH_3 "v3"
#define LLVM_WIDTH_4 "v4"
#define LLVM_WIDTH_8 "v8"
#define LLVM_WIDTH_16 "v16"

/* Follows a declaration. `kind` is i or f, so (4, float, f, "fma") gives llvm.fma.v4f32. */
#define INTRINSIC(n, type, kind, name) \
    __asm__("llvm." name "." LLVM_WIDTH_##n #kind TEXT(BITS_##type))

/* These define a built-in function as an intrinsic one. */
#define FROM_INTRINSIC_1(n, type, kind, name, intrinsic)                               \
    PURE type##n llvm_##name##_##type##n(type##n) INTRINSIC(n, type, kind, intrinsic); \
    BUILTIN type##n name(type##n x)                                                    \
    {                                                                                  \
        return llvm_##name##_##type##n(x);                                             \
    }

#define FROM_INTRINSIC_2(n, type, kind, name, intrinsic)                                        \
    PURE type##n llvm_##name##_##type##n(type##n, type##n) INTRINSIC(n, type, kind, intrinsic); \
    BUILTIN type##n name(type##n x, type##n y)                                                  \
    {                                                                                           \
        return llvm_##name##_##type##n(x, y);                                                   \
    }

#define FROM_INTRINSIC_3(n, type, kind, name, intrinsic)            \
    PURE type##n llvm_##name##_##type##n(type##n, type##n, type##n) \
        INTRINSIC(n, type, kind, intrinsic);                        \
    BUILTIN type##n name(type##n x, type##n y, type##n z)           \
    {                                                               \
        return llvm_##name##_##type##n(x, y, z);                    \
    }
