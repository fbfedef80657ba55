/* The runtime's queues behind waits that the program has yet to satisfy, and after failures. */
#include <sys/wait.h>

#include "tests/integration/runtime/commands.h"

enum {
    GATE,
    DONE
};

/* More than a ring holds, and more than the runtime lets pile up otherwise. */
#define MANY_COMMANDS 10000

static void open_gate(void)
{
    assert_ok(xpud_counter_set(the_counters, GATE, 1));
}

static xpud_status wait_for_done(void)
{
    return xpud_counter_wait(the_counters, DONE, 1, XPUD_FOREVER);
}

START_TEST(one_command_is_enqueued_past_a_full_ring_without_blocking)
{
    struct runtime_queue *queue = open_queue();
    uint32_t *words = session_alloc(&the, XPUD_MEMORY_SHARED, 3 * sizeof *words);
    memcpy(words, (uint32_t[]){7, 0, 0}, 3 * sizeof *words);
    enqueue(queue, waiting_for(GATE, 1, marker_command()));
    struct test_command *copy = copy_command(&words[1], &words[0], sizeof *words);
    for (int i = 0; i < MANY_COMMANDS; i++) {
        if (runtime_enqueue(queue, &copy->command, false, NULL))
            ck_abort_msg("command %d: %s", i, xpud_last_error());
    }
    runtime_command_unref(&copy->command);
    enqueue(queue, signalling(DONE, 1, increment_command(&words[1])));
    ck_assert_int_eq(runtime_queue_wait(queue, 0), XPUD_ERROR_NOT_READY);
    ck_assert_int_eq(runtime_queue_wait(queue, NS_PER_MS), XPUD_ERROR_NOT_READY);
    ck_assert_uint_eq(words[1], 0);

    /* No call of the runtime's follows, so the queue's thread must do the rest. */
    open_gate();
    assert_ok(wait_for_done());
    ck_assert_uint_eq(words[1], 8);
    runtime_queue_close(queue);
}
END_TEST

/*
 * The gate's opening reaches the queue's thread through the worker, where a race detector cannot
 * follow. Reading the counter here shows it that order.
 */
static xpud_status copy_if_gate_is_open(struct runtime_command *command, xpud_queue *queue,
                                        xpud_event *job)
{
    const struct test_command *own = (struct test_command *)command;
    assert_ok(xpud_counter_wait(the_counters, GATE, 1, 0));
    return xpud_copy(queue, own->destination, own->source, own->size, job);
}

START_TEST(copies_with_plain_memory_happen_after_the_wait)
{
    struct runtime_queue *queue = open_queue();
    uint32_t *word = counter_new(&the);
    uint32_t source = 1;
    uint32_t result = 0;
    struct test_command *upload = copy_command(word, &source, sizeof source);
    upload->command.run = copy_if_gate_is_open;
    if (_i == 0)
        enqueue(queue, waiting_for(GATE, 1, marker_command()));
    enqueue(queue, _i == 0 ? upload : waiting_for(GATE, 1, upload));
    enqueue(queue, increment_command(word));
    enqueue(queue, copy_command(&result, word, sizeof result));
    source = 41;
    open_gate();
    assert_ok(runtime_queue_wait(queue, XPUD_FOREVER));
    ck_assert_uint_eq(result, 42);
    runtime_queue_close(queue);
}
END_TEST

START_TEST(launches_behind_a_wait_need_no_thread)
{
    struct runtime_queue *queue = open_queue();
    uint32_t *word = counter_new(&the);
    for (int i = 0; i < 100; i++)
        enqueue(queue, signalling(DONE, i + 1, waiting_for(GATE, 1, increment_command(word))));
    struct runtime_event *last = runtime_queue_last_event(queue);
    ck_assert_int_eq(last->state, RUNTIME_SUBMITTED);
    open_gate();
    assert_ok(runtime_event_wait(last, XPUD_FOREVER));
    ck_assert_uint_eq(*word, 100);
    ck_assert(!test_has_thread("xpud-queue"));
    runtime_event_unref(last);
    runtime_queue_close(queue);
}
END_TEST

/* libxpud would forget the event's times once enough later jobs have ended. */
START_TEST(a_profiled_event_ahead_of_many_jobs_is_retired_without_a_wait)
{
    struct runtime_queue *queue = open_queue();
    uint32_t *word = counter_new(&the);
    struct runtime_event *timed = runtime_event_new(queue);
    struct test_command *first = waiting_for(GATE, 1, increment_command(word));
    timed->profiled = true;
    assert_ok(runtime_enqueue_event(timed, &first->command, false));
    runtime_command_unref(&first->command);
    for (int i = 0; i < 1100; i++)
        enqueue(queue, signalling(DONE, 1, marker_command()));
    open_gate();
    wait_until(timed->state == RUNTIME_ENDED);
    runtime_event_unref(timed);
    assert_ok(runtime_queue_wait(queue, XPUD_FOREVER));
    runtime_queue_close(queue);
}
END_TEST

