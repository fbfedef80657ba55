/* A file of format 1 gives the same answers in every release, as it is and once it is migrated. */
#include <inttypes.h>
#include <stdio.h>

#include "tests/unit/store/direct.h"
#include "tests/unit/store/format_1.h"

#define FIRST_JOB_NS 1700000000000000000
#define DAY_START_NS 1699920000000000000

static struct failure failure;

/* Puts a file of format 1 in place of xpud.db, which is kept as new.db. */
static void make_old_file(void)
{
    struct path new_file = state_file("new.db");
    database_close(&database);
    ck_assert_int_eq(rename(database.path, new_file.text), 0);
    outside_query(format_1_schema);
    outside_query(format_1_rows);
}

static void migrate(void)
{
    assert_succeeds(database_open(&database, &failure));
    ck_assert_int_eq(log_count("damaged"), 0);
}

static const char *describe(const Xpud__Profile *profile)
{
    static char text[1024];
    size_t used = 0;
    for (size_t i = 0; i < profile->n_rows && used < sizeof text / 2; i++) {
        const Xpud__ProfileRow *row = profile->rows[i];
        used += (size_t)sprintf(text + used, "%s,%s,%s,%s", row->kind, row->kernel, row->tenant,
                                row->program);
        const uint64_t numbers[] = {row->client,      row->count,       row->failed,
                                    row->measured,    row->total_ns,    row->p50_ns,
                                    row->p99_ns,      row->max_ns,      row->wait_total_ns,
                                    row->wait_p50_ns, row->wait_p99_ns, row->bytes};
        for (size_t j = 0; j < LENGTH(numbers); j++)
            used += (size_t)sprintf(text + used, " %" PRIu64, numbers[j]);
        text[used++] = '\n';
    }
    text[used] = '\0';
    return text;
}

START_TEST(profiles_and_listings_are_as_they_were)
{
    if (_i == 1)
        migrate();
    const Xpud__Profile *profile = direct_profile(NULL, XPUD__PROFILE_KEY__BY_KERNEL);
    ck_assert_str_eq(describe(profile),
                     "kernel,saxpy,, 0 203 0 203 52600 3 1008 50000 200010 1008 1008 0\n"
                     "copy,,, 0 1 1 0 0 0 0 0 0 0 0 9\n");
    assert_contains(profile->caveat, "some jobs were not counted");

    /* From hours, from minutes, and from single jobs. */
    const int64_t starts_ns[] = {DAY_START_NS, FIRST_JOB_NS - MINUTE_NS, FIRST_JOB_NS};
    for (size_t i = 0; i < LENGTH(starts_ns); i++) {
        profile = direct_profile(FILTER(.since_ns = starts_ns[i]), XPUD__PROFILE_KEY__BY_CLIENT);
        ck_assert_str_eq(describe(profile),
                         ",,render,blender 7 3 0 3 52000 1008 50000 50000 10 3 7 0\n"
                         ",,web, 9 1 1 0 0 0 0 0 0 0 0 9\n");
        ck_assert(profile->since_ns == starts_ns[i] && !profile->caveat[0]);
    }

    const Xpud__JobList *list = direct_list(FILTER(.kernel = "saxpy", .tenant = "render"));
    ck_assert_uint_eq(list->n_jobs, 3);
    const Xpud__JobRow *job = list->jobs[2];
    ck_assert(job->id == 11 && job->pid == 4242 && job->global[0] == 64 && job->local[0] == 8);
    ck_assert(job->started_ns == FIRST_JOB_NS + 3 && job->ended_ns == FIRST_JOB_NS + 1003);
    ck_assert_str_eq(job->label, "first");
}
END_TEST

