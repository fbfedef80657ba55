/*
 * The history's speeds, beside plain SQLite in the same run: how many jobs it records in a second,
 * and how long questions take when it is full. All times are processor time, which a busy machine
 * changes little. It works in a folder of its own under $TMPDIR. Given a folder, it instead asks
 * its questions of the history there, which it makes only once, and keeps.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/history/format.h"
#include "daemon/history/reader/history.h"
#include "daemon/history/store/batch.h"
#include "daemon/history/store/store.h"
#include "proto/base/file.h"
#include "proto/base/text.h"
#include "proto/base/util.h"
#include "tests/bench/history/baseline.h"
#include "tests/bench/history/questions.h"

#define TARGET_JOBS_PER_S 200000
#define TARGET_PROFILE_NS NS_PER_S

#define RATE_JOBS 4000000
#define RATE_SIZE_BYTES (64U << 20) /* so that for most of the run old jobs are being removed */

/* What the default limit of 1 GiB leaves for the file beside its log. */
#define FULL_FILE_BYTES (896U << 20)
#define FULL_MOST_JOBS 20000000
#define FULL_PERIOD_NS (6 * DAY_NS)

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

static uint64_t processor_ns(void)
{
    return clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}

static uint64_t file_bytes(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 ? (uint64_t)info.st_size : 0;
}

static double per_second(uint64_t jobs, uint64_t ns)
{
    return (double)jobs * NS_PER_S / (double)ns;
}

