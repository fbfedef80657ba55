/* Results, order, times and device loss, on the CPU driver with the validation layer on. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/unit/level_zero/rig.h"

static uint64_t host;

static void start(void)
{
    rig_validate();
    rig_load("cpu");
    rig_open(0);
    host = rig_import(2 * MIB)->address;
}

static void start_with_kernels(void)
{
    start();
    rig_load_module();
}

START_TEST(passes_arguments_and_geometry)
{
    start_with_kernels();
    int *numbers = address_to_pointer(host);
    struct launch_arg args[] = {rig_pointer(&host), rig_local(16), rig_local(64)};
    struct launch_plan plan = rig_plan(args, LENGTH(args));
    plan.group_size[0] = 16;
    rig_launch(KERNEL_THREE_LOCALS, &plan);
    rig_finish();
    ck_assert_int_eq(numbers[0], 15 * 10101);

    /* The second launch changes the group size of a kernel whose first is still in flight. */
    uint64_t second = host + MIB;
    plan = (struct launch_plan){.group_size = {2, 3, 1},
                                .group_count = {2, 1, 5},
                                .arg_count = 1,
                                .args = {rig_pointer(&host)}};
    rig_launch(KERNEL_COORDINATES, &plan);
    plan.group_size[1] = 1;
    plan.args[0] = rig_pointer(&second);
    rig_launch(KERNEL_COORDINATES, &plan);
    rig_finish();
    rig_finish();
    const int last_of_first[] = {3, 2, 4, 6};
    const int last_of_second[] = {3, 0, 4, 2};
    ck_assert_mem_eq(&numbers[4 * 59], last_of_first, sizeof last_of_first);
    ck_assert_mem_eq(&numbers[MIB / sizeof(int) + 4 * 19], last_of_second, sizeof last_of_second);
}
END_TEST

START_TEST(follows_stored_pointers)
{
    start_with_kernels();
    uint64_t device = rig_create(2 * MIB)->address;
    uint64_t *words = address_to_pointer(host);
    const uint64_t nodes[] = {0, 40, device, 2};
    memcpy(&words[1], nodes, sizeof nodes);
    rig_copy(device, host + 8, 16);
    uint64_t head = host + 24;
    struct launch_arg args[] = {rig_pointer(&host), rig_pointer(&head)};
    struct launch_plan plan = rig_plan(args, LENGTH(args));
    rig_launch(KERNEL_SUM_LIST, &plan);
    rig_finish();
    rig_finish();
    ck_assert_uint_eq(words[0], 42);

    head = 0;
    rig_launch(KERNEL_SUM_LIST, &plan);
    rig_finish();
    ck_assert_uint_eq(words[0], 0);
}
END_TEST

START_TEST(runs_a_full_queue_in_order)
{
    start_with_kernels();
    const uint32_t total = 5 * BACKEND_QUEUE_DEPTH;
    uint64_t expected = 0;
    uint64_t previous_start_ns = monotonic_ns();
    for (uint32_t digit = 0; digit < total + BACKEND_QUEUE_DEPTH; digit++) {
        if (digit >= BACKEND_QUEUE_DEPTH) {
            struct backend_times times = rig_finish();
            ck_assert(times.measured);
            ck_assert_uint_ge(times.started_ns, previous_start_ns);
            previous_start_ns = times.started_ns;
        }
        if (digit < total) {
            struct launch_arg args[] = {rig_pointer(&host), rig_value(&digit, sizeof digit)};
            struct launch_plan plan = rig_plan(args, LENGTH(args));
            rig_launch(KERNEL_APPEND_DIGIT, &plan);
            expected = expected * 31 + digit;
        }
    }
    ck_assert_uint_eq(*(uint64_t *)address_to_pointer(host), expected);
}
END_TEST

