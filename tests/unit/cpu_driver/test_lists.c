/* Immediate command lists and events: order, concurrency, timestamps and device loss. */
#include <pthread.h>
#include <sched.h>

#include "tests/unit/cpu_driver/rig.h"

/* A kernel that runs until the test lets it go. */
struct hold {
    volatile uint32_t *flags;
    ze_event_handle_t done;
};

static struct hold hold_start(ze_command_list_handle_t list, uint32_t groups)
{
    ze_kernel_handle_t kernel = rig_kernel("hold");
    uint32_t *flags = rig_memory(2 * sizeof *flags);
    rig_set_pointer(kernel, 0, flags);
    struct hold hold = {flags, rig_launch(list, kernel, groups, NULL)};
    while (!hold.flags[1])
        sched_yield();
    return hold;
}

static void hold_end(struct hold hold)
{
    hold.flags[0] = 1;
    rig_wait(hold.done);
}

/* PoCL starts a thread for each core, and this machine may have fewer. */
static void open_with_threads(const char *count)
{
    setenv("POCL_MAX_PTHREAD_COUNT", count, 1);
    setenv("POCL_CPU_MAX_CU_COUNT", count, 1);
    rig_open();
}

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
    struct hold hold = hold_start(rig.list, 1);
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

    hold_end(hold);
    rig_finish(rig.list);
    ck_assert_uint_eq(*number, expected);
    assert_ok(zeCommandListReset(rig.list));
    rig_close();
}
END_TEST

START_TEST(a_spinning_kernel_stops_no_other_list)
{
    open_with_threads("2");
    struct hold hold = hold_start(rig.list, 1);
    ze_command_list_handle_t other = rig_list();
    uint64_t *number = rig_memory(sizeof *number);
    uint64_t expected = append_digits(other, rig_kernel("append_digit"), number, 20);
    uint64_t copy = 0;
    assert_ok(zeCommandListAppendMemoryCopy(other, &copy, number, sizeof copy, NULL, 0, NULL));
    rig_finish(other);
    ck_assert_uint_eq(copy, expected);
    assert_result(zeEventQueryStatus(hold.done), NOT_READY);
    hold_end(hold);
    rig_close();
}
END_TEST

/* PoCL 3.1 aborts on this, unless the driver steps in. */
START_TEST(runs_one_kernel_on_growing_grids_at_once)
{
    open_with_threads("6");
    struct hold holds[] = {
        hold_start(rig_list(), 1),
        hold_start(rig_list(), 1),
        hold_start(rig_list(), 1),
        hold_start(rig_list(), 2),
    };
    for (size_t i = 0; i < LENGTH(holds); i++)
        hold_end(holds[i]);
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
    struct hold hold = hold_start(rig.list, 1);
    uint64_t running = ticks_now();
    ze_event_handle_t next = rig_launch(rig.list, rig_kernel("empty"), 1, NULL);
    uint64_t released = ticks_now();
    hold_end(hold);
    rig_wait(next);

    ze_kernel_timestamp_data_t held = times_of(hold.done);
    ck_assert_uint_ge(held.kernelStart, before);
    ck_assert_uint_le(held.kernelStart, running);
    /* PoCL's clock is not slewed as ours may be, hence the margin. */
    ck_assert_uint_ge(held.kernelEnd - held.kernelStart, (released - running) * 9 / 10);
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

Suite *test_suite(void)
{
    Suite *suite = suite_create("cpu_driver/lists");
    TCase *tcase = test_case(suite, "lists");
    tcase_add_unchecked_fixture(tcase, rig_compile, rig_discard);
    tcase_add_test(tcase, appends_behind_running_work_and_keeps_order);
    tcase_add_test(tcase, a_spinning_kernel_stops_no_other_list);
    tcase_add_test(tcase, runs_one_kernel_on_growing_grids_at_once);
    tcase_add_test(tcase, takes_appends_from_many_threads);
    tcase_add_test(tcase, waits_for_events_which_stay_signalled_until_reset);
    tcase_add_test(tcase, times_each_command_on_the_device_clock);
    tcase_add_test(tcase, keeps_timestamps_within_the_valid_bits);
    tcase_add_test(tcase, fills_at_any_offset_and_copies_to_plain_memory);
    tcase_add_test(tcase, refuses_transfers_outside_an_allocation);
    tcase_add_test(tcase, loses_the_device_after_so_many_launches);
    return suite;
}
