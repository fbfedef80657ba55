/* Each way in which the host waits in Level Zero: timeouts, kernels' text, and lost jobs. */
#include <fcntl.h>
#include <stdio.h>

#include "tests/harness/level_zero_commands.h"

#define assert_lost(call) assert_ze_error(call, ZE_RESULT_ERROR_DEVICE_LOST, "")

static ze_kernel_handle_t faulty_kernel_new(void)
{
    ze_kernel_handle_t kernel = kernel_new(BASIC_BUNDLE, "store_at");
    set_argument(kernel, 0, void *, NULL);
    set_argument(kernel, 1, uint64_t, 4);
    set_argument(kernel, 2, uint32_t, 1);
    return kernel;
}

enum way_to_wait {
    FOR_EVENT,
    FOR_COUNTER_BASED_EVENT,
    FOR_FENCE,
    FOR_QUEUE,
    FOR_LIST,
    WAYS
};

struct waiter {
    struct runner runner;
    ze_event_handle_t event;
    ze_fence_handle_t fence;
};

static struct waiter waiter_new(enum way_to_wait way)
{
    struct waiter waiter = {
        .runner = runner_new(way == FOR_LIST ? IMMEDIATE_ASYNCHRONOUS : REGULAR_ASYNCHRONOUS)};
    if (way == FOR_EVENT || way == FOR_COUNTER_BASED_EVENT)
        waiter.event = event_new(way == FOR_EVENT ? 0 : COUNTER_BASED);
    if (way == FOR_FENCE)
        waiter.fence = fence_new(waiter.runner.queue, 0);
    return waiter;
}

/* Submits what has been appended, with the signal behind it. */
static void waiter_start(struct waiter waiter)
{
    struct runner runner = waiter.runner;
    assert_ze(zeCommandListAppendBarrier(runner.list, waiter.event, 0, NULL));
    assert_ze(zeCommandListClose(runner.list));
    if (runner.queue)
        assert_ze(zeCommandQueueExecuteCommandLists(runner.queue, 1, &runner.list, waiter.fence));
}

static ze_result_t waiter_wait(struct waiter waiter, uint64_t timeout_ns)
{
    if (waiter.event)
        return zeEventHostSynchronize(waiter.event, timeout_ns);
    return waiter.fence ? zeFenceHostSynchronize(waiter.fence, timeout_ns)
                        : runner_wait(waiter.runner, timeout_ns);
}

/* A busy machine delays any one wait, so this tries until one is on time. None may be early. */
START_TEST(every_wait_ends_at_its_timeout)
{
    const uint64_t timeout_ns = 4 * NS_PER_MS;
    const uint64_t tolerance_ns = 40 * NS_PER_US; /* less than Linux's usual timer slack */
    struct waiter waiter = waiter_new(_i);
    ze_event_handle_t gate = event_new(0);
    assert_ze(zeCommandListAppendWaitOnEvents(waiter.runner.list, 1, &gate));
    waiter_start(waiter);
    uint64_t waited_ns;
    do {
        uint64_t started_ns = monotonic_ns();
        ze_result_t result = waiter_wait(waiter, timeout_ns);
        waited_ns = monotonic_ns() - started_ns;
        assert_not_ready(result);
        ck_assert_uint_ge(waited_ns, timeout_ns);
    } while (waited_ns > timeout_ns + tolerance_ns);
    assert_ze(zeEventHostSignal(gate));
    assert_ze(waiter_wait(waiter, UINT64_MAX));
}
END_TEST

/* The kernel runs in another queue than the one that is waited for. */
START_TEST(a_kernels_text_is_out_when_any_wait_for_it_returns)
{
    ze_kernel_handle_t kernel = kernel_new("tests/kernels/printing.xpb", "say");
    set_argument(kernel, 0, uint32_t, 7);
    struct runner printer = runner_new(IMMEDIATE_ASYNCHRONOUS);
    ze_event_handle_t printed = event_new(0);
    struct waiter waiter = waiter_new(_i);
    assert_ze(zeCommandListAppendWaitOnEvents(waiter.runner.list, 1, &printed));
    waiter_start(waiter);

    struct path path = test_write_file("output", "", 0);
    int output = open(path.text, O_WRONLY | O_CLOEXEC);
    int original = dup(STDOUT_FILENO);
    fflush(stdout);
    ck_assert_int_ge(dup2(output, STDOUT_FILENO), 0);
    append_launch(printer, kernel, printed, NULL);
    assert_ze(waiter_wait(waiter, UINT64_MAX));
    dup2(original, STDOUT_FILENO);
    close(original);
    close(output);
    struct failure failure;
    struct blob text;
    assert_succeeds(file_read(path.text, 64, &text, &failure));
    ck_assert_str_eq((char *)text.data, "number 7\n");
    blob_fini(&text);
}
END_TEST

