/* What Level Zero's commands do to memory: copies, regions, fills, launches and timestamps. */
#include <stdlib.h>

#include "client/level_zero/event/timestamps.h"
#include "tests/harness/level_zero_commands.h"

static void write_marks(uint8_t *bytes, size_t size, uint8_t seed)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(seed + i * 7 + i / 251);
}

static void assert_holds(const void *memory, const void *expected, size_t size)
{
    void *found = malloc(size);
    copy_now(found, memory, size);
    ck_assert(memcmp(found, expected, size) == 0);
    free(found);
}

/* ---- Copies ---- */

START_TEST(copies_go_between_all_kinds_of_memory)
{
    enum {
        MOST = (3 << 20) + 5
    };
    struct runner runner = runner_new(_i);
    uint8_t *marks = memory_new(PLAIN_MEMORY, MOST);
    uint8_t *back = memory_new(PLAIN_MEMORY, MOST);
    for (int pair = 0; pair < MEMORY_KINDS * MEMORY_KINDS; pair++) {
        size_t size = pair % 3 ? 1001 : MOST;
        char *from = memory_new(pair / MEMORY_KINDS, size + 1);
        char *to = memory_new(pair % MEMORY_KINDS, size + 3);
        write_marks(marks, size, (uint8_t)pair);
        ze_command_list_handle_t list = runner.list;
        assert_ze(zeCommandListAppendMemoryCopy(list, from + 1, marks, size, NULL, 0, NULL));
        assert_ze(zeCommandListAppendMemoryCopy(list, to + 3, from + 1, size, NULL, 0, NULL));
        assert_ze(zeCommandListAppendMemoryCopy(list, back, to + 3, size, NULL, 0, NULL));
        runner_finish(runner);
        ck_assert_msg(memcmp(back, marks, size) == 0, "pair %d", pair);
    }
}
END_TEST

START_TEST(plain_memory_is_read_and_written_only_after_the_wait)
{
    struct runner runner = runner_new(_i);
    ze_event_handle_t gate = event_new(0);
    ze_event_handle_t done = event_new(0);
    void *device = memory_new(DEVICE_MEMORY, sizeof(int));
    int source = 1;
    int destination = 0;
    ze_command_list_handle_t list = runner.list;
    assert_ze(zeCommandListAppendMemoryCopy(list, device, &source, sizeof source, NULL, 1, &gate));
    assert_ze(
        zeCommandListAppendMemoryCopy(list, &destination, device, sizeof source, done, 0, NULL));
    runner_start(runner);
    assert_ze_error(zeEventHostSynchronize(done, NS_PER_MS), ZE_RESULT_NOT_READY, "");
    ck_assert_int_eq(destination, 0);
    source = 2;
    assert_ze(zeEventHostSignal(gate));
    assert_ze(zeEventHostSynchronize(done, UINT64_MAX));
    ck_assert_int_eq(destination, 2);
}
END_TEST

START_TEST(regions_go_between_all_kinds_of_memory)
{
    enum {
        SIZE = 4096,
        WIDTH = 5,
        HEIGHT = 3
    };
    uint32_t depth = _i; /* 0 is flat, and then the third origin counts for nothing */
    const ze_copy_region_t source = {1, 2, 1, WIDTH, HEIGHT, depth};
    const ze_copy_region_t destination = {3, 1, 2, WIDTH, HEIGHT, depth};
    uint8_t marks[SIZE];
    uint8_t zeros[SIZE] = {0};
    uint8_t expected[SIZE] = {0};
    write_marks(marks, SIZE, 1);
    for (size_t z = 0; z < MAX(depth, 1); z++) {
        for (size_t y = 0; y < HEIGHT; y++)
            memcpy(&expected[(depth ? 2 + z : 0) * 101 + (1 + y) * 11 + 3],
                   &marks[(depth ? 1 + z : 0) * 160 + (2 + y) * 16 + 1], WIDTH);
    }
    struct runner runner = runner_new(REGULAR_ASYNCHRONOUS);
    for (int pair = 0; pair < MEMORY_KINDS * MEMORY_KINDS; pair++) {
        void *from = memory_new(pair / MEMORY_KINDS, SIZE);
        void *to = memory_new(pair % MEMORY_KINDS, SIZE);
        copy_now(from, marks, SIZE);
        copy_now(to, zeros, SIZE);
        assert_ze(zeCommandListAppendMemoryCopyRegion(runner.list, to, &destination, 11, 101, from,
                                                      &source, 16, 160, NULL, 0, NULL));
        runner_finish(runner);
        assert_holds(to, expected, SIZE);
    }
}
END_TEST

