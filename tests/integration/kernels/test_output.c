/* What kernels print reaches the queue that ran them, whole and in order, and no other. */
#include "tests/harness/raw.h"
#include "tests/harness/session.h"

#include <stdio.h>
#include <stdlib.h>

#define PRINTING_BUNDLE "tests/kernels/printing.xpb"
#define ROLL_CALL_LINE_BYTES 16

static xpud_module *load_printing(const struct session *session)
{
    xpud_module *module;
    struct path bundle = test_build_path(PRINTING_BUNDLE);
    assert_ok(xpud_module_load_file(session->context, bundle.text, NULL, &module));
    return module;
}

static const xpud_kernel *kernel_of(xpud_module *module, const char *name)
{
    const xpud_kernel *kernel;
    assert_ok(xpud_module_find_kernel(module, name, &kernel));
    return kernel;
}

static xpud_queue *open_keeping(const struct session *session)
{
    return session_open_queue_with(session, (xpud_queue_options){.keep_output = 1});
}

static xpud_event say(xpud_queue *queue, xpud_module *module, uint32_t number)
{
    xpud_event event;
    assert_ok(
        xpud_launch(queue, kernel_of(module, "say"), RANGE(1), ARGS(xpud_arg_u32(number)), &event));
    return event;
}

static void call_roll(xpud_queue *queue, xpud_module *module, uint64_t items)
{
    assert_ok(xpud_launch(queue, kernel_of(module, "roll_call"), RANGE(items), NULL, 0, NULL));
    assert_ok(xpud_queue_wait(queue, XPUD_FOREVER));
}

static struct held_kernel say_and_hold(const struct session *session, xpud_queue *queue,
                                       xpud_module *module, uint32_t number)
{
    uint32_t *flags = session_alloc(session, XPUD_MEMORY_HOST, 2 * sizeof *flags);
    flags[0] = flags[1] = 0;
    struct held_kernel hold = {.flags = flags};
    assert_ok(xpud_launch(queue, kernel_of(module, "say_and_hold"), RANGE(1),
                          ARGS(xpud_arg_pointer(flags), xpud_arg_u32(number)), &hold.event));
    return hold;
}

/* Returns all the text that the queue has now, which is valid until the next call. */
static const char *take_output(xpud_queue *queue)
{
    static char text[2 * XPUD_OUTPUT_BYTES];
    size_t size;
    assert_ok(xpud_queue_read_output(queue, text, sizeof text - 1, &size));
    text[size] = '\0';
    return text;
}

static void assert_prints(xpud_queue *queue, const char *expected)
{
    assert_ok(xpud_queue_wait(queue, XPUD_FOREVER));
    ck_assert_str_eq(take_output(queue), expected);
}

START_TEST(text_is_there_when_its_job_has_ended)
{
    xpud_module *module = load_printing(&the);
    xpud_queue *queue = session_open_queue_with(
        &the, (xpud_queue_options){.keep_output = 1, .profiling = (xpud_profiling)_i});
    assert_prints(queue, "");
    assert_ok(xpud_event_wait(say(queue, module, 42), XPUD_FOREVER));
    char start[3];
    size_t size;
    assert_ok(xpud_queue_read_output(queue, start, sizeof start, &size));
    ck_assert(size == 3 && memcmp(start, "num", 3) == 0);
    assert_prints(queue, "ber 42\n");
    assert_status(xpud_queue_read_output(queue, NULL, 1, &size), XPUD_ERROR_INVALID_ARGUMENT, "");

    char expected[512] = "";
    for (uint32_t i = 1; i <= 20; i++) {
        for (uint32_t j = 0; j < i % 4; j++)
            session_launch(&the, queue, "empty", NULL, 0);
        say(queue, module, i);
        size_t used = strlen(expected);
        snprintf(expected + used, sizeof expected - used, "number %u\n", i);
    }
    assert_prints(queue, expected);
    xpud_queue_close(queue);
    xpud_module_unload(module);
}
END_TEST