static void check_fill(uint64_t offset, uint64_t size, size_t width)
{
    uint8_t pattern[LIMIT_PATTERN_BYTES];
    for (size_t i = 0; i < width; i++)
        pattern[i] = (uint8_t)(i + 1);
    uint8_t *bytes = address_to_pointer(host);
    memset(bytes, 0, offset + size + 1);
    rig_fill(host + offset, size, pattern, width);
    ck_assert(rig_finish().measured);
    size_t wrong = 0;
    for (uint64_t i = 0; i < size; i++)
        wrong += bytes[offset + i] != pattern[i % width];
    ck_assert_msg(wrong == 0 && bytes[offset - 1] == 0 && bytes[offset + size] == 0,
                  "a fill of %zu bytes with a pattern of %zu", (size_t)size, width);
}

static const char *const engine_limits[] = {"1", "16", "128"};

START_TEST(fills_with_any_pattern)
{
    static const uint64_t repeats[] = {1, 2, 8, 9, 1024, 1025, 5001};
    rig_set("XPUD_CPU_MAX_FILL_PATTERN", engine_limits[_i]);
    start();
    for (size_t width = 1; width <= LIMIT_PATTERN_BYTES; width *= 2) {
        for (size_t i = 0; i < LENGTH(repeats); i++)
            check_fill(width * (1 + i % 2), width * repeats[i], width);
    }
}
END_TEST

START_TEST(shortens_a_repeating_pattern)
{
    rig_set("XPUD_CPU_MAX_FILL_PATTERN", "1");
    start();
    rig_fill(host, MIB, "aaaaaaaa", 8);
    rig_finish();
    ck_assert_uint_eq(spy.largest_fill_bytes, MIB);
    ck_assert_str_eq(address_to_pointer(host + MIB - 3), "aaa");
}
END_TEST

/* The slab is sparse, so only the rows take memory. */
START_TEST(copies_a_region_that_spans_more_than_32_bits)
{
    static const Xpud__Region regions[] = {
        {.rows = 2, .slices = 1, .source_row_pitch = 4 * GIB + 8},
        {.rows = 6, .slices = 1, .source_row_pitch = 900 * MIB},
        {.rows = 2, .slices = 6, .source_row_pitch = 8, .source_slice_pitch = 900 * MIB},
        {.rows = 3, .slices = 2, .source_row_pitch = 8, .source_slice_pitch = 4 * GIB + 8},
    };
    start();
    uint64_t wide = rig_import(4 * GIB + 512 * MIB)->address;
    uint32_t mark = 0;
    for (size_t i = 0; i < LENGTH(regions); i++) {
        Xpud__Region region = regions[i];
        uint32_t expected[12] = {0};
        size_t count = region.rows * region.slices;
        for (size_t row = 0; row < count; row++) {
            uint64_t at = wide + row % region.rows * region.source_row_pitch +
                          row / region.rows * region.source_slice_pitch;
            *(uint32_t *)address_to_pointer(at) = expected[row] = ++mark;
        }
        Xpud__Copy copy = {.destination = host, .source = wide, .size = 4, .region = &region};
        rig_submit(&(struct backend_job){.kind = JOB_KIND_COPY, .copy = &copy}, 1,
                   XPUD__TIMING__TIMING_JOBS);
        ck_assert(rig_finish().measured);
        ck_assert_mem_eq(address_to_pointer(host), expected, count * sizeof expected[0]);
    }
}
END_TEST

static void start_holding(void)
{
    atomic_uint *flags = address_to_pointer(host);
    flags[0] = flags[1] = 0;
    struct launch_arg arg = rig_pointer(&host);
    struct launch_plan plan = rig_plan(&arg, 1);
    rig_launch(KERNEL_HOLD, &plan);
}

START_TEST(keeps_the_patterns_of_waiting_fills_apart)
{
    rig_set("XPUD_CPU_MAX_FILL_PATTERN", "1");
    start_with_kernels();
    start_holding();
    for (uint32_t i = 1; i < BACKEND_QUEUE_DEPTH; i++)
        rig_fill(host + i * 4096ULL, 4096, &i, sizeof i);
    rig_release_hold(host);
    for (uint32_t i = 0; i < BACKEND_QUEUE_DEPTH; i++)
        rig_finish();
    for (uint32_t i = 1; i < BACKEND_QUEUE_DEPTH; i++)
        ck_assert_uint_eq(*(uint32_t *)address_to_pointer(host + i * 4096ULL + 4092), i);
}
END_TEST

