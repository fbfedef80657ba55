/* What comes before the experiments, and runs as one of them: compiling, and finding things out. */
#include "proto/base/util.h"
#include "tests/bench/fixture/bench.h"

#define SHORT_JOB_NS (50 * NS_PER_US)

/*
 * The length of the spin that is timed to calibrate it: so long that a launch's cost is negligible.
 */
#define CALIBRATION_LENGTH 1000000
#define CALIBRATION_RUNS 5

static bool calibrate(struct bench_session *session, struct target *target, struct failure *failure)
{
    const struct bench_launch launch = {KERNEL_SPIN, session->result, 1, CALIBRATION_LENGTH};
    uint64_t least_ns = UINT64_MAX;
    for (int i = 0; i < CALIBRATION_RUNS; i++) {
        uint64_t device_ns;
        if (!session->side->launch(session, &launch, failure) ||
            !session->side->wait(session, &device_ns, failure))
            return false;
        least_ns = MIN(least_ns, device_ns);
    }
    if (least_ns == 0)
        return fail(failure, SYSTEM, "a loop of %d steps took no time", CALIBRATION_LENGTH);
    target->short_length = (uint32_t)MAX(CALIBRATION_LENGTH * SHORT_JOB_NS / least_ns, 1);
    return true;
}

/* Whether a second tenant can connect, which needs root and a daemon that has a sandbox. */
static bool admits_second_user(const struct target *target)
{
    struct failure ignored;
    xpud_connection *connection = NULL;
    bool admitted = geteuid() == 0 && target_connect(target, true, &connection, &ignored);
    xpud_disconnect(connection);
    return admitted;
}

static bool measure(struct contender_state *state, UNUSED struct turn *turn,
                    struct failure *failure)
{
    struct target *target = state->bench->target;
    if (state->contender->route == ROUTE_DIRECT)
        return state->bench->direct->prepare(target, failure);
    target->admits_second_user = admits_second_user(target);
    struct bench_session *session =
        contender_session(state, (struct session_options){.spins = true}, failure);
    return session && (target_is_cuda(target) || calibrate(session, target, failure));
}

const struct experiment experiment_set_up = {
    .name = "set_up",
    .measure = measure,
    .turn_limit_s = 20,
    .max_rounds = 1,
    .no_warm_up = true,
    .contenders = {{.name = "xpud", .route = ROUTE_XPUD, .timing = TIMING_JOBS},
                   {.name = "direct", .route = ROUTE_DIRECT, .timing = TIMING_NONE}},
};