START_TEST(no_work_item_loses_its_line)
{
    enum {
        ITEMS = 4096
    };
    xpud_module *module = load_printing(&the);
    xpud_queue *queue = open_keeping(&the);
    call_roll(queue, module, ITEMS);
    const char *text = take_output(queue);
    ck_assert_uint_eq(strlen(text), (size_t)ITEMS * ROLL_CALL_LINE_BYTES);
    bool seen[ITEMS] = {false};
    for (; *text; text += ROLL_CALL_LINE_BYTES) {
        unsigned long item = strtoul(text + strlen("item "), NULL, 10);
        ck_assert(item < ITEMS && !seen[item]);
        seen[item] = true;
    }
    xpud_queue_close(queue);
    xpud_module_unload(module);
}
END_TEST

START_TEST(unread_text_is_kept_however_much_there_is)
{
    enum {
        ITEMS = 4000,
        LAUNCHES = 30,
    };
    xpud_module *module = load_printing(&the);
    xpud_queue *queue = open_keeping(&the);
    say(queue, module, 2);
    for (int i = 0; i < LAUNCHES; i++)
        assert_ok(xpud_launch(queue, kernel_of(module, "roll_call"), RANGE(ITEMS), NULL, 0, NULL));
    assert_ok(xpud_queue_wait(queue, XPUD_FOREVER));
    const char *text = take_output(queue);
    ck_assert_uint_eq(strlen(text), 9 + (size_t)LAUNCHES * ITEMS * ROLL_CALL_LINE_BYTES);
    ck_assert_mem_eq(text, "number 2\nitem ", 14);
    xpud_queue_close(queue);
    xpud_module_unload(module);
}
END_TEST

START_TEST(a_job_that_prints_too_much_says_so)
{
    xpud_module *module = load_printing(&the);
    xpud_queue *queue = open_keeping(&the);
    call_roll(queue, module, XPUD_OUTPUT_BYTES / ROLL_CALL_LINE_BYTES + 64);
    const char *text = take_output(queue);
    ck_assert_uint_eq(strlen(text), XPUD_OUTPUT_BYTES);
    assert_contains(text + XPUD_OUTPUT_BYTES - 100, "the rest of this job's output is dropped]\n");
    say(queue, module, 3);
    assert_prints(queue, "number 3\n");
    xpud_queue_close(queue);
    xpud_module_unload(module);
}
END_TEST

START_TEST(clients_take_turns_and_get_only_their_own)
{
    struct session other;
    session_open(&other, &shared_daemon);
    xpud_module *module = load_printing(&the);
    xpud_module *others_module = load_printing(&other);
    xpud_queue *queue = open_keeping(&the);
    xpud_queue *others_queue = open_keeping(&other);

    struct held_kernel hold = say_and_hold(&the, queue, module, 1);
    wait_until(hold.flags[1]);
    xpud_event kept = say(others_queue, others_module, 2);
    xpud_event logged = say(other.queue, others_module, 987654);
    session_let_worker_catch_up(&the);
    assert_status(xpud_event_test(kept), XPUD_ERROR_NOT_READY, "");
    assert_status(xpud_event_test(logged), XPUD_ERROR_NOT_READY, "");
    hold_release(&hold);

    assert_prints(queue, "held 1\nreleased 1\n");
    assert_prints(others_queue, "number 2\n");
    assert_prints(other.queue, "");
    wait_until(strstr(daemon_log(&shared_daemon), "number 987654\n"));
    ck_assert_ptr_null(strstr(daemon_log(&shared_daemon), "held 1\n"));
    xpud_queue_close(others_queue);
    xpud_queue_close(queue);
    xpud_module_unload(others_module);
    xpud_module_unload(module);
    session_close(&other);
}
END_TEST

