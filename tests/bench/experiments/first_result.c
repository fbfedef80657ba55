/*
 * How long a new process waits for its first result. Both sides load compiled kernels from a file,
 * allocate pinned memory, open a queue, run a kernel and compare what it wrote. xpud connects to a
 * warm worker that has no other client; the baseline starts the driver and creates a context, on a
 * device that the worker keeps awake, or joins a warm MPS server. No teardown counts.
 */
#include "tests/bench/experiments/first_result.h"

#include "proto/base/util.h"
#include "tests/bench/fixture/bench.h"

enum {
    XPUD,
    DIRECT,
    MPS,
    XPUD_OPENCL,
    PEER_OPENCL,
};

bool first_result_measure(struct contender_state *state, struct turn *turn, struct failure *failure)
{
    const struct client_setup setup = contender_client_setup(state);
    struct client_answer answer;
    uint64_t exec_ns = monotonic_ns();
    if (!client_group_add(&state->group, &setup, failure) ||
        !client_group_get_answer(&state->group, 0, &answer, failure))
        return false;
    turn->figures[FROM_FIRST_CALL] = (double)(answer.ended_ns - answer.begun_ns);
    turn->figures[FROM_EXEC] = (double)(answer.ended_ns - exec_ns);
    return (!setup.under_mps || mps_check_serving(&setup.target, failure)) &&
           client_group_end(&state->group, failure);
}

const struct experiment experiment_first_result = {
    .name = "first_result",
    .measure = first_result_measure,
    .turn_limit_s = 8,
    .max_rounds = 7,
    .contenders =
        {
            [XPUD] = {.name = "xpud", .route = ROUTE_XPUD, .timing = TIMING_JOBS},
            [DIRECT] = {.name = "direct_untimed", .route = ROUTE_DIRECT, .timing = TIMING_NONE},
            [MPS] = {.name = "mps_untimed",
                     .route = ROUTE_MPS,
                     .timing = TIMING_NONE,
                     .scope = SCOPE_CUDA},
            [XPUD_OPENCL] = {.name = "xpud_opencl",
                             .route = ROUTE_XPUD,
                             .api = API_OPENCL,
                             .timing = TIMING_NONE},
            [PEER_OPENCL] = {.name = "peer_opencl",
                             .route = ROUTE_DIRECT,
                             .api = API_OPENCL,
                             .timing = TIMING_NONE},
        },
    .rows =
        {
            {.name = "first_result",
             .description =
                 "in a new process: connect (direct: start the driver and create a context), load "
                 "compiled kernels, allocate, open a queue, launch, wait, compare",
             .unit = UNIT_NS,
             .xpud = {XPUD, FROM_FIRST_CALL},
             .baseline = {DIRECT, FROM_FIRST_CALL},
             .on_gpu = {SPEED_UP_AT_LEAST, 250}},
            {.name = "first_result_mps",
             .description = "the same, against a process under a warm MPS server",
             .unit = UNIT_NS,
             .xpud = {XPUD, FROM_FIRST_CALL},
             .baseline = {MPS, FROM_FIRST_CALL},
             .on_gpu = {SPEED_UP_AT_LEAST, 40}},
            {.name = "first_result_from_exec",
             .description = "as first_result, with the start of the process and dynamic linking",
             .unit = UNIT_NS,
             .xpud = {XPUD, FROM_EXEC},
             .baseline = {DIRECT, FROM_EXEC}},
            {.name = "first_result_opencl",
             .description =
                 "in a new process: load the OpenCL platform, create a context and a queue, "
                 "build a source that is in the platform's cache, launch, read, compare; "
                 "against NVIDIA's OpenCL or PoCL",
             .unit = UNIT_NS,
             .xpud = {XPUD_OPENCL, FROM_FIRST_CALL},
             .baseline = {PEER_OPENCL, FROM_FIRST_CALL},
             .on_gpu = {SPEED_UP_AT_LEAST, 30}},
        },
};
