/* The store with its threads: rows go in and answers come out, also when the disk fails. */
#include "daemon/history/store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "tests/unit/store/direct.h"

static uv_loop_t loop;
static struct store *store;
static struct failure failure;
static Xpud__JobList *listed; /* the latest answer, or NULL with `failure` set */
static Xpud__Profile *profiled;
static int answers;

/* ---- A disk that can be full, or slow for the reader ---- */

static atomic_bool disk_is_full;
static atomic_bool reader_must_stall;
static sem_t reader_stalled;
static sem_t reader_resumed;

static ssize_t fake_pwrite(int fd, const void *data, size_t size, off_t offset)
{
    if (!disk_is_full)
        return pwrite(fd, data, size, offset);
    errno = ENOSPC;
    return -1;
}

static ssize_t fake_pread(int fd, void *data, size_t size, off_t offset)
{
    char thread[16] = "";
    prctl(PR_GET_NAME, thread);
    /* Stall the reader only past the first page, so that it is inside a transaction. */
    if (offset > 0 && !strcmp(thread, "history-reader") &&
        atomic_exchange(&reader_must_stall, false)) {
        sem_post(&reader_stalled);
        sem_wait(&reader_resumed);
    }
    return pread(fd, data, size, offset);
}

static void fake_the_disk(void)
{
    sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
    vfs->xSetSystemCall(vfs, "pwrite", (sqlite3_syscall_ptr)fake_pwrite);
    vfs->xSetSystemCall(vfs, "pwrite64", (sqlite3_syscall_ptr)fake_pwrite);
    vfs->xSetSystemCall(vfs, "pread", (sqlite3_syscall_ptr)fake_pread);
    vfs->xSetSystemCall(vfs, "pread64", (sqlite3_syscall_ptr)fake_pread);
    sem_init(&reader_stalled, 0, 0);
    sem_init(&reader_resumed, 0, 0);
}

/* ---- The reader's clock stands still, so no query is late, or each look takes a minute ---- */

static atomic_bool clock_leaps;
static atomic_bool processor_clock_leaps;

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved
int clock_gettime(clockid_t clock, struct timespec *now)
{
    static _Thread_local time_t leaps;
    char thread[16] = "";
    if ((clock != CLOCK_MONOTONIC && clock != CLOCK_THREAD_CPUTIME_ID) ||
        prctl(PR_GET_NAME, thread) < 0 || strcmp(thread, "history-reader") != 0)
        return (int)syscall(SYS_clock_gettime, clock, now);
    leaps += 60L * clock_leaps;
    *now =
        (struct timespec){.tv_sec = clock == CLOCK_MONOTONIC || processor_clock_leaps ? leaps : 0};
    return 0;
}

/* ---- Helpers ---- */

/* Returns a tenant's key, which is valid until the next call. */
static const struct tenant_key *key_of(const char *name)
{
    static struct tenant_key key;
    key.name = name;
    return name ? &key : NULL;
}

static void open_store(void)
{
    struct path folder = state_folder();
    assert_succeeds(store = store_open(&loop, folder.text, &failure));
}

static void close_store(void)
{
    store_close(store);
    store = NULL;
    uv_run(&loop, UV_RUN_DEFAULT);
}

static void set_up(void)
{
    log_capture();
    fake_the_disk();
    assert_succeeds(file_make_folders(state_folder().text, &failure));
    ck_assert_int_eq(uv_loop_init(&loop), 0);
    open_store();
}

static void tear_down(void)
{
    close_store();
    message_free(listed);
    message_free(profiled);
    listed = NULL;
    profiled = NULL;
    ck_assert_int_eq(uv_loop_close(&loop), 0);
}

static void on_jobs(const ProtobufCMessage *jobs, const struct failure *why, UNUSED void *data)
{
    answers++;
    message_free(listed);
    listed = jobs ? message_copy(jobs) : NULL;
    if (!jobs)
        failure = *why;
}