START_TEST(boxes_overlap_only_if_they_share_a_byte)
{
    enum {
        WIDTH = 2,
        HEIGHT = 3,
        DEPTH = 2,
        ROW = 5,
        SLICE = 33,
        SIZE = 3 * DEPTH * SLICE
    };
    bool in_box[SIZE] = {0};
    for (size_t i = 0; i < (size_t)DEPTH * SLICE; i++)
        in_box[i] = i % SLICE < (size_t)HEIGHT * ROW && i % SLICE % ROW < WIDTH;
    const ze_copy_region_t box = {0, 0, 0, WIDTH, HEIGHT, DEPTH};
    struct runner runner = runner_new(REGULAR_ASYNCHRONOUS);
    char *block = memory_new(DEVICE_MEMORY, SIZE);
    for (size_t distance = 1; distance <= (size_t)DEPTH * SLICE; distance++) {
        bool shared = false;
        for (size_t i = distance; i < SIZE; i++)
            shared |= in_box[i] && in_box[i - distance];
        assert_ze_error(zeCommandListAppendMemoryCopyRegion(runner.list, block + distance, &box,
                                                            ROW, SLICE, block, &box, ROW, SLICE,
                                                            NULL, 0, NULL),
                        shared ? ZE_RESULT_ERROR_OVERLAPPING_REGIONS : ZE_RESULT_SUCCESS, "");
    }
    runner_finish(runner);
}
END_TEST

START_TEST(a_copy_reads_another_contexts_memory)
{
    enum {
        SIZE = (8 << 20) + 9
    };
    struct level_zero own = ze;
    struct level_zero other;
    level_zero_open(&other, &shared_daemon);
    ze = other;
    uint8_t *marks = memory_new(PLAIN_MEMORY, SIZE);
    void *source = memory_new(_i, SIZE);
    write_marks(marks, SIZE, 3);
    struct runner writer = runner_new(IMMEDIATE_SYNCHRONOUS);
    assert_ze(zeCommandListAppendMemoryCopy(writer.list, source, marks, SIZE, NULL, 0, NULL));

    ze = own;
    void *destination = memory_new(DEVICE_MEMORY, SIZE);
    struct runner runner = runner_new(REGULAR_ASYNCHRONOUS);
    if (_i == DEVICE_MEMORY)
        assert_ze_error(zeCommandListAppendMemoryCopy(runner.list, source, marks, 8, NULL, 0, NULL),
                        ZE_RESULT_ERROR_INVALID_ARGUMENT, "neither this context's memory");
    assert_ze(zeCommandListAppendMemoryCopyFromContext(runner.list, destination, other.context,
                                                       source, SIZE, NULL, 0, NULL));
    runner_finish(runner);
    assert_holds(destination, marks, SIZE);
    level_zero_commands_clean_up();
    level_zero_close(&other);
}
END_TEST

/* ---- Fills ---- */

