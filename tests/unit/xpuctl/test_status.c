/* What `status` and `top` make of a daemon's replies, which are staged here. */
#include <math.h>
#include <stdlib.h>

#include "client/xpuctl/status/status.h"
#include "client/xpuctl/status/status_json.h"
#include "client/xpuctl/status/top_frame.h"
#include "proto/base/util.h"
#include "tests/support/test.h"

#define CLIENTS 40
#define TENANTS 2
#define READINGS 8
#define HOSTILE "a\"\033[2J\nb"
#define HOSTILE_SHOWN "a\"\\x1b[2J\\x0ab"
#define MIB (1ULL << 20)

/* One GPU, two tenants, and clients of which each holds more than the one before. */
struct stage {
    Xpud__Status status;
    Xpud__HistoryStatus history;
    Xpud__Device device;
    Xpud__Device *device_list[1];
    Xpud__DeviceProperties properties;
    Xpud__Reading readings[READINGS];
    Xpud__Reading *reading_list[READINGS];
    Xpud__TenantStatus tenants[TENANTS];
    Xpud__TenantStatus *tenant_list[TENANTS];
    Xpud__Usage tenant_usage[TENANTS];
    Xpud__ClientStatus clients[CLIENTS];
    Xpud__ClientStatus *client_list[CLIENTS];
    Xpud__Usage client_usage[CLIENTS];
};

static struct failure failure;
static struct stage before;
static struct stage after;
static struct activity activity;
static char text[16384];

static void stage_holders(struct stage *stage)
{
    for (size_t i = 0; i < TENANTS; i++) {
        Xpud__TenantStatus *tenant = stage->tenant_list[i] = &stage->tenants[i];
        xpud__tenant_status__init(tenant);
        tenant->tenant = i ? "render" : HOSTILE;
        tenant->memory_bytes = i ? 768 * MIB : 2 * MIB;
        tenant->memory_limit_bytes = i ? 1024 * MIB : 0;
        tenant->usage = &stage->tenant_usage[i];
        xpud__usage__init(tenant->usage);
    }
    for (size_t i = 0; i < CLIENTS; i++) {
        Xpud__ClientStatus *client = stage->client_list[i] = &stage->clients[i];
        xpud__client_status__init(client);
        client->id = i + 1;
        client->program = client->tenant = HOSTILE;
        client->memory_bytes = (i + 1) * MIB;
        client->usage = &stage->client_usage[i];
        xpud__usage__init(client->usage);
    }
    stage->status.tenants = stage->tenant_list;
    stage->status.n_tenants = TENANTS;
    stage->status.clients = stage->client_list;
    stage->status.n_clients = CLIENTS;
}

static void stage_init(struct stage *stage, uint64_t uptime_s)
{
    xpud__status__init(&stage->status);
    xpud__history_status__init(&stage->history);
    xpud__device__init(&stage->device);
    xpud__device_properties__init(&stage->properties);
    stage->properties.name = HOSTILE;
    stage->properties.global_mem_size = 8192 * MIB;
    stage->device.properties = &stage->properties;
    stage->device.state = "ready";
    stage->device.readings = stage->reading_list;
    stage->device_list[0] = &stage->device;
    stage->status.version = "1.2.3";
    stage->status.healthy = true;
    stage->status.uptime_ns = uptime_s * NS_PER_S;
    stage->status.devices = stage->device_list;
    stage->status.n_devices = 1;
    stage->status.history = &stage->history;
    stage_holders(stage);
}

static void set_up(void)
{
    stage_init(&before, 10);
    stage_init(&after, 12);
}

static void tear_down(void)
{
    activity_fini(&activity);
}

static void add_reading(Xpud__Sensor sensor, char *part, double value)
{
    size_t index = after.device.n_readings++;
    Xpud__Reading *reading = after.reading_list[index] = &after.readings[index];
    xpud__reading__init(reading);
    reading->sensor = sensor;
    reading->part = part;
    reading->value = value;
}

/* Leaves one space of each run, so that the widths of columns do not matter. */
static void finish_text(FILE *out)
{
    ck_assert_int_eq(fclose(out), 0);
    ck_assert_ptr_null(strchr(text, '\033'));
    char *end = text;
    for (const char *at = text; *at; at++) {
        if (*at != ' ' || (end > text && end[-1] != ' ' && end[-1] != '\n'))
            *end++ = *at;
    }
    *end = '\0';
}

static void print_status(void)
{
    FILE *out = fmemopen(text, sizeof text, "w");
    assert_succeeds(status_print(&after.status, HOSTILE, out, &failure));
    finish_text(out);
}

