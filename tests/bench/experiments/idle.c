/* The processor time of the daemon and all its descendants, while nothing happens. */
#include <dirent.h>
#include <stdlib.h>

#include "proto/base/util.h"
#include "tests/bench/fixture/bench.h"
#include "tests/bench/fixture/process.h"

/* What follows from the clients' coming or going gets this part of a window to die down. */
#define SETTLING_DIVISOR 4

enum {
    WITH_CLIENTS,
    ALONE,
};

static bool read_tree_time(pid_t root, uint64_t *sum_ns, struct failure *failure)
{
    DIR *folder = opendir("/proc");
    if (!folder)
        return fail_errno(failure, "cannot read /proc");
    *sum_ns = 0;
    for (struct dirent *entry; (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        clockid_t clock;
        struct timespec used;
        if (process_is_in_tree(pid, root) && clock_getcpuclockid(pid, &clock) == 0 &&
            clock_gettime(clock, &used) == 0)
            *sum_ns += (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
    }
    closedir(folder);
    return *sum_ns > 0 || fail(failure, SYSTEM, "cannot read the daemon's processor time");
}

static void sleep_for(uint64_t ns)
{
    struct timespec time = timespec_from_ns(ns);
    nanosleep(&time, NULL);
}

/* Both contenders have had clients, so both have a warm worker. */
static bool measure(struct contender_state *state, struct turn *turn, struct failure *failure)
{
    const struct bench *bench = state->bench;
    const struct client_setup setup = contender_client_setup(state);
    if (!client_group_grow(&state->group, &setup, bench->sizes[SIZE_IDLE_CLIENTS], failure) ||
        (state->contender->variant == ALONE && !client_group_end(&state->group, failure)))
        return false;
    uint64_t window_ns = bench->sizes[SIZE_IDLE_MS] * NS_PER_MS;
    uint64_t before_ns;
    uint64_t after_ns;
    sleep_for(window_ns / SETTLING_DIVISOR);
    if (!read_tree_time(bench->daemon.pid, &before_ns, failure))
        return false;
    uint64_t begun_ns = monotonic_ns();
    sleep_for(window_ns);
    if (!read_tree_time(bench->daemon.pid, &after_ns, failure))
        return false;
    if (after_ns < before_ns)
        return fail(failure, SYSTEM, "a process of the idle daemon ended");
    turn->figures[0] = (double)(after_ns - before_ns) / (double)(monotonic_ns() - begun_ns);
    return client_group_end(&state->group, failure);
}

const struct experiment experiment_idle = {
    .name = "idle",
    .measure = measure,
    .scope = SCOPE_CPU,
    .turn_limit_s = 6,
    .max_rounds = 3,
    .no_warm_up = true,
    .new_daemon = true,
    .contenders =
        {
            [WITH_CLIENTS] = {.name = "xpud",
                              .route = ROUTE_XPUD,
                              .timing = TIMING_JOBS,
                              .variant = WITH_CLIENTS},
            [ALONE] = {.name = "xpud_no_clients",
                       .route = ROUTE_XPUD,
                       .timing = TIMING_JOBS,
                       .variant = ALONE},
        },
    .rows =
        {
            {.name = "idle",
             .description = "the share of a core that all the daemon's processes use, with idle "
                            "clients that each hold a queue; against no clients",
             .unit = UNIT_CORES,
             .xpud = {WITH_CLIENTS, 0},
             .baseline = {ALONE, 0},
             .on_cpu = {VALUE_AT_MOST, 0.005}},
        },
};