START_TEST(a_fill_may_start_and_end_anywhere)
{
    enum {
        SIZE = 1024
    };
    static const size_t ranges[][2] = {{0, SIZE}, {128, 0},  {1, 3},
                                       {5, 700},  {64, 515}, {127, 129}};
    struct runner runner = runner_new(IMMEDIATE_ASYNCHRONOUS);
    uint8_t *memory = memory_new(_i, SIZE);
    uint8_t expected[SIZE] = {0};
    copy_now(memory, expected, SIZE);
    for (size_t width = 1; width <= 128; width *= 2) {
        for (size_t i = 0; i < LENGTH(ranges); i++) {
            uint8_t pattern[128];
            write_marks(pattern, width, (uint8_t)(width + i));
            for (size_t j = 0; j < ranges[i][1]; j++)
                expected[ranges[i][0] + j] = pattern[j % width];
            assert_ze(zeCommandListAppendMemoryFill(runner.list, memory + ranges[i][0], pattern,
                                                    width, ranges[i][1], NULL, 0, NULL));
            memset(pattern, 0, width);
            runner_finish(runner);
            assert_holds(memory, expected, SIZE);
        }
    }
}
END_TEST

START_TEST(a_bad_command_is_refused_by_its_append)
{
    struct runner runner = runner_new(_i);
    ze_command_list_handle_t list = runner.list;
    char *block = memory_new(DEVICE_MEMORY, 256);
    char plain[512] = {0};
    assert_ze_error(zeCommandListAppendMemoryCopy(list, block + 1, plain, 256, NULL, 0, NULL),
                    ZE_RESULT_ERROR_INVALID_SIZE, "past the end of an allocation of 256 bytes");
    assert_ze_error(zeCommandListAppendMemoryCopy(list, block, (void *)64, 8, NULL, 0, NULL),
                    ZE_RESULT_ERROR_INVALID_ARGUMENT, "the copy's source");
    assert_ze_error(zeCommandListAppendMemoryCopy(list, block + 4, block, 8, NULL, 0, NULL),
                    ZE_RESULT_ERROR_OVERLAPPING_REGIONS, "overlap");
    assert_ze_error(zeCommandListAppendMemoryFill(list, block, plain, 3, 9, NULL, 0, NULL),
                    ZE_RESULT_ERROR_INVALID_SIZE, "not a power of two up to 128");
    assert_ze_error(zeCommandListAppendMemoryFill(list, block, plain, 256, 256, NULL, 0, NULL),
                    ZE_RESULT_ERROR_INVALID_SIZE, "not a power of two up to 128");

    const ze_copy_region_t box = {0, 0, 0, 8, 2, 0};
    const ze_copy_region_t vast = {0, 0, 0, UINT32_MAX, 1, UINT32_MAX};
    assert_ze_error(zeCommandListAppendMemoryCopyRegion(list, block, &box, 4, 0, plain, &box, 8, 0,
                                                        NULL, 0, NULL),
                    ZE_RESULT_ERROR_INVALID_SIZE, "too small for 2 rows of 8 bytes");
    assert_ze_error(zeCommandListAppendMemoryCopyRegion(list, block, &vast, 0, UINT32_MAX, plain,
                                                        &vast, 0, UINT32_MAX, NULL, 0, NULL),
                    ZE_RESULT_ERROR_INVALID_SIZE, "past the end");

    /* The list still works, and two boxes may lie between each other's rows. */
    const ze_copy_region_t beside = {8, 0, 0, 8, 2, 0};
    assert_ze(
        zeCommandListAppendMemoryFill(list, block, "abcdefghijklmnop", 16, 32, NULL, 0, NULL));
    assert_ze(zeCommandListAppendMemoryCopyRegion(list, block, &beside, 16, 0, block, &box, 16, 0,
                                                  NULL, 0, NULL));
    runner_finish(runner);
    assert_holds(block, "abcdefghabcdefghabcdefghabcdefgh", 32);
}
END_TEST

/* ---- Launches ---- */

