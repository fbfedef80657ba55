/* What an empty kernel costs: alone, and in a backlog. */
#include "proto/util.h"
#include "tests/bench/bench.h"

/* Long enough for the device to change contexts and for sleeping threads to wake. */
#define WARM_UP_LAUNCHES 50

#define SAMPLES 1000
#define BACKLOGS 4
#define QUICK_DIVISOR 10

enum figure {
    MEDIAN,
    P99,
};

/* An empty kernel's only result is its duration. */
static bool run_launches(struct session *session, enum contender contender, size_t count,
                         struct failure *failure)
{
    bool timed = contender != CONTENDER_DIRECT_UNTIMED;
    for (size_t i = 0; i < count; i++) {
        if (!session->side->launch(session, KERNEL_EMPTY, 0, timed, failure))
            return false;
    }
    uint64_t device_ns;
    if (!session->side->wait(session, &device_ns, failure))
        return false;
    return !timed || count == 1 || device_ns > 0 ||
           fail(failure, SYSTEM, "%zu launches took no time on the device", count);
}

static struct session *warm_up(struct bench *bench, enum contender contender,
                               struct failure *failure)
{
    struct session *session = bench_session(bench, contender, failure);
    for (int i = 0; session && i < WARM_UP_LAUNCHES; i++) {
        if (!run_launches(session, contender, 1, failure))
            return NULL;
    }
    return session;
}

static bool measure_launch_and_wait(struct bench *bench, enum contender contender,
                                    double figures[MAX_FIGURES], struct failure *failure)
{
    struct session *session = warm_up(bench, contender, failure);
    if (!session)
        return false;
    double samples[SAMPLES];
    size_t count = bench->quick ? SAMPLES / QUICK_DIVISOR : SAMPLES;
    for (size_t i = 0; i < count; i++) {
        uint64_t begun_ns = monotonic_ns();
        if (!run_launches(session, contender, 1, failure))
            return false;
        samples[i] = (double)(monotonic_ns() - begun_ns);
    }
    figures[MEDIAN] = quantile(samples, count, 0.5);
    figures[P99] = quantile(samples, count, 0.99);
    return session_check(session, (uint32_t)monotonic_ns(), failure);
}

static bool measure_back_to_back(struct bench *bench, enum contender contender,
                                 double figures[MAX_FIGURES], struct failure *failure)
{
    struct session *session = warm_up(bench, contender, failure);
    if (!session)
        return false;
    size_t count = bench->quick ? SIDE_MAX_PENDING / QUICK_DIVISOR : SIDE_MAX_PENDING;
    uint64_t begun_ns = monotonic_ns();
    for (int i = 0; i < BACKLOGS; i++) {
        if (!run_launches(session, contender, count, failure))
            return false;
    }
    figures[0] = (double)(BACKLOGS * count * NS_PER_S) / (double)(monotonic_ns() - begun_ns);
    return session_check(session, (uint32_t)monotonic_ns(), failure);
}

const struct experiment experiment_launch_and_wait = {
    measure_launch_and_wait,
    {
        {"launch_and_wait", "launch an empty kernel, wait, read its duration: the median", MEDIAN,
         UNIT_NS, CONTENDER_DIRECT},
        {"launch_and_wait_p99", "the same: the 99th percentile", P99, UNIT_NS, CONTENDER_DIRECT},
        {"launch_and_wait_untimed", "the median, against a baseline that measures no duration",
         MEDIAN, UNIT_NS, CONTENDER_DIRECT_UNTIMED},
    },
};

const struct experiment experiment_back_to_back = {
    measure_back_to_back,
    {
        {"back_to_back", "launch a backlog of empty kernels, wait, read the duration of each", 0,
         UNIT_PER_S, CONTENDER_DIRECT},
    },
};
