/*
 * OpenCL's built-in functions that libclc lacks or gets wrong for NVIDIA. ptx_lower.c holds this
 * text and has clang compile it, with no header. What is defined here is linked in place of
 * libclc's version, and what is only declared comes from libclc.
 */
#ifdef __OPENCL_C_VERSION__

#define BUILTIN __attribute__((overloadable, always_inline))
#define VECTOR(type, lanes) type##lanes

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

/* ---- Work-items ---- */

#define REGISTER(name, dimension, otherwise)                     \
    ((dimension) == 0   ? (uint)__nvvm_read_ptx_sreg_##name##_x() \
     : (dimension) == 1 ? (uint)__nvvm_read_ptx_sreg_##name##_y() \
     : (dimension) == 2 ? (uint)__nvvm_read_ptx_sreg_##name##_z() \
                        : (otherwise))

BUILTIN ulong get_local_id(uint dimension)
{
    return REGISTER(tid, dimension, 0);
}

BUILTIN ulong get_local_size(uint dimension)
{
    return REGISTER(ntid, dimension, 1);
}

BUILTIN ulong get_group_id(uint dimension)
{
    return REGISTER(ctaid, dimension, 0);
}

BUILTIN ulong get_num_groups(uint dimension)
{
    return REGISTER(nctaid, dimension, 1);
}

/* One of the four words that ptx_range.h describes. ptx_glue.c defines it. */
ulong range_word(uint index) __asm__("glue.range_word");

BUILTIN ulong get_global_offset(uint dimension)
{
    return dimension < 3 ? range_word(dimension) : 0;
}

static __attribute__((always_inline)) ulong index_in_range(uint dimension)
{
    return get_group_id(dimension) * get_local_size(dimension) + get_local_id(dimension);
}

BUILTIN ulong get_global_id(uint dimension)
{
    return index_in_range(dimension) + get_global_offset(dimension);
}

BUILTIN ulong get_global_size(uint dimension)
{
    return get_num_groups(dimension) * get_local_size(dimension);
}

BUILTIN ulong get_enqueued_local_size(uint dimension)
{
    return get_local_size(dimension);
}

BUILTIN ulong get_local_linear_id(void)
{
    return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) +
           get_local_id(0);
}

BUILTIN ulong get_global_linear_id(void)
{
    return (index_in_range(2) * get_global_size(1) + index_in_range(1)) * get_global_size(0) +
           index_in_range(0);
}

/* In a kernel that cannot be told the number, trailing dimensions of size 1 are not counted. */
BUILTIN uint get_work_dim(void)
{
    uint told = range_word(3);
    return told ? told : get_global_size(2) > 1 ? 3 : get_global_size(1) > 1 ? 2 : 1;
}

/* ---- Barriers and fences ---- */

#define LOCAL_MEM_FENCE 1

BUILTIN void barrier(uint flags)
{
    __syncthreads();
}

/* Kernels rely on a global fence to order writes between work-groups, and libclc's does not. */
BUILTIN void mem_fence(uint flags)
{
    if (flags == LOCAL_MEM_FENCE)
        __nvvm_membar_cta();
    else
        __nvvm_membar_gl();
}

/* ---- Atomics ---- */

/*
 * The translator turns every atomic operation into one of OpenCL 1.2, which orders nothing. In a
 * module that asks for an order anywhere, each of them gets fences.
 */
static __attribute__((always_inline)) void order(void)
{
    if (ORDERED_ATOMICS)
        __nvvm_membar_gl();
}

#define ATOMIC(name, type, parameters, operation) \
    BUILTIN type name parameters                  \
    {                                             \
        order();                                  \
        type old = operation;                     \
        order();                                  \
        return old;                               \
    }

/* Some of clang's functions take only a generic pointer. LLVM finds the space again. */
#define ATOMIC_UPDATE(name, space, type, builtin)        \
    ATOMIC(name, type, (volatile space type *p, type x), \
           builtin(__builtin_astype(p, private type *), x))

