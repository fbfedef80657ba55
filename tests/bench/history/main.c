/*
 * The history's two speeds, each beside plain SQLite in the same run: how many jobs it records in a
 * second, and how soon it gives a profile. It works in a folder of its own under $TMPDIR.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/history/format.h"
#include "daemon/history/reader/history.h"
#include "daemon/history/store/batch.h"
#include "daemon/history/store/store.h"
#include "proto/base/file.h"
#include "proto/base/text.h"
#include "proto/base/util.h"
#include "tests/bench/history/baseline.h"

#define TARGET_JOBS_PER_S 200000
#define TARGET_PROFILE_NS NS_PER_S

#define RATE_JOBS 4000000
#define RATE_SIZE_BYTES (64U << 20) /* so that for most of the run old jobs are being removed */
#define PROFILE_JOBS 10000000
#define PROFILE_PERIOD_NS (6 * DAY_NS)
#define QUICK_DIVISOR 4000

/* No more are ever waiting, so none is dropped. */
#define WINDOW_JOBS (BATCH_ROWS / 2)
#define BURST_JOBS 1024

struct history_bench {
    bool quick; /* only shows that everything works */
    bool missed;
    char folder[PATH_MAX];
    char database[PATH_MAX + 16];
    char wide_table[PATH_MAX + 16];
    struct workload workload;
};

static const char *judge(struct history_bench *run, bool met)
{
    if (run->quick)
        return "not judged";
    run->missed |= !met;
    return met ? "met" : "MISSED";
}

static double per_second(uint64_t jobs, uint64_t ns)
{
    return (double)jobs * NS_PER_S / (double)ns;
}

static bool wait_until_written(struct store *store, uint64_t rows, struct failure *failure)
{
    for (;; usleep(500)) {
        struct store_stats stats;
        store_get_stats(store, NULL, &stats);
        if (stats.problem[0])
            return fail(failure, SYSTEM, "%s", stats.problem);
        if (stats.rows_dropped)
            return fail(failure, SYSTEM, "%" PRIu64 " rows were dropped", stats.rows_dropped);
        if (stats.rows_written >= rows)
            return true;
    }
}

/* Makes a new database. It returns once all is committed and the file is closed. */
static bool record(struct history_bench *run, uint64_t jobs, uint64_t size_bytes,
                   struct failure *failure)
{
    uv_loop_t loop;
    if (uv_loop_init(&loop) != 0)
        return fail(failure, SYSTEM, "cannot make an event loop");
    unlink(run->database);
    struct store *store = store_open(&loop, run->folder, failure);
    bool done = store != NULL;
    if (done)
        store_set_retention(store, &(struct retention){size_bytes, 7 * DAY_NS, 400 * DAY_NS});
    for (uint64_t i = 0; done && i < jobs; i++) {
        struct job_record job = workload_next(&run->workload);
        store_add(store, &job);
        if (i % BURST_JOBS == 0 && i > WINDOW_JOBS)
            done = wait_until_written(store, i - WINDOW_JOBS, failure);
    }
    done = done && wait_until_written(store, jobs, failure);
    store_close(store);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    return done;
}

static bool measure_rate(struct history_bench *run, struct failure *failure)
{
    uint64_t jobs = RATE_JOBS / (run->quick ? QUICK_DIVISOR : 1);
    int64_t period_ns = (int64_t)(jobs * NS_PER_S / TARGET_JOBS_PER_S);
    workload_init(&run->workload, jobs, period_ns);
    uint64_t start_ns = monotonic_ns();
    if (!record(run, jobs, RATE_SIZE_BYTES, failure))
        return false;
    double rate = per_second(jobs, monotonic_ns() - start_ns);

    workload_init(&run->workload, jobs, period_ns);
    start_ns = monotonic_ns();
    if (!baseline_insert(run->wide_table, &run->workload, jobs, failure))
        return false;
    double baseline = per_second(jobs, monotonic_ns() - start_ns);
    unlink(run->wide_table);

    printf("Recording %" PRIu64 " jobs of %" PRIu64 " clients, with no row dropped\n"
           "  xpud      %9.0f jobs/s  rows, summaries, and removal at %s (target %d: %s)\n"
           "  baseline  %9.0f jobs/s  prepared INSERTs into one wide table\n",
           jobs, run->workload.last_client, rate, text_bytes(RATE_SIZE_BYTES).text,
           TARGET_JOBS_PER_S, judge(run, rate >= TARGET_JOBS_PER_S), baseline);
    return true;
}

