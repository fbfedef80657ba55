/* How long a freed block or a closed set lasts while a queue waits for a counter. */
#include <signal.h>

#include "proto/limits.h"
#include "tests/harness/busy.h"
#include "tests/integration/counters/fixture.h"

START_TEST(a_wait_with_no_job_behind_it_keeps_no_freed_block)
{
    xpud_pool_stats stats = {.struct_size = sizeof stats};
    uint64_t *number = new_number();
    assert_ok(xpud_event_wait(append(the.queue, number, 1), XPUD_FOREVER));
    submit_wait(the.queue, set, 0, 1);
    assert_ok(xpud_free(the.context, number));
    assert_ok(xpud_pool_get_stats(the.context, XPUD_MEMORY_SHARED, &stats));
    ck_assert_uint_eq(stats.pending_bytes, 0);

    number = new_number();
    append(the.queue, number, 1);
    assert_ok(xpud_free(the.context, number));
    assert_ok(xpud_pool_get_stats(the.context, XPUD_MEMORY_SHARED, &stats));
    ck_assert_uint_gt(stats.pending_bytes, 0);
}
END_TEST

static uint64_t pending_bytes(void)
{
    xpud_pool_stats stats = {.struct_size = sizeof stats};
    assert_ok(xpud_pool_get_stats(the.context, XPUD_MEMORY_SHARED, &stats));
    return stats.pending_bytes;
}

#define LATER_BYTES 4096

/* Frees a new block of LATER_BYTES, and waits until only `kept_bytes` of others are pending. */
static void free_later_block(uint64_t kept_bytes)
{
    assert_ok(xpud_free(the.context, session_alloc(&the, XPUD_MEMORY_SHARED, LATER_BYTES)));
    wait_until(pending_bytes() < LATER_BYTES);
    ck_assert_uint_eq(pending_bytes(), kept_bytes);
}

/* The queue with the job waits for the counter itself, or for a queue that does. */
START_TEST(a_job_behind_a_wait_keeps_only_the_blocks_that_it_was_submitted_with)
{
    uint64_t *number = new_number();
    xpud_queue *queue = session_open_queue(&the);
    assert_ok(xpud_queue_wait_for_event(queue, submit_wait(_i ? the.queue : queue, set, 0, 1)));
    append(queue, number, 1);
    assert_ok(xpud_free(the.context, number));
    for (int round = 0; round < 3; round++)
        free_later_block(sizeof *number);

    xpud_counters *later;
    for (int i = 0; i < 2 * LIMIT_TENANT_COUNTERS / XPUD_MAX_COUNTERS; i++) {
        assert_ok(xpud_counters_open(the.context, XPUD_MAX_COUNTERS, &later));
        xpud_counters_close(later);
    }
    assert_ok(xpud_counter_set(set, 0, 1));
    assert_ok(xpud_queue_wait(queue, XPUD_FOREVER));
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    ck_assert_uint_eq(pending_bytes(), 0);
    xpud_queue_close(queue);
}
END_TEST

START_TEST(a_queue_that_always_waits_gives_up_the_blocks_of_its_past_jobs)
{
    xpud_event earlier = submit_wait(the.queue, set, 0, 0);
    for (uint32_t frame = 1; frame <= 10; frame++) {
        uint64_t *number = new_number();
        submit_wait(the.queue, set, 0, frame);
        xpud_event event = append(the.queue, number, 1);
        assert_ok(xpud_free(the.context, number));
        assert_ok(xpud_counter_set(set, 0, frame - 1));
        assert_ok(xpud_event_wait(earlier, XPUD_FOREVER));
        earlier = event;
        assert_ok(xpud_free(the.context, session_alloc(&the, XPUD_MEMORY_SHARED, LATER_BYTES)));
        wait_until(pending_bytes() < LATER_BYTES);
        ck_assert_uint_ge(pending_bytes(), sizeof *number);
        ck_assert_uint_le(pending_bytes(), 3 * sizeof *number);
    }
}
END_TEST

/* The job might follow a pointer to the block, which the program wrote after submitting it. */
START_TEST(a_later_block_stays_for_a_job_whose_signal_came_before_the_free)
{
    xpud_queue *signaller = session_open_queue(&the);
    uint32_t *flags = session_alloc(&the, XPUD_MEMORY_SHARED, 2 * sizeof *flags);
    uint64_t *number = new_number();
    flags[0] = 0;
    submit_wait(the.queue, set, 0, 1);
    session_launch(&the, the.queue, "hold", ARGS(xpud_arg_pointer(flags)));
    assert_ok(xpud_free(the.context, number));
    free_later_block(sizeof *number);

    const int worker = daemon_worker_pid(&shared_daemon);
    void *later = session_alloc(&the, XPUD_MEMORY_SHARED, LATER_BYTES);
    suspend_process(worker);
    assert_ok(_i ? xpud_queue_signal(signaller, set, 0, 1, NULL) : xpud_counter_set(set, 0, 1));
    assert_ok(xpud_free(the.context, later));
    for (int look = 0; look < 10; look++) {
        if (look == 5)
            kill(worker, SIGCONT);
        assert_status(xpud_queue_wait(the.queue, 2 * NS_PER_MS), XPUD_ERROR_NOT_READY, "");
        ck_assert_uint_ge(pending_bytes(), LATER_BYTES);
    }
    hold_release(&(struct held_kernel){.flags = flags});
    xpud_queue_close(signaller);
}
END_TEST

START_TEST(a_closed_set_lasts_for_the_jobs_that_name_it)
{
    xpud_counters *early = session_open_counters(&the, 1);
    submit_wait(the.queue, set, 0, 1);
    submit_signal(the.queue, early, 0, 1);
    submit_wait(the.queue, early, 0, 1);
    xpud_counters_close(early);
    assert_ok(xpud_counter_set(set, 0, 1));
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("counter_frees");
    TCase *tcase = counters_case(suite, "frees");
    tcase_add_test(tcase, a_wait_with_no_job_behind_it_keeps_no_freed_block);
    tcase_add_loop_test(tcase, a_job_behind_a_wait_keeps_only_the_blocks_that_it_was_submitted_with,
                        0, 2);
    tcase_add_test(tcase, a_queue_that_always_waits_gives_up_the_blocks_of_its_past_jobs);
    tcase_add_loop_test(tcase, a_later_block_stays_for_a_job_whose_signal_came_before_the_free, 0,
                        2);
    tcase_add_test(tcase, a_closed_set_lasts_for_the_jobs_that_name_it);
    return suite;
}
