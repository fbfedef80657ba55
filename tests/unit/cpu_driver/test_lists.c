/* Command lists, queues and events: order, priority, concurrency, timestamps and device loss. */
#include <pthread.h>
#include <sched.h>

#include "tests/unit/cpu_driver/rig.h"

static ze_kernel_timestamp_data_t times_of(ze_event_handle_t event)
{
    ze_kernel_timestamp_result_t result;
    assert_ok(zeEventQueryKernelTimestamp(event, &result));
    return result.global;
}

static uint64_t ticks_now(void)
{
    uint64_t host;
    uint64_t ticks;
    assert_ok(zeDeviceGetGlobalTimestamps(rig.device, &host, &ticks));
    return ticks;
}

/* Returns what `*number` will be, if these run in order and with their own arguments. */
static uint64_t append_digits(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                              uint64_t *number, uint32_t count)
{
    uint64_t expected = 0;
    ze_group_count_t one = {1, 1, 1};
    ze_result_t result = zeKernelSetArgumentValue(kernel, 0, sizeof number, &number);
    for (uint32_t digit = 0; digit < count && result == ZE_RESULT_SUCCESS; digit++) {
        result = zeKernelSetArgumentValue(kernel, 1, sizeof digit, &digit);
        if (result == ZE_RESULT_SUCCESS)
            result = zeCommandListAppendLaunchKernel(list, kernel, &one, NULL, 0, NULL);
        expected = expected * 31 + digit;
    }
    assert_ok(result);
    return expected;
}

START_TEST(appends_behind_running_work_and_keeps_order)
{
    rig_open();
    struct rig_held_kernel hold = rig_hold(rig.list, 1);
    uint64_t *number = rig_memory(sizeof *number);
    ze_kernel_handle_t kernel = rig_kernel("append_digit");
    uint64_t expected = append_digits(rig.list, kernel, number, 1000);
    ck_assert_uint_eq(*number, 0);

    ze_kernel_timestamp_result_t times;
    assert_result(zeEventQueryStatus(hold.done), NOT_READY);
    assert_result(zeEventHostSynchronize(hold.done, 1000), NOT_READY);
    assert_result(zeEventQueryKernelTimestamp(hold.done, &times), NOT_READY);
    assert_result(zeCommandListReset(rig.list), ERROR_HANDLE_OBJECT_IN_USE);
    assert_result(zeCommandListDestroy(rig.list), ERROR_HANDLE_OBJECT_IN_USE);
    assert_result(zeEventDestroy(hold.done), ERROR_HANDLE_OBJECT_IN_USE);
    assert_result(zeKernelDestroy(kernel), ERROR_HANDLE_OBJECT_IN_USE);

    rig_release(hold);
    rig_finish(rig.list);
    ck_assert_uint_eq(*number, expected);
    assert_ok(zeCommandListReset(rig.list));
    rig_close();
}
END_TEST

START_TEST(a_spinning_kernel_stops_no_other_list)
{
    rig_open_with_threads("2");
    struct rig_held_kernel hold = rig_hold(rig.list, 1);
    ze_command_list_handle_t other = rig_list();
    uint64_t *number = rig_memory(sizeof *number);
    uint64_t expected = append_digits(other, rig_kernel("append_digit"), number, 20);
    uint64_t copy = 0;
    assert_ok(zeCommandListAppendMemoryCopy(other, &copy, number, sizeof copy, NULL, 0, NULL));
    rig_finish(other);
    ck_assert_uint_eq(copy, expected);
    assert_result(zeEventQueryStatus(hold.done), NOT_READY);
    rig_release(hold);
    rig_close();
}
END_TEST

/* The four groups of `meet` end only if all four threads run them at once. */
START_TEST(finds_every_thread_after_a_run_of_narrow_launches)
{
    rig_open_with_threads("4");
    uint64_t *number = rig_memory(sizeof *number);
    ze_event_handle_t gate = rig_event();
    assert_ok(zeCommandListAppendBarrier(rig.list, NULL, 1, &gate));
    uint64_t expected = append_digits(rig.list, rig_kernel("append_digit"), number, 100);
    ze_kernel_handle_t meet = rig_kernel("meet");
    volatile uint32_t *arrived = rig_memory(sizeof *arrived);
    rig_set_pointer(meet, 0, (void *)arrived);
    ze_event_handle_t done = rig_launch(rig.list, meet, 1, NULL);
    assert_ok(zeEventHostSignal(gate));
    while (*arrived == 0)
        sched_yield();
    ze_event_handle_t narrow = rig_launch(rig_list(), meet, 1, NULL);
    ze_event_handle_t wide = rig_launch(rig_list(), meet, 2, NULL);
    rig_wait(done);
    rig_wait(narrow);
    rig_wait(wide);
    ck_assert_uint_eq(*number, expected);
    rig_close();
}
END_TEST

