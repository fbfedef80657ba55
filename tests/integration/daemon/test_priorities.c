/* No queue starves, whatever its priority and its neighbours'. The benchmarks show how fast. */
#include "tests/harness/session.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>

#include "daemon/ipc/queue_state.h"
#include <stdatomic.h>

struct flood {
    xpud_queue *queue;
    uint32_t *state;
    atomic_bool stop;
    atomic_uint submitted;
};

/* Keeps a queue's ring full until told to stop. */
static void *run_flood(void *data)
{
    struct flood *flood = data;
    while (!flood->stop) {
        session_launch(&the, flood->queue, "churn",
                       ARGS(xpud_arg_pointer(flood->state), xpud_arg_u64(100)));
        flood->submitted++;
    }
    return NULL;
}

START_TEST(a_flood_starves_no_queue_of_any_priority)
{
    struct flood flood = {
        .queue =
            session_open_queue_with(&the, (xpud_queue_options){.priority = XPUD_PRIORITY_HIGH,
                                                               .profiling = (xpud_profiling)_i}),
        .state = session_alloc(&the, XPUD_MEMORY_DEVICE, sizeof(uint32_t)),
    };
    uint64_t *number = session_alloc(&the, XPUD_MEMORY_SHARED, sizeof *number);
    uint64_t expected = *number = 0;
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, run_flood, &flood), 0);
    wait_until(flood.submitted > 1000);

    for (uint32_t priority = 0; priority < 3; priority++) {
        xpud_queue *queue = session_open_queue_with(
            &the, (xpud_queue_options){.priority = (xpud_priority)priority});
        for (uint32_t i = 0; i < 20; i++) {
            session_launch(&the, queue, "append_digit",
                           ARGS(xpud_arg_pointer(number), xpud_arg_u32(i)));
            expected = expected * 31 + i;
        }
        xpud_queue_close(queue);
        ck_assert_uint_eq(*number, expected);
    }
    flood.stop = true;
    pthread_join(thread, NULL);
    assert_ok(xpud_queue_wait(flood.queue, XPUD_FOREVER));
    xpud_queue_close(flood.queue);
}
END_TEST

/* The urgent kernel ends only once the other has run. */
START_TEST(an_urgent_job_may_wait_for_a_lowly_one)
{
    xpud_queue *high =
        session_open_queue_with(&the, (xpud_queue_options){.priority = XPUD_PRIORITY_HIGH});
    xpud_queue *low =
        session_open_queue_with(&the, (xpud_queue_options){.priority = XPUD_PRIORITY_LOW});
    struct held_kernel hold = hold_start(&the, high);
    for (uint32_t i = 0; i < 10; i++)
        session_launch(&the, low, "empty", NULL, 0);
    session_launch(&the, low, "store_at",
                   ARGS(xpud_arg_pointer((void *)hold.flags), xpud_arg_u64(0), xpud_arg_u32(1)));
    assert_ok(xpud_event_wait(hold.event, XPUD_FOREVER));
    xpud_queue_close(high);
    xpud_queue_close(low);
}
END_TEST

/* The last job that the worker has given to the driver, of the queue that has come furthest. */
static uint64_t read_handed_over(void)
{
    uint64_t furthest = 0;
    for (int fd = 0; fd < 1024; fd++) {
        char path[64];
        char target[64] = "";
        snprintf(path, sizeof path, "/proc/%d/fd/%d", shared_daemon.pid, fd);
        if (readlink(path, target, sizeof target - 1) < 0 || !strstr(target, "xpud-completions"))
            continue;
        struct queue_state state;
        int file = open(path, O_RDONLY | O_CLOEXEC);
        if (pread(file, &state, sizeof state, offsetof(struct queue_file, state)) == sizeof state)
            furthest = MAX(furthest, state.handed_over);
        close(file);
    }
    return furthest;
}

START_TEST(little_of_a_backlog_goes_to_the_device_at_once)
{
    struct held_kernel hold = hold_start(&the, the.queue);
    for (int i = 0; i < 100; i++)
        session_launch(&the, the.queue, "empty", NULL, 0);
    session_let_worker_catch_up(&the);
    ck_assert_uint_eq(read_handed_over(), 2);
    hold_release(&hold);
}
END_TEST

START_TEST(an_unknown_priority_is_refused)
{
    xpud_queue *queue;
    xpud_queue_options options = {.struct_size = sizeof options, .priority = (xpud_priority)3};
    assert_status(xpud_queue_open(the.context, &options, &queue), XPUD_ERROR_INVALID_ARGUMENT,
                  "no priority 3");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("priorities");
    TCase *tcase = session_case(suite, "priorities");
    tcase_add_loop_test(tcase, a_flood_starves_no_queue_of_any_priority, 0, 3);
    if (test_device_is_cpu() && sysconf(_SC_NPROCESSORS_ONLN) < 2)
        test_skip("an urgent job that waits", "it takes two cores");
    else
        tcase_add_test(tcase, an_urgent_job_may_wait_for_a_lowly_one);
    tcase_add_test(tcase, an_unknown_priority_is_refused);
    tcase_add_test(session_case(suite, "backlog"), little_of_a_backlog_goes_to_the_device_at_once);
    return suite;
}
