/*
 * What the items of a sub-group exchange: shuffles, broadcasts, votes and ballots, in the spellings
 * of Khronos and of Intel. Each takes every type, since SPIR-V allows more than OpenCL C declares.
 */
#include "library.h"

#define LANE get_sub_group_local_id()
#define SIZE __xpud_sub_group_size()

/* ---- Shuffles ---- */

#define SHUFFLE_SCALAR(type, ...)                                             \
    BUILTIN type sub_group_shuffle(type x, uint lane)                         \
    {                                                                         \
        ulong bits = AS(UNSIGNED(type, ), x);                                 \
        ulong taken = __xpud_sub_group_shuffle(bits, lane);                   \
        if (BITS_##type == 64)                                                \
            taken |= (ulong)__xpud_sub_group_shuffle(bits >> 32, lane) << 32; \
        return AS(type, (UNSIGNED(type, ))taken);                             \
    }

#define SHUFFLE_VECTOR(n, type)                                                                    \
    BUILTIN type##n sub_group_shuffle(type##n x, uint lane)                                        \
    {                                                                                              \
        return (type##n)(sub_group_shuffle(x.LOW_##n, lane), sub_group_shuffle(x.HIGH_##n, lane)); \
    }

#define SHUFFLE_FROM(type, name, lane)     \
    BUILTIN type name(type x, uint number) \
    {                                      \
        return sub_group_shuffle(x, lane); \
    }

/* Intel's shuffles up and down reach into a second value, as if it followed or came before. */
#define SHUFFLES(n, type)                                                                      \
    SHUFFLE_FROM(type##n, sub_group_broadcast, number)                                         \
    SHUFFLE_FROM(type##n, sub_group_non_uniform_broadcast, number)                             \
    SHUFFLE_FROM(type##n, sub_group_shuffle_xor, LANE ^ number)                                \
    SHUFFLE_FROM(type##n, sub_group_shuffle_up, LANE >= number ? LANE - number : LANE)         \
    SHUFFLE_FROM(type##n, sub_group_shuffle_down, LANE + number < SIZE ? LANE + number : LANE) \
    SHUFFLE_FROM(type##n, intel_sub_group_shuffle, number)                                     \
    SHUFFLE_FROM(type##n, intel_sub_group_shuffle_xor, LANE ^ number)                          \
    BUILTIN type##n sub_group_broadcast_first(type##n x)                                       \
    {                                                                                          \
        return sub_group_shuffle(x, ctz(__xpud_sub_group_ballot(1)));                          \
    }                                                                                          \
    BUILTIN type##n intel_sub_group_shuffle_down(type##n current, type##n next, uint delta)    \
    {                                                                                          \
        type##n near = sub_group_shuffle(current, (LANE + delta) % SIZE);                      \
        type##n far = sub_group_shuffle(next, (LANE + delta) % SIZE);                          \
        return LANE + delta < SIZE ? near : far;                                               \
    }                                                                                          \
    BUILTIN type##n intel_sub_group_shuffle_up(type##n previous, type##n current, uint delta)  \
    {                                                                                          \
        type##n near = sub_group_shuffle(current, (LANE - delta) % SIZE);                      \
        type##n far = sub_group_shuffle(previous, (LANE - delta) % SIZE);                      \
        return LANE >= delta ? near : far;                                                     \
    }

#define ROTATE(type, ...)                                                                  \
    BUILTIN type sub_group_clustered_rotate(type x, int delta, uint cluster)               \
    {                                                                                      \
        return sub_group_shuffle(x, (LANE & -cluster) | ((LANE + delta) & (cluster - 1))); \
    }                                                                                      \
    BUILTIN type sub_group_rotate(type x, int delta)                                       \
    {                                                                                      \
        return sub_group_clustered_rotate(x, delta, SIZE);                                 \
    }

EACH_TYPE(SHUFFLE_SCALAR)
EACH_TYPE(IN_EACH_VECTOR, SHUFFLE_VECTOR)
EACH_TYPE(IN_EACH_WIDTH, SHUFFLES)
EACH_TYPE(ROTATE)

/* ---- Votes ---- */

#define VOTES(prefix)                                    \
    BUILTIN int prefix##any(int condition)               \
    {                                                    \
        return __xpud_sub_group_ballot(condition) != 0;  \
    }                                                    \
    BUILTIN int prefix##all(int condition)               \
    {                                                    \
        return __xpud_sub_group_ballot(!condition) == 0; \
    }

VOTES(sub_group_)
VOTES(sub_group_non_uniform_)

BUILTIN int sub_group_elect(void)
{
    return LANE == ctz(__xpud_sub_group_ballot(1));
}

#define ALL_EQUAL(type, ...)                                     \
    BUILTIN int sub_group_non_uniform_all_equal(type x)          \
    {                                                            \
        return sub_group_all(x == sub_group_broadcast_first(x)); \
    }

EACH_TYPE(ALL_EQUAL)

/* ---- Ballots. No sub-group has more lanes than the first word has bits. ---- */

#define BELOW ((1u << LANE) - 1)
#define UP_TO ((2u << LANE) - 1)
#define EXISTING (UINT_MAX >> (32 - get_sub_group_size()))

BUILTIN uint4 sub_group_ballot(int condition)
{
    return (uint4)(__xpud_sub_group_ballot(condition), 0, 0, 0);
}

BUILTIN int sub_group_ballot_bit_extract(uint4 ballot, uint lane)
{
    return ballot[lane / 32 % 4] >> lane % 32 & 1;
}

#define READ_BALLOT(type, name, result) \
    BUILTIN type name(uint4 ballot)     \
    {                                   \
        return result;                  \
    }

READ_BALLOT(int, sub_group_inverse_ballot, ballot.x >> LANE & 1)
READ_BALLOT(uint, sub_group_ballot_bit_count, popcount(ballot.x & EXISTING))
READ_BALLOT(uint, sub_group_ballot_inclusive_scan, popcount(ballot.x & UP_TO))
READ_BALLOT(uint, sub_group_ballot_exclusive_scan, popcount(ballot.x & BELOW))
READ_BALLOT(uint, sub_group_ballot_find_lsb, ctz(ballot.x & EXISTING))
READ_BALLOT(uint, sub_group_ballot_find_msb, 31 - clz(ballot.x & EXISTING))

#define MASK(name, bits)                            \
    BUILTIN uint4 get_sub_group_##name##_mask(void) \
    {                                               \
        return (uint4)(bits, 0, 0, 0);              \
    }

MASK(eq, 1u << LANE)
MASK(lt, BELOW)
MASK(le, UP_TO)
MASK(gt, EXISTING & ~UP_TO)
MASK(ge, EXISTING & ~BELOW)

/* ---- Intel's blocks, in which the lanes' values are interleaved ---- */

#define BLOCK_OF_1(space, type, suffix)                                     \
    BUILTIN type intel_sub_group_block_read##suffix(const space type *p)    \
    {                                                                       \
        return p[LANE];                                                     \
    }                                                                       \
    BUILTIN void intel_sub_group_block_write##suffix(space type *p, type x) \
    {                                                                       \
        p[LANE] = x;                                                        \
    }

#define BLOCK(n, space, type, suffix)                                             \
    BUILTIN type##n intel_sub_group_block_read##suffix##n(const space type *p)    \
    {                                                                             \
        type##n x = 0;                                                            \
        _Pragma("unroll") for (uint i = 0; i < n; i++)                            \
            x[i] = p[i * SIZE + LANE];                                            \
        return x;                                                                 \
    }                                                                             \
    BUILTIN void intel_sub_group_block_write##suffix##n(space type *p, type##n x) \
    {                                                                             \
        _Pragma("unroll") for (uint i = 0; i < n; i++)                            \
            p[i * SIZE + LANE] = x[i];                                            \
    }

#define BLOCKS_IN(space, type, suffix) \
    BLOCK_OF_1(space, type, suffix) EACH_VECTOR(BLOCK, space, type, suffix)
#define BLOCKS(type, suffix) BLOCKS_IN(global, type, suffix) BLOCKS_IN(local, type, suffix)

BLOCKS(uint, )
BLOCKS(uchar, _uc)
BLOCKS(ushort, _us)
BLOCKS(uint, _ui)
BLOCKS(ulong, _ul)