START_TEST(runs_one_kernel_on_growing_grids_at_once)
{
    rig_open_with_threads("6");
    struct rig_held_kernel holds[] = {
        rig_hold(rig_list(), 1),
        rig_hold(rig_list(), 1),
        rig_hold(rig_list(), 1),
        rig_hold(rig_list(), 2),
    };
    for (size_t i = 0; i < LENGTH(holds); i++)
        rig_release(holds[i]);
    rig_close();
}
END_TEST

START_TEST(runs_one_kernel_with_and_without_an_offset_on_many_lists)
{
    rig_open_with_threads("6");
    struct rig_held_kernel holds[4];
    for (size_t i = 0; i < LENGTH(holds); i++)
        holds[i] = rig_hold(rig_list(), 1);
    ze_kernel_handle_t kernel = rig_kernel("hold");
    uint32_t *flags = rig_memory(2 * sizeof *flags);
    flags[0] = 1;
    rig_set_pointer(kernel, 0, flags);
    assert_ok(zeKernelSetGlobalOffsetExp(kernel, 0, 1, 0));
    ze_event_handle_t shifted = rig_launch(rig_list(), kernel, 1, NULL);
    rig_wait(shifted);
    ck_assert_uint_ne(flags[1], 0);
    for (size_t i = 0; i < LENGTH(holds); i++)
        rig_release(holds[i]);
    rig_close();
}
END_TEST

struct appender {
    pthread_t thread;
    ze_command_list_handle_t list;
    ze_kernel_handle_t kernel;
    uint64_t *number;
    uint64_t expected;
};

static void *append_from_thread(void *data)
{
    struct appender *appender = data;
    appender->expected = append_digits(appender->list, appender->kernel, appender->number, 3000);
    return NULL;
}

START_TEST(takes_appends_from_many_threads)
{
    rig_open();
    struct appender appenders[4];
    for (size_t i = 0; i < LENGTH(appenders); i++) {
        appenders[i] = (struct appender){
            .list = rig_list(),
            .kernel = rig_kernel("append_digit"),
            .number = rig_memory(sizeof(uint64_t)),
        };
        ck_assert_int_eq(
            pthread_create(&appenders[i].thread, NULL, append_from_thread, &appenders[i]), 0);
    }
    for (size_t i = 0; i < LENGTH(appenders); i++) {
        pthread_join(appenders[i].thread, NULL);
        rig_finish(appenders[i].list);
        ck_assert_uint_eq(*appenders[i].number, appenders[i].expected);
    }
    rig_close();
}
END_TEST

START_TEST(waits_for_events_which_stay_signalled_until_reset)
{
    rig_open();
    ze_command_list_handle_t other = rig_list();
    ze_kernel_handle_t kernel = rig_kernel("increment");
    uint32_t *count = rig_memory(sizeof *count);
    rig_set_pointer(kernel, 0, count);

    ze_event_handle_t gates[] = {rig_event(), rig_event()};
    assert_ok(zeCommandListAppendBarrier(rig.list, NULL, 2, gates));
    ze_event_handle_t first = rig_launch(rig.list, kernel, 1, NULL);
    ze_event_handle_t second = rig_launch(other, kernel, 1, first);
    assert_ok(zeEventHostSignal(gates[1]));
    rig_wait(rig_launch(rig_list(), rig_kernel("empty"), 1, NULL));
    ck_assert_uint_eq(*count, 0);
    assert_ok(zeEventHostSignal(gates[0]));
    rig_wait(second);
    ck_assert_uint_eq(*count, 2);
    ck_assert_uint_le(times_of(first).kernelEnd, times_of(second).kernelStart);

    rig_wait(rig_launch(other, kernel, 1, first));
    assert_ok(zeEventQueryStatus(first));
    assert_ok(zeEventHostReset(first));
    assert_result(zeEventHostSynchronize(first, 0), NOT_READY);
    rig_close();
}
END_TEST

