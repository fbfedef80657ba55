#include "tests/bench/rounds.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "proto/base/text.h"
#include "proto/base/util.h"
#include "tests/bench/fixture/process.h"

#define LOOK_INTERVAL_US 10000

/* The CPU device shares its cores with whatever else the machine does. */
#define CPU_LIMIT_FACTOR 10

#define NO_CONTENDER (-1)

/* What an experiment's process tells the one that watches it. */
struct progress {
    _Atomic int contender; /* whose turn it is; NO_CONTENDER once all have been taken */
    _Atomic uint64_t since_ns;
};

struct attempt {
    struct bench *bench;
    struct outcome *outcome;
    struct progress *progress;
};

static volatile sig_atomic_t interrupted;

static void note_signal(UNUSED int number)
{
    interrupted = 1;
}

void rounds_catch_signals(void)
{
    signal(SIGINT, note_signal);
    signal(SIGTERM, note_signal);
}

static bool is_in(const struct outcome *outcome, size_t contender)
{
    return outcome->experiment->contenders[contender].name &&
           outcome->records[contender].standing == STANDING_MEASURED;
}

/* Whether a row can still use its figures. */
static bool is_wanted(const struct outcome *outcome, size_t contender)
{
    const struct row *rows = outcome->experiment->rows;
    for (size_t i = 0; i < MAX_ROWS; i++) {
        const struct row *row = &rows[i];
        if (outcome->has_row[i] &&
            (row->xpud.contender == contender || row->baseline.contender == contender) &&
            is_in(outcome, row->xpud.contender) && is_in(outcome, row->baseline.contender))
            return true;
    }
    return !rows->name && is_in(outcome, contender);
}

static int first_wanted(const struct outcome *outcome)
{
    for (int i = 0; i < MAX_CONTENDERS; i++) {
        if (is_wanted(outcome, (size_t)i))
            return i;
    }
    return NO_CONTENDER;
}

/* Takes a contender out of the experiment. If it is out already, its first reason is kept. */
static void take_out(struct outcome *outcome, size_t contender, enum standing standing,
                     const char *reason)
{
    struct record *record = &outcome->records[contender];
    if (!is_in(outcome, contender))
        return;
    text_copy(record->note, sizeof record->note, reason);
    record->standing = standing;
}

/* ---- In the experiment's process ---- */

static bool take_turn(const struct attempt *attempt, struct contender_state *state,
                      size_t contender, struct turn *turn)
{
    struct outcome *outcome = attempt->outcome;
    struct record *record = &outcome->records[contender];
    attempt->progress->since_ns = monotonic_ns();
    attempt->progress->contender = (int)contender;
    struct failure failure;
    *turn = (struct turn){0};
    if (!outcome->experiment->measure(state, turn, &failure)) {
        take_out(outcome, contender, STANDING_FAILED, failure.message);
        return false;
    }
    if (state->note)
        text_copy(record->note, sizeof record->note, state->note);
    return true;
}

/* It stops at a failure, which may have spoilt a context that other contenders share. */
static bool take_turns(const struct attempt *attempt, struct contender_state states[MAX_CONTENDERS])
{
    struct outcome *outcome = attempt->outcome;
    for (size_t round = outcome->experiment->no_warm_up; round <= outcome->rounds; round++) {
        for (size_t place = 0; place < MAX_CONTENDERS; place++) {
            /*
             * Every other round goes backwards, so that no contender always runs after the same
             * one.
             */
            size_t i = round % 2 ? MAX_CONTENDERS - 1 - place : place;
            struct turn warm_up;
            struct turn *turn = round ? &outcome->records[i].turns[round - 1] : &warm_up;
            if (is_wanted(outcome, i) && !take_turn(attempt, &states[i], i, turn))
                return false;
        }
    }
    return true;
}

/* Returns the exit status. */
static int run_attempt(const struct attempt *attempt)
{
    struct outcome *outcome = attempt->outcome;
    struct contender_state states[MAX_CONTENDERS];
    for (size_t i = 0; i < MAX_CONTENDERS; i++)
        states[i] = (struct contender_state){.bench = attempt->bench,
                                             .contender = &outcome->experiment->contenders[i]};
    struct failure failure;
    if (!bench_choose_driver(attempt->bench, &failure)) {
        take_out(outcome, (size_t)attempt->progress->contender, STANDING_FAILED, failure.message);
        return 1;
    }
    bool complete = take_turns(attempt, states);
    if (complete)
        attempt->progress->contender = NO_CONTENDER;
    for (size_t i = 0; i < MAX_CONTENDERS; i++) {
        attempt->progress->since_ns = monotonic_ns();
        if (!client_group_end(&states[i].group, &failure) && complete)
            text_copy(outcome->error, sizeof outcome->error, failure.message);
        session_close(states[i].session);
    }
    return !complete;
}

/* ---- In the process that watches ---- */

static uint64_t turn_limit_ns(const struct bench *bench, const struct experiment *experiment)
{
    if (bench->turn_limit_ns)
        return bench->turn_limit_ns;
    return experiment->turn_limit_s * NS_PER_S * (bench->target->is_gpu ? 1 : CPU_LIMIT_FACTOR);
}

static bool watch(const struct attempt *attempt, pid_t pid, struct failure *failure)
{
    uint64_t limit_ns = turn_limit_ns(attempt->bench, attempt->outcome->experiment);
    bool late = false;
    while (!late && !interrupted && !process_has_ended(pid)) {
        uint64_t since_ns = attempt->progress->since_ns;
        late = monotonic_ns() - since_ns > limit_ns;
        usleep(LOOK_INTERVAL_US);
    }
    int status = process_end(pid, 0);
    if (status == 0)
        return true;
    if (interrupted)
        return fail(failure, CANCELLED, "the run was interrupted");
    if (late)
        return fail(failure, JOB_TIMEOUT, "it passed the time limit of %s",
                    text_duration(limit_ns).text);
    if (WIFSIGNALED(status))
        return fail(failure, SYSTEM, "its process crashed: %s", strsignal(WTERMSIG(status)));
    return fail(failure, SYSTEM, "its process exited with %d", WEXITSTATUS(status));
}