START_TEST(a_regular_list_keeps_its_arguments_and_runs_again)
{
    struct runner runner = runner_new(REGULAR_ASYNCHRONOUS);
    uint64_t *number = memory_new(SHARED_MEMORY, sizeof *number);
    *number = 0;
    ze_kernel_handle_t kernel = kernel_new(BASIC_BUNDLE, "append_digit");
    set_argument(kernel, 0, void *, number);
    assert_ze(zeCommandListAppendMemAdvise(runner.list, ze.device, number, sizeof *number,
                                           ZE_MEMORY_ADVICE_SET_PREFERRED_LOCATION));
    assert_ze(zeCommandListAppendMemoryPrefetch(runner.list, number, sizeof *number));
    for (uint32_t digit = 1; digit <= 2; digit++) {
        set_argument(kernel, 1, uint32_t, digit);
        append_launch(runner, kernel, NULL, NULL);
    }
    set_argument(kernel, 1, uint32_t, 9);
    assert_ze(zeCommandListClose(runner.list));
    ze_command_list_handle_t twice[] = {runner.list, runner.list};
    assert_ze(zeCommandQueueExecuteCommandLists(runner.queue, 2, twice, NULL));
    assert_ze(runner_wait(runner, UINT64_MAX));

    struct runner immediate = runner_new(IMMEDIATE_ASYNCHRONOUS);
    ze_event_handle_t gate = event_new(0);
    ze_event_handle_t done = event_new(0);
    assert_ze(LATER(zeCommandListImmediateAppendCommandListsExp)(immediate.list, 1, &runner.list,
                                                                 done, 1, &gate));
    assert_ze_error(zeEventHostSynchronize(done, NS_PER_MS), ZE_RESULT_NOT_READY, "");
    ck_assert_uint_eq(*number, 33 * 961 + 33);
    assert_ze(zeEventHostSignal(gate));
    assert_ze(zeEventHostSynchronize(done, UINT64_MAX));
    ck_assert_uint_eq(*number, (33 * 961 + 33) * 961 + 33);
}
END_TEST

START_TEST(an_indirect_launch_reads_its_counts_when_its_turn_comes)
{
    struct counts {
        uint32_t kernels;
        ze_group_count_t groups[3];
    } wanted = {2, {{3, 1, 1}, {5, 1, 1}, {7, 1, 1}}};
    struct counts *counts = memory_new(DEVICE_MEMORY, sizeof *counts);
    uint32_t *values = memory_new(SHARED_MEMORY, 16 * sizeof *values);
    memset(values, 0, 16 * sizeof *values);
    ze_kernel_handle_t kernel = kernel_new(BASIC_BUNDLE, "increment");
    set_argument(kernel, 0, void *, values);
    assert_ze(zeKernelSetGroupSize(kernel, 2, 1, 1));

    struct runner runner = runner_new(_i);
    ze_kernel_handle_t kernels[] = {kernel, kernel, kernel};
    ze_command_list_handle_t list = runner.list;
    assert_ze(zeCommandListAppendMemoryCopy(list, counts, &wanted, sizeof wanted, NULL, 0, NULL));
    assert_ze(zeCommandListAppendLaunchKernelIndirect(list, kernel, counts->groups, NULL, 0, NULL));
    assert_ze(zeCommandListAppendLaunchMultipleKernelsIndirect(list, 3, kernels, &counts->kernels,
                                                               counts->groups, NULL, 0, NULL));
    runner_finish(runner);
    for (size_t i = 0; i < 16; i++)
        ck_assert_uint_eq(values[i], i < 6 ? 3 : i < 10 ? 1 : 0);
}
END_TEST

/* ---- Timestamps ---- */

static uint64_t device_time(void)
{
    uint64_t host;
    uint64_t device;
    assert_ze(zeDeviceGetGlobalTimestamps(ze.device, &host, &device));
    return device;
}

static ze_kernel_timestamp_data_t times_of(ze_event_handle_t event)
{
    ze_kernel_timestamp_result_t times;
    assert_ze(zeEventQueryKernelTimestamp(event, &times));
    ck_assert_uint_lt(times.global.kernelStart, times.global.kernelEnd);
    return times.global;
}

/* A GPU's clock is matched to the host's only this well. */
#define CLOCK_ERROR_NS NS_PER_MS

