/* What is removed by age, at the size limit and from a full batch, and what profiles then say. */
#include <inttypes.h>
#include <stdio.h>

#include "tests/unit/store/direct.h"

#define BY_KERNEL XPUD__PROFILE_KEY__BY_KERNEL
#define BY_CLIENT XPUD__PROFILE_KEY__BY_CLIENT
#define SIZE_BYTES (1 << 20)

enum novelty {
    NEW_LABELS = 1,
    NEW_CLIENTS = 2,
    NEW_KERNELS = 4,
    NEW_LONG_KERNELS = 8,
};

static const char *tenant = "render"; /* whose jobs are added */

/* Adds jobs. `novelty` says which of a job's names are new for each one. */
static void add_jobs(int count, int64_t submitted_ns, unsigned novelty)
{
    static uint64_t serial;
    for (int i = 0; i < count; i++) {
        char label[LIMIT_LABEL_BYTES + 1];
        char name[LIMIT_KERNEL_NAME_BYTES + 1];
        struct job_origin origin = sample_origin;
        struct job_record job = sample_job(&origin);
        origin.tenant = tenant;
        job.submitted_ns = job.started_ns = submitted_ns;
        snprintf(label, sizeof label, "%0*" PRIu64, LIMIT_LABEL_BYTES, ++serial);
        snprintf(name, sizeof name, "k%0*" PRIu64, novelty & NEW_LONG_KERNELS ? 1000 : 1, serial);
        job.label = novelty & NEW_LABELS ? label : NULL;
        origin.client = novelty & NEW_CLIENTS ? serial : origin.client;
        job.kernel = novelty & (NEW_KERNELS | NEW_LONG_KERNELS) ? name : job.kernel;
        batch_add(&batch, &job);
    }
}

static int64_t days_ago(int days)
{
    return tier_round_down(TIER_DAYS, (int64_t)unix_ns()) - days * DAY_NS;
}

static void assert_sound(void)
{
    ck_assert_str_eq(outside_query("PRAGMA foreign_key_check; PRAGMA integrity_check; "
                                   "SELECT count(*) FROM jobs WHERE kernel IS NULL; "
                                   "SELECT count(*) FROM jobs_by_day WHERE kernel IS NULL"),
                     "ok\n0\n0\n");
    /* Each tenant is charged for exactly the jobs that it has. */
    ck_assert_str_eq(
        outside_query("SELECT tenant, bytes FROM holdings WHERE tier = 0 AND bytes <> 0 "
                      "EXCEPT SELECT tenant, sum(56 + ifnull(length(label), 0)) "
                      "FROM jobs GROUP BY 1"),
        "");
}

START_TEST(single_jobs_go_first_and_summaries_much_later)
{
    int64_t old_ns = days_ago(10);
    add_jobs(600, days_ago(100), NEW_CLIENTS | NEW_KERNELS);
    add_jobs(20, old_ns + 5, 0);
    add_jobs(3, days_ago(1), 0);
    direct_write();
    retention.jobs_ns = 7 * DAY_NS;
    retention.summaries_ns = 30 * DAY_NS;
    direct_write();
    ck_assert_uint_eq(direct_list(NULL)->n_jobs, 3);
    ck_assert_str_eq(outside_query("SELECT count(*) FROM origins; SELECT name FROM kernels; "
                                   "SELECT sum(count) FROM jobs_by_minute; "
                                   "SELECT count(*) FROM minutes"),
                     "2\nsaxpy\n23\n1\n");

    const Xpud__Profile *profile = direct_profile(FILTER(.since_ns = old_ns + 1), BY_KERNEL);
    ck_assert(profile_count(profile) == 23 && profile->since_ns == old_ns);
    ck_assert_str_eq(profile->caveat, "");
    assert_contains(direct_profile(NULL, BY_KERNEL)->caveat, "counts from before 2");
    assert_contains(direct_profile(FILTER(.label = "a"), BY_KERNEL)->caveat, "single jobs from");
    assert_sound();
}
END_TEST

START_TEST(ids_go_on_when_everything_has_expired)
{
    retention.jobs_ns = retention.summaries_ns = DAY_NS;
    add_jobs(5, days_ago(9), 0);
    direct_write();
    ck_assert_str_eq(outside_query("SELECT count(*) FROM origins"), "0\n");
    database_close(&database);
    struct failure failure;
    assert_succeeds(database_open(&database, &failure));
    ck_assert_uint_eq(database_last_client(&database), sample_origin.client);

    add_jobs(1, INT64_MAX, 0);
    direct_write();
    const Xpud__JobRow *job = direct_list(NULL)->jobs[0];
    ck_assert_uint_eq(job->id, 6);
    ck_assert_int_le(job->submitted_ns, (int64_t)unix_ns());
}
END_TEST

