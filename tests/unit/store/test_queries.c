/* Profiles and listings, against plain SQL over the view `jobs`. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/history/reader/group_table.h"
#include "tests/unit/store/direct.h"

#define BY_KERNEL XPUD__PROFILE_KEY__BY_KERNEL
#define START_NS (19700 * DAY_NS)

static struct failure failure;

static const struct job_origin *const origins[] = {
    &(const struct job_origin){1, 101, "blender", "render", 0, "u0", "n0", 0, 0},
    &(const struct job_origin){1, 101, "blender", "render", 1, "u1", "n1", 0, 0},
    &(const struct job_origin){2, 102, "ffmpeg", "render", 1, "u1", "n1", 0, 1001},
    &(const struct job_origin){3, 103, "x'; --", "w\"eb", 2, "u2", "n2", 0, 1001},
};

/* Writes jobs in bursts, out of order and in several transactions, so that summaries are merged. */
static void write_three_days(void)
{
    static const char *const kernels[] = {"saxpy", "sort[4]", "sort4", NULL};
    unsigned short seed[3] = {1, 2, 3};
    for (int i = 0; i < 800; i++) {
        struct job_record job = sample_job(origins[nrand48(seed) % LENGTH(origins)]);
        job.kernel = kernels[nrand48(seed) % LENGTH(kernels)];
        job.kind = job.kernel ? JOB_KIND_KERNEL : JOB_KIND_COPY;
        job.bytes = (uint64_t)i;
        job.label = i % 3 ? NULL : i % 2 ? "frame 1" : "frame 2";
        job.status = i % 7 ? XPUD__CODE__OK : i % 2 ? XPUD__CODE__CANCELLED : XPUD__CODE__LIMIT;
        job.measured = i % 5;
        job.submitted_ns = START_NS + nrand48(seed) % 3 * DAY_NS + nrand48(seed) % 3 * HOUR_NS +
                           nrand48(seed) % 180000 * (int64_t)NS_PER_MS;
        job.started_ns = job.submitted_ns + nrand48(seed) % 10000 - 100;
        job.duration_ns = (uint64_t)nrand48(seed);
        batch_add(&batch, &job);
        if (i % 200 == 199)
            direct_write();
    }
}

static void assert_near(uint64_t estimate, uint64_t exact)
{
    ck_assert_msg(estimate * 100 >= exact * 95 && estimate * 100 <= exact * 105,
                  "%" PRIu64 " is not within 5%% of %" PRIu64, estimate, exact);
}

static const Xpud__Profile *assert_as_sql(const Xpud__JobFilter *filter, Xpud__ProfileKey key,
                                          const char *where)
{
    static const char *const keys[] = {"kind || ifnull(kernel, '') || '0/0/0'",
                                       "tenant || '0/0/0'",
                                       "tenant || program || client || '/' || pid || '/0'",
                                       "'0/0/' || device",
                                       "ifnull(label, '') || '0/0/0'",
                                       "program || '0/0/0'",
                                       "'0/0/' || uid"};
    const Xpud__Profile *profile = direct_profile(filter, key);
    char actual[2048] = "";
    size_t used = 0;
    for (size_t i = 0; i < profile->n_rows; i++) {
        const Xpud__ProfileRow *row = profile->rows[i];
        used += (size_t)snprintf(actual + used, sizeof actual - used,
                                 "%s%s%s%s%s%" PRIu64 "/%u/%u|%" PRIu64 "|%" PRIu64 "|%" PRIu64
                                 "|%" PRIu64 "|%" PRIu64 "|%" PRIu64 "|%" PRIu64 "\n",
                                 row->kind, row->kernel, row->tenant, row->program, row->label,
                                 row->client, row->pid, row->has_uid ? row->uid : row->device,
                                 row->count, row->failed, row->measured, row->total_ns, row->max_ns,
                                 row->wait_total_ns, row->bytes);
    }
    char text[1024];
    snprintf(text, sizeof text,
             "SELECT %s, count(*), sum(status <> 'ok'), count(duration_ns), "
             "ifnull(sum(duration_ns), 0), ifnull(max(duration_ns), 0), "
             "ifnull(sum(max(started_ns - submitted_ns, 0)), 0), ifnull(sum(bytes), 0) "
             "FROM jobs WHERE %s GROUP BY 1 ORDER BY 5 DESC",
             keys[key], where);
    ck_assert_str_eq(actual, outside_query(text));
    ck_assert_str_eq(profile->caveat, "");
    return profile;
}

