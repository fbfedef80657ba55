/* When Level Zero's commands run: events, fences, queues, and what a lost job does to them. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>

#include "tests/harness/level_zero_commands.h"

#define assert_not_ready(call) assert_ze_error(call, ZE_RESULT_NOT_READY, "")
#define assert_lost(call) assert_ze_error(call, ZE_RESULT_ERROR_DEVICE_LOST, "")

/* Creates a kernel that adds one to a number, which starts at 0. */
static ze_kernel_handle_t counter_new(volatile uint32_t **count)
{
    *count = memory_new(HOST_MEMORY, sizeof **count);
    **count = 0;
    ze_kernel_handle_t kernel = kernel_new(BASIC_BUNDLE, "increment");
    set_argument(kernel, 0, volatile void *, *count);
    return kernel;
}

static ze_kernel_handle_t faulty_kernel_new(void)
{
    ze_kernel_handle_t kernel = kernel_new(BASIC_BUNDLE, "store_at");
    set_argument(kernel, 0, void *, NULL);
    set_argument(kernel, 1, uint64_t, 4);
    set_argument(kernel, 2, uint32_t, 1);
    return kernel;
}

/* ---- Events ---- */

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
    ze_kernel_handle_t kernel = counter_new(&count);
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
    ze_kernel_handle_t kernel = counter_new(&count);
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
    ze_kernel_handle_t kernel = counter_new(&count);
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
    ze_kernel_handle_t kernel = counter_new(&count);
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
    ze_kernel_handle_t kernel = counter_new(&count);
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
    ze_kernel_handle_t kernel = counter_new(&count);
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

/* ---- Fences and queues ---- */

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
    ze_kernel_handle_t kernel = counter_new(&count);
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

/* ---- The ways to wait ---- */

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
    ze_kernel_handle_t working = counter_new(&count);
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
    tcase_add_test(tcase, a_fence_stands_for_one_execution);
    tcase_add_test(tcase, more_lists_than_a_context_has_queues_share_a_few);
    tcase_add_loop_test(tcase, a_wait_that_is_never_satisfied_ends_with_its_context, 0,
                        2 * ASYNCHRONOUS_KINDS);
    tcase_add_test(tcase, a_wait_behind_a_late_reset_ends_with_its_context);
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
