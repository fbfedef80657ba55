/*
 * An urgent client beside a flood. The flood is another process, which submits all its 1 ms kernels
 * at once, each as wide as the device. The urgent client sends each 50 us job as the last one ends.
 * If it is another tenant it pauses in between, since it would otherwise be busy and take turns.
 */
#include <stdlib.h>

#include "proto/base/util.h"
#include "tests/bench/fixture/bench.h"

#define MAX_SAMPLES 100000

/* So that the urgent client meets a flood that is under way. */
#define HEAD_START_US 3000

#define SHORTEST_PAUSE_US 1000
#define LONGEST_PAUSE_US 3000

/* With pauses, a flood must be this many times longer to give enough samples. */
#define PAUSED_FLOOD_FACTOR 5

/* The contenders, and the low bits of their variants. */
enum {
    TOGETHER,
    URGENT_ALONE,
    FLOOD_ALONE,
    ORDINARY_TOGETHER, /* the client is a tenant of the normal class */
    ROLE_MASK = 3,
    APART = 4, /* the client and the flood are two tenants */
};

enum {
    MEDIAN,
    P99,
    FLOOD_RATE,
};

static bool start_flood(struct contender_state *state, struct failure *failure)
{
    const struct bench *bench = state->bench;
    const uint32_t factor = state->contender->variant & APART ? PAUSED_FLOOD_FACTOR : 1;
    const struct order order = {.flood_jobs = factor * bench->sizes[SIZE_FLOOD_JOBS],
                                .length = bench->target->long_length};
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
    bool pauses = state->contender->variant & APART;
    size_t limit =
        flooded ? MAX_SAMPLES : bench->sizes[pauses ? SIZE_FLOOD_JOBS : SIZE_LATENCY_SAMPLES];
    double *samples = calloc(limit, sizeof *samples);
    if (!samples)
        return fail_no_memory(failure);
    size_t count = 0;
    bool right;
    do {
        if (pauses)
            usleep(SHORTEST_PAUSE_US + arc4random_uniform(LONGEST_PAUSE_US - SHORTEST_PAUSE_US));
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
    const int variant = state->contender->variant & ROLE_MASK;
    struct session_options options = {.spins = true, .urgent = true};
    if (state->contender->variant & APART)
        options.user = variant == ORDINARY_TOGETHER ? SECOND_USER : URGENT_USER;
    if (!target_check_length(state->bench->target, failure))
        return false;
    if (variant == FLOOD_ALONE)
        return start_flood(state, failure) && end_flood(state, turn, failure);
    if (!contender_session(state, options, failure))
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

const struct experiment experiment_urgent_tenant = {
    .name = "urgent_tenant",
    .measure = measure,
    .scope = SCOPE_TENANTS,
    .turn_limit_s = 8,
    .max_rounds = 3,
    .ends_daemon = true,
    .contenders =
        {
            [TOGETHER] = {.name = "xpud_together", .variant = APART | TOGETHER},
            [URGENT_ALONE] = {.name = "xpud_urgent_alone", .variant = APART | URGENT_ALONE},
            [FLOOD_ALONE] = {.name = "xpud_flood_alone", .variant = APART | FLOOD_ALONE},
            [ORDINARY_TOGETHER] = {.name = "xpud_ordinary", .variant = APART | ORDINARY_TOGETHER},
        },
    .rows =
        {
            {.name = "urgent_tenant_p99",
             .description = "a tenant of the urgent class runs a 50 us job every 1 to 3 ms, beside "
                            "another's flood of 1 ms kernels; against alone: the 99th percentile",
             .unit = UNIT_NS,
             .xpud = {TOGETHER, P99},
             .baseline = {URGENT_ALONE, P99},
             .on_gpu = {EXCESS_AT_MOST, 3 * NS_PER_MS}},
            {.name = "urgent_tenant_flood",
             .description = "the flood's kernels meanwhile, against the flood alone",
             .unit = UNIT_PER_S,
             .xpud = {TOGETHER, FLOOD_RATE},
             .baseline = {FLOOD_ALONE, FLOOD_RATE}},
            {.name = "ordinary_tenant_p99",
             .description = "as urgent_tenant_p99, for a tenant of the normal class",
             .unit = UNIT_NS,
             .xpud = {ORDINARY_TOGETHER, P99},
             .baseline = {URGENT_ALONE, P99}},
        },
};