static bool measure_profile(struct history_bench *run, const char *title, Xpud__ProfileKey key,
                            Xpud__JobFilter *filter, struct failure *failure)
{
    Xpud__GetProfile query = XPUD__GET_PROFILE__INIT;
    query.key = key;
    query.filter = filter;
    uint64_t start_ns = monotonic_ns();
    struct history *history = history_open(run->database, failure);
    Xpud__Profile *profile = history ? history_get_profile(history, &query, failure) : NULL;
    history_close(history);
    uint64_t own_ns = monotonic_ns() - start_ns;

    start_ns = monotonic_ns();
    bool done = profile && baseline_check_profile(run->database, &query, profile, failure);
    if (done)
        printf("Profile %s: %" PRIu64 " groups, which agree\n"
               "  xpud      %9s  from opening the file, with percentiles (target %s: %s)\n"
               "  baseline  %9s  GROUP BY over the view jobs, without\n",
               title, profile->n_rows + profile->more_rows, text_duration(own_ns).text,
               text_duration(TARGET_PROFILE_NS).text, judge(run, own_ns <= TARGET_PROFILE_NS),
               text_duration(monotonic_ns() - start_ns).text);
    message_free(profile);
    return done;
}

static bool measure_profiles(struct history_bench *run, struct failure *failure)
{
    uint64_t jobs = PROFILE_JOBS / (run->quick ? QUICK_DIVISOR : 1);
    workload_init(&run->workload, jobs, PROFILE_PERIOD_NS);
    Xpud__JobFilter all = XPUD__JOB_FILTER__INIT;
    Xpud__JobFilter ragged = XPUD__JOB_FILTER__INIT;
    ragged.since_ns = run->workload.time_ns + HOUR_NS;
    ragged.until_ns = run->workload.time_ns + PROFILE_PERIOD_NS - HOUR_NS;
    uint64_t start_ns = monotonic_ns();
    if (!record(run, jobs, 1U << 30, failure))
        return false;
    printf("Recorded %" PRIu64 " jobs of %" PRIu64 " clients over %d days in %s\n", jobs,
           run->workload.last_client, (int)(PROFILE_PERIOD_NS / DAY_NS),
           text_duration(monotonic_ns() - start_ns).text);
    return measure_profile(run, "of all, by kernel", XPUD__PROFILE_KEY__BY_KERNEL, &all, failure) &&
           measure_profile(run, "of all but the first and last hour, by client",
                           XPUD__PROFILE_KEY__BY_CLIENT, &ragged, failure);
}

int main(int argc, char **argv)
{
    static struct history_bench run;
    run.quick = argc == 2 && strcmp(argv[1], "--quick") == 0;
    if (argc > 1 && !run.quick) {
        fprintf(stderr, "usage: %s [--quick]\n", argv[0]);
        return 2;
    }
    const char *parent = getenv("TMPDIR");
    snprintf(run.folder, sizeof run.folder, "%s/xpud-bench-XXXXXX", parent ? parent : "/var/tmp");
    if (!mkdtemp(run.folder)) {
        perror(run.folder);
        return 1;
    }
    snprintf(run.database, sizeof run.database, "%s/" FORMAT_FILE_NAME, run.folder);
    snprintf(run.wide_table, sizeof run.wide_table, "%s/wide.db", run.folder);
    setvbuf(stdout, NULL, _IOLBF, 0);

    struct failure failure;
    bool done = measure_rate(&run, &failure) && measure_profiles(&run, &failure);
    if (!done)
        fprintf(stderr, "%s: %s\n", argv[0], failure.message);
    unlink(run.database);
    unlink(run.wide_table);
    rmdir(run.folder);
    return done && !run.missed ? 0 : 1;
}
