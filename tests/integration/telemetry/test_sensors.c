/* When a sensor's source dies, hangs or lacks permission, its series go, and nothing stands in. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "tests/harness/raw.h"
#include "tests/harness/session.h"

#define MEMORY_FILE "root/proc/meminfo"
#define HEAT_FILE "root/sys/class/thermal/thermal_zone0/temp"

static struct daemon xpud;

/* In one step, so that no sample finds the file missing. */
static void make_reads_hang(const char *name)
{
    struct path fifo = test_scratch_path("fifo");
    ck_assert_int_eq(mkfifo(fifo.text, 0600), 0);
    ck_assert_int_eq(rename(fifo.text, test_scratch_path(name).text), 0);
}

static bool has_series(const char *name)
{
    char start[64];
    snprintf(start, sizeof start, "\n%s{", name);
    return strstr(daemon_http_get(&xpud, "/metrics"), start) != NULL;
}

static size_t count_readings(void)
{
    Xpud__Reply *reply = daemon_status(&xpud);
    size_t count = reply->status->devices[0]->n_readings;
    message_free(reply);
    return count;
}

static void start(void)
{
    test_write_text(MEMORY_FILE, "MemTotal: 4096 kB\nMemAvailable: 1024 kB\n");
    test_write_text("root/sys/class/thermal/thermal_zone0/type", "x86_pkg_temp\n");
    test_write_text(HEAT_FILE, "47500\n");
    setenv("XPUD_CPU_SENSOR_ROOT", test_scratch_path("root").text, 1);
    daemon_init(&xpud, "daemon");
    daemon_start(&xpud, NULL);
    wait_until(count_readings() == 3);
}

/* With no client there is no worker, so the monitor is the only child. */
static int monitor_pid(void)
{
    char path[64];
    struct blob text;
    struct failure failure;
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", xpud.pid, xpud.pid);
    assert_succeeds(file_read(path, 4096, &text, &failure));
    char *end;
    int pid = (int)strtol((char *)text.data, &end, 10);
    ck_assert_str_eq(end, " ");
    blob_fini(&text);
    return pid;
}

static void assert_no_readings(void)
{
    const char *metrics = daemon_http_get(&xpud, "/metrics");
    assert_contains(metrics, "\nhw_gpu_info{");
    ck_assert_ptr_null(strstr(strstr(metrics, "\nhw_gpu_info{") + 1, "\nhw_"));
    ck_assert_uint_eq(count_readings(), 0);
    assert_contains(daemon_http_get(&xpud, "/healthz"), "200 OK");
}

static void assert_device_list_has_no_readings(void)
{
    Xpud__Empty empty = XPUD__EMPTY__INIT;
    Xpud__Reply *reply =
        raw_ask_and_close(raw_connect(&xpud), &RAW_REQUEST(LIST_DEVICES, list_devices, &empty));
    ck_assert_uint_eq(reply->devices->devices[0]->n_readings, 0);
    message_free(reply);
}

START_TEST(a_reading_without_permission_is_left_out)
{
    test_obey_file_modes();
    start();
    ck_assert_double_eq(daemon_metric(&xpud, "hw_temperature_celsius", "location=\"gpu\""), 47.5);
    ck_assert(!has_series("hw_power_watts"));
    assert_device_list_has_no_readings();

    ck_assert_int_eq(chmod(test_scratch_path(HEAT_FILE).text, 0), 0);
    wait_until(count_readings() == 2);
    ck_assert(!has_series("hw_temperature_celsius"));
    ck_assert_double_eq(daemon_metric(&xpud, "hw_memory_usage_bytes", "\"system\""), 3 << 20);
    daemon_stop(&xpud);
}
END_TEST

START_TEST(a_dead_monitor_leaves_nothing_stale_and_is_replaced)
{
    start();
    int descriptors = test_count_fds(xpud.pid);
    int first = monitor_pid();

    /* The next monitor hangs on this file, and so cannot answer before the test has looked. */
    struct path memory = test_scratch_path(MEMORY_FILE);
    make_reads_hang(MEMORY_FILE);
    kill(first, SIGKILL);
    wait_until(strstr(daemon_log(&xpud), "no readings from the cpu driver"));
    assert_no_readings();

    test_write_text("new", "MemTotal: 8192 kB\nMemAvailable: 1024 kB\n");
    int waiting = open(memory.text, O_RDWR | O_CLOEXEC);
    ck_assert_int_eq(rename(test_scratch_path("new").text, memory.text), 0);
    close(waiting);
    wait_until(daemon_metric(&xpud, "hw_memory_size_bytes", "") == 8 << 20);
    ck_assert_int_ne(monitor_pid(), first);
    wait_until(test_count_fds(xpud.pid) <= descriptors);
    daemon_stop(&xpud);
}
END_TEST

START_TEST(a_hung_monitor_is_given_up_and_holds_up_nothing)
{
    start();
    int first = monitor_pid();
    make_reads_hang(HEAT_FILE);
    struct daemon waiting = xpud;

    /* While that one's time runs out, the monitor of another daemon hangs from its start. */
    daemon_init(&xpud, "other");
    daemon_start(&xpud, NULL);
    int hung = monitor_pid();
    struct session session;
    session_open(&session, &xpud);
    session_assert_marked(&session, session_make_marked(&session, 7), 7);
    session_close(&session);
    assert_no_readings();
    daemon_stop(&xpud);
    ck_assert_int_ne(kill(hung, 0), 0);

    xpud = waiting;
    wait_until(strstr(daemon_log(&xpud), "its monitor did not answer in time"));
    assert_no_readings();
    wait_until(kill(first, 0) != 0);
    daemon_stop(&xpud);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("sensors");
    if (!test_device_is_cpu()) {
        test_skip("sensors", "only the CPU device's can be staged");
        return suite;
    }
    TCase *tcase = test_case(suite, "failures");
    tcase_add_test(tcase, a_reading_without_permission_is_left_out);
    tcase_add_test(tcase, a_dead_monitor_leaves_nothing_stale_and_is_replaced);
    tcase_add_test(tcase, a_hung_monitor_is_given_up_and_holds_up_nothing);
    return suite;
}
