/*
 * Processes that share the device. Each runs 50 us jobs, one at a time, and checks every result.
 * All count over the same window, which opens once they are all at work.
 */
#include "proto/base/util.h"
#include "tests/bench/fixture/bench.h"

/* From the first order to the window: this much, and more for each process to be woken. */
#define LEAD_NS (20 * NS_PER_MS)
#define LEAD_PER_PROCESS_NS (400 * NS_PER_US)

enum {
    XPUD,
    TIME_SLICED,
    MPS,
    TWO_TENANTS,
};

enum {
    MANY = XPUD + 1,
};

enum variant {
    FEW_PROCESSES,
    MANY_PROCESSES,
    MOST_PROCESSES,
    SPLIT, /* the few, over two workers */
};

enum {
    TOTAL,
    MEAN,
    SLOWEST,
};

static const enum size process_counts[] = {
    [FEW_PROCESSES] = SIZE_FEW_PROCESSES,
    [MANY_PROCESSES] = SIZE_MANY_PROCESSES,
    [MOST_PROCESSES] = SIZE_MOST_PROCESSES,
    [SPLIT] = SIZE_FEW_PROCESSES,
};

static bool gather(struct contender_state *state, struct failure *failure)
{
    const struct bench *bench = state->bench;
    int variant = state->contender->variant;
    size_t count = bench->sizes[process_counts[variant]];
    struct client_setup setup = contender_client_setup(state);
    setup.options.spins = true;
    if (variant == MOST_PROCESSES && count < MAX_CLIENTS && bench->target->is_gpu && !bench->quick)
        state->note =
            "FEWER PROCESSES than intended, for want of open files; raise ulimit -Hn to 32000";
    if (variant == SPLIT) {
        /* Processes cannot share a worker that one of them has to itself. */
        bool as_user = bench->target->admits_second_user;
        struct client_setup other = setup;
        other.options.user = as_user ? SECOND_USER : 0;
        other.options.own_worker = !as_user;
        state->note = as_user ? "half of the processes are a second user's"
                              : "there is no second user, so one process has its own_worker";
        if (!client_group_grow(&state->group, &other, as_user ? count / 2 : 1, failure))
            return false;
    }
    return client_group_grow(&state->group, &setup, count - state->group.count, failure) &&
           (!setup.under_mps || mps_check_serving(bench->target, failure));
}

static bool measure(struct contender_state *state, struct turn *turn, struct failure *failure)
{
    struct client_group *group = &state->group;
    if (!target_check_length(state->bench->target, failure) ||
        (group->count == 0 && !gather(state, failure)))
        return false;
    uint64_t window_ns = state->bench->sizes[SIZE_WINDOW_MS] * NS_PER_MS;
    uint64_t lead_ns = state->bench->quick ? 0 : LEAD_NS + group->count * LEAD_PER_PROCESS_NS;
    struct order order = {.from_ns = monotonic_ns() + lead_ns,
                          .length = state->bench->target->short_length};
    order.until_ns = order.from_ns + window_ns;
    if (!client_group_send_order(group, &order, failure))
        return false;
    uint64_t total = 0;
    uint32_t fewest = UINT32_MAX;
    for (size_t i = 0; i < group->count; i++) {
        struct client_answer answer;
        if (!client_group_get_answer(group, i, &answer, failure))
            return false;
        turn->client_jobs[turn->client_count++] = answer.jobs;
        total += answer.jobs;
        fewest = MIN(fewest, answer.jobs);
    }
    double windows_per_s = (double)NS_PER_S / (double)window_ns;
    turn->figures[TOTAL] = (double)total * windows_per_s;
    turn->figures[MEAN] = turn->figures[TOTAL] / (double)group->count;
    turn->figures[SLOWEST] = fewest * windows_per_s;
    return true;
}