START_TEST(every_filter_and_key_agrees_with_sql)
{
    const struct {
        const Xpud__JobFilter *filter;
        const char *where;
    } cases[] = {
        {NULL, "1"},
        {FILTER(.tenant = "w\"eb"), "client = 3"},
        {FILTER(.tenant = "r*"), "0"},
        {FILTER(.client = 1), "client = 1"},
        {FILTER(.client = UINT64_MAX), "0"},
        {FILTER(.pid = 102), "pid = 102"},
        {FILTER(.program = "x'; --"), "client = 3"},
        {FILTER(.program = "*e?"), "client < 3"},
        {FILTER(.kernel = "sort[4]"), "kernel = 'sort[4]'"},
        {FILTER(.kernel = "*"), "kernel NOT NULL"},
        {FILTER(.label = "frame ?"), "label NOT NULL"},
        {FILTER(.status = "failed"), "status <> 'ok'"},
        {FILTER(.status = "limit"), "status = 'limit'"},
        {FILTER(.kind = "copy"), "kind = 'copy'"},
        {FILTER(.kind = "unheard of"), "0"},
        {FILTER(.n_devices = 2, .devices = (uint32_t[]){2, 0}), "device <> 1"},
        {FILTER(.tenant = "render", .kernel = "so*", .status = "ok"),
         "client < 3 AND kernel LIKE 'so%' AND status = 'ok'"},
        {FILTER(.min_duration_ns = 1 << 30), "duration_ns >= 1 << 30"},
        {FILTER(.min_duration_ns = UINT64_MAX), "0"},
        {FILTER(.min_duration_ns = 1, .label = "*1", .program = "b*", .kernel = "s*"),
         "duration_ns > 0 AND label = 'frame 1' AND client = 1 AND kernel NOT NULL"},
        {FILTER(.since_ns = INT64_MIN, .until_ns = INT64_MAX), "1"},
        {FILTER(.since_ns = INT64_MAX), "0"},
        {FILTER(.until_ns = -1), "0"},
    };
    write_three_days();
    for (size_t i = 0; i < LENGTH(cases); i++) {
        size_t listed = direct_list(cases[i].filter)->n_jobs;
        for (Xpud__ProfileKey key = 0; key <= XPUD__PROFILE_KEY__BY_USER; key++)
            ck_assert(profile_count(assert_as_sql(cases[i].filter, key, cases[i].where)) == listed);
    }
}
END_TEST

START_TEST(a_user_has_one_row_whatever_the_tenant_unless_in_a_container)
{
    const struct job_origin contained = {4, 104, "sh", "container:1001", 0, "u0", "n0", 0, 1001};
    const struct job_origin *const same_uid[] = {origins[2], origins[3], &contained};
    for (size_t i = 0; i < LENGTH(same_uid); i++) {
        struct job_record job = sample_job(same_uid[i]);
        batch_add(&batch, &job);
    }
    direct_write();
    const Xpud__Profile *profile = direct_profile(NULL, XPUD__PROFILE_KEY__BY_USER);
    ck_assert(profile->n_rows == 2 && profile->rows[0]->uid == 1001);
    ck_assert(profile->rows[0]->count == 2 && profile->rows[1]->count == 1);
    ck_assert_str_eq(profile->rows[0]->tenant, "");
    ck_assert_str_eq(profile->rows[1]->tenant, "container:1001");
}
END_TEST

