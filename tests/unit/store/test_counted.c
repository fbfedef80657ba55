/* Jobs that come as counts, with their program's busy time, and no times of their own. */
#include "tests/unit/store/direct.h"

#define BY_KERNEL XPUD__PROFILE_KEY__BY_KERNEL
#define START_NS (19700 * DAY_NS)
#define LAUNCHES 400000
#define BUSY_NS 900000000

static const struct job_origin trainer = {8, 88, "train.py", "render", 1, "u1", "n1", 0, 1000};

static void add_counts(const char *label, int64_t time_ns)
{
    struct job_record record = {.origin = &trainer, .label = label, .submitted_ns = time_ns};
    record.kind = JOB_KIND_BUSY;
    record.duration_ns = BUSY_NS;
    ck_assert(batch_add(&batch, &record));
    /* The times that are left in the record must not count. */
    record.kind = JOB_KIND_KERNEL;
    record.kernel = "gemm";
    record.count = LAUNCHES;
    record.measured = true;
    ck_assert(batch_add(&batch, &record));
}

/* Three reports of a counted program, and a timed job of another with the same label. */
static void write_both_kinds(void)
{
    struct job_record job = sample_job(&sample_origin);
    job.label = "run 1";
    job.submitted_ns = START_NS + 5;
    batch_add(&batch, &job);
    add_counts("run 1", START_NS + 10);
    add_counts(NULL, START_NS + 10);
    direct_write();
    add_counts("run 1", START_NS + HOUR_NS);
    direct_write();
}

static bool has_no_single_times(const Xpud__ProfileRow *row)
{
    return !row->measured && !row->p50_ns && !row->p99_ns && !row->max_ns && !row->wait_total_ns;
}

START_TEST(a_profile_has_the_counts_and_the_busy_time_and_invents_nothing)
{
    const Xpud__Profile *profile = direct_profile(NULL, BY_KERNEL);
    ck_assert_uint_eq(profile->n_rows, 3);
    const Xpud__ProfileRow *busy = profile->rows[0];
    const Xpud__ProfileRow *gemm = profile->rows[2];
    ck_assert_str_eq(busy->kind, "busy");
    ck_assert(busy->count == 0 && busy->total_ns == 3ULL * BUSY_NS && has_no_single_times(busy));
    ck_assert_str_eq(gemm->kernel, "gemm");
    ck_assert(gemm->count == 3ULL * LAUNCHES && gemm->total_ns == 0 && has_no_single_times(gemm));
    ck_assert_str_eq(profile->caveat, "");

    for (Xpud__ProfileKey key = 0; key <= XPUD__PROFILE_KEY__BY_USER; key++)
        ck_assert_uint_eq(profile_count(direct_profile(NULL, key)), 3 * LAUNCHES + 1);
    const Xpud__ProfileRow *all = direct_profile(NULL, XPUD__PROFILE_KEY__BY_TENANT)->rows[0];
    ck_assert(all->total_ns == 3ULL * BUSY_NS + 25 && all->measured == 1 && all->p99_ns == 25);
}
END_TEST

START_TEST(labels_find_counted_jobs_too)
{
    const Xpud__Profile *profile = direct_profile(NULL, XPUD__PROFILE_KEY__BY_LABEL);
    ck_assert_uint_eq(profile->n_rows, 2);
    ck_assert_str_eq(profile->rows[0]->label, "run 1");
    ck_assert_uint_eq(profile->rows[0]->count, 2 * LAUNCHES + 1);
    ck_assert_uint_eq(profile->rows[0]->total_ns, 2ULL * BUSY_NS + 25);
    ck_assert_str_eq(profile->caveat, "");
    ck_assert_uint_eq(profile_count(direct_profile(FILTER(.label = "*"), BY_KERNEL)),
                      2 * LAUNCHES + 1);
    ck_assert_uint_eq(direct_profile(FILTER(.label = "run 2"), BY_KERNEL)->n_rows, 0);
}
END_TEST

START_TEST(a_minute_with_counts_is_counted_whole)
{
    Xpud__JobFilter *filter = FILTER(.since_ns = START_NS + 7, .until_ns = START_NS + 20);
    filter->label = _i ? "run 1" : "";
    const Xpud__Profile *profile = direct_profile(filter, BY_KERNEL);
    ck_assert(profile->since_ns == START_NS && profile->until_ns == START_NS + MINUTE_NS);
    ck_assert_uint_eq(profile_count(profile), (_i ? 1 : 2) * LAUNCHES + 1);

    filter->program = "blender";
    profile = direct_profile(filter, BY_KERNEL);
    ck_assert(profile->since_ns == filter->since_ns && profile->n_rows == 0);
}
END_TEST

START_TEST(an_answer_that_needs_rows_says_what_it_lacks)
{
    ck_assert_uint_eq(direct_list(NULL)->n_jobs, 1);
    ck_assert_str_eq(direct_list(NULL)->caveat,
                     "the period is incomplete: some programs' jobs were only counted, so they "
                     "have no rows and no durations");
    const Xpud__Profile *profile = direct_profile(FILTER(.min_duration_ns = 1), BY_KERNEL);
    ck_assert_uint_eq(profile_count(profile), 1);
    assert_contains(profile->caveat, "only counted");
    ck_assert_str_eq(direct_list(FILTER(.program = "blender"))->caveat, "");
    ck_assert_str_eq(direct_list(FILTER(.since_ns = START_NS + 2 * HOUR_NS))->caveat, "");
}
END_TEST

START_TEST(another_tenant_sees_nothing_of_them)
{
    asker = &(struct tenant_key){"web", 0};
    ck_assert_str_eq(direct_list(NULL)->caveat, "");
    for (Xpud__ProfileKey key = 0; key <= XPUD__PROFILE_KEY__BY_USER; key++) {
        const Xpud__Profile *profile = direct_profile(FILTER(.since_ns = START_NS + 7), key);
        ck_assert(profile->n_rows == 0 && profile->since_ns == START_NS + 7);
    }
}
END_TEST

START_TEST(they_expire_with_the_summaries)
{
    retention.jobs_ns = DAY_NS;
    direct_write();
    ck_assert_uint_eq(profile_count(direct_profile(FILTER(.label = "run 1"), BY_KERNEL)),
                      2ULL * LAUNCHES);
    retention.summaries_ns = DAY_NS;
    direct_write();
    ck_assert_str_eq(outside_query("SELECT count(*) FROM origins; SELECT count(*) FROM kernels;"
                                   "SELECT count(*) FROM holdings WHERE bytes <> 0"),
                     "0\n0\n0\n");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("counted");
    TCase *tcase = direct_case(suite, "counted");
    tcase_add_checked_fixture(tcase, write_both_kinds, NULL);
    tcase_add_test(tcase, a_profile_has_the_counts_and_the_busy_time_and_invents_nothing);
    tcase_add_test(tcase, labels_find_counted_jobs_too);
    tcase_add_loop_test(tcase, a_minute_with_counts_is_counted_whole, 0, 2);
    tcase_add_test(tcase, an_answer_that_needs_rows_says_what_it_lacks);
    tcase_add_test(tcase, another_tenant_sees_nothing_of_them);
    tcase_add_test(tcase, they_expire_with_the_summaries);
    return suite;
}
