/* What the meters count, and how it is written for Prometheus. */
#include <math.h>
#include <stdlib.h>

#include "daemon/telemetry/exposition.h"
#include "daemon/telemetry/registry.h"
#include "proto/base/util.h"
#include "tests/support/test.h"

static struct registry *registry;
static FILE *out;
static char *text;
static size_t text_size;

static void set_up(void)
{
    registry = registry_new();
    out = open_memstream(&text, &text_size);
    ck_assert(registry && out);
}

static void tear_down(void)
{
    registry_free(registry);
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
        count += *at == *part && strncmp(at, part, strlen(part)) == 0;
    return count;
}

/* A duration of 0 stands for a job that was not measured. */
static void add(struct meter *meter, Xpud__Code status, uint64_t duration_ns)
{
    struct job_record record = {.kind = JOB_KIND_COPY,
                                .status = status,
                                .bytes = 10,
                                .submitted_ns = NS_PER_S,
                                .measured = duration_ns > 0,
                                .started_ns = 3 * NS_PER_S,
                                .duration_ns = duration_ns};
    meter_add_job(meter, &record);
}

static struct meter *new_meter(uint32_t device, const char *tenant)
{
    struct meter *meter = registry_add_meter(registry, device, tenant);
    ck_assert_ptr_nonnull(meter);
    return meter;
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
    struct meter *big = new_meter(0, "big");
    struct meter *small = new_meter(0, "small");
    struct meter *elsewhere = new_meter(1, "big");
    for (int i = 0; i < 400; i++)
        add(i % 4 ? big : small, XPUD__CODE__OK, 0);
    add(elsewhere, XPUD__CODE__DEVICE_FAULT, 0);
    add(elsewhere, (Xpud__Code)1000, 0);
    add(elsewhere, (Xpud__Code)-1, 0);
    registry_write(registry, out);
    assert_contains(
        written(),
        "xpud_jobs_total{device=\"0\",tenant=\"big\",kind=\"copy\",status=\"ok\"} 300\n");
    assert_contains(written(), "tenant=\"small\",kind=\"copy\",status=\"ok\"} 100\n");
    assert_contains(written(), "\"1\",tenant=\"big\",kind=\"copy\",status=\"device_fault\"} 1\n");
    assert_contains(written(), "status=\"unknown\"} 2\n");
    ck_assert_uint_eq(occurrences("kind=\"copy\""), 4);
    assert_contains(written(), "xpud_copied_bytes_total{device=\"0\",tenant=\"big\"} 3000\n");
    assert_contains(written(), "xpud_copied_bytes_total{device=\"1\",tenant=\"big\"} 0\n");
}
END_TEST

START_TEST(the_histogram_is_cumulative_and_leaves_out_unmeasured_jobs)
{
    struct meter *meter = new_meter(0, "t");
    add(meter, XPUD__CODE__OK, NS_PER_MS);
    add(meter, XPUD__CODE__OK, NS_PER_MS + 1);
    add(meter, XPUD__CODE__OK, 200 * NS_PER_S);
    add(meter, XPUD__CODE__CANCELLED, 0);
    registry_write(registry, out);
    assert_contains(written(), "le=\"0.0003\"} 0\n");
    assert_contains(written(), "le=\"0.001\"} 1\n");
    assert_contains(written(), "le=\"0.003\"} 2\n");
    assert_contains(written(), "le=\"100\"} 2\n");
    assert_contains(written(), "le=\"+Inf\"} 3\n");
    assert_contains(written(), "_sum{device=\"0\",tenant=\"t\",kind=\"copy\"} 200.002000001\n");
    assert_contains(written(), "_count{device=\"0\",tenant=\"t\",kind=\"copy\"} 3\n");
    assert_contains(written(), "wait_seconds_sum{device=\"0\",tenant=\"t\",kind=\"copy\"} 6\n");
    assert_contains(written(), "xpud_busy_seconds_total{device=\"0\",tenant=\"t\"} 200\n");
}
END_TEST

