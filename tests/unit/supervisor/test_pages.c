/* /metrics and /healthz of a model made by hand, whose clock and device the test controls. */
#include <stdlib.h>

#include "tests/support/test.h"

#include "daemon/history/store/store.h"
#include "daemon/supervisor/recovery/device_check.h"
#include "daemon/supervisor/report/metrics.h"
#include "daemon/telemetry/registry.h"

#define DRIVER_TIMEOUT_MS 60000

static struct config config = {.driver_timeout_ns = DRIVER_TIMEOUT_MS * NS_PER_MS};
static Xpud__DeviceProperties properties = XPUD__DEVICE_PROPERTIES__INIT;
static struct driver driver = {.backend = "level_zero"};
static struct device device = {.driver = &driver, .description = XPUD__DEVICE__INIT};
static struct tenant tenant = {.name = "render", .limits = &config.limits};
static struct model model = {.services.config = &config, .devices = {.all = {&device}, .count = 1}};
static struct worker worker = {.services = &model.services,
                               .table = &model.workers,
                               .device = &device,
                               .share = tenant.shares};
static const struct scraper anyone = {.kind = SCRAPER_PUBLIC};
static char page[1 << 16];

static void set_up(void)
{
    struct failure failure;
    struct path state_dir = test_scratch_path("state");
    ck_assert_int_eq(uv_loop_init(&model.services.loop), 0);
    assert_succeeds(file_make_folders(state_dir.text, &failure));
    assert_succeeds(model.services.store =
                        store_open(&model.services.loop, state_dir.text, &failure));
    model.services.registry = registry_new();
    ck_assert_ptr_nonnull(model.services.registry);
    worker.share->meter = registry_add_meter(model.services.registry, 0, tenant.name);
    ck_assert_ptr_nonnull(worker.share->meter);
    device.description.properties = &properties;
    model_init(&model, NULL, NULL, NULL);
    list_init(&worker.slabs);
    list_append(&model.tenants.all, &tenant.link);
    list_append(&model.workers.all, &worker.link);
}

static void tear_down(void)
{
    worker_table_stop(&model.workers);
    program_table_stop(&model.programs);
    registry_free(model.services.registry);
    store_close(model.services.store);
    uv_run(&model.services.loop, UV_RUN_DEFAULT);
    uv_loop_close(&model.services.loop);
    uv_library_shutdown();
}

static const char *metrics(void)
{
    FILE *out = fmemopen(page, sizeof page, "w");
    ck_assert_ptr_nonnull(out);
    metrics_handlers(&model).write_metrics(out, &anyone, &model);
    fclose(out);
    return page;
}

/* Leaves the text of /healthz in `page`. */
static void assert_ready(bool ready)
{
    assert_contains(metrics(), ready ? "xpud_device_ready{device=\"0\"} 1\n"
                                     : "xpud_device_ready{device=\"0\"} 0\n");
    FILE *out = fmemopen(page, sizeof page, "w");
    ck_assert_ptr_nonnull(out);
    ck_assert_int_eq(metrics_handlers(&model).write_health(out, &anyone, &model), ready);
    fclose(out);
}

static void let_pass(uint64_t ms)
{
    model.services.loop.time += ms;
}

static void hang(void)
{
    let_pass(DRIVER_TIMEOUT_MS);
    device_check_note_hang(&worker);
}

START_TEST(one_hang_counts_until_a_worker_opens_the_device)
{
    assert_ready(true);
    hang();
    let_pass(100ULL * DRIVER_TIMEOUT_MS);
    assert_ready(false);
    device_check_end(&model.workers, &device);
    assert_ready(true);
}
END_TEST

START_TEST(repeated_hangs_count_until_a_job_succeeds_or_they_stop)
{
    for (int i = 0; i < 2; i++) {
        hang();
        device_check_end(&model.workers, &device);
    }
    let_pass(DRIVER_TIMEOUT_MS);
    assert_ready(false);
    if (_i == 0)
        worker.share->last_success_ms = uv_now(&model.services.loop);
    else
        let_pass(DRIVER_TIMEOUT_MS);
    assert_ready(true);
}
END_TEST

START_TEST(a_device_name_stays_text)
{
    properties.name = "GPU\"} 1\nforged{a=\"\\";
    assert_contains(metrics(), ",name=\"GPU\\\"} 1\\nforged{a=\\\"\\\\\",backend=");
    assert_contains(page, "hw_name=\"GPU\\\"} 1\\nforged{a=\\\"\\\\\"");
    ck_assert_ptr_null(strstr(page, "\nforged"));
}
END_TEST

START_TEST(healthz_gives_no_cause)
{
    device_set_problem(&device, "cannot open /secret");
    worker.share->last_fault = "a kernel of /secret faulted";
    worker.share->last_fault_ms = uv_now(&model.services.loop);
    assert_ready(false);
    ck_assert_str_eq(page, "device 0 cannot run work; xpuctl status says why\n"
                           "recent fault: tenant render lost a worker on device 0\n");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("pages");
    TCase *tcase = test_case(suite, "pages");
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_test(tcase, one_hang_counts_until_a_worker_opens_the_device);
    tcase_add_loop_test(tcase, repeated_hangs_count_until_a_job_succeeds_or_they_stop, 0, 2);
    tcase_add_test(tcase, a_device_name_stays_text);
    tcase_add_test(tcase, healthz_gives_no_cause);
    return suite;
}