static bool ask(const char *tenant, uint32_t limit, uint64_t before_id)
{
    Xpud__ListJobs query = XPUD__LIST_JOBS__INIT;
    query.limit = limit;
    query.before_id = before_id;
    return store_list_jobs(store, &query, key_of(tenant), on_jobs, NULL, &failure);
}

static size_t list(const char *tenant, uint32_t limit, uint64_t before_id)
{
    assert_succeeds(ask(tenant, limit, before_id));
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_succeeds(listed);
    return listed->n_jobs;
}

static void on_profile(const ProtobufCMessage *answer, const struct failure *why, UNUSED void *data)
{
    ck_assert_msg(answer, "%s", why->message);
    message_free(profiled);
    profiled = message_copy(answer);
}

static uint64_t count_in_profile(const char *tenant, Xpud__JobFilter *filter)
{
    Xpud__GetProfile query = XPUD__GET_PROFILE__INIT;
    query.filter = filter;
    assert_succeeds(store_get_profile(store, &query, key_of(tenant), on_profile, NULL, &failure));
    uv_run(&loop, UV_RUN_DEFAULT);
    return profile_count(profiled);
}

static void add_jobs(const char *tenant, int count)
{
    struct job_origin origin = sample_origin;
    origin.tenant = tenant;
    struct job_record record = sample_job(&origin);
    for (int i = 0; i < count; i++)
        store_add(store, &record);
}

static struct store_stats stats;

static void update_stats(void)
{
    store_get_stats(store, NULL, &stats);
}

/* Waits for rows to be written without making a query, which would hurry the writer. */
static void wait_until_written(uint64_t rows)
{
    for (update_stats(); stats.rows_written < rows; update_stats())
        usleep(1000);
}

/* ---- Rows ---- */

START_TEST(a_job_comes_back_whole)
{
    add_jobs("a'\"\n=,é", 1);
    ck_assert_uint_eq(list("a'\"\n=,é", 0, 0), 1);
    const Xpud__JobRow *job = listed->jobs[0];
    ck_assert(job->id == 1 && job->client == 7 && job->pid == 4242 && job->device == 1);
    ck_assert_str_eq(job->tenant, "a'\"\n=,é");
    ck_assert_str_eq(job->program, "blender");
    ck_assert_str_eq(job->device_uuid, sample_origin.device_uuid);
    ck_assert_str_eq(job->kind, "kernel");
    ck_assert_str_eq(job->kernel, "saxpy");
    ck_assert_str_eq(job->status, "ok");
    ck_assert(job->n_global == 3 && job->global[0] == 1ULL << 33 && job->global[1] == 2);
    ck_assert(job->n_local == 3 && job->local[0] == 64 && job->queue == 3);
    ck_assert_int_eq(job->submitted_ns, 1700000000000000000);
    ck_assert_int_eq(job->started_ns, 1700000000000000500);
    ck_assert_int_eq(job->ended_ns, 1700000000000000525);
    ck_assert(job->measured && job->duration_ns == 25);
}
END_TEST

START_TEST(what_is_unknown_is_null)
{
    struct job_origin origin = {1, 0, "", "t", 0, "u", "n", 0, 0};
    struct job_record copy = {.origin = &origin,
                              .kind = JOB_KIND_COPY,
                              .status = XPUD__CODE__BAD_POINTER,
                              .bytes = 9,
                              .submitted_ns = 5};
    store_add(store, &copy);
    add_jobs("render", 1);
    ck_assert_uint_eq(list("t", 0, 0), 1);
    ck_assert(!listed->jobs[0]->measured && listed->jobs[0]->n_global == 0);
    ck_assert_uint_eq(listed->jobs[0]->bytes, 9);
    ck_assert_str_eq(outside_query("SELECT * FROM jobs WHERE id = 1"),
                     "1|t|1|NULL|NULL|0|u|n|0|copy|NULL|bad_pointer|9|"
                     "NULL|NULL|NULL|NULL|NULL|NULL|5|NULL|NULL|NULL|NULL|0\n");
    ck_assert_str_eq(outside_query("SELECT bytes FROM jobs WHERE id = 2"), "NULL\n");
}
END_TEST