START_TEST(endless_tenants_make_bounded_series_and_lose_no_job)
{
    static char names[REGISTRY_NAMED_METERS + 1000][16];
    size_t lines[2] = {0};
    size_t scrapes = 0;
    for (size_t i = 0; i < LENGTH(names); i++) {
        snprintf(names[i], sizeof names[i], "%zu", i);
        struct meter *meter = new_meter(0, names[i]);
        add(meter, XPUD__CODE__OK, NS_PER_MS);
        meter->values[METER_HOST_BYTES] = 2;
        if (i == REGISTRY_NAMED_METERS || i == LENGTH(names) - 1) {
            registry_write(registry, out);
            lines[scrapes++] = occurrences("\n");
        }
    }
    ck_assert_uint_eq(lines[1] - lines[0], lines[0]);
    assert_contains(written(), "tenant=\"(other)\",kind=\"copy\",status=\"ok\"} 1000\n");
    assert_contains(written(), "tenant=\"(other)\",kind=\"host\"} 2000\n");
    assert_contains(written(), "tenant=\"7\",kind=\"copy\",status=\"ok\"} 1\n");
}
END_TEST

START_TEST(tenants_with_one_name_share_their_series)
{
    add(new_meter(0, "twin"), XPUD__CODE__OK, 0);
    add(new_meter(0, "between"), XPUD__CODE__OK, 0);
    add(new_meter(0, "twin"), XPUD__CODE__OK, 0);
    registry_write(registry, out);
    ck_assert_uint_eq(occurrences("tenant=\"twin\""), occurrences("tenant=\"between\""));
    assert_contains(written(), "tenant=\"twin\",kind=\"copy\",status=\"ok\"} 2\n");
}
END_TEST

START_TEST(counters_for_alerts_start_at_zero)
{
    new_meter(0, "t");
    registry_add_refusal(registry, REFUSED_REQUEST, XPUD__CODE__BAD_MODULE);
    registry_write(registry, out);
    assert_contains(written(), "status=\"device_fault\"} 0\n");
    assert_contains(written(), "status=\"job_timeout\"} 0\n");
    assert_contains(written(), "xpud_worker_restarts_total{device=\"0\",tenant=\"t\"} 0\n");
    assert_contains(written(), "xpud_requests_refused_total{reason=\"limit\"} 0\n");
    assert_contains(written(), "xpud_connections_refused_total{reason=\"denied\"} 0\n");
    assert_contains(written(), "xpud_requests_refused_total{reason=\"bad_module\"} 1\n");
    ck_assert_uint_eq(occurrences("xpud_memory_limit_bytes{"), 0);
}
END_TEST

START_TEST(a_meter_has_room_for_every_status)
{
    ck_assert_uint_lt(xpud__code__descriptor.n_values, METER_STATUSES);
}
END_TEST

START_TEST(a_false_time_of_submission_wraps_nothing)
{
    static struct usage usage;
    struct job_record record = {.measured = true, .started_ns = INT64_MAX - 1, .duration_ns = 1};
    const int64_t claims[] = {INT64_MIN, 0, INT64_MAX};
    for (size_t i = 0; i < LENGTH(claims); i++) {
        record.submitted_ns = claims[i];
        usage_add(&usage, &record);
    }
    ck_assert_uint_eq(usage.wait_ns, 0);
    record.submitted_ns = 1;
    for (int i = 0; i < 3; i++)
        usage_add(&usage, &record);
    ck_assert_uint_eq(usage.wait_ns, UINT64_MAX);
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
    tcase_add_test(tcase, tenants_with_one_name_share_their_series);
    tcase_add_test(tcase, counters_for_alerts_start_at_zero);
    tcase_add_test(tcase, a_meter_has_room_for_every_status);
    tcase_add_test(tcase, a_false_time_of_submission_wraps_nothing);
    return suite;
}