static const struct {
    unsigned novelty;
    int jobs_per_batch;
} floods[] = {
    {NEW_LABELS, 2000},
    {NEW_CLIENTS, 500},
    {NEW_LABELS | NEW_CLIENTS | NEW_KERNELS, 300},
    {NEW_LONG_KERNELS, 100},
};

/* A flood of labelled jobs, of clients, and of both with kernel names, all in one minute. */
START_TEST(endless_names_stay_within_the_size)
{
    retention.size_bytes = SIZE_BYTES;
    int64_t today_ns = days_ago(0);
    int64_t earlier_ns = today_ns - 3 * DAY_NS;
    add_jobs(1, earlier_ns, 0);
    for (int i = 0; i < 10; i++) {
        add_jobs(floods[_i].jobs_per_batch, today_ns, floods[_i].novelty);
        direct_write();
        ck_assert_uint_le(database_size_bytes(&database), SIZE_BYTES);
    }
    assert_sound();
    ck_assert_str_eq(outside_query("SELECT count(*) FROM jobs WHERE id = 1"), "0\n");

    const Xpud__Profile *profile = direct_profile(NULL, BY_KERNEL);
    if (floods[_i].novelty & (NEW_KERNELS | NEW_LONG_KERNELS)) {
        assert_contains(profile->caveat, "have been removed");
        return;
    }
    ck_assert_uint_eq(profile_count(profile), 1 + 10 * floods[_i].jobs_per_batch);
    ck_assert_str_eq(profile->caveat, "");
    if (floods[_i].novelty == NEW_CLIENTS) {
        assert_contains(direct_profile(NULL, BY_CLIENT)->caveat, "counts by client from");
        profile = direct_profile(FILTER(.since_ns = earlier_ns + HOUR_NS), BY_KERNEL);
        ck_assert_int_eq(profile->since_ns, earlier_ns);
    }
}
END_TEST

/* The quiet tenant has old jobs, and more in the midst of the flood. */
START_TEST(a_flood_costs_only_the_tenant_that_makes_it)
{
    enum {
        ROUNDS = 20,
        QUIET_JOBS = 1000 + ROUNDS * 10
    };
    retention.size_bytes = SIZE_BYTES;
    tenant = "quiet";
    add_jobs(900, days_ago(3), NEW_LABELS);
    add_jobs(100, days_ago(2), NEW_KERNELS);
    for (int i = 0; i < ROUNDS * 10; i++) {
        tenant = "busy";
        add_jobs(floods[_i].jobs_per_batch / 10, days_ago(1) + i, floods[_i].novelty);
        tenant = "quiet";
        add_jobs(1, days_ago(1), 0);
        if (i % 10 == 9)
            direct_write();
    }
    ck_assert_uint_le(database_size_bytes(&database), SIZE_BYTES);
    assert_sound();
    assert_contains(direct_list(NULL)->caveat, "have been removed for tenant busy");
    ck_assert_str_eq(direct_list(FILTER(.tenant = "quiet"))->caveat, "");

    asker = &(struct tenant_key){"quiet", 0};
    ck_assert_uint_eq(direct_list(NULL)->n_jobs, QUIET_JOBS);
    ck_assert_str_eq(direct_list(NULL)->caveat, "");
    ck_assert_str_eq(direct_list(FILTER(.tenant = "busy"))->caveat, "");
    const Xpud__JobFilter *filters[] = {NULL, FILTER(.since_ns = days_ago(3) - MINUTE_NS - 1)};
    for (size_t i = 0; i < 2 * LENGTH(filters); i++) {
        const Xpud__Profile *profile =
            direct_profile(filters[i / 2], i % 2 ? BY_CLIENT : BY_KERNEL);
        ck_assert_uint_eq(profile_count(profile), QUIET_JOBS);
        ck_assert_str_eq(profile->caveat, "");
    }
    asker = &(struct tenant_key){"busy", 0};
    assert_contains(direct_list(NULL)->caveat, "incomplete: single jobs from before");
    ck_assert_uint_gt(direct_list(NULL)->n_jobs, 0);
}
END_TEST

static uint64_t count_jobs_of(char *name)
{
    return direct_list(FILTER(.tenant = name))->n_jobs;
}

START_TEST(a_tenant_that_had_all_the_room_gives_way_until_it_has_half)
{
    retention.size_bytes = SIZE_BYTES;
    for (int i = 0; i < 40; i++) {
        tenant = i < 20 ? "early" : "late";
        add_jobs(500, days_ago(1), NEW_LABELS);
        direct_write();
    }
    assert_sound();
    ck_assert_uint_gt(count_jobs_of("early") * 4, count_jobs_of("late") * 3);
    ck_assert_uint_gt(count_jobs_of("late") * 4, count_jobs_of("early") * 3);
    assert_contains(direct_list(NULL)->caveat, "for tenant early and 1 more");
}
END_TEST

