/*
 * How long a fault keeps a neighbour from its work. Through xpud, one context writes through a null
 * pointer, and another then reads back what it had in device memory. A program on its own has to
 * start again, so the baseline is a new process's first result, which does not count refilling its
 * memory.
 */
#include "proto/base/util.h"
#include "tests/bench/experiments/first_result.h"
#include "tests/bench/fixture/bench.h"

#define MARK 0x5eed1234U

enum {
    XPUD,
    DIRECT,
};

enum {
    UNTIL_TOLD,
    UNTIL_WORKING,
};

static bool time_fault(struct bench_session *culprit, struct bench_session *neighbour, size_t size,
                       struct turn *turn, struct failure *failure)
{
    uint32_t seen[2] = {MARK};
    uint32_t *buffer = session_block(neighbour, 0, MEMORY_DEVICE, size, failure);
    if (!buffer ||
        !xpud_check(
            xpud_fill(session_xpud_queue(neighbour), buffer, seen, sizeof *seen, size, NULL),
            failure) ||
        !session_wait(neighbour, failure))
        return false;

    struct bench_launch launch = {KERNEL_SQUARE, NULL, 3, 0};
    uint64_t start_ns = monotonic_ns();
    if (!side_xpud.launch(culprit, &launch, failure))
        return false;
    if (xpud_queue_wait(session_xpud_queue(culprit), XPUD_FOREVER) != XPUD_ERROR_DEVICE_FAULT)
        return fail(failure, SYSTEM, "writing through a null pointer was no fault");
    turn->figures[UNTIL_TOLD] = (double)(monotonic_ns() - start_ns);
    launch.result = buffer;
    if (!side_xpud.launch(neighbour, &launch, failure) ||
        !session_copy(neighbour, seen, buffer, sizeof seen, failure))
        return false;
    turn->figures[UNTIL_WORKING] = (double)(monotonic_ns() - start_ns);
    return (seen[0] == launch.value * launch.value && seen[1] == MARK) ||
           fail(failure, SYSTEM, "the neighbour's buffer is wrong");
}

static bool measure(struct contender_state *state, struct turn *turn, struct failure *failure)
{
    if (state->contender->route == ROUTE_DIRECT)
        return first_result_measure(state, turn, failure);
    const struct bench *bench = state->bench;
    const struct session_options options = {.timing = state->contender->timing};
    struct bench_session *neighbour = session_open(&side_xpud, bench->target, &options, failure);
    struct bench_session *culprit =
        neighbour ? session_open(&side_xpud, bench->target, &options, failure) : NULL;
    bool ok = culprit &&
              time_fault(culprit, neighbour, bench->sizes[SIZE_NEIGHBOUR_BYTES], turn, failure);
    session_close(culprit);
    session_close(neighbour);
    return ok;
}

const struct experiment experiment_recovery = {
    .name = "recovery",
    .measure = measure,
    .turn_limit_s = 8,
    .max_rounds = 3,
    .no_warm_up = true,
    .contenders =
        {
            [XPUD] = {.name = "xpud", .route = ROUTE_XPUD, .timing = TIMING_JOBS},
            [DIRECT] = {.name = "direct_untimed", .route = ROUTE_DIRECT, .timing = TIMING_NONE},
        },
    .rows =
        {
            {.name = "fault_reported",
             .description =
                 "from launching a kernel that writes through a null pointer until its client has "
                 "the error, with the old worker gone; against a new process's first result",
             .unit = UNIT_NS,
             .xpud = {XPUD, UNTIL_TOLD},
             .baseline = {DIRECT, FROM_EXEC}},
            {.name = "fault_recovered",
             .description = "the same until a neighbour has run a kernel on its {neighbour_bytes} "
                            "of device memory and checked it",
             .unit = UNIT_NS,
             .xpud = {XPUD, UNTIL_WORKING},
             .baseline = {DIRECT, FROM_EXEC},
             .on_gpu = {RATIO_AT_MOST, 2}},
        },
};
