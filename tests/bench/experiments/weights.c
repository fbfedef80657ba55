/*
 * Two busy tenants with weights of 3 and 1. One runs 50 us jobs and the other 5 ms jobs, each as
 * wide as the device, from two processes. Each tenant first runs alone, which gives how many short
 * jobs a long one is worth.
 */
#include "proto/base/util.h"
#include "tests/bench/fixture/bench.h"

#define PROCESSES_PER_TENANT 2
#define SHORT_JOBS_PER_MS 20
#define LONG_JOB_FACTOR 100

/* From the order to the window: long enough for the turns to settle. */
#define LEAD_NS (50 * NS_PER_MS)

/* The tenants, in the order of their processes. As a contender: the one whose jobs are long. */
enum {
    HEAVY,
    LIGHT,
    TENANT_COUNT,
};

/* The figures are each tenant's work together, and then these. */
enum {
    TOTAL = TENANT_COUNT,
    ALONE,
};

static bool gather(struct contender_state *state, struct failure *failure)
{
    struct client_setup light = contender_client_setup(state);
    light.options.spins = true;
    light.options.waves = 1;
    struct client_setup heavy = light;
    heavy.options.user = HEAVY_USER;
    return client_group_grow(&state->group, &heavy, PROCESSES_PER_TENANT, failure) &&
           client_group_grow(&state->group, &light, PROCESSES_PER_TENANT, failure);
}

/* Runs the tenants from `first` to `last` together, and adds each one's jobs a second to `rates`.
 */
static bool run(struct contender_state *state, size_t first, size_t last, enum size window,
                double rates[TENANT_COUNT], struct failure *failure)
{
    const struct bench *bench = state->bench;
    const uint32_t short_length = MAX(bench->target->long_length / SHORT_JOBS_PER_MS, 1);
    const size_t end = (last + 1) * PROCESSES_PER_TENANT;
    struct order order = {.from_ns = monotonic_ns() + (bench->quick ? 0 : LEAD_NS),
                          .least_jobs = 2};
    order.until_ns = order.from_ns + bench->sizes[window] * NS_PER_MS;
    for (size_t i = first * PROCESSES_PER_TENANT; i < end; i++) {
        bool is_long = i / PROCESSES_PER_TENANT == (size_t)state->contender->variant;
        order.length = short_length * (is_long ? LONG_JOB_FACTOR : 1);
        if (!client_group_order_one(&state->group, i, &order, failure))
            return false;
    }
    for (size_t i = first * PROCESSES_PER_TENANT; i < end; i++) {
        struct client_answer answer;
        if (!client_group_get_answer(&state->group, i, &answer, failure))
            return false;
        rates[i / PROCESSES_PER_TENANT] +=
            (double)((answer.jobs - 1) * NS_PER_S) / (double)(answer.ended_ns - answer.begun_ns);
    }
    return true;
}

static bool measure(struct contender_state *state, struct turn *turn, struct failure *failure)
{
    double alone[TENANT_COUNT] = {0};
    double together[TENANT_COUNT] = {0};
    if (!target_check_length(state->bench->target, failure) ||
        (state->group.count == 0 && !gather(state, failure)) ||
        !run(state, HEAVY, HEAVY, SIZE_WINDOW_MS, alone, failure) ||
        !run(state, LIGHT, LIGHT, SIZE_WINDOW_MS, alone, failure) ||
        !run(state, HEAVY, LIGHT, SIZE_WEIGHTS_MS, together, failure))
        return false;
    turn->figures[ALONE] = alone[state->contender->variant == HEAVY ? LIGHT : HEAVY];
    for (size_t i = 0; i < TENANT_COUNT; i++)
        turn->figures[i] = together[i] / alone[i] * turn->figures[ALONE];
    turn->figures[TOTAL] = turn->figures[HEAVY] + turn->figures[LIGHT];
    return true;
}

const struct experiment experiment_weights = {
    .name = "weights",
    .measure = measure,
    .scope = SCOPE_TENANTS,
    .turn_limit_s = 10,
    .max_rounds = 3,
    .ends_daemon = true,
    .contenders =
        {
            [HEAVY] = {.name = "xpud_heavy_long", .variant = HEAVY},
            [LIGHT] = {.name = "xpud_light_long", .variant = LIGHT},
        },
    .rows =
        {
            {.name = "weights",
             .description = "the work of a tenant of weight 3 with 50 us jobs, against one of "
                            "weight 1 with 5 ms jobs; all counted in short jobs",
             .unit = UNIT_PER_S,
             .xpud = {LIGHT, HEAVY},
             .baseline = {LIGHT, LIGHT},
             .on_gpu = {RATIO_ABOUT, 3},
             .on_cpu = {RATIO_ABOUT, 3}},
            {.name = "weights_total",
             .description = "their work together, against one alone",
             .unit = UNIT_PER_S,
             .xpud = {LIGHT, TOTAL},
             .baseline = {LIGHT, ALONE},
             .on_gpu = {RATIO_AT_LEAST, 0.95}},
            {.name = "weights_reversed",
             .description = "as weights, with the long jobs on the side of weight 3",
             .unit = UNIT_PER_S,
             .xpud = {HEAVY, HEAVY},
             .baseline = {HEAVY, LIGHT},
             .on_gpu = {RATIO_ABOUT, 3},
             .on_cpu = {RATIO_ABOUT, 3}},
            {.name = "weights_reversed_total",
             .description = "their work together, against one alone",
             .unit = UNIT_PER_S,
             .xpud = {HEAVY, TOTAL},
             .baseline = {HEAVY, ALONE},
             .on_gpu = {RATIO_AT_LEAST, 0.95}},
        },
};