START_TEST(times_each_command_on_the_device_clock)
{
    rig_open();
    uint64_t before = ticks_now();
    struct rig_held_kernel hold = rig_hold(rig.list, 1);
    uint64_t running = ticks_now();
    ze_event_handle_t next = rig_launch(rig.list, rig_kernel("empty"), 1, NULL);
    uint64_t released = ticks_now();
    rig_release(hold);
    rig_wait(next);

    ze_kernel_timestamp_data_t held = times_of(hold.done);
    ck_assert_uint_ge(held.kernelStart, before);
    ck_assert_uint_le(held.kernelStart, running);
    ck_assert_uint_ge(held.kernelEnd - held.kernelStart, released - running);
    ck_assert_uint_ge(times_of(next).kernelStart, held.kernelEnd);
    ck_assert_uint_ge(times_of(next).kernelEnd, times_of(next).kernelStart);
    ck_assert_uint_le(times_of(next).kernelEnd, ticks_now());
    rig_close();
}
END_TEST

START_TEST(keeps_timestamps_within_the_valid_bits)
{
    setenv("XPUD_CPU_TIMESTAMP_BITS", "8", 1);
    rig_open();
    ze_event_handle_t done = rig_launch(rig.list, rig_kernel("empty"), 1, NULL);
    rig_wait(done);
    ck_assert_uint_lt(times_of(done).kernelStart, 256);
    ck_assert_uint_lt(times_of(done).kernelEnd, 256);
    rig_close();
}
END_TEST

START_TEST(fills_at_any_offset_and_copies_to_plain_memory)
{
    enum {
        SIZE = 10000
    }; /* a multiple of only the smaller patterns */
    rig_open();
    uint8_t *memory = rig_memory(SIZE + 2);
    for (size_t width = 1; width <= 128; width *= 2) {
        uint8_t pattern[128];
        uint8_t expected[SIZE + 2] = {0};
        uint8_t copy[SIZE + 2];
        for (size_t i = 0; i < SIZE; i++)
            expected[i + 1] = (uint8_t)(width + i % width);
        memcpy(pattern, expected + 1, width);

        ze_event_handle_t gate = rig_event();
        assert_ok(zeCommandListAppendMemoryFill(rig.list, memory + 1, pattern, width, SIZE, NULL, 1,
                                                &gate));
        memset(pattern, 0, sizeof pattern);
        assert_ok(zeEventHostSignal(gate));
        assert_ok(
            zeCommandListAppendMemoryCopy(rig.list, copy, memory, sizeof copy, NULL, 0, NULL));
        rig_finish(rig.list);
        ck_assert_int_eq(memcmp(copy, expected, sizeof copy), 0);
    }
    rig_close();
}
END_TEST

START_TEST(refuses_transfers_outside_an_allocation)
{
    rig_open();
    uint8_t *memory = rig_memory(64);
    uint8_t plain[256] = {0};
    ze_command_list_handle_t list = rig.list;
    assert_result(zeCommandListAppendMemoryCopy(list, memory + 1, plain, 64, NULL, 0, NULL),
                  ERROR_INVALID_ARGUMENT);
    assert_result(zeCommandListAppendMemoryCopy(list, plain, memory, 65, NULL, 0, NULL),
                  ERROR_INVALID_ARGUMENT);
    assert_result(zeCommandListAppendMemoryFill(list, memory, plain, 1, SIZE_MAX, NULL, 0, NULL),
                  ERROR_INVALID_ARGUMENT);
    assert_result(zeCommandListAppendMemoryFill(list, plain, plain, 1, 8, NULL, 0, NULL),
                  ERROR_INVALID_ARGUMENT);
    assert_result(zeCommandListAppendMemoryFill(list, memory, plain, 3, 9, NULL, 0, NULL),
                  ERROR_INVALID_SIZE);
    assert_result(zeCommandListAppendMemoryFill(list, memory, plain, 256, 64, NULL, 0, NULL),
                  ERROR_INVALID_SIZE);
    rig_close();
}
END_TEST

START_TEST(loses_the_device_after_so_many_launches)
{
    setenv("XPUD_CPU_LOSE_DEVICE_AFTER", "2", 1);
    rig_open();
    ze_kernel_handle_t kernel = rig_kernel("increment");
    uint32_t *count = rig_memory(sizeof *count);
    rig_set_pointer(kernel, 0, count);
    ze_event_handle_t first = rig_launch(rig.list, kernel, 1, NULL);
    rig_wait(first);
    ze_event_handle_t never = rig_launch(rig_list(), kernel, 1, rig_event());
    ze_event_handle_t gate = rig_event();
    rig_launch(rig.list, kernel, 1, gate);
    rig_launch(rig.list, kernel, 1, NULL);
    assert_ok(zeEventHostSignal(gate));

    assert_result(zeEventHostSynchronize(never, UINT64_MAX), ERROR_DEVICE_LOST);
    ck_assert_uint_eq(*count, 2);
    assert_result(zeEventQueryStatus(first), ERROR_DEVICE_LOST);
    assert_result(zeDeviceGetStatus(rig.device), ERROR_DEVICE_LOST);
    assert_result(zeContextGetStatus(rig.context), ERROR_DEVICE_LOST);
    assert_result(zeCommandListAppendBarrier(rig.list, NULL, 0, NULL), ERROR_DEVICE_LOST);
    void *memory;
    ze_host_mem_alloc_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    assert_result(zeMemAllocHost(rig.context, &desc, 1, 0, &memory), ERROR_DEVICE_LOST);
    rig_close();
}
END_TEST

