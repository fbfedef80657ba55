/* What timing costs a kernel of 1 ms, whose work-groups are either few and long or many and short.
 */
#include "proto/base/util.h"
#include "tests/bench/fixture/bench.h"

#define MANY_WAVES 64

/* A contender's variant is its number of waves. */
enum {
    XPUD,
    DIRECT,
    XPUD_LARGE_GRID,
    DIRECT_LARGE_GRID,
};

static bool measure(struct contender_state *state, struct turn *turn, struct failure *failure)
{
    const struct target *target = state->bench->target;
    uint32_t count = state->bench->sizes[SIZE_LONG_KERNELS];
    uint32_t waves = (uint32_t)state->contender->variant;
    uint32_t length = MAX(target->long_length / waves, 1);
    const struct session_options options = {.max_pending = count, .spins = true, .waves = waves};
    struct bench_session *session = contender_session(state, options, failure);
    /* The first kernel makes the device change contexts. */
    if (!session || !target_check_length(target, failure) ||
        !session_check(session, 1, length, failure))
        return false;
    uint64_t begun_ns = monotonic_ns();
    if (!session_check_many(session, count, length, failure))
        return false;
    turn->figures[0] = rate_since(count, begun_ns);
    return true;
}

const struct experiment experiment_long_kernels = {
    .name = "long_kernels",
    .measure = measure,
    .turn_limit_s = 6,
    .max_rounds = 5,
    .contenders =
        {
            [XPUD] = {.name = "xpud", .route = ROUTE_XPUD, .timing = TIMING_JOBS, .variant = 1},
            [DIRECT] = {.name = "direct_untimed",
                        .route = ROUTE_DIRECT,
                        .timing = TIMING_NONE,
                        .variant = 1},
            [XPUD_LARGE_GRID] = {.name = "xpud_large_grid",
                                 .route = ROUTE_XPUD,
                                 .timing = TIMING_JOBS,
                                 .variant = MANY_WAVES},
            [DIRECT_LARGE_GRID] = {.name = "direct_large_grid",
                                   .route = ROUTE_DIRECT,
                                   .timing = TIMING_NONE,
                                   .variant = MANY_WAVES},
        },
    .rows =
        {
            {.name = "long_kernel",
             .description = "{long_kernels} kernels of 1 ms back to back, each timed and as wide "
                            "as the device; against the same code launched directly, untimed",
             .unit = UNIT_PER_S,
             .xpud = {XPUD, 0},
             .baseline = {DIRECT, 0},
             .on_gpu = {RATIO_AT_LEAST, 0.99}},
            {.name = "long_kernel_large_grid",
             .description = "the same work in 64 times as many work-groups",
             .unit = UNIT_PER_S,
             .xpud = {XPUD_LARGE_GRID, 0},
             .baseline = {DIRECT_LARGE_GRID, 0},
             .on_gpu = {RATIO_AT_LEAST, 0.99}},
        },
};