START_TEST(a_list_is_complete_as_long_as_it_stays_after_what_was_removed)
{
    retention.size_bytes = 2 * SIZE_BYTES;
    int64_t start_ns = days_ago(1);
    for (int i = 0; i < 60; i++)
        add_jobs(1000, start_ns + i, 0);
    direct_write();
    const Xpud__JobList *list = direct_list(NULL);
    ck_assert_uint_eq(list->n_jobs, LIMIT_LISTED_JOBS);
    ck_assert_str_eq(list->caveat, "");
    ck_assert_str_eq(direct_list(FILTER(.since_ns = start_ns + 59))->caveat, "");
    assert_contains(direct_list(FILTER(.until_ns = start_ns + 1))->caveat, "have been removed");
}
END_TEST

START_TEST(jobs_on_both_sides_of_a_long_flood_are_listed)
{
    for (int i = 0; i < 5; i++) {
        tenant = i % 2 ? "busy" : "quiet";
        add_jobs(i % 2 ? BATCH_ROWS : 3, days_ago(9 - i), 0);
        direct_write();
    }
    ck_assert_uint_eq(count_jobs_of("quiet"), 9);
}
END_TEST

START_TEST(jobs_that_were_deleted_by_hand_do_not_keep_the_file_large)
{
    add_jobs(20000, days_ago(1), NEW_LABELS);
    direct_write();
    outside_query("DELETE FROM job_rows");
    tenant = "other";
    add_jobs(15000, days_ago(1), NEW_LABELS);
    retention.size_bytes = SIZE_BYTES;
    direct_write();
    ck_assert_uint_le(database_size_bytes(&database), SIZE_BYTES);
    assert_sound();
}
END_TEST

START_TEST(a_lower_limit_shrinks_the_file)
{
    add_jobs(100000, days_ago(1), NEW_LABELS);
    direct_write();
    ck_assert_uint_gt(database_size_bytes(&database), 10 * SIZE_BYTES);
    retention.size_bytes = SIZE_BYTES;
    direct_write();
    ck_assert_uint_le(database_size_bytes(&database), SIZE_BYTES);
    ck_assert_uint_gt(database_size_bytes(&database), SIZE_BYTES / 2);
    ck_assert_uint_eq(direct_list(NULL)->jobs[0]->id, 100000);
    ck_assert_uint_eq(profile_count(direct_profile(NULL, BY_KERNEL)), 100000);
}
END_TEST

START_TEST(jobs_from_a_clock_that_ran_ahead_do_not_discredit_later_ones)
{
    add_jobs(10, days_ago(1), 0);
    direct_write();
    outside_query("UPDATE job_rows SET submitted_ns = 9000000000000000000;"
                  "UPDATE minutes SET start_ns = 9000000000000000000");
    int64_t since_ns = days_ago(3);
    int64_t later_ns = since_ns + HOUR_NS;
    retention.size_bytes = SIZE_BYTES;
    add_jobs(10000, since_ns, NEW_LABELS);
    add_jobs(1, later_ns, NEW_LABELS);
    direct_write();
    ck_assert_str_eq(outside_query("SELECT count(*) FROM jobs WHERE id <= 10"), "0\n");
    const Xpud__JobFilter *filter = FILTER(.since_ns = later_ns, .label = "*");
    ck_assert_str_eq(direct_profile(filter, BY_KERNEL)->caveat, "");
}
END_TEST

START_TEST(a_flood_leaves_rows_for_others_within_a_bound)
{
    struct job_origin origin = sample_origin;
    struct job_record job = sample_job(&origin);
    while (batch_add(&batch, &job))
        continue;
    ck_assert_uint_eq(batch.row_count, BATCH_ROWS);
    origin.client++;
    while (batch_add(&batch, &job))
        continue;
    ck_assert_uint_eq(batch.row_count, BATCH_ROWS + QUIET_SERIES_ROWS);
    for (int i = 0; i < BATCH_ROWS; i++) {
        origin.client = 100 + (uint64_t)i / 100;
        batch_add(&batch, &job);
    }
    ck_assert_uint_lt(batch.row_count, BATCH_ROWS + BATCH_ROWS / 8);
}
END_TEST