START_TEST(a_queues_limit_counts_the_wait_for_a_turn_to_print)
{
    xpud_module *module = load_printing(&the);
    xpud_queue *queue = open_keeping(&the);
    xpud_queue *limited = session_open_queue_with(
        &the, (xpud_queue_options){.keep_output = 1, .job_timeout_ns = 200 * NS_PER_MS});
    struct held_kernel hold = say_and_hold(&the, queue, module, 1);
    wait_until(hold.flags[1]);
    assert_status(xpud_event_wait(say(limited, module, 2), XPUD_FOREVER), XPUD_ERROR_JOB_TIMEOUT,
                  "did not start within its limit of 200 ms");
    hold_release(&hold);
    assert_prints(queue, "held 1\nreleased 1\n");
    ck_assert_str_eq(take_output(limited), "");
    assert_ok(xpud_queue_clear_error(limited));
    assert_ok(xpud_event_wait(session_launch(&the, limited, "empty", NULL, 0), XPUD_FOREVER));
    xpud_queue_close(limited);
    xpud_queue_close(queue);
    xpud_module_unload(module);
}
END_TEST

START_TEST(text_for_the_log_stays_out_of_a_queue)
{
    xpud_module *module = load_printing(&the);
    xpud_queue *queue = open_keeping(&the);
    struct held_kernel hold = say_and_hold(&the, the.queue, module, 77);
    wait_until(hold.flags[1]);
    say(queue, module, 5);
    session_let_worker_catch_up(&the);
    hold_release(&hold);
    assert_prints(queue, "number 5\n");
    wait_until(strstr(daemon_log(&shared_daemon), "released 77\n"));
    xpud_queue_close(queue);
    xpud_module_unload(module);
}
END_TEST

/* This struct_size ends before keep_output, so the library must not read that field. */
START_TEST(an_option_past_struct_size_is_ignored)
{
    const xpud_queue_options options = {.struct_size = 24, .keep_output = 1};
    xpud_module *module = load_printing(&the);
    xpud_queue *queue;
    assert_ok(xpud_queue_open(the.context, &options, &queue));
    say(queue, module, 24680);
    assert_prints(queue, "");
    wait_until(strstr(daemon_log(&shared_daemon), "number 24680\n"));
    xpud_queue_close(queue);
    xpud_module_unload(module);
}
END_TEST

START_TEST(replays_print)
{
    xpud_module *module = load_printing(&the);
    xpud_queue *queue = open_keeping(&the);
    xpud_recording *recording;
    assert_ok(xpud_recording_open(the.context, &recording));
    const xpud_kernel *kernel = kernel_of(module, "say");
    assert_ok(xpud_record_launch(recording, kernel, RANGE(1), ARGS(xpud_arg_u32(1)), NULL));
    assert_ok(xpud_record_launch(recording, kernel, RANGE(1), ARGS(xpud_arg_u32(2)), NULL));
    assert_ok(
        xpud_record_launch(recording, session_kernel(&the, "empty"), RANGE(1), NULL, 0, NULL));
    session_launch(&the, queue, "empty", NULL, 0);
    assert_ok(xpud_replay(queue, recording, NULL));
    assert_ok(xpud_recording_set_arg(recording, 1, 0, xpud_arg_u32(3)));
    assert_ok(xpud_replay(queue, recording, NULL));
    assert_prints(queue, "number 1\nnumber 2\nnumber 1\nnumber 3\n");
    xpud_recording_close(recording);
    xpud_queue_close(queue);
    xpud_module_unload(module);
}
END_TEST

START_TEST(text_outlives_a_fault)
{
    xpud_module *module = load_printing(&the);
    xpud_queue_close(the.queue);
    the.queue = open_keeping(&the);
    assert_ok(xpud_event_wait(say(the.queue, module, 1), XPUD_FOREVER));
    session_assert_faults(&the);
    say(the.queue, module, 2);
    assert_prints(the.queue, "number 1\nnumber 2\n");
    xpud_module_unload(module);
}
END_TEST

START_TEST(a_kernel_that_prints_without_end_is_stopped)
{
    xpud_module *module = load_printing(&the);
    xpud_queue *queue = session_open_queue_with(
        &the, (xpud_queue_options){.keep_output = 1, .job_timeout_ns = 200 * NS_PER_MS});
    say_and_hold(&the, queue, module, 0);
    assert_status(xpud_queue_wait(queue, XPUD_FOREVER), XPUD_ERROR_JOB_TIMEOUT, "");
    ck_assert_uint_le(strlen(take_output(queue)), XPUD_OUTPUT_BYTES);
    xpud_queue_close(queue);

    queue = open_keeping(&the);
    say(queue, module, 6);
    assert_prints(queue, "number 6\n");
    xpud_queue_close(queue);
    xpud_module_unload(module);
}
END_TEST

