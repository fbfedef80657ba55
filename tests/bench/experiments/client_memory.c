/*
 * What one more client takes of the device's memory, by the driver's count of what is free. Clients
 * stay until the end, so that none is given what an earlier one left in a pool.
 */
#include "tests/bench/fixture/bench.h"

#define BUFFER_BYTES 4096

enum {
    XPUD,
    DIRECT,
};

static bool measure(struct contender_state *state, struct turn *turn, struct failure *failure)
{
    const struct bench *bench = state->bench;
    const struct session_options observer = {.timing = TIMING_NONE};
    if (!state->session)
        state->session = session_open(bench->direct, bench->target, &observer, failure);
    struct client_setup setup = contender_client_setup(state);
    setup.device_bytes = BUFFER_BYTES;
    size_t count = setup.direct ? 1 : bench->sizes[SIZE_EXTRA_CLIENTS];
    uint64_t before;
    uint64_t after;
    if (!state->session || !bench->direct->free_bytes(state->session, &before, failure) ||
        !client_group_grow(&state->group, &setup, count, failure) ||
        !bench->direct->free_bytes(state->session, &after, failure))
        return false;
    turn->figures[0] = ((double)before - (double)after) / (double)count;
    return true;
}

const struct experiment experiment_client_memory = {
    .name = "client_memory",
    .measure = measure,
    .scope = SCOPE_CUDA,
    .turn_limit_s = 6,
    .max_rounds = 3,
    .new_daemon = true,
    .contenders =
        {
            [XPUD] = {.name = "xpud", .route = ROUTE_XPUD, .timing = TIMING_JOBS},
            [DIRECT] = {.name = "direct_untimed", .route = ROUTE_DIRECT, .timing = TIMING_NONE},
        },
    .rows =
        {
            {.name = "client_memory",
             .description =
                 "device memory for one more process that has run a kernel and holds its queue, "
                 "its module and a 4 KiB buffer; against one with its own context",
             .unit = UNIT_BYTES,
             .xpud = {XPUD, 0},
             .baseline = {DIRECT, 0},
             .on_gpu = {VALUE_AT_MOST, 4 << 20}},
        },
};
