/* Kernels for test_groups.c. */
#include "groups.h"

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define SUB_GROUPS_OF(size) __attribute__((intel_reqd_sub_group_size(size)))

static global int *own_row(global int *rows)
{
    size_t items = get_local_size(0) * get_local_size(1) * get_local_size(2);
    return rows + (get_group_id(0) * items + get_local_linear_id()) * COLUMNS;
}

/* Values are multiples of a unit, so that both words of a 64-bit type matter. */
#define TYPE(type, unit, lowest, highest)                           \
    static type from_int_##type(int x)                              \
    {                                                               \
        return (type)x * (type)(unit);                              \
    }                                                               \
    static __attribute__((overloadable)) int to_int(type x)         \
    {                                                               \
        if (x == (type)(highest) || (x == (type)(lowest) && x < 0)) \
            return x > 0 ? HIGHEST : LOWEST;                        \
        int units = x / (type)(unit);                               \
        return from_int_##type(units) == x ? units : DAMAGED;       \
    }

TYPE(char, 1, CHAR_MIN, CHAR_MAX)
TYPE(short, 3, SHRT_MIN, SHRT_MAX)
TYPE(int, 65537, INT_MIN, INT_MAX)
TYPE(long, 0x100000001, LONG_MIN, LONG_MAX)
TYPE(half, 0.25, -INFINITY, INFINITY)
TYPE(float, 0.125, -INFINITY, INFINITY)
TYPE(double, 1 + 0x1p-40, -INFINITY, INFINITY)

#define THREE(prefix, extent)                                                  \
    row[COLLECTIVES + extent * OPERATIONS + ADD] = to_int(prefix##add(x));     \
    row[COLLECTIVES + extent * OPERATIONS + MINIMUM] = to_int(prefix##min(x)); \
    row[COLLECTIVES + extent * OPERATIONS + MAXIMUM] = to_int(prefix##max(x))

#define NINE(group)                            \
    THREE(group##_reduce_, REDUCE);            \
    THREE(group##_scan_inclusive_, INCLUSIVE); \
    THREE(group##_scan_exclusive_, EXCLUSIVE)

#define SUB_GROUP(type, size)                                                   \
    kernel SUB_GROUPS_OF(size) void sub_group_##type##_##size(global int *rows) \
    {                                                                           \
        global int *row = own_row(rows);                                        \
        type x = from_int_##type(row[INPUT]);                                   \
        uint lane = get_sub_group_local_id(), lanes = get_sub_group_size();     \
        row[SUB_GROUP_ID] = get_sub_group_id();                                 \
        row[LANE] = lane;                                                       \
        row[SUB_GROUP_SIZE] = lanes;                                            \
        row[MAX_SUB_GROUP_SIZE] = get_max_sub_group_size();                     \
        row[SUB_GROUP_COUNT] = get_num_sub_groups();                            \
        row[BROADCAST] = to_int(sub_group_broadcast(x, lanes / 2));             \
        row[ANY] = sub_group_any(row[INPUT] == 3) != 0;                         \
        row[ALL] = sub_group_all(row[INPUT] != -3) != 0;                        \
        row[SHUFFLE] = to_int(sub_group_shuffle(x, (lane * 3 + 1) % lanes));    \
        row[SHUFFLE_XOR] = to_int(sub_group_shuffle_xor(x, 5));                 \
        row[SHUFFLE_UP] = to_int(sub_group_shuffle_up(x, 2));                   \
        row[SHUFFLE_DOWN] = to_int(sub_group_shuffle_down(x, 3));               \
        int4 own = (int4)(0, 0, 0, row[INPUT]);                                 \
        row[INTEL_UP] = intel_sub_group_shuffle_up(own + 10, own, 2).w;         \
        row[INTEL_DOWN] = intel_sub_group_shuffle_down(own, own + 10, 3).w;     \
        NINE(sub_group);                                                        \
    }

SUB_GROUP(char, 8)
SUB_GROUP(short, 16)
SUB_GROUP(int, 32)
SUB_GROUP(long, 8)
SUB_GROUP(half, 8)
SUB_GROUP(float, 16)
SUB_GROUP(double, 8)

#define WORK_GROUP(type, size)                                                        \
    kernel SUB_GROUPS_OF(size) void work_group_##type##_##size(global int *rows)      \
    {                                                                                 \
        global int *row = own_row(rows);                                              \
        type x = from_int_##type(row[INPUT]);                                         \
        row[BROADCAST] = to_int(work_group_broadcast(                                 \
            x, get_local_size(0) / 2, get_local_size(1) - 1, get_local_size(2) - 1)); \
        row[ANY] = work_group_any(row[INPUT] == 3) != 0;                              \
        row[ALL] = work_group_all(row[INPUT] != -3) != 0;                             \
        NINE(work_group);                                                             \
    }

WORK_GROUP(int, 32)
WORK_GROUP(half, 8)
WORK_GROUP(double, 8)

/* One sub-group returns, one shuffles alone, and the others loop as often as their number says. */
#define DIVERGE(size)                                                      \
    kernel SUB_GROUPS_OF(size) void diverge_##size(global int *values)     \
    {                                                                      \
        uint number = get_sub_group_id(), lane = get_sub_group_local_id(); \
        int x = values[get_global_id(0)];                                  \
        if (number == 1)                                                   \
            return;                                                        \
        if (number == 0)                                                   \
            x = sub_group_shuffle(x, size - 1 - lane);                     \
        for (uint i = 0; i < number; i++)                                  \
            x = sub_group_reduce_add(x) % 1000 + lane;                     \
        values[get_global_id(0)] = x;                                      \
    }

DIVERGE(8)
DIVERGE(16)
DIVERGE(32)

#ifdef cl_khr_subgroup_non_uniform_arithmetic
/* Only the lanes that are multiples of 3, but not the first, take part. */
kernel SUB_GROUPS_OF(16) void some_lanes(global int8 *results)
{
    int lane = get_sub_group_local_id();
    if (lane % 3 || lane == 0)
        return;
    uint4 ballot = sub_group_ballot(lane > 6);
    results[get_global_id(0)] = (int8)(
        sub_group_elect(), sub_group_broadcast_first(lane), ballot.x,
        sub_group_ballot_exclusive_scan(ballot), sub_group_non_uniform_all(lane > 2),
        sub_group_non_uniform_reduce_xor(lane), sub_group_non_uniform_scan_inclusive_mul(lane),
        sub_group_clustered_reduce_add(lane, 8));
}

kernel SUB_GROUPS_OF(8) void both_branches(global uint *results)
{
    uint lane = get_sub_group_local_id();
    if (lane % 2)
        results[lane] = sub_group_ballot(1).x;
    else
        results[lane] = sub_group_ballot(1).x << 8;
}
#endif