static void print_frame(const Xpud__Status *earlier, size_t lines)
{
    FILE *out = fmemopen(text, sizeof text, "w");
    assert_succeeds(activity_init(&activity, earlier, &after.status, &failure));
    assert_succeeds(frame_print(&activity, lines, out, &failure));
    finish_text(out);
}

static void print_json(json_t *document)
{
    size_t size = json_dumpb(document, text, sizeof text - 1, 0);
    ck_assert(size > 0 && size < sizeof text);
    text[size] = '\0';
    json_decref(document);
}

START_TEST(status_shows_who_holds_most)
{
    print_status();
    ck_assert_ptr_eq(strstr(text, "xpud 1.2.3 is healthy: 1 device, 40 clients, up 12.0 s\n\n"),
                     text);
    assert_contains(text, "QUEUED\nrender 0 768 MiB 75% of 1.00 GiB 0 0 0 ns 0 0 0\n" HOSTILE_SHOWN
                          " 0 2.00 MiB none");
    assert_contains(text, "PROGRAM\n40 0 " HOSTILE_SHOWN);
    assert_contains(text, "36.0 MiB " HOSTILE_SHOWN "\nand 35 more, which 'xpuctl clients' lists");
}
END_TEST

START_TEST(trouble_comes_before_the_tables)
{
    char *problems[] = {HOSTILE, "the disk is full"};
    after.status.healthy = false;
    after.status.problems = problems;
    after.status.n_problems = 1 + (size_t)_i; /* without the history's among them, and with */
    after.history.problem = problems[1];
    after.history.rows_dropped = 17;
    add_reading(XPUD__SENSOR__SENSOR_ERRORS, "uncorrectable", 2);
    print_status();
    assert_contains(text, "is NOT HEALTHY");
    assert_contains(text, " s\nProblem: " HOSTILE_SHOWN "\nProblem: the disk is full\n"
                          "Rows dropped from the history: 17 since the daemon started\n"
                          "Uncorrectable hardware errors: 2 on device 0\n\nDEVICE");
}
END_TEST

START_TEST(a_reading_that_is_missing_or_senseless_is_left_out)
{
    add_reading(XPUD__SENSOR__SENSOR_POWER, "", NAN);
    add_reading(XPUD__SENSOR__SENSOR_MEMORY_USED, "", INFINITY);
    add_reading(99, "", 1);
    print_status();
    assert_contains(text, "\n0 ready - - / 8.00 GiB - - - " HOSTILE_SHOWN "\n");
    print_json(status_json(&after.status, "/s"));
    assert_contains(text, "\"readings\": []");
    assert_contains(text, "\"memory_limit_bytes\": null");
}
END_TEST

START_TEST(readings_have_their_units)
{
    add_reading(XPUD__SENSOR__SENSOR_UTILIZATION, "", 0.87);
    add_reading(XPUD__SENSOR__SENSOR_MEMORY_USED, "", 1536 * MIB);
    add_reading(XPUD__SENSOR__SENSOR_MEMORY_SIZE, "", 16384 * MIB);
    add_reading(XPUD__SENSOR__SENSOR_POWER, "", 215.25);
    add_reading(XPUD__SENSOR__SENSOR_TEMPERATURE, "memory", 70);
    add_reading(XPUD__SENSOR__SENSOR_TEMPERATURE, "gpu", 61);
    add_reading(XPUD__SENSOR__SENSOR_FREQUENCY, "gpu", 1.98e9);
    print_status();
    assert_contains(text, "\n0 ready 87% 1.50 GiB / 16.0 GiB 215 W 61 C 1980 MHz ");
    print_json(status_json(&after.status, "/s"));
    assert_contains(text, "{\"sensor\": \"power_watts\", \"part\": null, \"value\": 215.25}");
}
END_TEST

static void add_work(Xpud__Usage *usage, uint64_t jobs, uint64_t busy_ms, uint64_t each_wait_us)
{
    usage->jobs += jobs;
    usage->measured += jobs;
    usage->busy_ns += busy_ms * NS_PER_MS;
    usage->wait_ns += jobs * each_wait_us * NS_PER_US;
}

