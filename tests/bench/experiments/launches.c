/* What a tiny kernel costs: alone, and in a backlog. */
#include <stdlib.h>

#include "proto/base/util.h"
#include "tests/bench/fixture/bench.h"

/* Long enough for the device to change contexts and for sleeping threads to wake. */
#define WARM_UP_LAUNCHES 50

enum {
    XPUD,
    DIRECT,
    DIRECT_UNTIMED,
    XPUD_OPENCL,
    PEER_OPENCL,
    XPUD_LEVEL_ZERO,
};

enum {
    MEDIAN,
    P99,
};

static bool launch_and_wait(struct bench_session *session, struct failure *failure)
{
    static const struct bench_launch empty = {.kernel = KERNEL_EMPTY};
    return session->side->launch(session, &empty, failure) && session_wait(session, failure);
}

static struct bench_session *warm_up(struct contender_state *state, struct failure *failure)
{
    struct bench_session *session = contender_session(state, (struct session_options){0}, failure);
    for (int i = 0; session && i < WARM_UP_LAUNCHES; i++) {
        if (!launch_and_wait(session, failure))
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
    struct bench_session *session = warm_up(state, failure);
    bool ran = session != NULL;
    for (size_t i = 0; ran && i < count; i++) {
        uint64_t begun_ns = monotonic_ns();
        ran = launch_and_wait(session, failure);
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
    struct client_group *group = &state->group;
    struct client_setup setup = contender_client_setup(state);
    setup.options.adds = true;
    setup.options.max_pending = state->bench->sizes[SIZE_BACKLOG_LAUNCHES];
    const struct order order = {.backlogs = state->bench->sizes[SIZE_BACKLOGS]};
    struct client_answer answer;
    if ((group->count == 0 && !client_group_grow(group, &setup, 1, failure)) ||
        !client_group_send_order(group, &order, failure) ||
        !client_group_get_answer(group, 0, &answer, failure))
        return false;
    turn->figures[0] = (double)(answer.jobs * NS_PER_S) / (double)answer.backlogs_ns;
    return true;
}

const struct experiment experiment_launch_and_wait = {
    .name = "launch_and_wait",
    .measure = measure_launch_and_wait,
    .turn_limit_s = 4,
    .contenders =
        {
            [XPUD] = {.name = "xpud", .route = ROUTE_XPUD, .timing = TIMING_JOBS},
            [DIRECT] = {.name = "direct", .route = ROUTE_DIRECT, .timing = TIMING_JOBS},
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
             .on_gpu = {RATIO_AT_MOST, 0.95},
             .on_cpu = {RATIO_AT_MOST, 1.3}},
            {.name = "launch_and_wait_p99",
             .description = "the same: the 99th percentile",
             .unit = UNIT_NS,
             .xpud = {XPUD, P99},
             .baseline = {DIRECT, P99},
             .on_gpu = {RATIO_AT_MOST, 1.5}},
            {.name = "launch_and_wait_vs_untimed",
             .description = "as launch_and_wait, against a direct launch that measures nothing",
             .unit = UNIT_NS,
             .xpud = {XPUD, MEDIAN},
             .baseline = {DIRECT_UNTIMED, MEDIAN},
             .on_gpu = {RATIO_AT_MOST, 1.1}},
        },
};

const struct experiment experiment_back_to_back = {
    .name = "back_to_back",
    .measure = measure_back_to_back,
    .turn_limit_s = 10,
    .contenders =
        {
            [XPUD] = {.name = "xpud", .route = ROUTE_XPUD, .timing = TIMING_JOBS},
            [DIRECT] = {.name = "direct", .route = ROUTE_DIRECT, .timing = TIMING_JOBS},
            [DIRECT_UNTIMED] = {.name = "direct_untimed",
                                .route = ROUTE_DIRECT,
                                .timing = TIMING_NONE},
            [XPUD_OPENCL] = {.name = "xpud_opencl",
                             .route = ROUTE_XPUD,
                             .api = API_OPENCL,
                             .timing = TIMING_NONE},
            [PEER_OPENCL] = {.name = "peer_opencl",
                             .route = ROUTE_DIRECT,
                             .api = API_OPENCL,
                             .timing = TIMING_NONE},
            [XPUD_LEVEL_ZERO] = {.name = "xpud_level_zero",
                                 .route = ROUTE_XPUD,
                                 .api = API_LEVEL_ZERO,
                                 .timing = TIMING_NONE},
        },
    .rows =
        {
            {.name = "back_to_back",
             .description = "launch {backlog_launches} kernels that each add another number to a "
                            "sum, wait, read the duration of each; on CUDA the baseline puts two "
                            "events around each",
             .unit = UNIT_PER_S,
             .xpud = {XPUD, 0},
             .baseline = {DIRECT, 0},
             .on_gpu = {RATIO_AT_LEAST, 2.5}},
            {.name = "back_to_back_vs_untimed",
             .description = "the same, against direct launches that measure nothing",
             .unit = UNIT_PER_S,
             .xpud = {XPUD, 0},
             .baseline = {DIRECT_UNTIMED, 0}},
            {.name = "back_to_back_opencl",
             .description = "the same launches through our OpenCL platform, which times each for "
                            "the history; against NVIDIA's OpenCL or PoCL, untimed",
             .unit = UNIT_PER_S,
             .xpud = {XPUD_OPENCL, 0},
             .baseline = {PEER_OPENCL, 0},
             .on_gpu = {RATIO_AT_LEAST, 1.5}},
            {.name = "back_to_back_level_zero",
             .description = "the same on an in-order immediate list of our Level Zero driver, "
                            "which also times each; against direct launches that measure nothing",
             .unit = UNIT_PER_S,
             .xpud = {XPUD_LEVEL_ZERO, 0},
             .baseline = {DIRECT_UNTIMED, 0},
             .on_gpu = {RATIO_AT_LEAST, 1.5}},
        },
};
