/* What an empty kernel costs: alone, and in a backlog. */
#include <stdlib.h>

#include "proto/base/util.h"
#include "tests/bench/fixture/bench.h"

/* Long enough for the device to change contexts and for sleeping threads to wake. */
#define WARM_UP_LAUNCHES 50

enum {
    XPUD,
    DIRECT,
    XPUD_UNTIMED,
    DIRECT_UNTIMED,
    DIRECT_ONE_EVENT,
};

enum {
    MEDIAN,
    P99,
};

/* An empty kernel's only result is its duration. */
static bool run_launches(struct bench_session *session, size_t count, struct failure *failure)
{
    static const struct bench_launch empty = {.kernel = KERNEL_EMPTY};
    for (size_t i = 0; i < count; i++) {
        if (!session->side->launch(session, &empty, failure))
            return false;
    }
    uint64_t device_ns;
    if (!session->side->wait(session, &device_ns, failure))
        return false;
    return session->options.timing == TIMING_NONE || count == 1 || device_ns > 0 ||
           fail(failure, SYSTEM, "%zu launches took no time on the device", count);
}

static struct bench_session *warm_up(struct contender_state *state, uint32_t max_pending,
                                     struct failure *failure)
{
    struct bench_session *session =
        contender_session(state, (struct session_options){.max_pending = max_pending}, failure);
    for (int i = 0; session && i < WARM_UP_LAUNCHES; i++) {
        if (!run_launches(session, 1, failure))
            return NULL;
    }
    return session;
}

static bool measure_launch_and_wait(struct contender_state *state, struct turn *turn,
                                    struct failure *failure)
{
    size_t count = state->bench->sizes[SIZE_LATENCY_SAMPLES];
    double *samples = calloc(count, sizeof *samples);
    if (!samples)
        return fail_no_memory(failure);
    struct bench_session *session = warm_up(state, 1, failure);
    bool ran = session != NULL;
    for (size_t i = 0; ran && i < count; i++) {
        uint64_t begun_ns = monotonic_ns();
        ran = run_launches(session, 1, failure);
        samples[i] = (double)(monotonic_ns() - begun_ns);
    }
    turn->figures[MEDIAN] = quantile(samples, count, 0.5);
    turn->figures[P99] = quantile(samples, count, 0.99);
    free(samples);
    return ran && session_check(session, (uint32_t)monotonic_ns(), 0, failure);
}

static bool measure_back_to_back(struct contender_state *state, struct turn *turn,
                                 struct failure *failure)
{
    uint32_t count = state->bench->sizes[SIZE_BACKLOG_LAUNCHES];
    uint32_t backlogs = state->bench->sizes[SIZE_BACKLOGS];
    struct bench_session *session = warm_up(state, count, failure);
    if (!session)
        return false;
    uint64_t begun_ns = monotonic_ns();
    for (uint32_t i = 0; i < backlogs; i++) {
        if (!run_launches(session, count, failure))
            return false;
    }
    turn->figures[0] = rate_since((double)backlogs * count, begun_ns);
    return session_check(session, (uint32_t)monotonic_ns(), 0, failure);
}

const struct experiment experiment_launch_and_wait = {
    .name = "launch_and_wait",
    .measure = measure_launch_and_wait,
    .turn_limit_s = 4,
    .contenders =
        {
            [XPUD] = {.name = "xpud", .route = ROUTE_XPUD, .timing = TIMING_JOBS},
            [DIRECT] = {.name = "direct", .route = ROUTE_DIRECT, .timing = TIMING_JOBS},
            [XPUD_UNTIMED] = {.name = "xpud_untimed", .route = ROUTE_XPUD, .timing = TIMING_NONE},
            [DIRECT_UNTIMED] = {.name = "direct_untimed",
                                .route = ROUTE_DIRECT,
                                .timing = TIMING_NONE},
        },
    .rows =
        {
            {.name = "launch_and_wait",
             .description = "launch an empty kernel, wait, read its duration: the median",
             .unit = UNIT_NS,
             .xpud = {XPUD, MEDIAN},
             .baseline = {DIRECT, MEDIAN},
             .on_gpu = {RATIO_AT_MOST, 1.15},
             .on_cpu = {RATIO_AT_MOST, 1.3}},
            {.name = "launch_and_wait_p99",
             .description = "the same: the 99th percentile",
             .unit = UNIT_NS,
             .xpud = {XPUD, P99},
             .baseline = {DIRECT, P99},
             .on_gpu = {RATIO_AT_MOST, 1.5}},
            {.name = "launch_and_wait_untimed",
             .description = "the median, when neither side measures a duration",
             .unit = UNIT_NS,
             .xpud = {XPUD_UNTIMED, MEDIAN},
             .baseline = {DIRECT_UNTIMED, MEDIAN},
             .on_gpu = {RATIO_AT_MOST, 1.15},
             .on_cpu = {RATIO_AT_MOST, 1.3}},
            {.name = "launch_and_wait_untimed_p99",
             .description = "the same: the 99th percentile",
             .unit = UNIT_NS,
             .xpud = {XPUD_UNTIMED, P99},
             .baseline = {DIRECT_UNTIMED, P99},
             .on_gpu = {RATIO_AT_MOST, 1.5}},
        },
};

const struct experiment experiment_back_to_back = {
    .name = "back_to_back",
    .measure = measure_back_to_back,
    .turn_limit_s = 4,
    .contenders =
        {
            [XPUD] = {.name = "xpud", .route = ROUTE_XPUD, .timing = TIMING_JOBS},
            [DIRECT] = {.name = "direct", .route = ROUTE_DIRECT, .timing = TIMING_JOBS},
            [DIRECT_ONE_EVENT] = {.name = "direct_one_event",
                                  .route = ROUTE_DIRECT,
                                  .timing = TIMING_NEIGHBOURS,
                                  .scope = SCOPE_CUDA},
        },
    .rows =
        {
            {.name = "back_to_back",
             .description = "launch a backlog of empty kernels, wait, read the duration of each; "
                            "on CUDA the baseline puts two events around each",
             .unit = UNIT_PER_S,
             .xpud = {XPUD, 0},
             .baseline = {DIRECT, 0},
             .on_gpu = {RATIO_AT_LEAST, 1}},
            {.name = "back_to_back_one_event",
             .description = "the same, against one event between neighbours",
             .unit = UNIT_PER_S,
             .xpud = {XPUD, 0},
             .baseline = {DIRECT_ONE_EVENT, 0},
             .on_gpu = {RATIO_AT_LEAST, 1}},
        },
};