static ze_command_queue_handle_t new_queue(ze_command_queue_priority_t priority)
{
    ze_command_queue_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                    .priority = priority};
    ze_command_queue_handle_t queue;
    assert_ok(zeCommandQueueCreate(rig.context, rig.device, &desc, &queue));
    return queue;
}

static ze_fence_handle_t new_fence(ze_command_queue_handle_t queue)
{
    ze_fence_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_FENCE_DESC};
    ze_fence_handle_t fence;
    assert_ok(zeFenceCreate(queue, &desc, &fence));
    return fence;
}

START_TEST(executes_a_closed_list_again_but_not_while_it_runs)
{
    rig_open();
    ze_command_queue_handle_t queue = new_queue(ZE_COMMAND_QUEUE_PRIORITY_NORMAL);
    ze_fence_handle_t fence = new_fence(queue);
    ze_command_list_handle_t list = rig_regular_list();
    ze_event_handle_t gates[] = {rig_event(), rig_event()};
    uint64_t *number = rig_memory(sizeof *number);
    assert_ok(zeCommandListAppendBarrier(list, NULL, 2, gates));
    uint64_t expected = append_digits(list, rig_kernel("append_digit"), number, 100);
    assert_result(zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL), ERROR_INVALID_ARGUMENT);
    assert_ok(zeCommandListClose(list));
    assert_result(zeCommandListAppendBarrier(list, NULL, 0, NULL), ERROR_INVALID_ARGUMENT);

    for (size_t round = 0; round < 4; round++) {
        *number = 0;
        assert_ok(zeCommandQueueExecuteCommandLists(queue, 1, &list, fence));
        assert_ok(zeEventHostSignal(gates[round / 2]));
        assert_ok(zeEventHostReset(gates[round / 2]));
        assert_result(zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL),
                      ERROR_HANDLE_OBJECT_IN_USE);
        assert_result(zeCommandListReset(list), ERROR_HANDLE_OBJECT_IN_USE);
        assert_result(zeCommandListDestroy(list), ERROR_HANDLE_OBJECT_IN_USE);
        assert_result(zeFenceDestroy(fence), ERROR_HANDLE_OBJECT_IN_USE);
        assert_result(zeFenceQueryStatus(fence), NOT_READY);
        assert_result(zeCommandQueueSynchronize(queue, 0), NOT_READY);
        assert_ok(zeEventHostSignal(gates[1 - round / 2]));
        assert_ok(zeFenceHostSynchronize(fence, UINT64_MAX));
        ck_assert_uint_eq(*number, expected);
        assert_ok(zeEventHostReset(gates[1 - round / 2]));
        assert_ok(zeFenceReset(fence));
    }
    assert_result(zeCommandQueueDestroy(queue), ERROR_HANDLE_OBJECT_IN_USE);
    assert_ok(zeFenceDestroy(fence));
    assert_ok(zeCommandQueueDestroy(queue));
    rig_close();
}
END_TEST