/* A list that has taken its share of wide fills is replaced, but only while the device is idle. */
START_TEST(bounds_the_wide_fills_of_a_list)
{
    start();
    unsigned lists = spy.lists_created;
    const uint32_t total = 600;
    rig_copy(host + MIB, host, 4);
    for (uint32_t i = 1; i <= total; i++) {
        rig_fill(host + 4ULL * i, 4, &i, sizeof i);
        rig_finish();
    }
    rig_finish();
    ck_assert_uint_lt(spy.fills, total / 2);
    ck_assert_uint_eq(spy.lists_created, lists);

    spy.fills = 0;
    rig_fill(host, 4, "next", 4);
    rig_finish();
    ck_assert_uint_eq(spy.fills, 1);
    ck_assert_uint_eq(spy.lists_created, lists + 1);
    for (uint32_t i = 1; i <= total; i++)
        ck_assert_uint_eq(*(uint32_t *)address_to_pointer(host + 4ULL * i), i);
}
END_TEST

START_TEST(reuses_a_closed_queue)
{
    start();
    rig_fill(host, 8, "a", 1);
    rig_finish();
    unsigned lists = spy.lists_created;
    rig_reopen_queue(XPUD__PRIORITY__PRIORITY_NORMAL);
    rig_fill(host, 4, "b", 1);
    rig_finish();
    ck_assert_uint_eq(spy.lists_created, lists);
    ck_assert_str_eq(address_to_pointer(host), "bbbbaaaa");
}
END_TEST

/*
 * Holds a job and checks its times. It must have run for at least `hold_ns`, and within this call.
 */
static void hold_and_check(uint64_t hold_ns)
{
    struct failure failure;
    struct backend_times times;
    atomic_uint *flags = address_to_pointer(host);
    uint64_t before_ns = monotonic_ns();
    start_holding();
    for (uint64_t until_ns = UINT64_MAX; monotonic_ns() < until_ns; usleep(50)) {
        if (until_ns == UINT64_MAX && flags[1])
            until_ns = monotonic_ns() + hold_ns;
        if (rig.backend->poll(rig.queue, &times, &failure) != BACKEND_RUNNING)
            ck_abort_msg("the job ended while it was held");
    }
    rig_release_hold(host);
    times = rig_finish();
    uint64_t window_ns = monotonic_ns() - before_ns;
    ck_assert(times.measured);
    ck_assert_uint_ge(times.duration_ns + NS_PER_US, hold_ns);
    ck_assert_uint_le(times.duration_ns, window_ns + NS_PER_US);
    ck_assert(times.started_ns >= before_ns && times.started_ns <= before_ns + window_ns - hold_ns);
}

/* Each clock wraps 250 ms after the driver starts. The last wraps every 1.07 s, within its job. */
static const struct {
    const char *bits;
    const char *hertz;
    uint64_t hold_ns;
} timers[] = {
    {"32", "12000000", 300 * NS_PER_MS},
    {"36", "19200000", 300 * NS_PER_MS},
    {"64", "1000000000", 300 * NS_PER_MS},
    {"30", "1000000000", 1200 * NS_PER_MS},
};

START_TEST(measures_across_a_wrap)
{
    char offset[32];
    snprintf(offset, sizeof offset, "%llu", -(strtoull(timers[_i].hertz, NULL, 10) / 4));
    rig_set("XPUD_CPU_TIMESTAMP_BITS", timers[_i].bits);
    rig_set("XPUD_CPU_TIMER_HZ", timers[_i].hertz);
    rig_set("XPUD_CPU_TICK_OFFSET", offset);
    start_with_kernels();
    hold_and_check(timers[_i].hold_ns);
}
END_TEST