/* A private pointer stands for a generic one, which has the same form on this target. */
#define ATOMICS_IN(prefix, space, type, suffix)                                      \
    ATOMIC_UPDATE(prefix##add, space, type, __sync_fetch_and_add)                    \
    ATOMIC_UPDATE(prefix##sub, space, type, __sync_fetch_and_sub)                    \
    ATOMIC_UPDATE(prefix##and, space, type, __sync_fetch_and_and)                    \
    ATOMIC_UPDATE(prefix##or, space, type, __sync_fetch_and_or)                      \
    ATOMIC_UPDATE(prefix##xor, space, type, __sync_fetch_and_xor)                    \
    ATOMIC_UPDATE(prefix##xchg, space, type, __sync_swap)                            \
    ATOMIC_UPDATE(prefix##min, space, type, __nvvm_atom_min_gen_##suffix)            \
    ATOMIC_UPDATE(prefix##max, space, type, __nvvm_atom_max_gen_##suffix)            \
    ATOMIC(prefix##inc, type, (volatile space type *p), __sync_fetch_and_add(p, 1))  \
    ATOMIC(prefix##dec, type, (volatile space type *p), __sync_fetch_and_add(p, -1)) \
    ATOMIC(prefix##cmpxchg, type, (volatile space type *p, type expected, type x),   \
           __sync_val_compare_and_swap(p, expected, x))

#define ATOMICS(space)                                                            \
    ATOMICS_IN(atomic_, space, int, i)                                            \
    ATOMICS_IN(atomic_, space, uint, ui)                                          \
    ATOMICS_IN(atom_, space, long, l)                                             \
    ATOMICS_IN(atom_, space, ulong, ul)                                           \
    BUILTIN float atomic_xchg(volatile space float *p, float x)                   \
    {                                                                             \
        int old = atomic_xchg((volatile space int *)p, __builtin_astype(x, int)); \
        return __builtin_astype(old, float);                                      \
    }

ATOMICS(global)
ATOMICS(local)
ATOMICS(private)

/* ---- Arithmetic ---- */

#define FOR_EACH_WIDTH(define, name, type) \
    define(name, type, 2) define(name, type, 3) define(name, type, 4) define(name, type, 8) \
    define(name, type, 16)

#define TYPEDEF(name, type, lanes) \
    typedef type VECTOR(type, lanes) __attribute__((ext_vector_type(lanes)));

#define LANEWISE_1(name, type, lanes)                       \
    BUILTIN VECTOR(type, lanes) name(VECTOR(type, lanes) x) \
    {                                                       \
        _Pragma("unroll") for (int i = 0; i < lanes; i++)   \
            x[i] = name(x[i]);                              \
        return x;                                           \
    }

#define LANEWISE_2(name, type, lanes)                                              \
    BUILTIN VECTOR(type, lanes) name(VECTOR(type, lanes) x, VECTOR(type, lanes) y) \
    {                                                                              \
        _Pragma("unroll") for (int i = 0; i < lanes; i++)                          \
            x[i] = name(x[i], y[i]);                                               \
        return x;                                                                  \
    }

#define UNARY(name, type, expression) \
    BUILTIN type name(type x)         \
    {                                 \
        return expression;            \
    }                                 \
    FOR_EACH_WIDTH(LANEWISE_1, name, type)

#define BINARY(name, type, expression) \
    BUILTIN type name(type x, type y)  \
    {                                  \
        return expression;             \
    }                                  \
    FOR_EACH_WIDTH(LANEWISE_2, name, type)

FOR_EACH_WIDTH(TYPEDEF, , float)

/* libclc's use LLVM intrinsics for which this target has no instruction. */
UNARY(native_sin, float, __nvvm_sin_approx_f(x))
UNARY(native_cos, float, __nvvm_cos_approx_f(x))
UNARY(native_tan, float, __nvvm_div_approx_f(native_sin(x), native_cos(x)))
UNARY(native_exp2, float, __nvvm_ex2_approx_f(x))
UNARY(native_exp, float, native_exp2(x * 1.44269504f))
UNARY(native_exp10, float, native_exp2(x * 3.32192809f))
UNARY(native_log2, float, __nvvm_lg2_approx_f(x))
UNARY(native_log, float, native_log2(x) * 0.693147181f)
UNARY(native_log10, float, native_log2(x) * 0.301029996f)
UNARY(native_sqrt, float, __nvvm_sqrt_approx_f(x))
UNARY(native_rsqrt, float, __nvvm_rsqrt_approx_f(x))
UNARY(native_recip, float, __nvvm_div_approx_f(1, x))
BINARY(native_divide, float, __nvvm_div_approx_f(x, y))
BINARY(native_powr, float, native_exp2(y * native_log2(x)))

#define MAD_HI_OF(type)                         \
    BUILTIN type mul_hi(type x, type y);        \
    BUILTIN type mad_hi(type x, type y, type z) \
    {                                           \
        return mul_hi(x, y) + z;                \
    }

#define MAD_HI(name, type, lanes) MAD_HI_OF(VECTOR(type, lanes))

#define INTEGER_FUNCTIONS(type)          \
    FOR_EACH_WIDTH(TYPEDEF, , type)      \
    MAD_HI_OF(type)                      \
    FOR_EACH_WIDTH(MAD_HI, mad_hi, type) \
    UNARY(ctz, type, x ? __builtin_ctzl(x) : 8 * sizeof x)

INTEGER_FUNCTIONS(char)
INTEGER_FUNCTIONS(uchar)
INTEGER_FUNCTIONS(short)
INTEGER_FUNCTIONS(ushort)
INTEGER_FUNCTIONS(int)
INTEGER_FUNCTIONS(uint)
INTEGER_FUNCTIONS(long)
INTEGER_FUNCTIONS(ulong)

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

/* The translator makes a call to this of every a * b + c. */
#define MAD_OF(type)                         \
    BUILTIN type mad(type x, type y, type z) \
    {                                        \
        return x * y + z;                    \
    }

#define MAD(name, type, lanes) MAD_OF(VECTOR(type, lanes))

FOR_EACH_WIDTH(TYPEDEF, , half)
MAD_OF(half)
FOR_EACH_WIDTH(MAD, mad, half)

#endif