START_TEST(absurd_times_stay_integers)
{
    struct job_record record = sample_job(&sample_origin);
    record.submitted_ns = INT64_MIN;
    record.started_ns = INT64_MAX - 1;
    record.duration_ns = UINT64_MAX;
    store_add(store, &record);
    close_store();
    ck_assert_str_eq(outside_query("SELECT submitted_ns, duration_ns, ended_ns FROM jobs"),
                     "0|1|9223372036854775807\n");
}
END_TEST

START_TEST(many_clients_and_kernels_keep_their_own_names)
{
    for (int i = 0; i < 3000; i++) {
        char name[LIMIT_KERNEL_NAME_BYTES + 1];
        struct job_origin origin = sample_origin;
        struct job_record record = sample_job(&origin);
        origin.client = record.queue = (uint64_t)i % 1400;
        snprintf(name, sizeof name, "%0*d", i < 2800 ? 1 : LIMIT_KERNEL_NAME_BYTES, i % 1400);
        record.kernel = name;
        store_add(store, &record);
    }
    close_store();
    ck_assert_str_eq(outside_query("SELECT count(*) FROM jobs WHERE client = queue AND "
                                   "kernel + 0 = queue; SELECT count(*) FROM origins WHERE pid"),
                     "3000\n1400\n");
    open_store();
    ck_assert_uint_eq(store_last_client(store), 1399);
}
END_TEST