START_TEST(any_period_is_exact_while_single_jobs_are_there)
{
    const int64_t second_ns = NS_PER_S;
    const int64_t offsets_ns[] = {
        0,
        5 * second_ns,
        15 * second_ns,
        MINUTE_NS,
        HOUR_NS + 70 * second_ns,
        DAY_NS,
        2 * DAY_NS + HOUR_NS,
        2 * DAY_NS + 2 * HOUR_NS + 99 * second_ns,
    };
    write_three_days();
    for (size_t i = 0; i < LENGTH(offsets_ns) * LENGTH(offsets_ns); i++) {
        const Xpud__JobFilter *filter =
            FILTER(.since_ns = START_NS + offsets_ns[i / LENGTH(offsets_ns)],
                   .until_ns = START_NS + offsets_ns[i % LENGTH(offsets_ns)]);
        char where[128];
        snprintf(where, sizeof where, "submitted_ns >= %" PRId64 " AND submitted_ns < %" PRId64,
                 filter->since_ns, filter->until_ns);
        const Xpud__Profile *profile = assert_as_sql(filter, (Xpud__ProfileKey)(i % 7), where);
        ck_assert_uint_eq(direct_list(filter)->n_jobs, profile_count(profile));
        ck_assert(profile->since_ns == filter->since_ns && profile->until_ns == filter->until_ns);
    }
}
END_TEST

/* Waits and sizes have ties, and some jobs have no value at all. */
START_TEST(pages_of_sorted_jobs_agree_with_sql)
{
    static const char *const values[] = {"id", "duration_ns", "max(started_ns - submitted_ns, 0)",
                                         "bytes"};
    write_three_days();
    Xpud__ListJobs query = XPUD__LIST_JOBS__INIT;
    query.filter = FILTER(.tenant = "render");
    query.order = (Xpud__JobOrder)_i;
    query.limit = 37;
    char ids[4096] = "";
    size_t used = 0;
    for (const Xpud__JobList *page; (page = direct_list_with(&query))->n_jobs > 0;) {
        for (size_t i = 0; i < page->n_jobs; i++)
            used +=
                (size_t)snprintf(ids + used, sizeof ids - used, "%" PRIu64 "\n", page->jobs[i]->id);
        query.before_id = page->jobs[page->n_jobs - 1]->id;
        query.before_value = page->last_value;
    }
    char text[256];
    snprintf(text, sizeof text, "SELECT id FROM jobs WHERE client < 3 ORDER BY %s DESC, id DESC",
             values[_i]);
    ck_assert_str_eq(ids, outside_query(text));
}
END_TEST

/*
 * Label N has N ns in each of two jobs that are far apart. The first labels to be read are the
 * smallest in one run, and the largest in the other.
 */
START_TEST(more_labels_than_are_counted_at_once_give_the_exact_largest)
{
    const uint64_t labels = 3 * GROUPS_COUNTED_AT_ONCE / 2;
    for (uint64_t i = 0; i < 2 * labels; i++) {
        char label[32];
        struct job_record job = sample_job(&sample_origin);
        job.duration_ns = _i ? labels - i % labels : 1 + i % labels;
        job.label = label;
        snprintf(label, sizeof label, "%" PRIu64, job.duration_ns);
        batch_add(&batch, &job);
    }
    direct_write();
    const Xpud__Profile *profile = direct_profile(NULL, XPUD__PROFILE_KEY__BY_LABEL);
    uint64_t more = labels - LIMIT_PROFILE_ROWS;
    ck_assert(profile->n_rows == LIMIT_PROFILE_ROWS && profile->more_rows == more);
    ck_assert_uint_eq(profile->more_total_ns, more * (more + 1));
    size_t right = 0;
    for (size_t i = 0; i < profile->n_rows; i++) {
        const Xpud__ProfileRow *row = profile->rows[i];
        right += strtoull(row->label, NULL, 10) == labels - i && row->count == 2 &&
                 row->total_ns == 2 * (labels - i) && row->max_ns == labels - i;
    }
    ck_assert_uint_eq(right, LIMIT_PROFILE_ROWS);
}
END_TEST