START_TEST(a_wait_sees_a_reset_that_is_ahead_of_it)
{
    struct runtime_queue *queue = open_queue();
    uint32_t *word = counter_new(&the);
    assert_ok(xpud_counter_set(the_counters, DONE, 1));
    struct runtime_event *reset =
        enqueue_after(queue, NULL, signalling(DONE, 0, waiting_for(GATE, 1, marker_command())));
    enqueue(queue, waiting_for(DONE, 1, increment_command(word)));
    open_gate();
    assert_ok(runtime_event_wait(reset, XPUD_FOREVER));
    ck_assert_int_eq(runtime_queue_wait(queue, 20 * NS_PER_MS), XPUD_ERROR_NOT_READY);
    assert_ok(xpud_counter_set(the_counters, DONE, 1));
    assert_ok(runtime_queue_wait(queue, XPUD_FOREVER));
    ck_assert_uint_eq(*word, 1);
    runtime_event_unref(reset);
    runtime_queue_close(queue);
}
END_TEST

START_TEST(a_dependency_behind_a_wait_does_not_block_another_queue)
{
    struct runtime_queue *parked = open_queue();
    struct runtime_queue *other = open_queue();
    uint32_t *word = counter_new(&the);
    uint32_t ten = 10;
    enqueue(parked, waiting_for(GATE, 1, marker_command()));
    struct runtime_event *counted = enqueue_after(parked, NULL, increment_command(word));
    runtime_event_unref(enqueue_after(other, counted, copy_command(word, &ten, sizeof ten)));
    enqueue(other, signalling(DONE, 1, increment_command(word)));
    runtime_event_unref(counted);
    runtime_queue_close(parked);
    runtime_queue_close(other);
    open_gate();
    assert_ok(wait_for_done());
    ck_assert_uint_eq(*word, 11);
}
END_TEST

static xpud_status copy_on_host(struct runtime_command *command, UNUSED xpud_queue *queue,
                                UNUSED xpud_event *job)
{
    const struct test_command *own = (struct test_command *)command;
    memcpy(own->destination, own->source, own->size);
    return XPUD_OK;
}

START_TEST(a_command_can_start_after_all_earlier_jobs)
{
    struct runtime_queue *queue = open_queue();
    uint32_t *word = counter_new(&the);
    uint32_t seen = 0;
    enqueue(queue, waiting_for(GATE, 1, increment_command(word)));
    struct test_command *look = copy_command(&seen, word, sizeof seen);
    look->command.run = copy_on_host;
    look->command.blocks = false;
    look->command.start = RUNTIME_START_AFTER_ALL;
    enqueue(queue, look);
    open_gate();
    assert_ok(runtime_queue_wait(queue, XPUD_FOREVER));
    ck_assert_uint_eq(seen, 1);
    runtime_queue_close(queue);
}
END_TEST

/* ---- Failures ---- */

START_TEST(a_command_that_is_refused_at_once_leaves_the_context_working)
{
    struct runtime_queue *queue = open_queue();
    struct test_command *bad = signalling(DONE, 2, failing_command(XPUD_ERROR_BAD_POINTER));
    ck_assert_int_eq(runtime_enqueue(queue, &bad->command, false, NULL), XPUD_ERROR_BAD_POINTER);
    runtime_command_unref(&bad->command);
    assert_ok(runtime_queue_wait(queue, XPUD_FOREVER));
    uint64_t value;
    assert_ok(xpud_counter_read(the_counters, DONE, &value));
    ck_assert_uint_eq(value, 0);
    runtime_queue_close(queue);
}
END_TEST

START_TEST(a_held_command_that_fails_loses_the_context_and_fails_later_signals)
{
    struct runtime_queue *queue = open_queue();
    uint32_t *word = counter_new(&the);
    struct runtime_event *gate = host_event();
    runtime_event_unref(enqueue_after(queue, gate, failing_command(XPUD_ERROR_BAD_POINTER)));
    enqueue(queue, signalling(DONE, 1, increment_command(word)));
    ck_assert(runtime_event_end(gate, XPUD_OK));
    ck_assert_int_eq(wait_for_done(), XPUD_ERROR_BAD_POINTER);
    ck_assert_int_eq(runtime_queue_wait(queue, XPUD_FOREVER), XPUD_ERROR_BAD_POINTER);
    struct test_command *late = signalling(GATE, 1, marker_command());
    ck_assert_int_eq(runtime_enqueue(queue, &late->command, false, NULL), XPUD_ERROR_BAD_POINTER);
    ck_assert_int_eq(xpud_counter_wait(the_counters, GATE, 1, 0), XPUD_ERROR_BAD_POINTER);
    ck_assert_uint_eq(*word, 0);
    runtime_command_unref(&late->command);
    runtime_event_unref(gate);
    runtime_queue_close(queue);
}
END_TEST