START_TEST(rows_are_committed_unasked_and_survive_a_kill)
{
    close_store();
    struct path folder = state_folder();
    pid_t child = fork();
    if (child == 0) {
        uv_loop_t own;
        if (uv_loop_init(&own) != 0 || !(store = store_open(&own, folder.text, &failure)))
            _exit(1);
        add_jobs("render", 3);
        wait_until_written(3);
        add_jobs("render", 50000);
        raise(SIGKILL);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert(WIFSIGNALED(status));
    open_store();
    ck_assert_uint_ge(list(NULL, 0, 0), 3);
    ck_assert_str_eq(outside_query("PRAGMA integrity_check"), "ok\n");
}
END_TEST

/* ---- Queries ---- */

START_TEST(listing_pages_backwards_and_keeps_tenants_apart)
{
    ck_assert_uint_eq(list(NULL, 0, 0), 0);
    add_jobs("rare", 2);
    add_jobs("busy", 70000);
    add_jobs("rare", 1);
    ck_assert_uint_eq(list(NULL, 0, 0), 20);
    ck_assert(listed->jobs[0]->id == 70003 && listed->jobs[19]->id == 69984);
    ck_assert_uint_eq(list("rare", 0, UINT64_MAX), 3);
    ck_assert(listed->jobs[1]->id == 2 && listed->jobs[2]->id == 1);
    ck_assert_uint_eq(list("busy", 0, 5), 2);
    ck_assert_uint_eq(list(NULL, 0, 1), 0);
    ck_assert_uint_eq(list("", 0, 0), 0);
    ck_assert_uint_eq(list("busy", LIMIT_LISTED_JOBS, 0), LIMIT_LISTED_JOBS);
    assert_fails(ask(NULL, LIMIT_LISTED_JOBS + 1, 0), LIMIT, "at most 10000");

    ck_assert_uint_eq(count_in_profile(NULL, NULL), 70003);
    ck_assert_uint_eq(count_in_profile("rare", NULL), 3);
    ck_assert_uint_eq(count_in_profile("rare", FILTER(.tenant = "busy")), 0);
}
END_TEST

START_TEST(open_queries_are_bounded_and_closing_answers_each)
{
    int asked = 0;
    answers = 0;
    while (ask(NULL, 0, 0))
        asked++;
    assert_fails(ask(NULL, 0, 0), LIMIT, "already waiting");
    assert_succeeds(ask("another", 0, 0));
    asked++;
    ck_assert_int_eq(answers, 0);
    close_store();
    ck_assert_int_eq(answers, asked);
}
END_TEST

START_TEST(a_slow_query_does_not_stop_the_writer)
{
    reader_must_stall = true;
    assert_succeeds(ask(NULL, 0, 0));
    sem_wait(&reader_stalled);
    add_jobs("render", 20000);
    wait_until_written(20000);
    sem_post(&reader_resumed);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_succeeds(listed);
    ck_assert_uint_eq(stats.rows_dropped, 0);
}
END_TEST

static void note_turn(UNUSED const ProtobufCMessage *answer, UNUSED const struct failure *why,
                      void *turn)
{
    *(int *)turn = ++answers;
}

static void stall_a_reader(const char *tenant)
{
    reader_must_stall = true;
    assert_succeeds(ask(tenant, 0, 0));
    sem_wait(&reader_stalled);
}

/* In the first run the other readers are free. In the second, the query waits for the next one. */
START_TEST(tenants_take_turns)
{
    Xpud__ListJobs query = XPUD__LIST_JOBS__INIT;
    int others = _i ? STORE_READERS - 1 : 0;
    int turn = 0;
    answers = 0;
    stall_a_reader("eager");
    for (int i = 0; i < others; i++)
        stall_a_reader((const char[]){(char)('a' + i), '\0'});
    for (int i = 0; i < 9; i++)
        assert_succeeds(ask("eager", 0, 0));
    assert_succeeds(store_list_jobs(store, &query, key_of("modest"), note_turn, &turn, &failure));
    if (others)
        sem_post(&reader_resumed);
    while (!turn)
        uv_run(&loop, UV_RUN_ONCE);
    for (int i = 0; i < MAX(others, 1); i++)
        sem_post(&reader_resumed);
    uv_run(&loop, UV_RUN_DEFAULT);
    ck_assert(turn == 1 + _i && answers == 11 + others);
}
END_TEST

START_TEST(only_a_query_that_computes_too_long_is_stopped)
{
    add_jobs("eager", 5000);
    Xpud__GetProfile query = XPUD__GET_PROFILE__INIT;
    query.filter = FILTER(.label = "absent");
    clock_leaps = true;
    assert_succeeds(store_get_profile(store, &query, key_of("eager"), on_jobs, NULL, &failure));
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_succeeds(listed);
    processor_clock_leaps = true;
    assert_succeeds(store_get_profile(store, &query, key_of("eager"), on_jobs, NULL, &failure));
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_fails(listed, LIMIT, "of processor time");
    clock_leaps = processor_clock_leaps = false;
    ck_assert_uint_eq(list(NULL, 0, 0), 20);
}
END_TEST

/* ---- Trouble ---- */

START_TEST(a_lock_delays_rows_and_is_reported_once)
{
    add_jobs("render", 1);
    wait_until_written(1);
    sqlite3 *other = outside_open("xpud.db");
    outside_run(other, "BEGIN EXCLUSIVE");
    add_jobs("render", 5);
    ck_assert_uint_eq(list(NULL, 0, 0), 1);
    ck_assert_uint_eq(list(NULL, 0, 0), 1);
    update_stats();
    assert_contains(stats.problem, "holds a lock");

    sqlite3_close(other);
    wait_until_written(6);
    ck_assert_str_eq(stats.problem, "");
    ck_assert_int_eq(log_count("holds a lock"), 1);
    ck_assert_int_eq(log_count("can be written again"), 1);
}
END_TEST

START_TEST(a_full_disk_costs_rows_but_no_counts)
{
    disk_is_full = true;
    add_jobs("render", 1);
    ck_assert_uint_eq(count_in_profile(NULL, NULL), 0);
    assert_contains(profiled->caveat, "the latest jobs are missing");
    add_jobs("render", BATCH_ROWS + 500);
    update_stats();
    assert_contains(stats.problem, "the disk is full");
    ck_assert_uint_eq(stats.rows_dropped, 500);
    store_get_stats(store, key_of("other"), &stats);
    ck_assert_uint_eq(stats.rows_dropped, 0);
    store_get_stats(store, key_of("render"), &stats);
    ck_assert_uint_eq(stats.rows_dropped, 500);

    disk_is_full = false;
    ck_assert_uint_eq(count_in_profile(NULL, NULL), BATCH_ROWS + 501);
    ck_assert_str_eq(profiled->caveat, "");
    list(NULL, 1, 0);
    update_stats();
    ck_assert(listed->jobs[0]->id == BATCH_ROWS + 1 && stats.rows_written == BATCH_ROWS + 1);
    ck_assert_str_eq(stats.problem, "");
    ck_assert_int_eq(log_count("the disk is full"), 1);
}
END_TEST

START_TEST(a_full_disk_prevents_neither_starting_nor_stopping)
{
    close_store();
    struct path file = state_file("xpud.db");
    unlink(file.text);
    disk_is_full = true;
    open_store();
    update_stats();
    assert_contains(stats.problem, "the disk is full");

    disk_is_full = false;
    add_jobs("render", 1);
    ck_assert_uint_eq(list(NULL, 0, 0), 1);
    disk_is_full = true;
    add_jobs("render", 2);
    close_store();
    disk_is_full = false;
    ck_assert_int_eq(log_count("the last 2 jobs were not written"), 1);
}
END_TEST

START_TEST(damage_that_a_query_meets_starts_a_new_file)
{
    add_jobs("render", 5000);
    close_store();
    struct path file = state_file("xpud.db");
    int fd = open(file.text, O_WRONLY | O_CLOEXEC);
    open_store();
    ck_assert_int_eq(pwrite(fd, "junkjunk", 8, 50 * 4096), 8);
    assert_succeeds(ask(NULL, 5000, 0));
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_fails(listed, SYSTEM, "malformed");

    add_jobs("render", 1);
    ck_assert_uint_eq(list(NULL, 5000, 0), 1);
    ck_assert_int_eq(log_count("xpud.db.damaged-1"), 1);
    close(fd);
}
END_TEST

START_TEST(a_file_that_is_moved_away_is_replaced)
{
    add_jobs("render", 2);
    ck_assert_uint_eq(list(NULL, 0, 0), 2);
    struct path file = state_file("xpud.db");
    struct path elsewhere = state_file("old.db");
    ck_assert_int_eq(rename(file.text, elsewhere.text), 0);
    add_jobs("render", 1);
    ck_assert_uint_eq(list(NULL, 0, 0), 1);

    sqlite3 *old = outside_open("old.db");
    ck_assert_str_eq(outside_run(old, "SELECT count(*) FROM jobs"), "2\n");
    sqlite3_close(old);
    ck_assert_int_eq(log_count("damaged"), 0);
}
END_TEST

START_TEST(a_backup_that_is_moved_into_place_is_taken_as_it_is)
{
    add_jobs("render", 2);
    close_store();
    struct path file = state_file("xpud.db");
    struct path backup = state_file("backup.db");
    ck_assert_int_eq(rename(file.text, backup.text), 0);
    open_store();
    add_jobs("other", 500);
    ck_assert_uint_eq(count_in_profile(NULL, NULL), 500);

    ck_assert_int_eq(rename(backup.text, file.text), 0);
    add_jobs("render", 1);
    ck_assert_uint_eq(count_in_profile(NULL, NULL), 3);
    ck_assert_str_eq(outside_query("PRAGMA integrity_check"), "ok\n");
}
END_TEST

START_TEST(a_missing_folder_is_named_until_it_is_there)
{
    close_store();
    struct path folder = state_folder();
    file_remove_tree(folder.text);
    open_store();
    update_stats();
    assert_contains(stats.problem, folder.text);
    add_jobs("render", 2);
    assert_succeeds(file_make_folders(folder.text, &failure));
    wait_until_written(2);
    ck_assert_str_eq(stats.problem, "");
}
END_TEST

START_TEST(a_read_only_file_or_folder_is_read_and_later_written)
{
    add_jobs("render", 2);
    close_store();
    struct path path = _i == 0 ? state_file("xpud.db") : state_folder();
    test_obey_file_modes();
    ck_assert_int_eq(chmod(path.text, 0500), 0);
    open_store();
    ck_assert_uint_eq(store_last_client(store), sample_origin.client);
    add_jobs("render", 1);
    ck_assert_uint_eq(list(NULL, 0, 0), 2);
    assert_contains(listed->caveat, "the latest jobs are missing");
    update_stats();
    assert_contains(stats.problem, "xpud.db");

    ck_assert_int_eq(chmod(path.text, 0700), 0);
    ck_assert_uint_eq(list(NULL, 0, 0), 3);
    ck_assert_str_eq(listed->caveat, "");
    ck_assert_int_eq(log_count("damaged"), 0);
}
END_TEST

START_TEST(a_tenant_is_told_only_its_own_part_of_the_statistics)
{
    add_jobs("quiet", 2);
    wait_until_written(2);
    struct store_stats before;
    store_get_stats(store, key_of("quiet"), &before);
    add_jobs("busy", 5000);
    wait_until_written(5002);
    store_get_stats(store, key_of("quiet"), &stats);
    ck_assert_uint_eq(stats.rows_written, 2);
    ck_assert(stats.size_bytes > 0 && stats.size_bytes == before.size_bytes);
}
END_TEST

Suite *test_suite(void)
{
    /* libuv opens a pipe with the first loop and keeps it, which would count as a leak. */
    if (uv_loop_init(&loop) == 0)
        uv_loop_close(&loop);

    Suite *suite = suite_create("store");
    TCase *tcase = test_case(suite, "store");
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_test(tcase, a_job_comes_back_whole);
    tcase_add_test(tcase, what_is_unknown_is_null);
    tcase_add_test(tcase, absurd_times_stay_integers);
    tcase_add_test(tcase, many_clients_and_kernels_keep_their_own_names);
    tcase_add_test(tcase, rows_are_committed_unasked_and_survive_a_kill);
    tcase_add_test(tcase, listing_pages_backwards_and_keeps_tenants_apart);
    tcase_add_test(tcase, open_queries_are_bounded_and_closing_answers_each);
    tcase_add_test(tcase, a_slow_query_does_not_stop_the_writer);
    tcase_add_loop_test(tcase, tenants_take_turns, 0, 2);
    tcase_add_test(tcase, only_a_query_that_computes_too_long_is_stopped);
    tcase_add_test(tcase, a_lock_delays_rows_and_is_reported_once);
    tcase_add_test(tcase, a_full_disk_costs_rows_but_no_counts);
    tcase_add_test(tcase, a_full_disk_prevents_neither_starting_nor_stopping);
    tcase_add_test(tcase, damage_that_a_query_meets_starts_a_new_file);
    tcase_add_test(tcase, a_file_that_is_moved_away_is_replaced);
    tcase_add_test(tcase, a_backup_that_is_moved_into_place_is_taken_as_it_is);
    tcase_add_test(tcase, a_missing_folder_is_named_until_it_is_there);
    tcase_add_loop_test(tcase, a_read_only_file_or_folder_is_read_and_later_written, 0, 2);
    tcase_add_test(tcase, a_tenant_is_told_only_its_own_part_of_the_statistics);
    return suite;
}