START_TEST(timestamps_cover_their_own_command)
{
    uint32_t flags = ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | (_i / 2 ? COUNTER_BASED : 0);
    ze_event_handle_t events[] = {event_new(flags), event_new(flags)};
    struct runner runner = runner_new(_i % 2);
    uint64_t *clock = memory_new(DEVICE_MEMORY, sizeof *clock);
    ze_kernel_timestamp_result_t *written = memory_new(DEVICE_MEMORY, 2 * sizeof *written);

    volatile uint32_t *earlier = append_hold(runner, NULL);
    runner_start(runner);
    volatile uint32_t *timed = append_hold(runner, events[0]);
    assert_ze(zeCommandListAppendBarrier(runner.list, events[1], 0, NULL));
    assert_ze(zeCommandListAppendWriteGlobalTimestamp(runner.list, clock, NULL, 0, NULL));
    const size_t offsets[] = {sizeof *written, 0};
    assert_ze(zeCommandListAppendQueryKernelTimestamps(runner.list, 2, events, written, offsets,
                                                       NULL, 0, NULL));
    runner_start(runner);
    assert_ze_error(runner_wait(runner, 10 * CLOCK_ERROR_NS), ZE_RESULT_NOT_READY, "");
    ck_assert(!timed[1]);
    uint64_t before = device_time();
    earlier[0] = 1;
    wait_until(timed[1]);
    uint64_t running = device_time();
    assert_ze_error(runner_wait(runner, 10 * CLOCK_ERROR_NS), ZE_RESULT_NOT_READY, "");
    ze_kernel_timestamp_result_t found[2];
    assert_ze_error(zeEventQueryKernelTimestamp(events[0], found), ZE_RESULT_NOT_READY, "");
    uint64_t released = device_time();
    timed[0] = 1;
    assert_ze(runner_wait(runner, UINT64_MAX));
    uint64_t after = device_time();

    ze_kernel_timestamp_data_t kernel = times_of(events[0]);
    ze_kernel_timestamp_data_t barrier = times_of(events[1]);
    ck_assert_uint_ge(kernel.kernelStart + CLOCK_ERROR_NS, before);
    ck_assert_uint_ge(kernel.kernelEnd - kernel.kernelStart + CLOCK_ERROR_NS, released - running);
    ck_assert_uint_ge(barrier.kernelStart + CLOCK_ERROR_NS, released);
    ck_assert_uint_le(barrier.kernelEnd, after + CLOCK_ERROR_NS);
    uint64_t time;
    copy_now(&time, clock, sizeof time);
    ck_assert(released <= time && time <= after);
    copy_now(found, written, sizeof found);
    ck_assert_mem_eq(&found[1].global, &kernel, sizeof kernel);
    ck_assert_mem_eq(&found[0].context, &barrier, sizeof barrier);

    assert_ze_error(zeEventQueryKernelTimestamp(event_new(0), found),
                    ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT, "without kernel timestamps");
}
END_TEST

START_TEST(a_kernels_timestamps_are_those_in_the_history)
{
    uint32_t flags = ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | (_i / 2 ? COUNTER_BASED : 0);
    ze_event_handle_t events[] = {event_new(flags), event_new(flags), event_new(flags)};
    struct runner runner = runner_new(_i % 2);
    ze_kernel_handle_t kernel = kernel_new(BASIC_BUNDLE, "increment");
    set_argument(kernel, 0, void *, memory_new(DEVICE_MEMORY, sizeof(uint32_t)));
    for (size_t i = 0; i < LENGTH(events); i++)
        append_launch(runner, kernel, events[i], i > 0 ? events[i - 1] : NULL);
    runner_finish(runner);
    for (uint32_t i = 0; i < LENGTH(events); i++) {
        ze_kernel_timestamp_data_t times = times_of(events[i]);
        daemon_assert_job_times(&shared_daemon, LENGTH(events), i,
                                unix_time_of(times.kernelStart, device_time),
                                times.kernelEnd - times.kernelStart);
    }
}
END_TEST