const struct experiment experiment_few_processes = {
    .name = "few_processes",
    .measure = measure,
    .turn_limit_s = 12,
    .contenders =
        {
            [XPUD] = {.name = "xpud",
                      .route = ROUTE_XPUD,
                      .timing = TIMING_JOBS,
                      .variant = FEW_PROCESSES},
            [TIME_SLICED] = {.name = "direct_untimed",
                             .route = ROUTE_DIRECT,
                             .timing = TIMING_NONE,
                             .variant = FEW_PROCESSES},
            [MPS] = {.name = "mps_untimed",
                     .route = ROUTE_MPS,
                     .timing = TIMING_NONE,
                     .variant = FEW_PROCESSES,
                     .scope = SCOPE_CUDA},
            [TWO_TENANTS] = {.name = "xpud_two_tenants",
                             .route = ROUTE_XPUD,
                             .timing = TIMING_JOBS,
                             .variant = SPLIT},
        },
    .rows =
        {
            {.name = "few_processes",
             .description = "50 us jobs of {few_processes} processes, one in flight each and each "
                            "timed; against untimed processes with a context each, which a GPU "
                            "time-slices",
             .unit = UNIT_PER_S,
             .xpud = {XPUD, TOTAL},
             .baseline = {TIME_SLICED, TOTAL},
             .on_gpu = {RATIO_AT_LEAST, 18},
             .on_cpu = {RATIO_AT_LEAST, 0.95}},
            {.name = "few_processes_mps",
             .description = "the same, against untimed processes under MPS",
             .unit = UNIT_PER_S,
             .xpud = {XPUD, TOTAL},
             .baseline = {MPS, TOTAL},
             .on_gpu = {RATIO_AT_LEAST, 0.97}},
            {.name = "two_tenants",
             .description = "the same processes split between two tenants, against one tenant",
             .unit = UNIT_PER_S,
             .xpud = {TWO_TENANTS, TOTAL},
             .baseline = {XPUD, TOTAL},
             .on_gpu = {RATIO_AT_LEAST, 0.42}},
        },
};

const struct experiment experiment_many_processes = {
    .name = "many_processes",
    .measure = measure,
    .turn_limit_s = 8,
    .ends_daemon = true,
    .contenders =
        {
            [XPUD] = {.name = "xpud_few",
                      .route = ROUTE_XPUD,
                      .timing = TIMING_JOBS,
                      .variant = FEW_PROCESSES},
            [MANY] = {.name = "xpud_many",
                      .route = ROUTE_XPUD,
                      .timing = TIMING_JOBS,
                      .variant = MANY_PROCESSES},
        },
    .rows =
        {
            {.name = "many_processes",
             .description = "50 us jobs of {many_processes} processes, one in flight each and each "
                            "timed; against xpud with {few_processes}",
             .unit = UNIT_PER_S,
             .xpud = {MANY, TOTAL},
             .baseline = {XPUD, TOTAL},
             .on_gpu = {RATIO_AT_LEAST, 0.95}},
            {.name = "many_processes_slowest",
             .description = "the slowest of those processes, against their mean",
             .unit = UNIT_PER_S,
             .xpud = {MANY, SLOWEST},
             .baseline = {MANY, MEAN},
             .on_gpu = {RATIO_AT_LEAST, 0.5}},
        },
};

/* Apart from many_processes, because the daemon's open files may not admit both groups. */
const struct experiment experiment_most_processes = {
    .name = "most_processes",
    .measure = measure,
    .turn_limit_s = 20,
    .max_rounds = 5,
    .ends_daemon = true,
    .contenders =
        {
            [XPUD] = {.name = "xpud_few",
                      .route = ROUTE_XPUD,
                      .timing = TIMING_JOBS,
                      .variant = FEW_PROCESSES},
            [MANY] = {.name = "xpud_most",
                      .route = ROUTE_XPUD,
                      .timing = TIMING_JOBS,
                      .variant = MOST_PROCESSES},
        },
    .rows =
        {
            {.name = "most_processes",
             .description = "as many_processes, with {most_processes} processes",
             .unit = UNIT_PER_S,
             .xpud = {MANY, TOTAL},
             .baseline = {XPUD, TOTAL},
             .on_gpu = {RATIO_AT_LEAST, 0.95}},
            {.name = "most_processes_slowest",
             .description = "the slowest of those processes, against their mean",
             .unit = UNIT_PER_S,
             .xpud = {MANY, SLOWEST},
             .baseline = {MANY, MEAN},
             .on_gpu = {RATIO_AT_LEAST, 0.5}},
        },
};
