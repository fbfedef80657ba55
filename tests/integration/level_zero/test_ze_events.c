/* Level Zero's events: signalling, resetting, counter-based ones, and pools that processes share.
 */
#include <sys/wait.h>

#include "tests/harness/level_zero_commands.h"

START_TEST(the_host_and_the_device_signal_and_reset_an_event)
{
    struct runner runner = runner_new(_i);
    ze_event_pool_handle_t pool = event_pool_new(0, 2);
    ze_event_handle_t event = event_new_in(pool, 1);
    assert_not_ready(zeEventQueryStatus(event));
    uint64_t started_ns = monotonic_ns();
    assert_not_ready(zeEventHostSynchronize(event, 110 * NS_PER_MS));
    ck_assert_uint_ge(monotonic_ns() - started_ns, 110 * NS_PER_MS);
    assert_ze(zeEventHostSignal(event));
    assert_ze(zeEventHostSynchronize(event, UINT64_MAX - 1));
    assert_ze(zeEventHostReset(event));
    assert_not_ready(zeEventQueryStatus(event));

    assert_ze(zeCommandListAppendSignalEvent(runner.list, event));
    runner_finish(runner);
    assert_ze(zeEventQueryStatus(event));
    assert_ze(zeCommandListAppendEventReset(runner.list, event));
    runner_finish(runner);
    assert_not_ready(zeEventQueryStatus(event));

    /* A new event does not inherit the state of its index. */
    assert_ze(zeEventHostSignal(event));
    assert_not_ready(zeEventQueryStatus(event_new_in(pool, 1)));
    const ze_event_desc_t beyond = {.stype = ZE_STRUCTURE_TYPE_EVENT_DESC, .index = 2};
    assert_ze_error(zeEventCreate(pool, &beyond, &event), ZE_RESULT_ERROR_INVALID_ARGUMENT,
                    "a pool of 2 events has no index 2");
}
END_TEST

START_TEST(a_wait_after_a_reset_needs_a_new_signal)
{
    struct runner runner = runner_new(_i);
    ze_event_handle_t event = event_new(0);
    ze_event_handle_t was_reset = event_new(0);
    volatile uint32_t *count;
    ze_kernel_handle_t kernel = counting_kernel_new(&count);
    append_launch(runner, kernel, event, NULL);
    append_launch(runner, kernel, NULL, event);
    assert_ze(zeCommandListAppendEventReset(runner.list, event));
    assert_ze(zeCommandListAppendSignalEvent(runner.list, was_reset));
    append_launch(runner, kernel, NULL, event);
    assert_ze(zeCommandListAppendEventReset(runner.list, event));
    append_launch(runner, kernel, NULL, event);
    runner_start(runner);
    assert_ze(zeEventHostSynchronize(was_reset, UINT64_MAX));
    for (uint32_t expected = 2; expected < 4; expected++) {
        wait_until(zeEventQueryStatus(event) == ZE_RESULT_NOT_READY);
        assert_not_ready(runner_wait(runner, 5 * NS_PER_MS));
        ck_assert_uint_eq(*count, expected);
        assert_ze(zeEventHostSignal(event));
    }
    assert_ze(runner_wait(runner, UINT64_MAX));
    ck_assert_uint_eq(*count, 4);
}
END_TEST

/* The host resets the event, or another list does. */
START_TEST(a_wait_for_the_last_signal_of_its_list_notices_a_reset)
{
    bool host_resets = _i / 2;
    struct runner runner = runner_new(_i % 2);
    struct runner other = runner_new(IMMEDIATE_ASYNCHRONOUS);
    ze_event_handle_t event = event_new(0);
    volatile uint32_t *count;
    ze_kernel_handle_t kernel = counting_kernel_new(&count);
    if (!host_resets) {
        assert_ze(zeCommandListAppendWaitOnEvents(other.list, 1, &event));
        assert_ze(zeCommandListAppendEventReset(other.list, event));
    }
    append_launch(runner, kernel, event, NULL);
    runner_finish(runner);
    runner_finish(other);
    if (host_resets)
        assert_ze(zeEventHostReset(event));
    append_launch(runner, kernel, NULL, event);
    runner_start(runner);
    assert_not_ready(runner_wait(runner, 5 * NS_PER_MS));
    ck_assert_uint_eq(*count, 1);
    assert_ze(zeEventHostSignal(event));
    assert_ze(runner_wait(runner, UINT64_MAX));
    ck_assert_uint_eq(*count, 2);
}
END_TEST