static uint64_t exact_percentile(const char *expression, int percent)
{
    char text[256];
    snprintf(text, sizeof text,
             "WITH t AS (SELECT %s AS v FROM jobs WHERE kernel = 'saxpy' AND duration_ns NOT NULL) "
             "SELECT v FROM t ORDER BY v LIMIT 1 OFFSET (SELECT (count(*) * %d - 1) / 100 FROM t)",
             expression, percent);
    return strtoull(outside_query(text), NULL, 10);
}

START_TEST(percentiles_are_of_the_measured_jobs)
{
    write_three_days();
    const Xpud__Profile *profile =
        direct_profile(FILTER(.kernel = "saxpy", .since_ns = START_NS + 1), BY_KERNEL);
    ck_assert_int_eq(profile->until_ns, 0);
    assert_near(profile->rows[0]->p50_ns, exact_percentile("duration_ns", 50));
    assert_near(profile->rows[0]->p99_ns, exact_percentile("duration_ns", 99));
    assert_near(profile->rows[0]->wait_p50_ns, exact_percentile("started_ns - submitted_ns", 50));
    assert_near(profile->rows[0]->wait_p99_ns, exact_percentile("started_ns - submitted_ns", 99));
}
END_TEST

START_TEST(each_view_of_the_summaries_counts_every_job_once)
{
    static const char *const views[] = {"jobs_by_minute", "jobs_by_hour", "jobs_by_day"};
    static const int64_t spans_ns[] = {MINUTE_NS, HOUR_NS, DAY_NS};
    write_three_days();
    for (size_t i = 0; i < LENGTH(views); i++) {
        char text[1024];
        snprintf(text, sizeof text,
                 "SELECT count(*) FROM (SELECT submitted_ns - submitted_ns %% %" PRId64 ", tenant, "
                 "kernel, count(*), ifnull(sum(duration_ns), 0), max(duration_ns) FROM jobs "
                 "GROUP BY 1, 2, 3 EXCEPT SELECT start_ns, tenant, kernel, sum(count), "
                 "sum(total_ns), max(max_ns) FROM %s GROUP BY 1, 2, 3); SELECT sum(count) FROM %s",
                 spans_ns[i], views[i], views[i]);
        ck_assert_str_eq(outside_query(text), "0\n800\n");
    }
}
END_TEST

START_TEST(a_minute_that_lacks_rows_is_counted_whole)
{
    struct job_record job = sample_job(&sample_origin);
    job.label = "a";
    job.submitted_ns = START_NS;
    batch_add(&batch, &job);
    /* The second job finds the batch full. */
    batch.row_count = 2 * BATCH_ROWS;
    ck_assert(!batch_add(&batch, &job));
    batch.row_count = 1;
    direct_write();
    const Xpud__Profile *profile =
        direct_profile(FILTER(.since_ns = START_NS + 5, .until_ns = START_NS + 9), BY_KERNEL);
    ck_assert(profile->since_ns == START_NS && profile->until_ns == START_NS + MINUTE_NS);
    ck_assert_uint_eq(profile_count(profile), 2);
    ck_assert_uint_eq(profile->rows[0]->total_ns, 2 * job.duration_ns);
    ck_assert_str_eq(profile->caveat, "");

    profile = direct_profile(FILTER(.label = "a"), BY_KERNEL);
    ck_assert_uint_eq(profile_count(profile), 1);
    assert_contains(profile->caveat, "dropped");
}
END_TEST