START_TEST(the_newer_questions_are_answered)
{
    if (_i == 1)
        migrate();
    const Xpud__Profile *profile = direct_profile(NULL, XPUD__PROFILE_KEY__BY_LABEL);
    ck_assert(profile->n_rows == 2 && profile->rows[0]->count == 3);
    ck_assert_str_eq(profile->rows[1]->label, "first");
    ck_assert_uint_eq(profile->rows[1]->total_ns, 1000);
    assert_contains(profile->caveat, "single jobs from before");

    profile = direct_profile(NULL, XPUD__PROFILE_KEY__BY_PROGRAM);
    ck_assert(profile->n_rows == 2 && profile->rows[0]->count == 203);
    ck_assert_str_eq(profile->rows[0]->program, "blender");

    profile = direct_profile(NULL, XPUD__PROFILE_KEY__BY_USER);
    ck_assert(profile->n_rows == 2 && profile->rows[0]->count == 203 && !profile->rows[0]->has_uid);
    ck_assert_str_eq(profile->rows[0]->tenant, "render");

    const Xpud__JobList *list = direct_list(FILTER(.min_duration_ns = 1001));
    ck_assert(list->n_jobs == 1 && list->jobs[0]->id == 13 && !list->jobs[0]->has_uid);
}
END_TEST

START_TEST(the_views_keep_their_columns)
{
    migrate();
    ck_assert_str_eq(
        outside_query("SELECT id, tenant, client, pid, program, device, device_uuid, device_name, "
                      "queue, kind, kernel, status, bytes, global_x, global_y, global_z, local_x, "
                      "local_y, local_z, submitted_ns, started_ns, ended_ns, duration_ns, label "
                      "FROM jobs WHERE id = 11"),
        "11|render|7|4242|blender|1|u1|GPU|3|kernel|saxpy|ok|NULL|64|2|1|8|2|1|"
        "1700000000000000000|1700000000000000003|1700000000000001003|1000|first\n");
    static const char *const views[] = {"jobs_by_minute", "jobs_by_hour", "jobs_by_day"};
    for (size_t i = 0; i < LENGTH(views); i++) {
        char text[512];
        snprintf(text, sizeof text,
                 "SELECT tenant, program, device, device_uuid, device_name, kind, kernel, status, "
                 "count, measured, total_ns, max_ns, wait_total_ns, bytes, hex(run_histogram), "
                 "hex(wait_histogram) FROM %s WHERE start_ns >= %ld ORDER BY tenant",
                 views[i], DAY_START_NS);
        ck_assert_str_eq(
            outside_query(text),
            "render|blender|1|u1|GPU|kernel|saxpy|ok|3|3|52000|50000|10|0|6F025901|"
            "000103010401\nweb|NULL|0|u0|CPU|copy|NULL|bad_pointer|1|0|0|NULL|0|9||\n");
    }
    ck_assert_str_eq(outside_query("SELECT client, pid FROM jobs_by_minute UNION "
                                   "SELECT client, pid FROM jobs_by_hour ORDER BY 1"),
                     "7|4242\n9|NULL\n");
}
END_TEST

START_TEST(new_jobs_join_the_old_ones)
{
    migrate();
    ck_assert_uint_eq(database_last_client(&database), 9);
    struct job_origin origin = {7, 4242, "blender", "render", 1, "u1", "GPU", 0, 1000};
    struct job_record job = sample_job(&origin);
    batch_add(&batch, &job);
    direct_write();
    ck_assert_str_eq(outside_query("SELECT max(id) FROM jobs; SELECT uid, count, total_ns "
                                   "FROM jobs_by_hour WHERE client = 7 ORDER BY uid"),
                     "15\nNULL|3|52000\n1000|1|25\n");
    ck_assert_str_eq(describe(direct_profile(FILTER(.client = 7), XPUD__PROFILE_KEY__BY_CLIENT)),
                     ",,render,blender 7 4 0 4 52025 1008 50000 50000 510 3 504 0\n");
}
END_TEST

START_TEST(a_tenant_keeps_its_old_jobs_and_a_later_namesake_gets_none)
{
    asker = &(struct tenant_key){"web", 1000};
    ck_assert_uint_eq(direct_list(NULL)->n_jobs, 1);
    migrate();
    ck_assert_uint_eq(direct_list(NULL)->n_jobs, 1);
    struct job_origin origin = {10, 1, "", "web", 0, "u0", "CPU", 1000, 1000};
    struct job_record job = sample_job(&origin);
    batch_add(&batch, &job);
    direct_write();
    ck_assert_uint_eq(direct_list(NULL)->n_jobs, 2);
    asker = &(struct tenant_key){"web", 1001};
    ck_assert_uint_eq(direct_list(NULL)->n_jobs, 0);
}
END_TEST