/* Starts what its wanted contenders need, and takes out those for which that fails. */
static void start_services(struct bench *bench, struct outcome *outcome)
{
    for (size_t i = 0; i < MAX_CONTENDERS; i++) {
        enum route route = outcome->experiment->contenders[i].route;
        struct failure failure;
        if (!is_wanted(outcome, i))
            continue;
        if (route == ROUTE_XPUD && !bench->daemon.pid &&
            !daemon_start(&bench->daemon, bench->target->socket, bench->target->folder, &failure)) {
            take_out(outcome, i, STANDING_FAILED, failure.message);
            daemon_show_log(&bench->daemon);
            daemon_stop(&bench->daemon);
        }
        if (route == ROUTE_MPS && !bench->mps.pid &&
            !mps_start(&bench->mps, bench->target, &failure)) {
            take_out(outcome, i, STANDING_FAILED, failure.message);
            mps_show_log(&bench->mps);
            mps_stop(&bench->mps, bench->target);
        }
    }
}

/*
 * Takes out a contender that failed. The daemon or MPS that it used may be stuck, so that is
 * stopped, and the next contender to need it gets a new one.
 */
static void blame(struct bench *bench, struct outcome *outcome, size_t contender,
                  const char *reason)
{
    take_out(outcome, contender, STANDING_FAILED, reason);
    if (interrupted)
        return;
    enum route route = outcome->experiment->contenders[contender].route;
    if (route == ROUTE_XPUD) {
        daemon_show_log(&bench->daemon);
        daemon_stop(&bench->daemon);
    } else if (route == ROUTE_MPS) {
        mps_show_log(&bench->mps);
        mps_stop(&bench->mps, bench->target);
    }
}

/*
 * Runs the rounds once. Returns true if nothing is left to try, and otherwise has taken out one
 * more contender.
 */
static bool try_once(struct bench *bench, struct outcome *outcome)
{
    if (!interrupted)
        start_services(bench, outcome);
    int contender = first_wanted(outcome);
    if (contender == NO_CONTENDER)
        return true;
    struct failure failure;
    struct attempt attempt = {bench, outcome, shared_new(sizeof(struct progress), &failure)};
    bool orderly = false;
    if (attempt.progress) {
        attempt.progress->contender = contender;
        attempt.progress->since_ns = monotonic_ns();
        pid_t pid = interrupted ? -1 : process_fork_group(SIGKILL, &failure);
        if (pid == 0)
            exit(run_attempt(&attempt));
        if (pid > 0)
            orderly = watch(&attempt, pid, &failure);
        else if (interrupted)
            fail(&failure, CANCELLED, "the run was interrupted");
        contender = attempt.progress->contender;
        munmap(attempt.progress, sizeof *attempt.progress);
    }
    if (contender == NO_CONTENDER) {
        if (!orderly)
            text_copy(outcome->error, sizeof outcome->error, failure.message);
        return true;
    }
    blame(bench, outcome, (size_t)contender, orderly ? "its process left early" : failure.message);
    return false;
}

/* Returns why an experiment or contender of this scope cannot run here, or NULL if it can. */
static const char *why_out_of_scope(const struct target *target, enum scope scope)
{
    if (scope == SCOPE_CUDA && !target_is_cuda(target))
        return "it is for NVIDIA GPUs";
    if (scope == SCOPE_TENANTS && !target->admits_second_user)
        return "it takes root to be other tenants, and a sandbox to serve them";
    return scope == SCOPE_CPU && target->is_gpu ? "it is for the CPU device" : NULL;
}

void rounds_run(struct bench *bench, const struct experiment *experiment, struct outcome *outcome)
{
    uint64_t begun_ns = monotonic_ns();
    outcome->experiment = experiment;
    outcome->rounds =
        experiment->max_rounds ? MIN(experiment->max_rounds, bench->rounds) : bench->rounds;
    for (size_t i = 0; i < MAX_CONTENDERS; i++) {
        const struct contender *contender = &experiment->contenders[i];
        const char *reason = why_out_of_scope(bench->target, experiment->scope);
        if (!reason)
            reason = why_out_of_scope(bench->target, contender->scope);
        if (!reason && contender->route == ROUTE_MPS && !mps_is_installed())
            reason = MPS_CONTROL " is not on PATH";
        if (!reason && contender->route == ROUTE_DIRECT && contender->api == API_OPENCL &&
            bench->target->lacks_opencl_peer)
            reason = "the other OpenCL platform is not installed; --opencl-peer names its library";
        if (reason)
            take_out(outcome, i, STANDING_SKIPPED, reason);
    }
    if (experiment->new_daemon && first_wanted(outcome) != NO_CONTENDER)
        daemon_stop(&bench->daemon);
    while (!try_once(bench, outcome))
        continue;
    if (experiment->ends_daemon)
        daemon_stop(&bench->daemon);
    outcome->wall_ns = monotonic_ns() - begun_ns;
}

bool outcome_has_failure(const struct outcome *outcome)
{
    for (size_t i = 0; i < MAX_CONTENDERS; i++) {
        if (outcome->records[i].standing == STANDING_FAILED)
            return true;
    }
    return outcome->error[0] != '\0';
}