/* Two floods, each of so many clients that none of its series is busy. */
START_TEST(floods_that_fill_a_batch_cost_a_quiet_tenant_nothing)
{
    int64_t today_ns = days_ago(0);
    for (int flood = 0; flood < 2; flood++) {
        tenant = flood ? "first" : "second";
        struct job_origin origin = sample_origin;
        struct job_record job = sample_job(&origin);
        origin.tenant = tenant;
        job.submitted_ns = today_ns;
        for (int i = 0; i < 2 * BATCH_ROWS; i++) {
            origin.client = 1 + (uint64_t)i / 200;
            batch_add(&batch, &job);
        }
    }
    tenant = "quiet";
    add_jobs(5000, today_ns, 0);
    direct_write();
    asker = &(struct tenant_key){"quiet", 0};
    ck_assert_uint_eq(direct_list(NULL)->n_jobs, 5000);
    ck_assert_str_eq(direct_list(NULL)->caveat, "");
    asker = &(struct tenant_key){"first", 0};
    assert_contains(direct_list(NULL)->caveat, "some single jobs of this period were dropped");
}
END_TEST

/* No batch is written while the disk is full, for example. */
START_TEST(a_batch_that_is_never_written_stays_bounded)
{
    int64_t since_ns = days_ago(100);
    add_jobs(20000, since_ns, NEW_CLIENTS | NEW_LONG_KERNELS);
    ck_assert_uint_lt(batch.series_bytes, BATCH_SERIES_BYTES + 4096);
    const struct batch_gap *gap = &batch.first_tenant->gap;
    ck_assert(gap->unnamed > 0 && gap->uncounted == 0);
    for (int minute = 0; minute < 100000; minute++)
        add_jobs(1, since_ns + minute * MINUTE_NS, 0);
    ck_assert_uint_lt(batch.series_bytes, 2 * BATCH_SERIES_BYTES + 4096);

    int64_t counted = 0;
    for (const struct batch_series *series = batch.first_series; series; series = series->next)
        counted += series->totals.count;
    ck_assert_int_gt(gap->uncounted, 0);
    ck_assert_int_eq(counted + gap->uncounted, 120000);

    tenant = "quiet";
    add_jobs(1000, since_ns, NEW_KERNELS);
    ck_assert_uint_eq(batch.first_tenant->row_count, 1000);
}
END_TEST

START_TEST(jobs_that_lost_their_names_are_counted_and_mentioned)
{
    int64_t since_ns = days_ago(2);
    add_jobs(2, since_ns, 0);
    batch.series_bytes = batch.first_tenant->series_bytes = BATCH_SERIES_BYTES;
    add_jobs(5, since_ns, NEW_KERNELS);
    batch.series_bytes = batch.first_tenant->series_bytes = 2 * (size_t)BATCH_SERIES_BYTES;
    add_jobs(1, since_ns + MINUTE_NS, 0);
    direct_write();
    const Xpud__Profile *profile = direct_profile(FILTER(.tenant = "render"), BY_KERNEL);
    ck_assert_uint_eq(profile_count(profile), 7);
    ck_assert_str_eq(profile->rows[0]->kernel, "(other)");
    assert_contains(profile->caveat, "(other); while the database lagged, some jobs were not");
    ck_assert_str_eq(direct_profile(FILTER(.since_ns = since_ns + HOUR_NS), BY_KERNEL)->caveat, "");
    ck_assert_str_eq(direct_profile(FILTER(.tenant = "quiet"), BY_KERNEL)->caveat, "");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("retention");
    TCase *tcase = direct_case(suite, "retention");
    tcase_add_test(tcase, single_jobs_go_first_and_summaries_much_later);
    tcase_add_test(tcase, ids_go_on_when_everything_has_expired);
    tcase_add_loop_test(tcase, endless_names_stay_within_the_size, 0, LENGTH(floods));
    tcase_add_loop_test(tcase, a_flood_costs_only_the_tenant_that_makes_it, 0, LENGTH(floods));
    tcase_add_test(tcase, a_tenant_that_had_all_the_room_gives_way_until_it_has_half);
    tcase_add_test(tcase, a_list_is_complete_as_long_as_it_stays_after_what_was_removed);
    tcase_add_test(tcase, jobs_on_both_sides_of_a_long_flood_are_listed);
    tcase_add_test(tcase, jobs_that_were_deleted_by_hand_do_not_keep_the_file_large);
    tcase_add_test(tcase, floods_that_fill_a_batch_cost_a_quiet_tenant_nothing);
    tcase_add_test(tcase, a_lower_limit_shrinks_the_file);
    tcase_add_test(tcase, jobs_from_a_clock_that_ran_ahead_do_not_discredit_later_ones);
    tcase_add_test(tcase, a_flood_leaves_rows_for_others_within_a_bound);
    tcase_add_test(tcase, a_batch_that_is_never_written_stays_bounded);
    tcase_add_test(tcase, jobs_that_lost_their_names_are_counted_and_mentioned);
    return suite;
}