static xpud_status launch_faulty(UNUSED struct runtime_command *command, xpud_queue *queue,
                                 xpud_event *job)
{
    *job = session_launch_faulty(&the, queue);
    return XPUD_OK;
}

START_TEST(a_lost_job_is_reported_and_wakes_those_who_wait_behind_it)
{
    struct runtime_queue *queue = open_queue();
    struct runtime_queue *idle = open_queue();
    uint32_t result;
    struct test_command *faulty = waiting_for(GATE, 1, marker_command());
    faulty->command.run = launch_faulty;
    enqueue(queue, faulty);
    enqueue(queue, signalling(DONE, 1, copy_command(&result, counter_new(&the), sizeof result)));
    open_gate();
    ck_assert_int_eq(wait_for_done(), XPUD_ERROR_DEVICE_FAULT);
    ck_assert_int_eq(runtime_queue_wait(idle, 0), XPUD_ERROR_DEVICE_FAULT);
    ck_assert_int_eq(reported_failures, 1);
    runtime_queue_close(idle);
    runtime_queue_close(queue);
}
END_TEST

static xpud_status copy_once_released(struct runtime_command *command, xpud_queue *queue,
                                      xpud_event *job)
{
    const struct test_command *own = (struct test_command *)command;
    xpud_counter_set(the_counters, DONE, 1);
    xpud_counter_wait(the_counters, GATE, 1, XPUD_FOREVER);
    return xpud_copy(queue, own->destination, own->source, own->size, job);
}

START_TEST(a_loss_can_wait_for_the_copy_that_has_begun)
{
    struct runtime_queue *queue = open_queue();
    uint32_t *word = counter_new(&the);
    uint32_t result = 0;
    *word = 7;
    struct test_command *copy = copy_command(&result, word, sizeof result);
    copy->command.run = copy_once_released;
    enqueue(queue, copy);
    assert_ok(wait_for_done());
    runtime_context_lose(the_runtime, XPUD_ERROR_DEVICE_FAULT);
    open_gate();
    runtime_context_wait_for_host_work(the_runtime);
    ck_assert_uint_eq(result, 7);
    runtime_queue_close(queue);
}
END_TEST

START_TEST(a_forked_child_fails_only_its_own_copy_of_a_queue)
{
    struct runtime_queue *queue = open_queue();
    uint32_t *word = counter_new(&the);
    struct runtime_event *gate = host_event();
    runtime_event_unref(enqueue_after(queue, gate, signalling(DONE, 1, increment_command(word))));
    pid_t child = fork();
    if (child == 0)
        _exit(runtime_queue_wait(queue, XPUD_FOREVER) != XPUD_ERROR_DISCONNECTED);
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
    ck_assert_int_eq(xpud_counter_wait(the_counters, DONE, 1, 0), XPUD_ERROR_NOT_READY);
    ck_assert(runtime_event_end(gate, XPUD_OK));
    assert_ok(runtime_queue_wait(queue, XPUD_FOREVER));
    ck_assert_uint_eq(*word, 1);
    runtime_event_unref(gate);
    runtime_queue_close(queue);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("runtime_waits");
    TCase *tcase = runtime_case(suite, "waits");
    tcase_add_test(tcase, one_command_is_enqueued_past_a_full_ring_without_blocking);
    tcase_add_loop_test(tcase, copies_with_plain_memory_happen_after_the_wait, 0, 2);
    tcase_add_test(tcase, launches_behind_a_wait_need_no_thread);
    tcase_add_test(tcase, a_profiled_event_ahead_of_many_jobs_is_retired_without_a_wait);
    tcase_add_test(tcase, a_wait_sees_a_reset_that_is_ahead_of_it);
    tcase_add_test(tcase, a_dependency_behind_a_wait_does_not_block_another_queue);
    tcase_add_test(tcase, a_command_can_start_after_all_earlier_jobs);
    tcase_add_test(tcase, a_command_that_is_refused_at_once_leaves_the_context_working);
    tcase_add_test(tcase, a_held_command_that_fails_loses_the_context_and_fails_later_signals);
    tcase_add_test(tcase, a_loss_can_wait_for_the_copy_that_has_begun);
    tcase_add_test(tcase, a_forked_child_fails_only_its_own_copy_of_a_queue);
    tcase_add_test(tcase, a_lost_job_is_reported_and_wakes_those_who_wait_behind_it);
    return suite;
}