START_TEST(rates_are_differences_and_the_busiest_is_first)
{
    add_work(&before.tenant_usage[1], 5000, 9000, 900);
    add_work(&after.tenant_usage[1], 5000, 9000, 900);
    add_work(&after.tenant_usage[1], 100, 500, 10);
    add_work(&after.tenant_usage[0], 300, 1000, 50);
    after.tenant_usage[0].failed_jobs = 3;
    add_work(&after.client_usage[6], 300, 1000, 50);
    after.status.clients[6]->last_kernel = "scale(float*)";
    print_frame(&before.status, SIZE_MAX);
    assert_contains(text, "NAME\n0 75% 200 40.0 us ");
    assert_contains(text, "TENANT QUEUED\n0 50% 150 50.0 us 1.5 2.00 MiB none " HOSTILE_SHOWN " 0\n"
                          "0 25% 50 10.0 us 0 768 MiB 75% of 1.00 GiB render 0\n");
    assert_contains(text, "LAST KERNEL\n7 50% 150 50.0 us 7.00 MiB ");
    assert_contains(text, HOSTILE_SHOWN " 0 scale(float*)\n40 0% 0 - 40.0 MiB ");
    print_json(frame_json(&activity));
    assert_contains(text, "\"interval_ns\": 2000000000");
    assert_contains(text, "\"last_kernel\": \"scale(float*)\"");
    assert_contains(text, "\"busy_ratio\": 0.5, \"jobs_per_second\": 150.0, "
                          "\"failed_jobs_per_second\": 1.5, \"mean_wait_ns\": 50000, ");
}
END_TEST

START_TEST(newcomers_resets_and_long_jobs_give_sane_rates)
{
    before.status.n_clients = CLIENTS - 1;
    add_work(&after.client_usage[CLIENTS - 1], 1, 60000, 5);
    add_work(&before.tenant_usage[1], 5000, 9000, 900);
    add_work(&after.tenant_usage[1], 20, 1800, 5);
    add_work(&after.tenant_usage[0], 20, 1000, 5);
    print_frame(&before.status, SIZE_MAX);
    assert_contains(text, "NAME\n0 100% 20 5.00 us ");
    assert_contains(text, "TENANT QUEUED\n0 90% 10 5.00 us ");
    assert_contains(text, "LAST KERNEL\n40 100% 0.5 5.00 us ");
}
END_TEST

START_TEST(there_are_no_rates_without_an_earlier_status_of_that_daemon)
{
    add_work(&after.tenant_usage[1], 100, 500, 10);
    before.status.pid = after.status.pid + 1;
    print_frame(_i ? &before.status : NULL, SIZE_MAX);
    assert_contains(text, "TENANT QUEUED\n0 - - - - 768 MiB ");
}
END_TEST

START_TEST(a_frame_fits_any_height)
{
    for (size_t height = 1; height < 60; height++) {
        print_frame(&before.status, height);
        activity_fini(&activity);
        size_t lines = 0;
        for (const char *at = text; *at; at++)
            lines += *at == '\n';
        ck_assert_uint_le(lines, height);
        ck_assert_int_eq(strstr(text, "LAST KERNEL\n40 ") != NULL, height >= 10);
        ck_assert_int_eq(strstr(text, " more\n") != NULL, height >= 12 && height < 50);
    }
    print_frame(&before.status, 20);
    assert_contains(text, "\nand 31 more\n");
}
END_TEST

START_TEST(a_job_that_ran_throughout_comes_before_a_flood)
{
    after.status.clients[0]->usage->busy_ns = 2 * NS_PER_S;
    after.status.clients[0]->usage->jobs = 1000;
    after.status.clients[4]->usage->longest_running_ns = 3 * NS_PER_S;
    after.status.clients[4]->usage->waiting_jobs = 12;
    after.status.clients[4]->running_kernel = "spin";
    print_frame(&before.status, SIZE_MAX);
    assert_contains(text, "LAST KERNEL\n5 100% 0 ");
    assert_contains(text, " 12 spin\n1 100% 500 ");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("status");
    TCase *tcase = test_case(suite, "status");
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_test(tcase, status_shows_who_holds_most);
    tcase_add_loop_test(tcase, trouble_comes_before_the_tables, 0, 2);
    tcase_add_test(tcase, a_reading_that_is_missing_or_senseless_is_left_out);
    tcase_add_test(tcase, readings_have_their_units);
    tcase_add_test(tcase, rates_are_differences_and_the_busiest_is_first);
    tcase_add_test(tcase, newcomers_resets_and_long_jobs_give_sane_rates);
    tcase_add_loop_test(tcase, there_are_no_rates_without_an_earlier_status_of_that_daemon, 0, 2);
    tcase_add_test(tcase, a_frame_fits_any_height);
    tcase_add_test(tcase, a_job_that_ran_throughout_comes_before_a_flood);
    return suite;
}