START_TEST(what_format_1_removed_is_still_mentioned)
{
    if (_i == 1)
        migrate();
    assert_contains(direct_list(FILTER(.tenant = "web"))->caveat,
                    "single jobs from before 2023-11-14 00:00:00 UTC have been removed");
    ck_assert_str_eq(direct_list(FILTER(.since_ns = DAY_START_NS))->caveat, "");
}
END_TEST

/* One kernel's name is used by two tenants, and another by one. */
START_TEST(old_entries_are_charged_to_their_tenants_and_leave_nothing_behind)
{
    outside_query("INSERT INTO kernels VALUES (6, 'own', 12, 12, 0);"
                  "UPDATE job_rows SET kernel = 6 WHERE id = 12;"
                  "UPDATE job_rows SET kernel = 5 WHERE id = 14;"
                  "UPDATE kernels SET last_job = 14 WHERE id = 5");
    migrate();
    ck_assert_str_eq(outside_query("PRAGMA foreign_key_check; SELECT tenant, name FROM kernels;"
                                   "SELECT tenant, bytes FROM holdings WHERE tier = 0"),
                     "|saxpy\nrender|own\n|0\nrender|173\nweb|56\n");
    retention.jobs_ns = retention.summaries_ns = DAY_NS;
    direct_write();
    ck_assert_str_eq(outside_query("SELECT count(*) FROM holdings WHERE bytes <> 0;"
                                   "SELECT count(*) FROM (SELECT 1 FROM kernels UNION ALL "
                                   "SELECT 1 FROM origins UNION ALL SELECT 1 FROM minutes "
                                   "UNION ALL SELECT 1 FROM gaps)"),
                     "0\n0\n");
}
END_TEST

START_TEST(a_migration_that_fails_leaves_format_1_whole)
{
    outside_query("CREATE TABLE holdings (in_the_way)");
    assert_fails(database_open(&database, &failure), SYSTEM, "cannot bring it to format 2");
    ck_assert_str_eq(outside_query("PRAGMA user_version; SELECT count(kernel) FROM jobs"),
                     "1\n3\n");
    ck_assert_uint_eq(direct_list(NULL)->n_jobs, 4);
    ck_assert_uint_eq(database_last_client(&database), 9);
}
END_TEST

/* This test fails if a released migration is edited, where a new one was needed. */
START_TEST(a_migrated_file_has_the_schema_of_a_new_one)
{
    migrate();
    char text[sizeof(struct path) + 512];
    struct path new_file = state_file("new.db");
    sqlite3_snprintf(sizeof text, text,
                     "ATTACH %Q AS new; SELECT name FROM (SELECT name, sql FROM main.sqlite_schema "
                     "UNION ALL SELECT name, sql FROM new.sqlite_schema) "
                     "GROUP BY name, replace(replace(sql, char(10), ''), ' ', '') "
                     "HAVING count(*) <> 2",
                     new_file.text);
    ck_assert_str_eq(outside_query(text), "");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("format");
    TCase *tcase = direct_case(suite, "format");
    tcase_add_checked_fixture(tcase, make_old_file, NULL);
    tcase_add_loop_test(tcase, profiles_and_listings_are_as_they_were, 0, 2);
    tcase_add_loop_test(tcase, the_newer_questions_are_answered, 0, 2);
    tcase_add_test(tcase, the_views_keep_their_columns);
    tcase_add_test(tcase, new_jobs_join_the_old_ones);
    tcase_add_test(tcase, a_tenant_keeps_its_old_jobs_and_a_later_namesake_gets_none);
    tcase_add_loop_test(tcase, what_format_1_removed_is_still_mentioned, 0, 2);
    tcase_add_test(tcase, old_entries_are_charged_to_their_tenants_and_leave_nothing_behind);
    tcase_add_test(tcase, a_migration_that_fails_leaves_format_1_whole);
    tcase_add_test(tcase, a_migrated_file_has_the_schema_of_a_new_one);
    return suite;
}
