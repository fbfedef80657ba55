/*
 * An urgent client beside a flood. The flood is another process, which submits all its 1 ms kernels
 * at once, each as wide as the device. The urgent client sends each 50 us job as the last one ends.
 */
#include <stdlib.h>

#include "proto/base/util.h"
#include "tests/bench/fixture/bench.h"

#define MAX_SAMPLES 100000

/* So that the urgent client meets a flood that is under way. */
#define HEAD_START_US 3000

enum {
    TOGETHER,
    URGENT_ALONE,
    FLOOD_ALONE,
};

enum {
    MEDIAN,
    P99,
    FLOOD_RATE,
};

static bool start_flood(struct contender_state *state, struct failure *failure)
{
    const struct bench *bench = state->bench;
    const struct order order = {.flood_jobs = bench->sizes[SIZE_FLOOD_JOBS],
                                .flood_length = bench->target->long_length};
    struct client_setup setup = contender_client_setup(state);
    setup.options.spins = true;
    setup.options.waves = 1;
    setup.options.max_pending = order.flood_jobs;
    return (state->group.count > 0 || client_group_grow(&state->group, &setup, 1, failure)) &&
           client_group_send_order(&state->group, &order, failure);
}

static bool end_flood(struct contender_state *state, struct turn *turn, struct failure *failure)
{
    struct client_answer answer;
    if (!client_group_get_answer(&state->group, 0, &answer, failure))
        return false;
    turn->figures[FLOOD_RATE] =
        (double)(answer.jobs * NS_PER_S) / (double)(answer.ended_ns - answer.begun_ns);
    return true;
}

/* Until the flood ends, or for a fixed number of jobs if there is none. */
static bool run_urgent_jobs(struct contender_state *state, struct turn *turn,
                            struct failure *failure)
{
    const struct bench *bench = state->bench;
    bool flooded = state->group.count > 0;
    size_t limit = flooded ? MAX_SAMPLES : bench->sizes[SIZE_LATENCY_SAMPLES];
    double *samples = calloc(limit, sizeof *samples);
    if (!samples)
        return fail_no_memory(failure);
    size_t count = 0;
    bool right;
    do {
        uint64_t begun_ns = monotonic_ns();
        right =
            session_check(state->session, (uint32_t)begun_ns, bench->target->short_length, failure);
        samples[count++] = (double)(monotonic_ns() - begun_ns);
    } while (right && count < limit && !(flooded && client_group_has_answer(&state->group, 0)));
    turn->figures[MEDIAN] = quantile(samples, count, 0.5);
    turn->figures[P99] = quantile(samples, count, 0.99);
    turn->client_count = 1;
    turn->client_jobs[0] = (uint32_t)count;
    free(samples);
    return right;
}

static bool measure(struct contender_state *state, struct turn *turn, struct failure *failure)
{
    int variant = state->contender->variant;
    if (!target_check_length(state->bench->target, failure))
        return false;
    if (variant == FLOOD_ALONE)
        return start_flood(state, failure) && end_flood(state, turn, failure);
    if (!contender_session(state, (struct session_options){.spins = true, .urgent = true}, failure))
        return false;
    if (variant == URGENT_ALONE)
        return run_urgent_jobs(state, turn, failure);
    if (!start_flood(state, failure))
        return false;
    usleep(HEAD_START_US);
    return run_urgent_jobs(state, turn, failure) && end_flood(state, turn, failure);
}

const struct experiment experiment_priority = {
    .name = "priority",
    .measure = measure,
    .turn_limit_s = 6,
    .contenders =
        {
            [TOGETHER] = {.name = "xpud_together",
                          .route = ROUTE_XPUD,
                          .timing = TIMING_JOBS,
                          .variant = TOGETHER},
            [URGENT_ALONE] = {.name = "xpud_urgent_alone",
                              .route = ROUTE_XPUD,
                              .timing = TIMING_JOBS,
                              .variant = URGENT_ALONE},
            [FLOOD_ALONE] = {.name = "xpud_flood_alone",
                             .route = ROUTE_XPUD,
                             .timing = TIMING_JOBS,
                             .variant = FLOOD_ALONE},
        },
    .rows =
        {
            {.name = "priority",
             .description = "launch a 50 us job of high priority and wait, beside a flood of 1 ms "
                            "kernels that fill the device; against the job alone: the median",
             .unit = UNIT_NS,
             .xpud = {TOGETHER, MEDIAN},
             .baseline = {URGENT_ALONE, MEDIAN}},
            {.name = "priority_p99",
             .description = "the same: the 99th percentile",
             .unit = UNIT_NS,
             .xpud = {TOGETHER, P99},
             .baseline = {URGENT_ALONE, P99},
             .on_gpu = {EXCESS_AT_MOST, 2 * NS_PER_MS}},
            {.name = "priority_flood",
             .description = "the flood's kernels meanwhile, against the flood alone",
             .unit = UNIT_PER_S,
             .xpud = {TOGETHER, FLOOD_RATE},
             .baseline = {FLOOD_ALONE, FLOOD_RATE},
             .on_gpu = {RATIO_AT_LEAST, 0.9}},
        },
};