START_TEST(reports_no_other_jobs_time)
{
    spy.has_no_clock = _i;
    start_with_kernels();
    /* The count of events is odd, so each is used for both a long and a short job. */
    for (int i = 0; i < BACKEND_QUEUE_DEPTH + 2; i++) {
        hold_and_check(2 * NS_PER_MS);
        uint64_t before_ns = monotonic_ns();
        rig_fill(host + MIB + 2, i % 2 ? 2 : 4098, "ab", 2);
        struct backend_times times = rig_finish();
        ck_assert(times.measured && times.started_ns >= before_ns);
        ck_assert_uint_le(times.duration_ns, monotonic_ns() - before_ns);
    }
}
END_TEST

/* With no device clock, a job seems to end when it is polled, after the next one has begun. */
START_TEST(measures_jobs_that_are_polled_late)
{
    const uint64_t hold_ns = 20 * NS_PER_MS;
    spy.has_no_clock = _i;
    start_with_kernels();
    rig_fill(host + MIB, 4, "a", 1);
    start_holding();
    rig_release_hold_after(host, hold_ns);
    ck_assert(rig_finish().measured);
    ck_assert_uint_ge(rig_finish().duration_ns, hold_ns);
}
END_TEST

START_TEST(notices_a_lost_device)
{
    struct failure failure;
    struct backend_times times;
    rig_set("XPUD_CPU_LOSE_DEVICE_AFTER", "1");
    start_with_kernels();
    struct launch_plan plan = rig_plan(NULL, 0);
    rig_launch(KERNEL_EMPTY, &plan);
    rig_finish();
    rig_launch(KERNEL_EMPTY, &plan);
    assert_fails(rig_wait(&times, &failure) != BACKEND_FAILED, DEVICE_FAULT, "the device was lost");
}
END_TEST

START_TEST(notices_a_hang_that_only_a_long_wait_reveals)
{
    struct failure failure;
    struct backend_times times;
    start();
    spy.hangs_like_22_43 = true;
    rig_fill(host, 4, "a", 1);
    assert_fails(rig_wait(&times, &failure) != BACKEND_FAILED, DEVICE_FAULT, "the device was lost");
}
END_TEST

START_TEST(refuses_a_module_that_does_not_match)
{
    struct failure failure;
    start();
    struct blob image = rig_image();
    Xpud__Kernel kernel = XPUD__KERNEL__INIT;
    Xpud__Kernel *kernels[] = {&kernel};
    kernel.name = "absent";
    assert_fails(rig.backend->module_load(rig.device, &image, kernels, 1, &failure), BAD_MODULE,
                 "kernel absent");
    kernel.name = "saxpy";
    assert_fails(rig.backend->module_load(rig.device, &image, kernels, 1, &failure), BAD_MODULE,
                 "takes 4 arguments");
    image.size /= 2;
    assert_fails(rig_try_module(&image, &failure), BAD_MODULE, "cannot load the module");
    image.size = 0;
    assert_fails(rig_try_module(&image, &failure), BAD_MODULE, "empty");
    blob_fini(&image);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("level_zero jobs");
    TCase *tcase = rig_case(suite, "cpu driver");
    tcase_add_test(tcase, passes_arguments_and_geometry);
    tcase_add_test(tcase, follows_stored_pointers);
    tcase_add_test(tcase, runs_a_full_queue_in_order);
    tcase_add_loop_test(tcase, fills_with_any_pattern, 0, LENGTH(engine_limits));
    tcase_add_test(tcase, copies_a_region_that_spans_more_than_32_bits);
    tcase_add_test(tcase, shortens_a_repeating_pattern);
    tcase_add_test(tcase, keeps_the_patterns_of_waiting_fills_apart);
    tcase_add_test(tcase, bounds_the_wide_fills_of_a_list);
    tcase_add_test(tcase, reuses_a_closed_queue);
    tcase_add_loop_test(tcase, reports_no_other_jobs_time, 0, 2);
    tcase_add_loop_test(tcase, measures_across_a_wrap, 0, LENGTH(timers));
    tcase_add_loop_test(tcase, measures_jobs_that_are_polled_late, 0, 2);
    tcase_add_test(tcase, notices_a_lost_device);
    tcase_add_test(tcase, notices_a_hang_that_only_a_long_wait_reveals);
    tcase_add_test(tcase, refuses_a_module_that_does_not_match);
    return suite;
}
