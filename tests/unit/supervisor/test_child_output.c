/* What becomes of a child's output. The test itself writes into the pipes. */
#include "tests/support/test.h"

#include <stdlib.h>

#include "daemon/log/log.h"
#include "daemon/supervisor/process/child_output.h"
#include "daemon/supervisor/tenants/tenant.h"
#include "proto/base/file.h"

#define MARK "output of xpud-worker (tenant ann, device 3): "

static uv_loop_t loop;
static struct tenant ann = {.name = "ann"};
static struct tenant bob = {.name = "bob"};
static const uint32_t device = 3;

static struct {
    enum log_level level;
    struct log_subject subject;
    char text[LOG_LINE_BYTES];
} last;
static uint64_t quoted;
static uint64_t left_out;

static void keep_line(enum log_level level, const struct log_subject *subject, const char *text)
{
    last.level = level;
    last.subject = *subject;
    snprintf(last.text, sizeof last.text, "%s", text);
    if (subject->child)
        quoted++;
    else
        left_out += strtoull(text + strlen("left out "), NULL, 10);
}

static void set_up(void)
{
    ck_assert_int_eq(uv_loop_init(&loop), 0);
    log_set_sink(keep_line);
}

static void tear_down(void)
{
    uv_run(&loop, UV_RUN_DEFAULT);
    ck_assert_int_eq(uv_loop_close(&loop), 0);
}

static struct child_output *open_and_write(struct tenant *tenant, int stream, const char *text,
                                           size_t size)
{
    struct child_output_source source = {0};
    if (tenant)
        source = (struct child_output_source){tenant->name, &device, &tenant->log};
    struct failure failure;
    struct child_output *output;
    int fd;
    assert_succeeds(output = child_output_open(&loop, "libexec/xpud/xpud-worker", &source, stream,
                                               &fd, &failure));
    assert_succeeds(file_write_fd(fd, text, size, &failure));
    close(fd);
    return output;
}

static void say_and_exit(struct tenant *tenant, int stream, const char *text)
{
    child_output_close(open_and_write(tenant, stream, text, strlen(text)));
}

START_TEST(a_line_is_escaped_and_marked)
{
    static const char text[] = "\033[2J\r<3>xpud: error: \0\xff\n";
    child_output_close(open_and_write(&ann, STDOUT_FILENO, text, sizeof text - 1));
    ck_assert_str_eq(last.text, MARK "\\x1b[2J\\x0d<3>xpud: error: \\x00\\xff");
    ck_assert_int_eq(last.level, LOG_LEVEL_INFO);
    ck_assert_str_eq(last.subject.tenant, "ann");
    ck_assert_uint_eq(*last.subject.device, device);

    say_and_exit(NULL, STDERR_FILENO, "of no tenant\n");
    ck_assert_str_eq(last.text, "output of xpud-worker: of no tenant");
}
END_TEST

START_TEST(only_a_line_on_standard_error_keeps_its_level)
{
    say_and_exit(&ann, STDERR_FILENO, "xpud-worker: warning: closed queue 1\n");
    ck_assert_str_eq(last.text, MARK "closed queue 1");
    ck_assert_int_eq(last.level, LOG_LEVEL_WARNING);
    say_and_exit(&ann, STDOUT_FILENO, "xpud-worker: error: printed\n");
    ck_assert_str_eq(last.text, MARK "xpud-worker: error: printed");
    ck_assert_int_eq(last.level, LOG_LEVEL_INFO);
}
END_TEST

START_TEST(a_line_that_is_long_or_has_no_end_arrives)
{
    char text[5001] = "";
    memset(text, 'x', sizeof text - 1);
    struct child_output *output = open_and_write(&ann, STDOUT_FILENO, text, strlen(text));
    while (quoted < 3)
        uv_run(&loop, UV_RUN_ONCE);
    ck_assert_uint_eq(strlen(last.text), strlen(MARK) + 5000 - 4096);
    child_output_close(output);
    ck_assert_uint_eq(quoted, 3);
}
END_TEST

START_TEST(a_flood_is_counted_and_hides_neither_a_crash_nor_another_tenant)
{
    enum {
        LINES = 10000,
        WORKERS = 4
    };
    char text[2 * LINES + 1] = "";
    for (size_t i = 0; i < LINES; i++)
        memcpy(&text[2 * i], "x\n", sizeof "x\n");
    for (int i = 0; i < WORKERS; i++)
        say_and_exit(&ann, STDOUT_FILENO, text);
    ck_assert_uint_eq(quoted + left_out, (uint64_t)WORKERS * LINES);
    ck_assert_uint_ge(quoted, LOG_BURST_BYTES / (LOG_LINE_OVERHEAD_BYTES + 1));
    ck_assert_uint_lt(quoted, 2 * LOG_BURST_BYTES / LOG_LINE_OVERHEAD_BYTES);
    assert_contains(last.text, "lines of the output of tenant ann");

    say_and_exit(&ann, STDERR_FILENO, "==1==ERROR: heap-buffer-overflow");
    ck_assert_str_eq(last.text, MARK "==1==ERROR: heap-buffer-overflow");
    say_and_exit(&bob, STDOUT_FILENO, "hello\n");
    assert_contains(last.text, "(tenant bob, device 3): hello");
}
END_TEST

START_TEST(an_allowance_refills_at_its_rate_and_only_to_its_burst)
{
    const size_t length = 1024 - LOG_LINE_OVERHEAD_BYTES;
    static const struct {
        uint64_t second;
        size_t lines;
    } rounds[] = {{100, 257}, {100, 0}, {101, 8}, {111, 80}, {100000, 257}};
    struct log_rate_limit allowance = {0};
    for (size_t i = 0; i < LENGTH(rounds); i++) {
        size_t lines = 0;
        while (log_rate_limit_take(&allowance, length, rounds[i].second * NS_PER_S))
            lines++;
        ck_assert_uint_eq(lines, rounds[i].lines);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("child_output");

    /* libuv keeps a pipe from its first loop on, which would look like a test's leak. */
    if (uv_loop_init(&loop) == 0)
        uv_loop_close(&loop);

    TCase *tcase = test_case(suite, "child_output");
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_test(tcase, a_line_is_escaped_and_marked);
    tcase_add_test(tcase, only_a_line_on_standard_error_keeps_its_level);
    tcase_add_test(tcase, a_line_that_is_long_or_has_no_end_arrives);
    tcase_add_test(tcase, a_flood_is_counted_and_hides_neither_a_crash_nor_another_tenant);
    tcase_add_test(tcase, an_allowance_refills_at_its_rate_and_only_to_its_burst);
    return suite;
}
