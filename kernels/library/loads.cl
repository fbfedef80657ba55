/* vload and vstore, and their forms for numbers that are stored as `half`. */
#include "library.h"

/* `vector` is the type to access. Three lanes go one by one, since their type has room for four. */
#define READ(n, space, type, vector, p) READ_##n(space, type, vector, p)
#define READ_(space, type, vector, p) *(const space vector *)(p)
#define READ_2 READ_
#define READ_3(space, type, vector, p) (type##3)((p)[0], (p)[1], (p)[2])
#define READ_4 READ_
#define READ_8 READ_
#define READ_16 READ_

#define WRITE(n, space, vector, p, x) WRITE_##n(space, vector, p, x)
#define WRITE_(space, vector, p, x) *(space vector *)(p) = x
#define WRITE_2 WRITE_
#define WRITE_3(space, vector, p, x) (p)[0] = x.s0, (p)[1] = x.s1, (p)[2] = x.s2
#define WRITE_4 WRITE_
#define WRITE_8 WRITE_
#define WRITE_16 WRITE_

#define LANES(n) (n + 0 ? n + 0 : 1)

#define LOAD(n, space, type)                                             \
    BUILTIN type##n vload##n(size_t index, const space type *p)          \
    {                                                                    \
        return READ(n, space, type, unaligned_##type##n, p + index * n); \
    }

#define STORE(n, space, type)                                      \
    BUILTIN void vstore##n(type##n x, size_t index, space type *p) \
    {                                                              \
        WRITE(n, space, unaligned_##type##n, p + index * n, x);    \
    }

#define IN_SPACE(space, define, type) EACH_VECTOR(define, space, type)
#define LOADS_AND_STORES(type, ...) \
    EACH_SPACE(IN_SPACE, LOAD, type) EACH_WRITABLE_SPACE(IN_SPACE, STORE, type)

EACH_TYPE(LOADS_AND_STORES)

/* ---- Halves ---- */

#define LOAD_HALF(n, space, name, vector, stride)                                   \
    BUILTIN float##n name##n(size_t index, const space half *p)                     \
    {                                                                               \
        return CAST(n, float##n, READ(n, space, half, vector, p + index * stride)); \
    }

#define STORE_HALF(n, space, name, vector, stride, type, mode)         \
    BUILTIN void name##n##mode(type##n x, size_t index, space half *p) \
    {                                                                  \
        half##n rounded = convert_half##n##mode(x);                    \
        WRITE(n, space, vector, p + index * stride, rounded);          \
    }

/* Kernels pass private arrays to vloada_half and vstorea_half without having aligned them. */
#define ALIGNED_global(vector) vector
#define ALIGNED_local(vector) vector
#define ALIGNED_constant(vector) vector
#define ALIGNED_private(vector) unaligned_##vector
#define ALIGNED_generic(vector) unaligned_##vector

#define LOADS_OF_HALF(n, space)                                  \
    LOAD_HALF(n, space, vload_half, unaligned_half##n, LANES(n)) \
    LOAD_HALF(n, space, vloada_half, ALIGNED_##space(half##n), vec_step(half##n))

#define STORES_OF_HALF(n, space, type, mode)                                   \
    STORE_HALF(n, space, vstore_half, unaligned_half##n, LANES(n), type, mode) \
    STORE_HALF(n, space, vstorea_half, ALIGNED_##space(half##n), vec_step(half##n), type, mode)

#define HALF_LOADS(space, ...) EACH_WIDTH(LOADS_OF_HALF, space)
#define HALF_STORES(space, type)                  \
    EACH_WIDTH(STORES_OF_HALF, space, type, )     \
    EACH_WIDTH(STORES_OF_HALF, space, type, _rte) \
    EACH_WIDTH(STORES_OF_HALF, space, type, _rtz) \
    EACH_WIDTH(STORES_OF_HALF, space, type, _rtp) \
    EACH_WIDTH(STORES_OF_HALF, space, type, _rtn)

EACH_SPACE(HALF_LOADS)
EACH_WRITABLE_SPACE(HALF_STORES, float)
EACH_WRITABLE_SPACE(HALF_STORES, double)
