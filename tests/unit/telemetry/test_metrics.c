#include <math.h>
#include <stdlib.h>

#include "daemon/telemetry/exposition.h"
#include "daemon/telemetry/job_counters.h"
#include "proto/util.h"
#include "tests/support/test.h"

static struct job_counters *counters;
static FILE *out;
static char *text;
static size_t text_size;

static void set_up(void)
{
    counters = job_counters_new();
    out = open_memstream(&text, &text_size);
    ck_assert(counters && out);
}

static void tear_down(void)
{
    job_counters_free(counters);
    fclose(out);
    free(text);
}

static const char *written(void)
{
    fflush(out);
    return text;
}

static size_t occurrences(const char *part)
{
    size_t count = 0;
    for (const char *at = written(); *at; at++)
        count += strncmp(at, part, strlen(part)) == 0;
    return count;
}

/* A duration of 0 stands for a job that was not measured. */
static void add(uint32_t device, const char *tenant, Xpud__Code status, uint64_t duration_ns)
{
    struct job_origin origin = {.device = device, .tenant = tenant};
    struct job_record record = {.origin = &origin,
                                .kind = JOB_KIND_COPY,
                                .status = status,
                                .measured = duration_ns > 0,
                                .duration_ns = duration_ns};
    job_counters_add(counters, &record);
}

START_TEST(names_stay_text)
{
    struct label labels[] = {{"a", "x\"} 1\nforged{b=\"\\"}, {"b", "=é,"}};
    exposition_family(out, "m", "gauge", "One \"line\"\nonly\\.");
    exposition_sample(out, "m", labels, LENGTH(labels), 1);
    ck_assert_str_eq(written(), "# HELP m One \"line\"\\nonly\\\\.\n# TYPE m gauge\n"
                                "m{a=\"x\\\"} 1\\nforged{b=\\\"\\\\\",b=\"=é,\"} 1\n");
}
END_TEST

START_TEST(numbers_are_exact)
{
    const double values[] = {9007199254740991.0, -3, 0.1, 0.1 + 0.2, 1e300, NAN, -INFINITY};
    for (size_t i = 0; i < LENGTH(values); i++)
        exposition_sample(out, "m", NULL, 0, values[i]);
    ck_assert_str_eq(written(), "m 9007199254740991\nm -3\nm 0.1\nm 0.30000000000000004\n"
                                "m 1e+300\nm NaN\nm -Inf\n");
}
END_TEST

START_TEST(jobs_are_counted_by_device_tenant_and_status)
{
    for (int i = 0; i < 400; i++)
        add(0, i % 4 ? "big" : "small", XPUD__CODE__OK, 0);
    add(1, "big", XPUD__CODE__DEVICE_FAULT, 0);
    add(1, "big", (Xpud__Code)1000, 0);
    add(1, "big", (Xpud__Code)-1, 0);
    job_counters_write(counters, out);
    assert_contains(
        written(),
        "xpud_jobs_total{device=\"0\",tenant=\"big\",kind=\"copy\",status=\"ok\"} 300\n");
    assert_contains(written(), "tenant=\"small\",kind=\"copy\",status=\"ok\"} 100\n");
    assert_contains(written(), "\"1\",tenant=\"big\",kind=\"copy\",status=\"device_fault\"} 1\n");
    assert_contains(written(), "status=\"unknown\"} 2\n");
    ck_assert_uint_eq(occurrences("{"), 4);
}
END_TEST

START_TEST(the_histogram_is_cumulative_and_leaves_out_unmeasured_jobs)
{
    add(0, "t", XPUD__CODE__OK, NS_PER_MS);
    add(0, "t", XPUD__CODE__OK, NS_PER_MS + 1);
    add(0, "t", XPUD__CODE__OK, 200 * NS_PER_S);
    add(0, "t", XPUD__CODE__CANCELLED, 0);
    job_counters_write(counters, out);
    assert_contains(written(), "le=\"0.0003\"} 0\n");
    assert_contains(written(), "le=\"0.001\"} 1\n");
    assert_contains(written(), "le=\"0.003\"} 2\n");
    assert_contains(written(), "le=\"100\"} 2\n");
    assert_contains(written(), "le=\"+Inf\"} 3\n");
    assert_contains(written(), "_sum{device=\"0\",tenant=\"t\",kind=\"copy\"} 200.002000001\n");
    assert_contains(written(), "_count{device=\"0\",tenant=\"t\",kind=\"copy\"} 3\n");
}
END_TEST

START_TEST(endless_tenants_make_bounded_series_and_lose_no_job)
{
    for (int i = 0; i < JOB_COUNTERS_MAX_PAIRS + 5000; i++) {
        char tenant[16];
        snprintf(tenant, sizeof tenant, "%d", i);
        add(0, tenant, XPUD__CODE__OK, 0);
    }
    add(0, "7", XPUD__CODE__OK, 0);
    job_counters_write(counters, out);
    ck_assert_uint_eq(occurrences("xpud_jobs_total{"), JOB_COUNTERS_MAX_PAIRS + 1);
    assert_contains(written(), "tenant=\"(other)\",kind=\"copy\",status=\"ok\"} 5000\n");
    assert_contains(written(), "tenant=\"7\",kind=\"copy\",status=\"ok\"} 2\n");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("metrics");
    TCase *tcase = test_case(suite, "metrics");
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_test(tcase, names_stay_text);
    tcase_add_test(tcase, numbers_are_exact);
    tcase_add_test(tcase, jobs_are_counted_by_device_tenant_and_status);
    tcase_add_test(tcase, the_histogram_is_cumulative_and_leaves_out_unmeasured_jobs);
    tcase_add_test(tcase, endless_tenants_make_bounded_series_and_lose_no_job);
    return suite;
}
