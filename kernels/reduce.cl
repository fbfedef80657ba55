/*
 * Sum, minimum and maximum. The input is cut into `parts` slices, and one work-group reduces each.
 * Groups never meet, so there are no atomics, no output to prepare, and no run-to-run differences.
 *
 * Slices past the number of groups go to single work-items, which need no barrier. The helpers are
 * not inlined, so that the many kernels stay quick to compile.
 *
 * Of 0 and -0, the minimum and the maximum may be either.
 */
#include "grid.h"

#define REDUCE_MAX_LANES 1024 /* work-items past this many in a group stay idle */
#define REDUCE_LOADS 8        /* that each lane has in flight */
#define REDUCE_RUN 2048       /* values that a lane sums apart, so that long sums stay precise */

#define NOT_INLINED __attribute__((noinline))
#define UNROLLED _Pragma("unroll")
#define NOT_UNROLLED _Pragma("unroll 1")

/* Elements from `at`, and before `end`. */
struct slice {
    ulong at;
    ulong end;
};

static NOT_INLINED struct slice slice_of(ulong n, ulong parts, ulong part)
{
    if (part >= parts)
        return (struct slice){0, 0};
    ulong length = divide_up(n, parts);
    return (struct slice){part * length, min((part + 1) * length, n)};
}

#define ADD(a, b) ((a) + (b))
#define WRAPPING_ADD(a, b) ((ulong)(a) + (ulong)(b))
#define MIN_OR_NAN(a, b) ((a) < (b) || isnan(a) ? (a) : (b))
#define MAX_OR_NAN(a, b) ((a) > (b) || isnan(a) ? (a) : (b))

#define REDUCTION(name, element, result, combine, identity)                                        \
    static NOT_INLINED result name##_lane(global const element *x, ulong at, ulong end, uint step) \
    {                                                                                              \
        result total = identity;                                                                   \
        while (at < end) {                                                                         \
            ulong run_end = min(at + REDUCE_RUN * step, end);                                      \
            result run = identity;                                                                 \
            for (; at + (REDUCE_LOADS - 1) * step < run_end; at += REDUCE_LOADS * step) {          \
                result some = x[at];                                                               \
                UNROLLED for (uint i = 1; i < REDUCE_LOADS; i++)                                   \
                    some = combine(some, (result)x[at + i * step]);                                \
                run = combine(run, some);                                                          \
            }                                                                                      \
            NOT_UNROLLED for (; at < run_end; at += step)                                          \
                run = combine(run, (result)x[at]);                                                 \
            total = combine(total, run);                                                           \
        }                                                                                          \
        return total;                                                                              \
    }                                                                                              \
                                                                                                   \
    static NOT_INLINED result name##_group(local const result *totals, uint lanes)                 \
    {                                                                                              \
        result total = identity;                                                                   \
        for (uint lane = 0; lane < lanes; lane++)                                                  \
            total = combine(total, totals[lane]);                                                  \
        return total;                                                                              \
    }                                                                                              \
                                                                                                   \
    kernel void name(global result *out, global const element *x, ulong n, ulong parts)            \
    {                                                                                              \
        local result totals[REDUCE_MAX_LANES];                                                     \
        uint lane = get_local_id(0);                                                               \
        uint lanes = min((uint)get_local_size(0), (uint)REDUCE_MAX_LANES);                         \
        struct slice own = slice_of(n, parts, get_group_id(0));                                    \
        if (lane < lanes)                                                                          \
            totals[lane] = name##_lane(x, own.at + lane, own.end, lanes);                          \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        if (lane == 0 && get_group_id(0) < parts)                                                  \
            out[get_group_id(0)] = name##_group(totals, lanes);                                    \
                                                                                                   \
        ulong part = get_num_groups(0) + get_global_id(0);                                         \
        for (; part < parts; part += get_global_size(0)) {                                         \
            struct slice extra = slice_of(n, parts, part);                                         \
            out[part] = name##_lane(x, extra.at, extra.end, 1);                                    \
        }                                                                                          \
    }

REDUCTION(sum_f32, float, float, ADD, 0)
REDUCTION(sum_f64, double, double, ADD, 0)
REDUCTION(sum_i32, int, long, WRAPPING_ADD, 0)
REDUCTION(sum_u32, uint, ulong, ADD, 0)
REDUCTION(sum_i64, long, long, WRAPPING_ADD, 0)
REDUCTION(sum_u64, ulong, ulong, ADD, 0)

REDUCTION(min_f32, float, float, MIN_OR_NAN, INFINITY)
REDUCTION(min_f64, double, double, MIN_OR_NAN, INFINITY)
REDUCTION(min_i32, int, int, min, INT_MAX)
REDUCTION(min_u32, uint, uint, min, UINT_MAX)
REDUCTION(min_i64, long, long, min, LONG_MAX)
REDUCTION(min_u64, ulong, ulong, min, ULONG_MAX)

REDUCTION(max_f32, float, float, MAX_OR_NAN, -INFINITY)
REDUCTION(max_f64, double, double, MAX_OR_NAN, -INFINITY)
REDUCTION(max_i32, int, int, max, INT_MIN)
REDUCTION(max_u32, uint, uint, max, 0)
REDUCTION(max_i64, long, long, max, LONG_MIN)
REDUCTION(max_u64, ulong, ulong, max, 0)