START_TEST(no_append_blocks_behind_a_wait)
{
    enum {
        MORE_THAN_A_RING = 12000
    };
    struct runner waiter = runner_new(_i);
    ze_event_handle_t gate = event_new(0);
    volatile uint32_t *count;
    ze_kernel_handle_t kernel = counting_kernel_new(&count);
    assert_ze(zeCommandListAppendWaitOnEvents(waiter.list, 1, &gate));
    for (int i = 0; i < MORE_THAN_A_RING; i++)
        append_launch(waiter, kernel, NULL, NULL);
    uint32_t copied = 0;
    assert_ze(zeCommandListAppendMemoryCopy(waiter.list, &copied, (void *)count, sizeof copied,
                                            NULL, 0, NULL));
    runner_start(waiter);

    struct runner signaller = runner_new(_i);
    append_launch(signaller, kernel, NULL, NULL);
    runner_finish(signaller);
    ck_assert_uint_eq(*count, 1);
    append_launch(signaller, kernel, gate, NULL);
    runner_finish(signaller);
    assert_ze(runner_wait(waiter, UINT64_MAX));
    ck_assert_uint_eq(copied, MORE_THAN_A_RING + 2);
}
END_TEST

/* The wait for the other list's kernel is the copy's own, or an earlier command's. */
START_TEST(a_copy_from_plain_memory_is_appended_while_it_waits_for_a_kernel)
{
    struct runner busy = runner_new(IMMEDIATE_ASYNCHRONOUS);
    struct runner copier = runner_new(IMMEDIATE_ASYNCHRONOUS);
    ze_event_handle_t released = event_new(COUNTER_BASED);
    volatile uint32_t *flags = append_hold(busy, released);
    if (_i)
        assert_ze(zeCommandListAppendWaitOnEvents(copier.list, 1, &released));
    const int source = 7;
    int *copied = memory_new(HOST_MEMORY, sizeof *copied);
    *copied = 0;
    assert_ze(zeCommandListAppendMemoryCopy(copier.list, copied, &source, sizeof source, NULL,
                                            _i ? 0 : 1, _i ? NULL : &released));
    ck_assert_int_eq(*copied, 0);
    flags[0] = 1;
    runner_finish(copier);
    ck_assert_int_eq(*copied, 7);
}
END_TEST

START_TEST(a_counter_based_event_stands_for_its_last_command)
{
    ze_event_handle_t event = event_new(COUNTER_BASED);
    assert_ze(zeEventQueryStatus(event));
    assert_ze_error(zeEventHostReset(event), ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
                    "counter-based");
    struct runner slow = runner_new(_i);
    struct runner waiter = runner_new(_i);
    struct runner quick = runner_new(_i);
    volatile uint32_t *count;
    ze_kernel_handle_t kernel = counting_kernel_new(&count);
    ze_event_handle_t gate = event_new(0);
    append_launch(slow, kernel, event, gate);
    runner_start(slow);
    assert_not_ready(zeEventQueryStatus(event));
    append_launch(waiter, kernel, NULL, event);
    runner_start(waiter);

    /* The event's second use ends first, and does not release the wait for its first. */
    append_launch(quick, kernel, event, NULL);
    runner_start(quick);
    assert_ze(zeEventHostSynchronize(event, UINT64_MAX));
    assert_not_ready(runner_wait(waiter, 5 * NS_PER_MS));
    ck_assert_uint_eq(*count, 1);
    assert_ze(zeEventHostSignal(gate));
    assert_ze(runner_wait(waiter, UINT64_MAX));
    ck_assert_uint_eq(*count, 3);
    assert_ze(zeEventQueryStatus(event));
}
END_TEST

START_TEST(an_event_does_not_wait_for_later_kernels)
{
    struct runner runner = runner_new(REGULAR_ASYNCHRONOUS);
    ze_event_handle_t event = event_new(_i ? COUNTER_BASED : 0);
    volatile uint32_t *count;
    ze_kernel_handle_t kernel = counting_kernel_new(&count);
    for (int i = 0; i < 200; i++)
        append_launch(runner, kernel, i == 199 ? event : NULL, NULL);
    volatile uint32_t *flags = append_hold(runner, NULL);
    runner_start(runner);
    assert_ze(zeEventHostSynchronize(event, UINT64_MAX));
    ck_assert_uint_eq(*count, 200);
    flags[0] = 1;
    assert_ze(runner_wait(runner, UINT64_MAX));
}
END_TEST

/* These are the calls of DPC++ 2025.3's second adapter. */
START_TEST(a_barrier_of_four_lists_holds_them_all)
{
    struct runner runners[4];
    ze_event_handle_t events[4];
    volatile uint32_t *count;
    ze_kernel_handle_t kernel = counting_kernel_new(&count);
    for (size_t i = 0; i < 4; i++) {
        runners[i] = runner_new(IMMEDIATE_ASYNCHRONOUS);
        events[i] = event_new(COUNTER_BASED);
    }
    volatile uint32_t *flags = append_hold(runners[1], NULL);
    for (size_t i = 0; i < 4; i++)
        assert_ze(zeCommandListAppendSignalEvent(runners[i].list, events[i]));
    for (size_t i = 0; i < 4; i++)
        assert_ze(zeCommandListAppendWaitOnEvents(runners[0].list, 4, events));
    append_launch(runners[2], kernel, NULL, NULL);
    assert_not_ready(runner_wait(runners[2], 20 * NS_PER_MS));
    flags[0] = 1;
    assert_ze(runner_wait(runners[2], UINT64_MAX));
    ck_assert_uint_eq(*count, 1);
}
END_TEST