static bool wait_until_written(struct store *store, uint64_t rows, struct failure *failure)
{
    for (;; usleep(5000)) {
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

/* Makes a new database, and stops early if it is full. Returns once the file is closed. */
static bool record(struct history_bench *run, uint64_t jobs, uint64_t size_bytes,
                   struct failure *failure)
{
    uv_loop_t loop;
    if (uv_loop_init(&loop) != 0)
        return fail(failure, SYSTEM, "cannot make an event loop");
    struct store *store = store_open(&loop, run->folder, failure);
    bool done = store != NULL;
    if (done)
        store_set_retention(store, &(struct retention){size_bytes, 7 * DAY_NS, 400 * DAY_NS});
    for (uint64_t i = 0; done && i < jobs; i++) {
        struct job_record job = workload_next(&run->workload);
        store_add(store, &job);
        if (i % BURST_JOBS == 0 && i > WINDOW_JOBS) {
            done = wait_until_written(store, i - WINDOW_JOBS, failure);
            if (file_bytes(run->database) >= FULL_FILE_BYTES)
                jobs = i + 1;
        }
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
    uint64_t start_ns = processor_ns();
    if (!record(run, jobs, RATE_SIZE_BYTES, failure))
        return false;
    double rate = per_second(jobs, processor_ns() - start_ns);

    workload_init(&run->workload, jobs, period_ns);
    start_ns = processor_ns();
    if (!baseline_insert(run->wide_table, &run->workload, jobs, failure))
        return false;
    double baseline = per_second(jobs, processor_ns() - start_ns);
    unlink(run->wide_table);
    unlink(run->database);

    printf("Recording %" PRIu64 " jobs of %" PRIu64 " clients, with no row dropped\n"
           "  xpud      %9.0f jobs/s  rows, summaries, and removal at %s (target %d: %s)\n"
           "  baseline  %9.0f jobs/s  prepared INSERTs into one wide table\n",
           jobs, run->workload.last_client, rate, text_bytes(RATE_SIZE_BYTES).text,
           TARGET_JOBS_PER_S, judge(run, rate >= TARGET_JOBS_PER_S), baseline);
    return true;
}

static bool measure_profile(struct history_bench *run, const char *title, Xpud__ProfileKey key,
                            Xpud__JobFilter *filter, uint64_t target_ns, struct failure *failure)
{
    Xpud__GetProfile query = XPUD__GET_PROFILE__INIT;
    query.key = key;
    query.filter = filter;
    uint64_t start_ns = processor_ns();
    struct history *history = history_open(run->database, failure);
    Xpud__Profile *profile = history ? history_get_profile(history, &query, failure) : NULL;
    history_close(history);
    uint64_t own_ns = processor_ns() - start_ns;

    start_ns = processor_ns();
    bool done = profile && baseline_check_profile(run->database, &query, profile, failure);
    if (done)
        printf("Profile %s: %" PRIu64 " groups, which agree\n"
               "  xpud      %9s  from opening the file, with percentiles (target %s: %s)\n"
               "  baseline  %9s  GROUP BY over the view jobs, without\n",
               title, profile->n_rows + profile->more_rows, text_duration(own_ns).text,
               text_duration(target_ns).text, judge(run, own_ns <= target_ns),
               text_duration(processor_ns() - start_ns).text);
    message_free(profile);
    return done;
}

static bool get_number(const struct history_bench *run, const char *query, int64_t *number,
                       struct failure *failure)
{
    struct sql sql;
    bool done = sql_open(&sql, run->database, SQLITE_OPEN_READWRITE, failure) &&
                sql_get(&sql, query, number, failure);
    sql_close(&sql);
    return done;
}

/* Fills the history unless it is there. `ragged` gets a period that lacks its first and last jobs.
 */
static bool prepare_full_history(struct history_bench *run, Xpud__JobFilter *ragged,
                                 struct failure *failure)
{
    uint64_t most_jobs = FULL_MOST_JOBS / (run->quick ? QUICK_DIVISOR : 1);
    workload_init(&run->workload, most_jobs, FULL_PERIOD_NS);
    int64_t jobs = 0;
    if ((file_bytes(run->database) == 0 && !record(run, most_jobs, UINT64_MAX, failure)) ||
        !get_number(run, "SELECT max(id) FROM jobs", &jobs, failure) ||
        !get_number(run, "SELECT submitted_ns FROM jobs WHERE id = 1", &ragged->since_ns,
                    failure) ||
        !get_number(run, "SELECT submitted_ns FROM jobs ORDER BY id DESC LIMIT 1",
                    &ragged->until_ns, failure))
        return false;
    ragged->since_ns += HOUR_NS;
    ragged->until_ns -= HOUR_NS;
    uint64_t bytes = file_bytes(run->database);
    printf("The history has %" PRId64 " jobs in %s, or %.1f bytes for each\n", jobs,
           text_bytes(bytes).text, (double)bytes / (double)jobs);
    return true;
}

static bool measure_questions(struct history_bench *run, struct failure *failure)
{
    Xpud__JobFilter all = XPUD__JOB_FILTER__INIT;
    Xpud__JobFilter ragged = XPUD__JOB_FILTER__INIT;
    uint64_t slowest_ns = 0;
    if (!prepare_full_history(run, &ragged, failure))
        return false;
    puts("Seconds for a profile by each key, and for 10,000 jobs in each order");
    if (!questions_ask_all(run->folder, ragged.since_ns, ragged.until_ns, &slowest_ns, failure))
        return false;
    printf("None was refused, and the slowest took %s (target %s: %s)\n",
           text_duration(slowest_ns).text, text_duration(TARGET_QUESTION_NS).text,
           judge(run, slowest_ns <= TARGET_QUESTION_NS));
    return measure_profile(run, "of all, by kernel", XPUD__PROFILE_KEY__BY_KERNEL, &all,
                           TARGET_PROFILE_NS, failure) &&
           measure_profile(run, "of all but the first and last hour, by client",
                           XPUD__PROFILE_KEY__BY_CLIENT, &ragged, TARGET_PROFILE_NS, failure) &&
           measure_profile(run, "of all, by label", XPUD__PROFILE_KEY__BY_LABEL, &all,
                           TARGET_QUESTION_NS, failure);
}

int main(int argc, char **argv)
{
    static struct history_bench run;
    run.quick = argc == 2 && strcmp(argv[1], "--quick") == 0;
    bool keeps = argc == 2 && argv[1][0] != '-';
    if (argc > 1 && !run.quick && !keeps) {
        fprintf(stderr, "usage: %s [--quick | FOLDER]\n", argv[0]);
        return 2;
    }
    const char *parent = getenv("TMPDIR");
    snprintf(run.folder, sizeof run.folder, "%s/xpud-bench-XXXXXX", parent ? parent : "/var/tmp");
    if (keeps) {
        text_copy(run.folder, sizeof run.folder, argv[1]);
    } else if (!mkdtemp(run.folder)) {
        perror(run.folder);
        return 1;
    }
    snprintf(run.database, sizeof run.database, "%s/" FORMAT_FILE_NAME, run.folder);
    snprintf(run.wide_table, sizeof run.wide_table, "%s/wide.db", run.folder);
    setvbuf(stdout, NULL, _IOLBF, 0);

    struct failure failure;
    bool done = (keeps || measure_rate(&run, &failure)) && measure_questions(&run, &failure);
    if (!done)
        fprintf(stderr, "%s: %s\n", argv[0], failure.message);
    if (!keeps) {
        unlink(run.database);
        unlink(run.wide_table);
        rmdir(run.folder);
    }
    return done && !run.missed ? 0 : 1;
}
