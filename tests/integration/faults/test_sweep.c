/* Failing the Nth allocation or backend call, for every N, leaks nothing and crashes nothing. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/harness/raw.h"
#include "tests/sweep/holdings.h"
#include "tests/sweep/rig.h"
#include "tests/sweep/scenario.h"

#define ROUND_LIMIT_S 60
#define SWEEP_LIMIT_S 1200
#define SETTLING_NS (10 * NS_PER_S)

/* No event tells that the daemon has finished tidying up after a client. */
#define QUIET_PAUSES 50

/* The first three restart hundreds of workers in a recovery, and take minutes under a sanitizer. */
#define LONG_SWEEPS 3
#ifdef __SANITIZE_ADDRESS__
#define SANITIZED true
#else
#define SANITIZED false
#endif

static const struct sweep {
    const char *name;
    struct fault fault;
} sweeps[] = {
    {"allocation in libxpud", {.target = TARGET_LIBRARY}},
    {"allocation in the supervisor", {.target = TARGET_SUPERVISOR}},
    {"allocation in the worker", {.target = TARGET_WORKER}},
    {"growth of a table in the worker", {.target = TARGET_WORKER, .only = "reallocarray"}},
    {"failing backend call", {.target = TARGET_BACKEND, .effect = EFFECT_FAILURE}},
    {"device-losing backend call", {.target = TARGET_BACKEND, .effect = EFFECT_DEVICE_LOSS}},
};

static struct daemon xpud;
static int observer;
static struct daemon_holdings at_rest;
static char round_name[128];

static void report_hang(UNUSED int signal_number)
{
    const char *const parts[] = {round_name, " (", board->fired_at, "): something hangs\n"};
    for (size_t i = 0; i < LENGTH(parts) && write(STDERR_FILENO, parts[i], strlen(parts[i])) >= 0;)
        i++;
    _exit(EXIT_FAILURE);
}

static const char *end_of_log(void)
{
    const char *log = daemon_log(&xpud);
    return log + strlen(log) - MIN(strlen(log), 800);
}

static void assert_that(bool condition, const char *otherwise)
{
    ck_assert_msg(condition, "%s (%s): %.1000s\nThe log ends: %s", round_name, board->fired_at,
                  otherwise, end_of_log());
}

static void run_unharmed(void)
{
    struct failure failure = {0};
    rig_forgive_restarts();
    assert_that(scenario_everything(&xpud, round_name, &failure), failure.message);
}

static void start(void)
{
    /* Then device memory takes other backend calls than host memory does. */
    setenv("XPUD_CPU_DISCRETE", "1", 1);
    /* A load would bring along whichever kernels other tests had compiled meanwhile. */
    unsetenv("XPUD_TEST_CACHE");
    signal(SIGALRM, report_hang);
    rig_start(&xpud, "60min");
    observer = raw_connect(&xpud);
    snprintf(round_name, sizeof round_name, "before any fault");
    /* The supervisor keeps the cause of the latest fault, so it must have had one. */
    struct failure failure = {0};
    assert_that(scenario_recovery(&xpud, round_name, &failure), failure.message);
    run_unharmed();

    at_rest = holdings_measure(&xpud, observer);
    for (int quiet = 0; quiet < QUIET_PAUSES; quiet++) {
        test_pause();
        struct daemon_holdings now = holdings_measure(&xpud, observer);
        if (!holdings_exceed(&now, &at_rest, &failure))
            at_rest = now;
    }
    ck_assert_int_eq(at_rest.ledger_bytes + at_rest.clients + at_rest.contexts, 0);
    for (size_t i = 0; i < PLACE_COUNT; i++)
        ck_assert_int_gt(at_rest.places[i].allocations, 0);
}

static void stop(void)
{
    close(observer);
    daemon_stop(&xpud);
}

/* SIGKILL is how the supervisor ends a worker that has failed. */
static void assert_nothing_crashed(void)
{
    const char *const sign = "killed by SIG";
    for (const char *at = daemon_log(&xpud); (at = strstr(at, sign)); at++) {
        if (strncmp(at + strlen(sign), "KILL", 4) != 0)
            assert_that(false, "a process crashed");
    }
}

static void assert_nothing_leaked(void)
{
    struct failure excess;
    uint64_t deadline_ns = monotonic_ns() + SETTLING_NS;
    for (;;) {
        struct daemon_holdings now = holdings_measure(&xpud, observer);
        if (!holdings_exceed(&now, &at_rest, &excess))
            return;
        if (monotonic_ns() > deadline_ns)
            assert_that(false, excess.message);
        test_pause();
    }
}

/* Runs the scenario with the Nth call failing. Returns false if there was no Nth call. */
static bool run_round(const struct sweep *sweep, uint64_t nth, scenario_fn *scenario)
{
    struct failure failure = {0};
    struct fault fault = sweep->fault;
    fault.nth = nth;
    snprintf(round_name, sizeof round_name, "%s %" PRIu64, sweep->name, nth);
    alarm(ROUND_LIMIT_S);

    rig_arm(&fault);
    bool ok = scenario(&xpud, round_name, &failure);
    for (int quiet = 0; quiet < QUIET_PAUSES && !board->fired; quiet++)
        test_pause();
    rig_disarm();
    assert_that(ok || board->fired, failure.message);
    if (getenv("XPUD_SWEEP_VERBOSE"))
        fprintf(stderr, "%s (%s): %s\n", round_name, board->fired_at, ok ? "ok" : failure.message);

    run_unharmed();
    assert_nothing_crashed();
    assert_nothing_leaked();
    alarm(0);
    return board->fired;
}

START_TEST(every_call_of_a_session_may_fail)
{
    uint64_t nth = 1;
    while (run_round(&sweeps[_i], nth, scenario_everything))
        nth++;
    ck_assert_uint_gt(nth, 3);
}
END_TEST

START_TEST(every_call_of_a_recovery_may_fail)
{
    uint64_t nth = 1;
    while (run_round(&sweeps[_i], nth, scenario_recovery))
        nth++;
    ck_assert_uint_gt(nth, 3);
}
END_TEST

static TCase *sweep_case(Suite *suite, const char *name)
{
    TCase *tcase = test_case(suite, name);
    tcase_set_timeout(tcase, SWEEP_LIMIT_S);
    tcase_add_checked_fixture(tcase, start, stop);
    return tcase;
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("sweep");
    if (!test_device_is_cpu()) {
        test_skip("sweep", "it runs on the CPU device only");
        return suite;
    }
    int first = getenv("XPUD_SWEEP_ALL") ? 0 : LONG_SWEEPS;
    if (SANITIZED && first > 0)
        test_skip("allocation sweeps", "under a sanitizer they are left to `make sweep`");
    tcase_add_loop_test(sweep_case(suite, "session"), every_call_of_a_session_may_fail,
                        SANITIZED ? first : 0, LENGTH(sweeps));
    tcase_add_loop_test(sweep_case(suite, "recovery"), every_call_of_a_recovery_may_fail, first,
                        LENGTH(sweeps));
    return suite;
}
