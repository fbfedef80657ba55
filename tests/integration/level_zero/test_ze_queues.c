/* Level Zero's fences, the queues that its lists share, and closing a context while a list waits.
 */
#include "tests/harness/level_zero_commands.h"

START_TEST(a_fence_stands_for_one_execution)
{
    struct runner runner = runner_new(REGULAR_ASYNCHRONOUS);
    ze_fence_handle_t first = fence_new(runner.queue, 0);
    ze_fence_handle_t second = fence_new(runner.queue, ZE_FENCE_FLAG_SIGNALED);
    assert_not_ready(zeFenceHostSynchronize(first, NS_PER_MS));
    assert_ze(zeFenceQueryStatus(second));
    assert_ze(zeFenceReset(second));
    assert_not_ready(zeFenceQueryStatus(second));

    ze_event_handle_t gate = event_new(0);
    assert_ze(zeCommandListAppendWaitOnEvents(runner.list, 1, &gate));
    assert_ze(zeCommandListAppendEventReset(runner.list, gate));
    assert_ze_error(zeCommandQueueExecuteCommandLists(runner.queue, 1, &runner.list, first),
                    ZE_RESULT_ERROR_INVALID_ARGUMENT, "command list 0 is not closed");
    assert_ze(zeCommandListClose(runner.list));
    assert_ze_error(zeCommandListAppendSignalEvent(runner.list, gate),
                    ZE_RESULT_ERROR_INVALID_ARGUMENT, "is closed");
    assert_ze_error(zeCommandQueueExecuteCommandLists(runner_new(REGULAR_ASYNCHRONOUS).queue, 1,
                                                      &runner.list, first),
                    ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT, "another command queue");
    assert_ze(zeCommandQueueExecuteCommandLists(runner.queue, 1, &runner.list, first));
    assert_ze(zeCommandQueueExecuteCommandLists(runner.queue, 1, &runner.list, second));
    assert_not_ready(zeFenceQueryStatus(first));
    assert_ze(zeEventHostSignal(gate));
    assert_ze(zeFenceHostSynchronize(first, UINT64_MAX));
    assert_not_ready(zeFenceHostSynchronize(second, 5 * NS_PER_MS));

    /* An empty list still waits for its turn. */
    assert_ze(zeFenceReset(first));
    assert_ze(zeCommandListReset(runner.list));
    assert_ze(zeCommandListClose(runner.list));
    assert_ze(zeCommandQueueExecuteCommandLists(runner.queue, 1, &runner.list, first));
    assert_not_ready(zeFenceQueryStatus(first));
    assert_ze(zeEventHostSignal(gate));
    assert_ze(zeFenceHostSynchronize(first, UINT64_MAX));
    assert_ze(zeFenceQueryStatus(second));
}
END_TEST

START_TEST(more_lists_than_a_context_has_queues_share_a_few)
{
    enum {
        LISTS = 300
    };
    volatile uint32_t *count;
    ze_kernel_handle_t kernel = counting_kernel_new(&count);
    struct runner parked = runner_new(IMMEDIATE_ASYNCHRONOUS);
    ze_event_handle_t gate = event_new(0);
    append_launch(parked, kernel, NULL, gate);
    int fds = test_count_fds(getpid());
    struct runner runners[LISTS];
    for (int i = 0; i < LISTS; i++)
        runners[i] = runner_new(i % RUNNER_KINDS);
    ck_assert_int_eq(test_count_fds(getpid()), fds);
    for (int i = 0; i < 2 * LISTS; i++) {
        append_launch(runners[i % LISTS], kernel, NULL, NULL);
        runner_finish(runners[i % LISTS]);
    }
    ck_assert_int_lt(test_count_fds(getpid()), fds + LISTS / 2);
    ck_assert_uint_eq(*count, 2UL * LISTS);
    assert_ze(zeEventHostSignal(gate));
    runner_finish(parked);
    ck_assert_uint_eq(*count, 2UL * LISTS + 1);
}
END_TEST

START_TEST(a_wait_that_is_never_satisfied_ends_with_its_context)
{
    int fds = test_count_fds(getpid());
    struct runner runner = runner_new(_i % 2);
    ze_event_handle_t never = event_new(_i / 2 ? ZE_EVENT_POOL_FLAG_IPC : 0);
    int copied = 0;
    assert_ze(zeCommandListAppendMemoryCopy(runner.list, &copied, &(int){1}, sizeof copied, NULL, 1,
                                            &never));
    runner_start(runner);
    level_zero_commands_clean_up();
    level_zero_close(&ze);
    ck_assert_int_eq(copied, 0);
    ck_assert_int_eq(test_count_fds(getpid()), fds);
    level_zero_open(&ze, &shared_daemon);
}
END_TEST

START_TEST(a_wait_behind_a_late_reset_ends_with_its_context)
{
    const size_t size = 32 << 20;
    int fds = test_count_fds(getpid());
    struct runner runner = runner_new(IMMEDIATE_ASYNCHRONOUS);
    ze_event_handle_t event = event_new(0);
    assert_ze(zeCommandListAppendMemoryFill(runner.list, memory_new(DEVICE_MEMORY, size), "x", 1,
                                            size, NULL, 0, NULL));
    assert_ze(zeCommandListAppendEventReset(runner.list, event));
    assert_ze(zeCommandListAppendWaitOnEvents(runner.list, 1, &event));
    level_zero_commands_clean_up();
    level_zero_close(&ze);
    ck_assert_int_eq(test_count_fds(getpid()), fds);
    level_zero_open(&ze, &shared_daemon);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ze_queues");
    TCase *tcase = level_zero_commands_case(suite, "queues");
    tcase_add_test(tcase, a_fence_stands_for_one_execution);
    tcase_add_test(tcase, more_lists_than_a_context_has_queues_share_a_few);
    tcase_add_loop_test(tcase, a_wait_that_is_never_satisfied_ends_with_its_context, 0,
                        2 * ASYNCHRONOUS_KINDS);
    tcase_add_test(tcase, a_wait_behind_a_late_reset_ends_with_its_context);
    return suite;
}
