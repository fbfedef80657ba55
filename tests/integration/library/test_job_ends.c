/* A job is seen to end only once all of its work-items have, and all that they wrote is there. */
#include <pthread.h>
#include <stdlib.h>

#include "tests/harness/session.h"

#define THREADS 4
#define GROUP_SIZE 64
#define MOST_GROUPS 300

/* Every so often, a thread submits this many launches before it waits for the first. */
#define BACKLOG 48

static xpud_module *module;

static void set_up(void)
{
    assert_ok(xpud_module_load_file(the.context, test_build_path("tests/kernels/ends.xpb").text,
                                    NULL, &module));
}

static void tear_down(void)
{
    xpud_module_unload(module);
}

static xpud_event launch(xpud_queue *queue, const char *name, uint32_t groups, uint32_t group_size,
                         const xpud_arg *args, size_t arg_count)
{
    const xpud_kernel *kernel;
    xpud_event event;
    xpud_range range = {
        .dimensions = 1, .global = {(uint64_t)groups * group_size}, .local = {group_size}};
    assert_ok(xpud_module_find_kernel(module, name, &kernel));
    assert_ok(xpud_launch(queue, kernel, &range, args, arg_count, &event));
    return event;
}

/* ---- Results ---- */

struct reader {
    pthread_t thread;
    xpud_queue *queue;
    uint32_t *words[BACKLOG];
    uint32_t launches;
    uint32_t early_reads;
};

static uint32_t groups_of(uint32_t value)
{
    return 1 + value * 37 % (value % 3 ? 8 : MOST_GROUPS);
}

/* Reads from the end, since the last groups write last. */
static bool has_arrived(const volatile uint32_t *words, uint32_t value)
{
    for (size_t i = (size_t)groups_of(value) * GROUP_SIZE; i-- > 0;) {
        if (words[i] != value)
            return false;
    }
    return true;
}

static void *launch_and_read(void *data)
{
    struct reader *reader = data;
    for (uint32_t first = 1, round = 0; first <= reader->launches; round++) {
        uint32_t count = round % BACKLOG ? 1 : BACKLOG;
        xpud_event events[BACKLOG];
        for (uint32_t i = 0; i < count; i++)
            events[i] = launch(reader->queue, "stagger", groups_of(first + i), GROUP_SIZE,
                               ARGS(xpud_arg_pointer(reader->words[i]), xpud_arg_u32(first + i)));
        for (uint32_t i = 0; i < count; i++) {
            assert_ok(xpud_event_wait(events[i], XPUD_FOREVER));
            reader->early_reads += !has_arrived(reader->words[i], first + i);
        }
        first += count;
    }
    return NULL;
}

/* $XPUD_TEST_LAUNCHES makes this a long run. */
START_TEST(no_result_in_host_memory_is_read_too_early)
{
    const char *launches = getenv("XPUD_TEST_LAUNCHES");
    struct reader readers[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        struct reader *reader = &readers[i];
        *reader = (struct reader){
            .queue = session_open_queue_with(
                &the, (xpud_queue_options){.profiling = (xpud_profiling)(i % 3)}),
            .launches = launches ? (uint32_t)strtoul(launches, NULL, 10) / THREADS : 1000,
        };
        for (size_t j = 0; j < BACKLOG; j++)
            reader->words[j] = session_alloc(&the, j % 2 ? XPUD_MEMORY_SHARED : XPUD_MEMORY_HOST,
                                             (MOST_GROUPS * GROUP_SIZE + 1) * sizeof(uint32_t));
        ck_assert_int_eq(pthread_create(&reader->thread, NULL, launch_and_read, reader), 0);
    }
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(readers[i].thread, NULL);
        ck_assert_uint_eq(readers[i].early_reads, 0);
        xpud_queue_close(readers[i].queue);
    }
}
END_TEST

START_TEST(a_queues_jobs_do_not_overlap_in_time)
{
    xpud_event events[600];
    const size_t bytes = (MOST_GROUPS * GROUP_SIZE + 1) * sizeof(uint32_t);
    void *words = session_alloc(&the, XPUD_MEMORY_DEVICE, bytes);
    for (uint32_t i = 0; i < LENGTH(events); i++) {
        if (i % 50 > 40 && i % 2)
            assert_ok(xpud_fill(the.queue, words, "", 1, bytes, &events[i]));
        else
            events[i] = launch(the.queue, "stagger", groups_of(i), GROUP_SIZE,
                               ARGS(xpud_arg_pointer(words), xpud_arg_u32(i)));
    }
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    int64_t last_end_ns = 0;
    for (size_t i = 0; i < LENGTH(events); i++) {
        int64_t started_ns;
        uint64_t duration_ns;
        assert_ok(xpud_event_start_time(events[i], &started_ns));
        assert_ok(xpud_event_duration(events[i], &duration_ns));
        ck_assert_int_ge(started_ns, last_end_ns);
        last_end_ns = started_ns + (int64_t)duration_ns;
    }
}
END_TEST

static const uint32_t staying_counts[] = {1, 31, 32, 77, 128};

START_TEST(work_items_that_return_early_hold_up_no_barrier)
{
    const uint32_t groups = 5;
    const uint32_t group_size = 128;
    const uint32_t staying = staying_counts[_i];
    size_t bytes = sizeof(uint32_t) * groups * group_size;
    uint32_t *out = memset(session_alloc(&the, XPUD_MEMORY_SHARED, bytes), 0xff, bytes);
    xpud_event event = launch(the.queue, "reverse_some", groups, group_size,
                              ARGS(xpud_arg_pointer(out), xpud_arg_local(sizeof *out * group_size),
                                   xpud_arg_u32(staying)));
    assert_ok(xpud_event_wait(event, XPUD_FOREVER));
    for (uint32_t i = 0; i < groups * group_size; i++) {
        uint32_t lane = i % group_size;
        ck_assert_uint_eq(out[i], lane < staying ? i - lane + staying - 1 - lane : UINT32_MAX);
    }
}
END_TEST

/* ---- Faults ---- */

/* A GPU goes on past a bad write, so such a kernel may come to its very end. */
static const struct {
    uint32_t groups;
    uint32_t culprit;
    uint32_t delay;
} late_faults[] = {
    {1, 0, 0}, {1, GROUP_SIZE - 1, 1000}, {1, 5, 0}, {100, 70 * GROUP_SIZE + 33, 1000}, {100, 7, 0},
};

START_TEST(a_kernel_whose_last_write_faults_does_not_succeed)
{
    uint32_t *words = session_alloc(&the, XPUD_MEMORY_SHARED, sizeof *words);
    *words = late_faults[_i].delay;
    const uint64_t unmapped_index = 1ULL << 28;
    xpud_event event = launch(the.queue, "end_with_store", late_faults[_i].groups, GROUP_SIZE,
                              ARGS(xpud_arg_pointer(words), xpud_arg_u64(unmapped_index),
                                   xpud_arg_u32(late_faults[_i].culprit)));
    assert_status(xpud_event_wait(event, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT, "was lost");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("job ends");
    TCase *tcase = session_case(suite, "ends");
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_test(tcase, no_result_in_host_memory_is_read_too_early);
    tcase_add_test(tcase, a_queues_jobs_do_not_overlap_in_time);
    tcase_add_loop_test(tcase, work_items_that_return_early_hold_up_no_barrier, 0,
                        LENGTH(staying_counts));
    tcase_add_loop_test(tcase, a_kernel_whose_last_write_faults_does_not_succeed, 0,
                        LENGTH(late_faults));
    return suite;
}