START_TEST(executes_several_lists_or_none)
{
    rig_open();
    ze_command_queue_handle_t queue = new_queue(ZE_COMMAND_QUEUE_PRIORITY_NORMAL);
    ze_command_queue_handle_t other = new_queue(ZE_COMMAND_QUEUE_PRIORITY_NORMAL);
    ze_fence_handle_t fence = new_fence(other);
    char *text = rig_memory(4);
    ze_command_list_handle_t lists[] = {rig_regular_list(), rig_regular_list(), rig.list};
    assert_ok(zeCommandListAppendMemoryFill(lists[0], text, "x", 1, 3, NULL, 0, NULL));
    assert_ok(zeCommandListClose(lists[0]));
    assert_ok(zeCommandListReset(lists[0]));
    for (size_t i = 0; i < 2; i++) {
        assert_ok(zeCommandListAppendMemoryFill(lists[i], text, &"ab"[i], 1, 2 - i, NULL, 0, NULL));
        assert_ok(zeCommandListClose(lists[i]));
    }
    ze_command_list_handle_t twice[] = {lists[0], lists[0]};
    assert_result(zeCommandQueueExecuteCommandLists(queue, 2, twice, NULL),
                  ERROR_HANDLE_OBJECT_IN_USE);
    assert_result(zeCommandQueueExecuteCommandLists(queue, 3, lists, NULL), ERROR_INVALID_ARGUMENT);
    assert_result(zeCommandQueueExecuteCommandLists(queue, 2, lists, fence),
                  ERROR_INVALID_SYNCHRONIZATION_OBJECT);
    assert_ok(zeCommandQueueSynchronize(queue, 0));
    ck_assert_str_eq(text, "");

    assert_ok(zeCommandQueueExecuteCommandLists(queue, 2, lists, NULL));
    assert_ok(zeCommandQueueSynchronize(queue, UINT64_MAX));
    ck_assert_str_eq(text, "ba");
    assert_ok(zeFenceDestroy(fence));
    assert_ok(zeCommandQueueDestroy(other));
    assert_ok(zeCommandQueueDestroy(queue));
    rig_close();
}
END_TEST

/* Each letter is a launch. Those of one letter share a list, of the priority that it stands for. */
static const struct {
    const char *appended;
    const char *run;
} contests[] = {
    {"llnnhh", "hhnnll"},
    {"hhhHHHn", "hHhHhHn"},
    {"llhhhhhhhhhhhhhhhhhh", "hhhhhhhhlhhhhhhhhlhh"},
    {"lnhhhhhhhhhh", "hhhhhhhhnlhh"},
};

static ze_command_queue_priority_t priority_of(char letter)
{
    if (letter == 'n')
        return ZE_COMMAND_QUEUE_PRIORITY_NORMAL;
    return letter == 'l' ? ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_LOW
                         : ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH;
}

START_TEST(gives_a_thread_to_the_most_urgent_and_starves_none)
{
    static const char letters[] = "lnhH";
    rig_open_with_threads("1");
    ze_command_list_handle_t lists[sizeof letters - 1];
    for (size_t i = 0; i < LENGTH(lists); i++)
        lists[i] = rig_list_with(priority_of(letters[i]));
    ze_kernel_handle_t kernel = rig_kernel("note");
    char *run = rig_memory(32);
    rig_set_pointer(kernel, 0, run);

    struct rig_held_kernel hold = rig_hold(rig.list, 1);
    for (const char *letter = contests[_i].appended; *letter; letter++) {
        ze_command_list_handle_t list = lists[strchr(letters, *letter) - letters];
        assert_ok(zeKernelSetArgumentValue(kernel, 1, 1, letter));
        rig_launch(list, kernel, 1, NULL);
        assert_ok(zeCommandListAppendBarrier(list, NULL, 0, NULL));
    }
    rig_release(hold);
    for (size_t i = 0; i < LENGTH(lists); i++)
        rig_finish(lists[i]);
    ck_assert_str_eq(run, contests[_i].run);
    rig_close();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cpu_driver/lists");
    TCase *tcase = test_case(suite, "lists");
    tcase_add_unchecked_fixture(tcase, rig_compile, rig_discard);
    tcase_add_test(tcase, appends_behind_running_work_and_keeps_order);
    tcase_add_test(tcase, a_spinning_kernel_stops_no_other_list);
    tcase_add_test(tcase, finds_every_thread_after_a_run_of_narrow_launches);
    tcase_add_test(tcase, runs_one_kernel_on_growing_grids_at_once);
    tcase_add_test(tcase, runs_one_kernel_with_and_without_an_offset_on_many_lists);
    tcase_add_test(tcase, takes_appends_from_many_threads);
    tcase_add_test(tcase, waits_for_events_which_stay_signalled_until_reset);
    tcase_add_test(tcase, times_each_command_on_the_device_clock);
    tcase_add_test(tcase, keeps_timestamps_within_the_valid_bits);
    tcase_add_test(tcase, fills_at_any_offset_and_copies_to_plain_memory);
    tcase_add_test(tcase, refuses_transfers_outside_an_allocation);
    tcase_add_test(tcase, loses_the_device_after_so_many_launches);
    tcase_add_test(tcase, executes_a_closed_list_again_but_not_while_it_runs);
    tcase_add_test(tcase, executes_several_lists_or_none);
    tcase_add_loop_test(tcase, gives_a_thread_to_the_most_urgent_and_starves_none, 0,
                        LENGTH(contests));
    return suite;
}