/* The oldest loader's validation refuses the pool flag for mapped timestamps. Either flag serves.
 */
START_TEST(timestamps_are_given_by_the_hosts_clock_too)
{
    __typeof__(&event_query_both_clocks) query =
        level_zero_function("zeEventQueryKernelTimestampsExt");
    ze_event_handle_t event =
        event_new(ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | (_i ? COUNTER_BASED : 0));
    uint32_t count = 0;
    assert_ze(query(event, ze.device, &count, NULL));
    ck_assert_uint_eq(count, 1);

    uint64_t before_ns = clock_ns(CLOCK_MONOTONIC_RAW);
    volatile uint32_t *flags = append_hold(runner_new(IMMEDIATE_ASYNCHRONOUS), event);
    ze_kernel_timestamp_result_t ticks = {0};
    ze_kernel_timestamp_result_t host = {0};
    struct timestamp_buffers buffers = {.ticks = &ticks, .host_ns = &host};
    assert_ze_error(query(event, ze.device, &count, &buffers), ZE_RESULT_NOT_READY, "");
    ck_assert(ticks.global.kernelEnd == 0 && host.global.kernelEnd == 0);
    flags[0] = 1;
    assert_ze(zeEventHostSynchronize(event, UINT64_MAX));
    uint64_t after_ns = clock_ns(CLOCK_MONOTONIC_RAW);

    assert_ze(query(event, ze.device, &count, &buffers));
    ze_kernel_timestamp_data_t times = times_of(event);
    ck_assert_uint_eq(ticks.global.kernelStart, times.kernelStart);
    ck_assert_uint_eq(ticks.global.kernelEnd, times.kernelEnd);
    ck_assert_uint_ge(host.global.kernelStart + CLOCK_ERROR_NS, before_ns);
    ck_assert_uint_le(host.global.kernelEnd, after_ns + CLOCK_ERROR_NS);
    ck_assert_uint_eq(host.context.kernelEnd - host.context.kernelStart,
                      times.kernelEnd - times.kernelStart);
}
END_TEST

START_TEST(timestamps_cover_all_the_lists_that_are_appended)
{
    ze_event_handle_t event =
        event_new(ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | (_i ? COUNTER_BASED : 0));
    struct runner regular = runner_new(REGULAR_ASYNCHRONOUS);
    struct runner immediate = runner_new(IMMEDIATE_ASYNCHRONOUS);
    volatile uint32_t *flags = append_hold(regular, NULL);
    append_launch(regular, kernel_new(BASIC_BUNDLE, "empty"), NULL, NULL);
    assert_ze(zeCommandListClose(regular.list));
    uint64_t before = device_time();
    assert_ze(LATER(zeCommandListImmediateAppendCommandListsExp)(immediate.list, 1, &regular.list,
                                                                 event, 0, NULL));
    wait_until(flags[1]);
    uint64_t running = device_time();
    assert_ze_error(runner_wait(immediate, 10 * CLOCK_ERROR_NS), ZE_RESULT_NOT_READY, "");
    uint64_t released = device_time();
    flags[0] = 1;
    assert_ze(zeEventHostSynchronize(event, UINT64_MAX));
    ze_kernel_timestamp_data_t times = times_of(event);
    ck_assert(before <= times.kernelStart && times.kernelStart <= running);
    ck_assert_uint_ge(times.kernelEnd + CLOCK_ERROR_NS, released);
}
END_TEST

static void append_query(struct runner runner, ze_event_handle_t event,
                         ze_kernel_timestamp_result_t *place)
{
    assert_ze(zeCommandListAppendQueryKernelTimestamps(runner.list, 1, &event, place, NULL, NULL, 1,
                                                       &event));
}

