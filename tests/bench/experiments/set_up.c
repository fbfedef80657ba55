/* What comes before the experiments, and runs as one of them: compiling, and finding things out. */
#include <dlfcn.h>

#include "proto/base/util.h"
#include "tests/bench/fixture/bench.h"

#define SHORT_JOB_NS (50 * NS_PER_US)
#define LONG_JOB_NS NS_PER_MS

/*
 * The length of the spin that is timed to calibrate it: so long that a launch's cost is negligible.
 */
#define CALIBRATION_LENGTH 2000000
#define CALIBRATION_RUNS 5

/* Finds the length for which KERNEL_SPIN takes `wanted_ns`, by the host's clock. */
static bool calibrate(const struct target *target, uint32_t waves, uint64_t wanted_ns,
                      uint32_t *length, struct failure *failure)
{
    const struct session_options options = {.timing = TIMING_NONE, .spins = true, .waves = waves};
    struct bench_session *session = session_open(&side_xpud, target, &options, failure);
    bool right = session != NULL;
    uint64_t least_ns = UINT64_MAX;
    for (uint32_t i = 0; right && i < CALIBRATION_RUNS; i++) {
        uint64_t begun_ns = monotonic_ns();
        right = session_check(session, i, CALIBRATION_LENGTH, failure);
        uint64_t elapsed_ns = monotonic_ns() - begun_ns;
        least_ns = MIN(least_ns, elapsed_ns);
    }
    session_close(session);
    if (right)
        *length = (uint32_t)MAX(CALIBRATION_LENGTH * wanted_ns / least_ns, 1);
    return right;
}

/* Whether a second tenant can connect, which needs root and a daemon that has a sandbox. */
static bool admits_second_user(const struct target *target)
{
    struct failure ignored;
    xpud_connection *connection = NULL;
    bool admitted = geteuid() == 0 && target_connect(target, SECOND_USER, &connection, &ignored);
    xpud_disconnect(connection);
    return admitted;
}

static bool measure(struct contender_state *state, UNUSED struct turn *turn,
                    struct failure *failure)
{
    struct target *target = state->bench->target;
    if (state->contender->route == ROUTE_DIRECT) {
        target->lacks_opencl_peer = !dlopen(target->opencl_peer, RTLD_LAZY | RTLD_LOCAL);
        return state->bench->direct->prepare(target, failure);
    }
    target->admits_second_user = admits_second_user(target);
    return calibrate(target, 0, SHORT_JOB_NS, &target->short_length, failure) &&
           calibrate(target, 1, LONG_JOB_NS, &target->long_length, failure);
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