START_TEST(one_wait_for_four_lists_holds_no_other_list)
{
    struct runner runners[4];
    ze_event_handle_t events[4];
    ze_event_handle_t gate = event_new(0);
    for (size_t i = 0; i < 4; i++) {
        runners[i] = runner_new(IMMEDIATE_ASYNCHRONOUS);
        events[i] = event_new(COUNTER_BASED);
        if (i == 1)
            assert_ze(zeCommandListAppendWaitOnEvents(runners[i].list, 1, &gate));
        assert_ze(zeCommandListAppendSignalEvent(runners[i].list, events[i]));
    }
    assert_ze(zeCommandListAppendWaitOnEvents(runners[0].list, 4, events));
    assert_not_ready(runner_wait(runners[0], 0));
    assert_ze(zeCommandListAppendSignalEvent(runners[2].list, gate));
    assert_ze(runner_wait(runners[0], UINT64_MAX));
}
END_TEST

/* Runs in a child: signals the pool's second event once its first is signalled. */
static void relay_events(ze_ipc_event_pool_handle_t handle)
{
    const ze_context_desc_t description = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    assert_ze(zeContextCreate(ze.driver, &description, &ze.context));
    memset(handle.data, 0xff, sizeof(int)); /* as a program does that passes descriptors */
    ze_event_pool_handle_t pool;
    assert_ze(zeEventPoolOpenIpcHandle(ze.context, handle, &pool));
    ze_event_handle_t first = event_new_in(pool, 0);
    struct runner runner = runner_new(IMMEDIATE_SYNCHRONOUS);
    assert_ze(zeCommandListAppendBarrier(runner.list, event_new_in(pool, 1), 1, &first));
    assert_ze(zeEventPoolCloseIpcHandle(pool));
    _exit(0);
}

START_TEST(another_process_waits_and_signals_through_a_shared_pool)
{
    ze_ipc_event_pool_handle_t handle = {0};
    ze_event_pool_handle_t pool;
    assert_ze_error(zeEventPoolOpenIpcHandle(ze.context, handle, &pool),
                    ZE_RESULT_ERROR_INVALID_ARGUMENT, "not xpud's IPC handle of an event pool");
    assert_ze_error(zeEventPoolGetIpcHandle(event_pool_new(0, 1), &handle),
                    ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT, "ZE_EVENT_POOL_FLAG_IPC");
    pool = event_pool_new(ZE_EVENT_POOL_FLAG_IPC, 2);
    ze_event_handle_t first = event_new_in(pool, 0);
    ze_event_handle_t second = event_new_in(pool, 1);
    assert_ze(zeEventPoolGetIpcHandle(pool, &handle));
    test_allow_open_fd(); /* the one that every handle starts with */
    pid_t child = fork();
    if (child == 0)
        relay_events(handle);
    assert_not_ready(zeEventHostSynchronize(second, 5 * NS_PER_MS));
    assert_ze(zeEventHostSignal(first));
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
    assert_ze(zeEventQueryStatus(second));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ze_events");
    TCase *tcase = level_zero_commands_case(suite, "events");
    tcase_add_loop_test(tcase, the_host_and_the_device_signal_and_reset_an_event, 0, RUNNER_KINDS);
    tcase_add_loop_test(tcase, a_wait_after_a_reset_needs_a_new_signal, 0, ASYNCHRONOUS_KINDS);
    tcase_add_loop_test(tcase, a_wait_for_the_last_signal_of_its_list_notices_a_reset, 0,
                        2 * ASYNCHRONOUS_KINDS);
    tcase_add_loop_test(tcase, no_append_blocks_behind_a_wait, 0, ASYNCHRONOUS_KINDS);
    tcase_add_loop_test(tcase, a_copy_from_plain_memory_is_appended_while_it_waits_for_a_kernel, 0,
                        2);
    tcase_add_loop_test(tcase, a_counter_based_event_stands_for_its_last_command, 0,
                        ASYNCHRONOUS_KINDS);
    tcase_add_loop_test(tcase, an_event_does_not_wait_for_later_kernels, 0, 2);
    tcase_add_test(tcase, a_barrier_of_four_lists_holds_them_all);
    tcase_add_test(tcase, one_wait_for_four_lists_holds_no_other_list);
    tcase_add_test(tcase, another_process_waits_and_signals_through_a_shared_pool);
    return suite;
}