START_TEST(a_query_gets_the_times_of_each_use_of_a_counter_based_event)
{
    ze_event_handle_t event = event_new(ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | COUNTER_BASED);
    struct runner runner = runner_new(_i);
    ze_kernel_handle_t kernel = kernel_new(BASIC_BUNDLE, "empty");
    ze_kernel_timestamp_result_t *written = memory_new(HOST_MEMORY, 2 * sizeof *written);
    uint64_t before = device_time();
    volatile uint32_t *flags = append_hold(runner, event);
    append_query(runner, event, &written[0]);
    append_launch(runner, kernel, event, NULL);
    append_query(runner, event, &written[1]);
    runner_start(runner);
    flags[0] = 1;
    assert_ze(runner_wait(runner, UINT64_MAX));
    ze_kernel_timestamp_data_t last = times_of(event);
    ck_assert_mem_eq(&written[1].global, &last, sizeof last);
    ck_assert_uint_ge(written[0].global.kernelStart + CLOCK_ERROR_NS, before);
    ck_assert_uint_lt(written[0].global.kernelStart, last.kernelStart);
}
END_TEST

/* Nothing has waited for the kernel, and the query is in another list. */
START_TEST(a_query_gets_the_times_of_a_kernel_that_nobody_waited_for)
{
    ze_event_handle_t event = event_new(ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | COUNTER_BASED);
    struct runner querier = runner_new(IMMEDIATE_ASYNCHRONOUS);
    ze_kernel_timestamp_result_t *written = memory_new(HOST_MEMORY, sizeof *written);
    volatile uint32_t *flags = append_hold(runner_new(IMMEDIATE_ASYNCHRONOUS), event);
    written->global.kernelEnd = 1;
    append_query(querier, event, written);
    flags[0] = 1;
    wait_until(*(volatile uint64_t *)&written->global.kernelEnd != 1);
    runner_finish(querier);
    ze_kernel_timestamp_data_t times = times_of(event);
    ck_assert_uint_eq(written->global.kernelStart, times.kernelStart);
    ck_assert_uint_eq(written->global.kernelEnd, times.kernelEnd);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ze_commands");
    TCase *tcase = level_zero_commands_case(suite, "commands");
    tcase_add_loop_test(tcase, copies_go_between_all_kinds_of_memory, 0, RUNNER_KINDS);
    tcase_add_loop_test(tcase, plain_memory_is_read_and_written_only_after_the_wait, 0,
                        ASYNCHRONOUS_KINDS);
    tcase_add_loop_test(tcase, regions_go_between_all_kinds_of_memory, 0, 3);
    tcase_add_test(tcase, boxes_overlap_only_if_they_share_a_byte);
    tcase_add_loop_test(tcase, a_copy_reads_another_contexts_memory, 0, PLAIN_MEMORY);
    tcase_add_loop_test(tcase, a_fill_may_start_and_end_anywhere, 0, MEMORY_KINDS);
    tcase_add_loop_test(tcase, a_bad_command_is_refused_by_its_append, 0, ASYNCHRONOUS_KINDS);
    tcase_add_test(tcase, a_regular_list_keeps_its_arguments_and_runs_again);
    tcase_add_loop_test(tcase, an_indirect_launch_reads_its_counts_when_its_turn_comes, 0,
                        RUNNER_KINDS);
    tcase_add_loop_test(tcase, timestamps_cover_their_own_command, 0, 2 * ASYNCHRONOUS_KINDS);
    tcase_add_loop_test(tcase, a_kernels_timestamps_are_those_in_the_history, 0,
                        2 * ASYNCHRONOUS_KINDS);
    tcase_add_loop_test(tcase, timestamps_are_given_by_the_hosts_clock_too, 0, 2);
    tcase_add_loop_test(tcase, timestamps_cover_all_the_lists_that_are_appended, 0, 2);
    tcase_add_loop_test(tcase, a_query_gets_the_times_of_each_use_of_a_counter_based_event, 0,
                        ASYNCHRONOUS_KINDS);
    tcase_add_test(tcase, a_query_gets_the_times_of_a_kernel_that_nobody_waited_for);
    return suite;
}