/* What is waited for is behind the faulty kernel, or in another queue and never signalled. */
START_TEST(every_wait_reports_a_lost_job)
{
    struct waiter waiter = waiter_new(_i % WAYS);
    struct runner faulty = _i < WAYS ? waiter.runner : runner_new(IMMEDIATE_ASYNCHRONOUS);
    ze_event_handle_t gate = event_new(0);
    append_launch(faulty, faulty_kernel_new(), NULL, gate);
    if (_i >= WAYS)
        assert_ze(zeCommandListAppendWaitOnEvents(waiter.runner.list, 1,
                                                  (ze_event_handle_t[]){event_new(0)}));
    int *stale = memory_new(HOST_MEMORY, sizeof *stale);
    int *result = memory_new(PLAIN_MEMORY, sizeof *result);
    *stale = 5;
    assert_ze(zeCommandListAppendMemoryCopy(waiter.runner.list, result, stale, sizeof *stale, NULL,
                                            0, NULL));
    waiter_start(waiter);
    ze_event_handle_t unrelated = event_new(0);
    assert_ze(zeEventHostSignal(unrelated));
    assert_ze(zeEventHostSignal(gate));

    assert_ze_error(waiter_wait(waiter, UINT64_MAX), ZE_RESULT_ERROR_DEVICE_LOST, "has lost a job");
    assert_lost(waiter_wait(waiter, 0));
    assert_lost(zeEventQueryStatus(unrelated));
    assert_lost(zeContextGetStatus(ze.context));
    assert_lost(zeCommandListAppendMemoryCopy(runner_new(IMMEDIATE_SYNCHRONOUS).list, result, stale,
                                              sizeof *stale, NULL, 0, NULL));
    ck_assert_int_eq(*result, 0);

    level_zero_commands_clean_up();
    level_zero_close(&ze);
    level_zero_open(&ze, &shared_daemon);
    volatile uint32_t *count;
    ze_kernel_handle_t working = counting_kernel_new(&count);
    append_launch(runner_new(IMMEDIATE_SYNCHRONOUS), working, NULL, NULL);
    ck_assert_uint_eq(*count, 1);
}
END_TEST

/* The copy's queue outlives the fault, but the program may have freed the memory by then. */
START_TEST(no_copy_writes_plain_memory_after_a_loss_is_reported)
{
    struct runner copier = runner_new(IMMEDIATE_ASYNCHRONOUS);
    ze_event_handle_t gate = event_new(0);
    int *source = memory_new(HOST_MEMORY, sizeof *source);
    int copied = 0;
    *source = 5;
    assert_ze(
        zeCommandListAppendMemoryCopy(copier.list, &copied, source, sizeof copied, NULL, 1, &gate));
    struct runner faulty = runner_new(IMMEDIATE_ASYNCHRONOUS);
    append_launch(faulty, faulty_kernel_new(), NULL, NULL);
    assert_lost(runner_wait(copier, UINT64_MAX));

    assert_ze(zeEventHostSignal(gate));
    level_zero_commands_clean_up();
    level_zero_close(&ze);
    ck_assert_int_eq(copied, 0);
    level_zero_open(&ze, &shared_daemon);
}
END_TEST

/* The copy fails on the queue's thread, or half way through the execution of a list. */
START_TEST(a_command_that_fails_late_loses_the_context_and_says_why)
{
    static const int read_only = 1;
    struct runner runner = runner_new(_i ? REGULAR_SYNCHRONOUS : IMMEDIATE_ASYNCHRONOUS);
    void *source = memory_new(HOST_MEMORY, sizeof read_only);
    assert_ze(zeCommandListAppendSignalEvent(runner.list, event_new(0)));
    assert_ze(zeCommandListAppendMemoryCopy(runner.list, (void *)&read_only, source,
                                            sizeof read_only, NULL, 0, NULL));
    assert_ze(zeCommandListClose(runner.list));
    assert_ze_error(runner.queue
                        ? zeCommandQueueExecuteCommandLists(runner.queue, 1, &runner.list, NULL)
                        : runner_wait(runner, UINT64_MAX),
                    ZE_RESULT_ERROR_DEVICE_LOST, "memory that the program can write");
}
END_TEST

START_TEST(every_wait_reports_the_daemons_end)
{
    struct daemon daemon;
    daemon_init(&daemon, "own");
    daemon_start(&daemon, NULL);
    level_zero_open(&ze, &daemon);
    struct waiter waiter = waiter_new(_i);
    ze_event_handle_t never = event_new(0);
    assert_ze(zeCommandListAppendWaitOnEvents(waiter.runner.list, 1, &never));
    waiter_start(waiter);
    assert_not_ready(waiter_wait(waiter, NS_PER_MS));
    daemon_stop(&daemon);
    assert_lost(waiter_wait(waiter, UINT64_MAX));
    level_zero_commands_clean_up();
    level_zero_close(&ze);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ze_waits");
    TCase *tcase = level_zero_commands_case(suite, "waits");
    tcase_add_loop_test(tcase, every_wait_ends_at_its_timeout, 0, WAYS);
    tcase_add_loop_test(tcase, a_kernels_text_is_out_when_any_wait_for_it_returns, 0, WAYS);
    tcase = level_zero_commands_case(suite, "faults");
    tcase_add_loop_test(tcase, every_wait_reports_a_lost_job, 0, 2 * WAYS);
    tcase_add_loop_test(tcase, a_command_that_fails_late_loses_the_context_and_says_why, 0, 2);
    tcase_add_test(tcase, no_copy_writes_plain_memory_after_a_loss_is_reported);
    tcase_add_loop_test(test_case(suite, "own daemon"), every_wait_reports_the_daemons_end, 0,
                        WAYS);
    return suite;
}