/* ---- With no ring ---- */

static int raw_open_keeping(const struct raw_client *client)
{
    Xpud__OpenQueue open = XPUD__OPEN_QUEUE__INIT;
    open.keep_output = true;
    return raw_open_queue_with(client, open);
}

static void raw_call_roll(int queue, Xpud__Launch launch, uint64_t items)
{
    launch.n_global = 1;
    launch.global = &items;
    Xpud__Job job = XPUD__JOB__INIT;
    job.body_case = XPUD__JOB__BODY_LAUNCH;
    job.launch = &launch;
    raw_send(queue, &job.base, -1);
}

static void raw_assert_printed(int queue, size_t size)
{
    Xpud__QueueMessage *message = raw_receive(queue, &xpud__queue_message__descriptor, NULL);
    ck_assert_ptr_null(message->completion->failure);
    ck_assert_uint_eq(message->completion->output.len, size);
    ck_assert_mem_eq(message->completion->output.data, "item 000000", 11);
    message_free(message);
}

START_TEST(a_completion_carries_its_text)
{
    struct raw_client client = raw_client_open(&shared_daemon);
    Xpud__Launch launch = XPUD__LAUNCH__INIT;
    raw_load_kernel(&client, PRINTING_BUNDLE, "roll_call", &launch);
    int queue = raw_open_keeping(&client);
    raw_call_roll(queue, launch, 4096);
    raw_call_roll(queue, launch, 1);
    raw_assert_printed(queue, LIMIT_COMPLETION_OUTPUT_BYTES);
    raw_assert_printed(queue, ROLL_CALL_LINE_BYTES);
    close(queue);
    close(client.socket);
}
END_TEST

START_TEST(a_queue_that_leaves_gives_up_its_turn)
{
    struct raw_client client = raw_client_open(&shared_daemon);
    Xpud__Launch launch = XPUD__LAUNCH__INIT;
    raw_load_kernel(&client, PRINTING_BUNDLE, "roll_call", &launch);
    int leaving = raw_open_keeping(&client);
    int staying = raw_open_keeping(&client);
    xpud_module *module = load_printing(&the);
    struct held_kernel hold = say_and_hold(&the, the.queue, module, 8);
    wait_until(hold.flags[1]);
    raw_call_roll(leaving, launch, 2);
    session_let_worker_catch_up(&the);
    raw_call_roll(staying, launch, 1);
    close(leaving);
    session_let_worker_catch_up(&the);
    hold_release(&hold);
    raw_assert_printed(staying, ROLL_CALL_LINE_BYTES);
    xpud_module_unload(module);
    close(staying);
    close(client.socket);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("output");
    TCase *tests = session_case(suite, "output");
    tcase_add_loop_test(tests, text_is_there_when_its_job_has_ended, 0, 3);
    tcase_add_test(tests, no_work_item_loses_its_line);
    tcase_add_test(tests, unread_text_is_kept_however_much_there_is);
    tcase_add_test(tests, a_job_that_prints_too_much_says_so);
    tcase_add_test(tests, clients_take_turns_and_get_only_their_own);
    tcase_add_test(tests, a_queues_limit_counts_the_wait_for_a_turn_to_print);
    tcase_add_test(tests, text_for_the_log_stays_out_of_a_queue);
    tcase_add_test(tests, an_option_past_struct_size_is_ignored);
    tcase_add_test(tests, replays_print);
    tcase_add_test(tests, a_completion_carries_its_text);
    tcase_add_test(tests, a_queue_that_leaves_gives_up_its_turn);
    tcase_add_test(tests, text_outlives_a_fault);
    tcase_add_test(tests, a_kernel_that_prints_without_end_is_stopped);
    return suite;
}