START_TEST(a_batch_adds_its_time_but_is_no_job)
{
    struct job_record job = sample_job(&sample_origin);
    job.submitted_ns = START_NS + 1;
    job.measured = false;
    for (int i = 0; i < 3; i++)
        batch_add(&batch, &job);
    job.measured = true;
    job.kind = JOB_KIND_BATCH;
    batch_add(&batch, &job);
    direct_write();

    /* From a summary, and from single jobs. */
    for (int64_t since_ns = START_NS; since_ns <= START_NS + 1; since_ns++) {
        const Xpud__JobFilter *filter = FILTER(.since_ns = since_ns);
        const Xpud__Profile *profile = direct_profile(filter, XPUD__PROFILE_KEY__BY_TENANT);
        ck_assert(profile->rows[0]->count == 3 && profile->rows[0]->total_ns == job.duration_ns);
        profile = direct_profile(filter, BY_KERNEL);
        ck_assert_str_eq(profile->rows[0]->kind, "batch");
        ck_assert_str_eq(profile->rows[0]->kernel, "saxpy");
        ck_assert(profile->rows[0]->count == 1 && profile->rows[1]->count == 3);
    }
    const Xpud__JobFilter *batches = FILTER(.kind = "batch");
    ck_assert_uint_eq(profile_count(direct_profile(batches, XPUD__PROFILE_KEY__BY_TENANT)), 1);
}
END_TEST

START_TEST(totals_stop_at_the_largest_integer)
{
    struct job_record job = sample_job(&sample_origin);
    job.duration_ns = UINT64_MAX;
    for (int i = 0; i < 6; i++) {
        job.submitted_ns = START_NS + i / 4 * DAY_NS;
        batch_add(&batch, &job);
        if (i % 2)
            direct_write();
    }
    ck_assert_uint_eq(direct_profile(NULL, BY_KERNEL)->rows[0]->total_ns, INT64_MAX);
    ck_assert_str_eq(outside_query("SELECT DISTINCT typeof(total_ns) FROM jobs_by_day"),
                     "integer\n");
}
END_TEST

START_TEST(limits_cut_the_rows_and_refuse_the_rest)
{
    write_three_days();
    struct history *history = history_open(database.path, &failure);
    Xpud__GetProfile query = XPUD__GET_PROFILE__INIT;
    query.limit = 1;
    Xpud__Profile *profile = history_get_profile(history, &query, &failure);
    ck_assert(profile->n_rows == 1 && profile->more_rows == 3);
    message_free(profile);

    char name[LIMIT_KERNEL_NAME_BYTES + 2] = "";
    memset(name, '*', sizeof name - 1);
    query.filter = FILTER(.kernel = name);
    assert_fails(history_get_profile(history, &query, &failure), LIMIT, "kernel has at most 4096");
    query.key = 9;
    assert_fails(history_get_profile(history, &query, &failure), UNSUPPORTED, "key 9");
    query.limit = LIMIT_PROFILE_ROWS + 1;
    assert_fails(history_get_profile(history, &query, &failure), LIMIT, "at most 10000");
    Xpud__ListJobs listing = XPUD__LIST_JOBS__INIT;
    listing.order = 9;
    assert_fails(history_list_jobs(history, &listing, &failure), UNSUPPORTED, "order 9");
    history_close(history);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("queries");
    TCase *tcase = direct_case(suite, "queries");
    tcase_add_test(tcase, every_filter_and_key_agrees_with_sql);
    tcase_add_test(tcase, a_user_has_one_row_whatever_the_tenant_unless_in_a_container);
    tcase_add_test(tcase, any_period_is_exact_while_single_jobs_are_there);
    tcase_add_loop_test(tcase, pages_of_sorted_jobs_agree_with_sql, 0, 4);
    tcase_add_loop_test(tcase, more_labels_than_are_counted_at_once_give_the_exact_largest, 0, 2);
    tcase_add_test(tcase, percentiles_are_of_the_measured_jobs);
    tcase_add_test(tcase, each_view_of_the_summaries_counts_every_job_once);
    tcase_add_test(tcase, a_minute_that_lacks_rows_is_counted_whole);
    tcase_add_test(tcase, a_batch_adds_its_time_but_is_no_job);
    tcase_add_test(tcase, totals_stop_at_the_largest_integer);
    tcase_add_test(tcase, limits_cut_the_rows_and_refuse_the_rest);
    return suite;
}
