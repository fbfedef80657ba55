/* Reductions and scans over both kinds of group, and a work-group's votes and broadcasts. */
#include "library.h"

#define LANE get_sub_group_local_id()
#define SIZE __xpud_sub_group_size()

/* Each sub-group has one slot. */
#define SLOTS(type) ((local type *)__xpud_group_scratch())

#define OPERATION(type, operation, result)        \
    HELPER type apply_##operation(type x, type y) \
    {                                             \
        return result;                            \
    }

/* ---- Over a whole sub-group, in as many steps as its size has bits ---- */

#define OVER_SUB_GROUP(type, operation, identity)                                         \
    BUILTIN type sub_group_scan_inclusive_##operation(type x)                             \
    {                                                                                     \
        for (uint distance = 1; distance < SIZE; distance *= 2) {                         \
            type earlier = sub_group_shuffle_up(x, distance);                             \
            x = LANE >= distance ? apply_##operation(earlier, x) : x;                     \
        }                                                                                 \
        return x;                                                                         \
    }                                                                                     \
    BUILTIN type sub_group_scan_exclusive_##operation(type x)                             \
    {                                                                                     \
        type earlier = sub_group_shuffle_up(sub_group_scan_inclusive_##operation(x), 1u); \
        return LANE ? earlier : (type)(identity);                                         \
    }                                                                                     \
    BUILTIN type sub_group_reduce_##operation(type x)                                     \
    {                                                                                     \
        type inclusive = sub_group_scan_inclusive_##operation(x);                         \
        return sub_group_shuffle(inclusive, get_sub_group_size() - 1);                    \
    }

/* ---- Over the lanes that make the call, one after another ---- */

#define OVER_SOME(type, operation, name, lanes) \
    BUILTIN type name##operation(type x)        \
    {                                           \
        return fold_##operation(x, lanes);      \
    }

#define OVER_ACTIVE_LANES(type, operation, identity)                                    \
    HELPER type fold_##operation(type x, uint wanted)                                   \
    {                                                                                   \
        type result = identity;                                                         \
        for (uint left = __xpud_sub_group_ballot(1); left; left &= left - 1) {          \
            type next = apply_##operation(result, sub_group_shuffle(x, ctz(left)));     \
            result = wanted >> ctz(left) & 1 ? next : result;                           \
        }                                                                               \
        return result;                                                                  \
    }                                                                                   \
    OVER_SOME(type, operation, sub_group_non_uniform_reduce_, UINT_MAX)                 \
    OVER_SOME(type, operation, sub_group_non_uniform_scan_inclusive_, (2u << LANE) - 1) \
    OVER_SOME(type, operation, sub_group_non_uniform_scan_exclusive_, (1u << LANE) - 1) \
    BUILTIN type sub_group_clustered_reduce_##operation(type x, uint cluster)           \
    {                                                                                   \
        return fold_##operation(x, UINT_MAX >> (32 - cluster) << (LANE & -cluster));    \
    }

/* ---- Over a work-group ---- */

/*
 * `inclusive` is the scan within the caller's sub-group. This gives the reduction of the first
 * `count` sub-groups. The last barrier frees the slots for the next collective.
 */
#define OVER_WORK_GROUP(type, operation, identity)                                 \
    HELPER type first_sub_groups_##operation(type inclusive, uint count)           \
    {                                                                              \
        local type *slots = SLOTS(type);                                           \
        if (LANE == get_sub_group_size() - 1)                                      \
            slots[get_sub_group_id()] = inclusive;                                 \
        __xpud_barrier();                                                          \
        if (get_local_linear_id() == 0) {                                          \
            for (uint i = 1; i < get_num_sub_groups(); i++)                        \
                slots[i] = apply_##operation(slots[i - 1], slots[i]);              \
        }                                                                          \
        __xpud_barrier();                                                          \
        type result = count ? slots[count - 1] : (type)(identity);                 \
        __xpud_barrier();                                                          \
        return result;                                                             \
    }                                                                              \
    BUILTIN type work_group_reduce_##operation(type x)                             \
    {                                                                              \
        type inclusive = sub_group_scan_inclusive_##operation(x);                  \
        return first_sub_groups_##operation(inclusive, get_num_sub_groups());      \
    }                                                                              \
    BUILTIN type work_group_scan_inclusive_##operation(type x)                     \
    {                                                                              \
        type inclusive = sub_group_scan_inclusive_##operation(x);                  \
        type before = first_sub_groups_##operation(inclusive, get_sub_group_id()); \
        return apply_##operation(before, inclusive);                               \
    }                                                                              \
    BUILTIN type work_group_scan_exclusive_##operation(type x)                     \
    {                                                                              \
        type inclusive = sub_group_scan_inclusive_##operation(x);                  \
        type earlier = sub_group_shuffle_up(inclusive, 1u);                        \
        type before = first_sub_groups_##operation(inclusive, get_sub_group_id()); \
        return LANE ? apply_##operation(before, earlier) : before;                 \
    }

#define COLLECTIVES(type, operation, result, identity) \
    OPERATION(type, operation, result)                 \
    OVER_SUB_GROUP(type, operation, identity)          \
    OVER_ACTIVE_LANES(type, operation, identity)       \
    OVER_WORK_GROUP(type, operation, identity)

/* Integers are added and multiplied without a sign, so that a partial result may wrap. */
#define OF_INTEGERS(type, ...)                        \
    COLLECTIVES(type, add, (ulong)x + (ulong)y, 0)    \
    COLLECTIVES(type, mul, (ulong)x * (ulong)y, 1)    \
    COLLECTIVES(type, min, min(x, y), HIGHEST_##type) \
    COLLECTIVES(type, max, max(x, y), LOWEST_##type)  \
    COLLECTIVES(type, and, x & y, -1)                 \
    COLLECTIVES(type, or, x | y, 0)                   \
    COLLECTIVES(type, xor, x ^ y, 0)

#define OF_FLOATS(type, ...)                           \
    COLLECTIVES(type, add, x + y, 0)                   \
    COLLECTIVES(type, mul, x * y, 1)                   \
    COLLECTIVES(type, min, fmin(x, y), HIGHEST_##type) \
    COLLECTIVES(type, max, fmax(x, y), LOWEST_##type)

EACH_INTEGER(OF_INTEGERS)
EACH_FLOAT(OF_FLOATS)

/* The translator of SPIR-V has longer names for the bitwise operations of a whole group. */
#define BITWISE(type, name, operation)             \
    BUILTIN type name##bitwise_##operation(type x) \
    {                                              \
        return name##operation(x);                 \
    }

#define BITWISE_IN(group, operation)                         \
    EACH_INTEGER(BITWISE, group##reduce_, operation)         \
    EACH_INTEGER(BITWISE, group##scan_inclusive_, operation) \
    EACH_INTEGER(BITWISE, group##scan_exclusive_, operation)

BITWISE_IN(sub_group_, and)
BITWISE_IN(sub_group_, or)
BITWISE_IN(sub_group_, xor)
BITWISE_IN(work_group_, and)
BITWISE_IN(work_group_, or)
BITWISE_IN(work_group_, xor)

/* ---- Conditions ---- */

#define LOGICAL(name, operation)                         \
    BUILTIN int name##logical_##operation(int condition) \
    {                                                    \
        return name##operation(condition != 0) & 1;      \
    }

#define LOGICAL_IN(group, operation)           \
    LOGICAL(group##reduce_, operation)         \
    LOGICAL(group##scan_inclusive_, operation) \
    LOGICAL(group##scan_exclusive_, operation)

#define OF_CONDITIONS(operation)                                                            \
    LOGICAL_IN(sub_group_, operation)                                                       \
    LOGICAL_IN(sub_group_non_uniform_, operation)                                           \
    LOGICAL_IN(work_group_, operation)                                                      \
    BUILTIN int sub_group_clustered_reduce_logical_##operation(int condition, uint cluster) \
    {                                                                                       \
        return sub_group_clustered_reduce_##operation(condition != 0, cluster) & 1;         \
    }

OF_CONDITIONS(and)
OF_CONDITIONS(or)
OF_CONDITIONS(xor)

BUILTIN int work_group_any(int condition)
{
    return first_sub_groups_or(sub_group_any(condition), get_num_sub_groups());
}

BUILTIN int work_group_all(int condition)
{
    return !work_group_any(!condition);
}

/* ---- Broadcasts ---- */

#define BROADCAST(n, type)                                                            \
    BUILTIN type##n work_group_broadcast(type##n value, size_t linear_id)             \
    {                                                                                 \
        if (get_local_linear_id() == linear_id)                                       \
            *SLOTS(unaligned_##type##n) = value;                                      \
        __xpud_barrier();                                                             \
        value = *SLOTS(unaligned_##type##n);                                          \
        __xpud_barrier();                                                             \
        return value;                                                                 \
    }                                                                                 \
    BUILTIN type##n work_group_broadcast(type##n value, size_t x, size_t y)           \
    {                                                                                 \
        return work_group_broadcast(value, y * get_local_size(0) + x);                \
    }                                                                                 \
    BUILTIN type##n work_group_broadcast(type##n value, size_t x, size_t y, size_t z) \
    {                                                                                 \
        return work_group_broadcast(value, x, z * get_local_size(1) + y);             \
    }

EACH_TYPE(IN_EACH_WIDTH, BROADCAST)
