/* Jobs are seen and charged while they run, and keep their charge when they are stopped. */
#include "tests/harness/busy.h"
#include "tests/harness/raw.h"
#include "tests/harness/server.h"
#include "tests/harness/xpuctl.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "proto/transport/queue_memory.h"

#define BACKLOG 30
#define NEIGHBOUR 54321
#define WATCHED_S 0.05

static double metric(const char *name)
{
    return daemon_metric(&shared_daemon, name, "");
}

static double busy_s(void)
{
    return metric("xpud_busy_seconds_total");
}

static void wait_for_running_time(double seconds)
{
    wait_until(metric("xpud_longest_running_job_seconds") >= seconds);
}

static const char *output_of(const char *const *words)
{
    const struct xpuctl_result *result = xpuctl_run(&shared_daemon, words);
    ck_assert_msg(result->status == 0, "%s", result->errors);
    return result->output;
}

#define OUTPUT(...) output_of((const char *[]){__VA_ARGS__, NULL})

static size_t count_in(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

/* The first value of that key in some JSON; 0 for null, or if the key is not there. */
static double number_in(const char *json, const char *key)
{
    char quoted[64];
    snprintf(quoted, sizeof quoted, "\"%s\":", key);
    const char *found = strstr(json, quoted);
    return found ? strtod(found + strlen(quoted), NULL) : 0;
}

/* Labels the queue's jobs, so that a test finds its own. */
static xpud_queue *open_labelled(const struct session *session, const char *label,
                                 xpud_queue_options options)
{
    xpud_queue *queue = session_open_queue_with(session, options);
    assert_ok(xpud_queue_set_label(queue, label));
    return queue;
}

static double recorded_s(const char *label, const char *kind, const char *status)
{
    const char *jobs =
        OUTPUT("jobs", "--json", "--label", label, "--kind", kind, "--status", status);
    return number_in(jobs, "duration_ns") / NS_PER_S;
}

static void record(xpud_recording *recording, const char *kernel, const xpud_arg *args,
                   size_t count)
{
    assert_ok(
        xpud_record_launch(recording, session_kernel(&the, kernel), RANGE(1), args, count, NULL));
}

START_TEST(an_endless_kernel_and_the_jobs_behind_it_are_shown)
{
    struct session neighbour;
    session_open(&neighbour, &shared_daemon);
    counter_increment(&neighbour, neighbour.queue, counter_new(&neighbour));
    uint32_t *counter = counter_new(&the);
    xpud_recording *recording;
    assert_ok(xpud_recording_open(the.context, &recording));
    record(recording, "increment", ARGS(xpud_arg_pointer(counter)));
    const double before_s = busy_s();
    struct held_kernel hold = hold_start(&the, the.queue);
    assert_ok(xpud_queue_set_label(the.queue, "a[1]"));
    for (int i = 1; i < BACKLOG; i++)
        counter_increment(&the, the.queue, counter);
    assert_ok(xpud_replay(the.queue, recording, NULL));
    wait_for_running_time(1);

    ck_assert_double_eq(metric("xpud_jobs_running"), 1);
    ck_assert_double_eq(metric("xpud_jobs_waiting"), BACKLOG);
    const double running_s = busy_s();
    ck_assert_double_ge(running_s - before_s, 0.999);
    assert_contains(OUTPUT("status"), ": kernel hold of client ");
    const char *text =
        strstr(OUTPUT("top", "--json", "--frames=1", "--interval=10ms"), "\"clients\"");
    ck_assert_double_eq(number_in(text, "busy_ratio"), 1);
    ck_assert_double_eq(number_in(text, "waiting_jobs"), BACKLOG);
    assert_contains(text, "\"running_kernel\":\"hold\"");

    text = OUTPUT("jobs", "--running", "--json", "--limit=1");
    assert_contains(text, "\"kernel\": \"hold\", \"status\": \"running\"");
    ck_assert_double_ge(number_in(text, "duration_ns"), 0.999 * NS_PER_S);
    ck_assert_double_ge(number_in(text, "age_ns"), number_in(text, "duration_ns"));
    assert_contains(OUTPUT("jobs", "--running"), "\nand 11 more");
    text = OUTPUT("jobs", "--running", "--csv", "--limit=all", "--label=?[1*");
    ck_assert_uint_eq(count_in(text, ",kernel,increment,waiting,"), BACKLOG - 1);
    ck_assert_uint_eq(count_in(text, ",replay,,waiting,"), 1);
    ck_assert_uint_eq(count_in(text, "\n"), 1 + BACKLOG);
    assert_contains(OUTPUT("jobs", "--running", "--sort=newest", "--limit=1"), " replay ");
    ck_assert_str_eq(OUTPUT("jobs", "--running", "--json", "--tenant=nobody"), "[]\n");

    hold_release(&hold);
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    ck_assert_str_eq(OUTPUT("jobs", "--running", "--json"), "[]\n");
    ck_assert_double_ge(busy_s(), running_s);
    ck_assert_double_le(busy_s() - before_s,
                        number_in(OUTPUT("status", "--json"), "uptime_ns") / NS_PER_S);
    xpud_recording_close(recording);
    session_close(&neighbour);
}
END_TEST

static const xpud_profiling profilings[] = {XPUD_PROFILING_JOBS, XPUD_PROFILING_BATCHES,
                                            XPUD_PROFILING_NONE};

START_TEST(a_job_that_times_out_is_charged)
{
    const char label[] = {'t', (char)('0' + _i), '\0'};
    const xpud_queue_options options = {.job_timeout_ns = 500 * NS_PER_MS,
                                        .profiling = profilings[_i]};
    xpud_queue *queue = open_labelled(&the, label, options);
    const double before_s = busy_s();
    hold_start(&the, queue);
    assert_status(xpud_queue_wait(queue, XPUD_FOREVER), XPUD_ERROR_JOB_TIMEOUT, "");
    const double charged_s = recorded_s(label, "kernel", "job_timeout");
    ck_assert_double_gt(charged_s, 0);
    ck_assert_double_ge(busy_s() - before_s, 0.999 * charged_s);
    const char *profile = OUTPUT("profile", "--json", "--label", label);
    ck_assert_double_ge(number_in(profile, "total_ns") / NS_PER_S, charged_s);
    xpud_queue_close(queue);
}
END_TEST

START_TEST(a_job_that_dies_with_its_worker_is_charged)
{
    xpud_queue *queue = open_labelled(&the, "killed", (xpud_queue_options){0});
    hold_start(&the, queue);
    wait_for_running_time(WATCHED_S);
    kill(daemon_worker_pid(&shared_daemon), SIGKILL);
    assert_status(xpud_queue_wait(queue, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT, "");
    ck_assert_double_ge(recorded_s("killed", "kernel", "device_fault"), WATCHED_S);
    xpud_queue_close(queue);
}
END_TEST

START_TEST(a_job_whose_client_is_kicked_is_charged)
{
    xpud_queue *queue = open_labelled(&the, "kicked", (xpud_queue_options){0});
    hold_start(&the, queue);
    wait_for_running_time(WATCHED_S);
    char client[32];
    snprintf(client, sizeof client, "%.0f",
             number_in(OUTPUT("jobs", "--running", "--json"), "client"));
    OUTPUT("kick", client);
    wait_until(recorded_s("kicked", "kernel", "cancelled") >= 1);
    xpud_queue_close(queue);
}
END_TEST

/* The worker cannot exit while the neighbour's kernel runs. */
START_TEST(a_runaway_is_charged_until_it_has_left_the_device)
{
    struct session neighbour;
    session_open(&neighbour, &shared_daemon);
    struct held_kernel neighbours = hold_start(&neighbour, neighbour.queue);
    const xpud_queue_options options = {.job_timeout_ns = 500 * NS_PER_MS};
    xpud_queue *queue = open_labelled(&the, "runaway", options);
    struct held_kernel runaway = hold_start(&the, queue);
    wait_until(recorded_s("runaway", "kernel", "job_timeout") > 0);
    const double charged_s = recorded_s("runaway", "kernel", "job_timeout");
    wait_until(
        number_in(OUTPUT("jobs", "--running", "--json", "--status=stopping"), "duration_ns") /
            NS_PER_S >
        charged_s + 1.1);
    if (_i == 1)
        hold_release(&runaway);
    else
        hold_release(&neighbours);
    wait_until(recorded_s("runaway", "batch", "ok") >= 1);
    hold_release(&neighbours);
    xpud_queue_close(queue);
    session_close(&neighbour);
}
END_TEST

START_TEST(a_long_job_that_is_not_timed_is_busy_time)
{
    xpud_queue *queue =
        session_open_queue_with(&the, (xpud_queue_options){.profiling = XPUD_PROFILING_NONE});
    const double before_s = busy_s();
    struct held_kernel hold = hold_start(&the, queue);
    /* Listing charges nothing. */
    wait_until(number_in(OUTPUT("jobs", "--running", "--json"), "duration_ns") >
               WATCHED_S * NS_PER_S);
    session_let_worker_catch_up(&the);
    hold_release(&hold);
    assert_ok(xpud_queue_wait(queue, XPUD_FOREVER));
    ck_assert_double_gt(busy_s(), before_s);
    xpud_queue_close(queue);
}
END_TEST

START_TEST(a_fault_in_a_replay_names_its_step_and_keeps_the_rows_before_it)
{
    xpud_queue *queue = open_labelled(&the, "replay", (xpud_queue_options){0});
    uint32_t *counter = counter_new(&the);
    xpud_recording *recording;
    assert_ok(xpud_recording_open(the.context, &recording));
    for (int i = 0; i < 5; i++)
        record(recording, "increment", ARGS(xpud_arg_pointer(counter)));
    record(recording, "store_at", ARGS(xpud_arg_pointer(NULL), xpud_arg_u64(0), xpud_arg_u32(1)));
    record(recording, "increment", ARGS(xpud_arg_pointer(counter)));
    assert_ok(xpud_replay(queue, recording, NULL));
    assert_status(xpud_queue_wait(queue, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT,
                  "kernel store_at (step 5 of a replay)");
    const char *rows = OUTPUT("jobs", "--csv", "--label=replay");
    ck_assert_uint_eq(count_in(rows, ",kernel,increment,ok,"), 5);
    ck_assert_uint_eq(count_in(rows, ",kernel,store_at,device_fault,"), 1);
    ck_assert_uint_eq(count_in(rows, ",replay,,device_fault,"), 1);
    ck_assert_uint_eq(count_in(rows, "\n"), 1 + 7);
    xpud_recording_close(recording);
    xpud_queue_close(queue);
}
END_TEST

START_TEST(the_step_that_is_stopped_is_charged)
{
    const xpud_queue_options options = {.job_timeout_ns = _i ? 500 * NS_PER_MS : 0};
    const char *label = _i ? "late step" : "killed step";
    xpud_queue *queue = open_labelled(&the, label, options);
    uint32_t *flags = session_alloc(&the, XPUD_MEMORY_SHARED, 2 * sizeof *flags);
    flags[0] = flags[1] = 0;
    xpud_recording *recording;
    assert_ok(xpud_recording_open(the.context, &recording));
    record(recording, "increment", ARGS(xpud_arg_pointer(counter_new(&the))));
    record(recording, "hold", ARGS(xpud_arg_pointer(flags)));
    assert_ok(xpud_replay(queue, recording, NULL));
    if (_i == 0) {
        wait_until(
            number_in(OUTPUT("jobs", "--running", "--json", "--kernel=hold"), "duration_ns") > 0);
        wait_for_running_time(WATCHED_S);
        kill(daemon_worker_pid(&shared_daemon), SIGKILL);
    }
    ck_assert_int_ne(xpud_queue_wait(queue, XPUD_FOREVER), XPUD_OK);
    ck_assert_double_gt(recorded_s(label, "kernel", "failed"), 0);
    ck_assert_double_eq(recorded_s(label, "replay", "failed"), 0);
    xpud_recording_close(recording);
    xpud_queue_close(queue);
}
END_TEST

/* The worker is not woken, so the ring stays as its client has left it. */
START_TEST(a_ring_of_nonsense_is_listed_without_harm)
{
    struct raw_client client = raw_client_open(&shared_daemon);
    int queue = raw_open_queue(&client, true);
    int ring_fd;
    message_free(raw_receive(queue, &xpud__queue_message__descriptor, &ring_fd));
    struct failure failure;
    struct queue_ring *ring = memfd_map(ring_fd, sizeof *ring, PROT_READ | PROT_WRITE, &failure);
    ck_assert_ptr_nonnull(ring);
    wait_until(ring->header.reader_asleep);

    ring->header.written = UINT64_MAX;
    ck_assert_str_eq(OUTPUT("jobs", "--running", "--json"), "[]\n");
    for (size_t i = 0; i < QUEUE_RING_BYTES; i += 8)
        memcpy(ring->data + i, "\4\0\0\0\xfa\xff\xff\xff", 8);
    ring->header.written = QUEUE_RING_BYTES;
    ck_assert_double_eq(metric("xpud_jobs_waiting"), QUEUE_RING_BYTES / 8.0);
    const char *text = OUTPUT("jobs", "--running");
    ck_assert_uint_eq(count_in(text, " invalid "), 20);
    assert_contains(text, "22768 more jobs are waiting");
    munmap(ring, sizeof *ring);
    close(ring_fd);
    close(queue);
    close(client.socket);
}
END_TEST

static size_t count_jobs_shown_to(uid_t uid)
{
    Xpud__JobFilter filter = XPUD__JOB_FILTER__INIT;
    Xpud__Reply *reply = raw_ask_and_close(
        raw_connect_as(&server, uid), &RAW_REQUEST(LIST_RUNNING_JOBS, list_running_jobs, &filter));
    size_t count = reply->jobs->n_jobs;
    message_free(reply);
    return count;
}

START_TEST(competing_tenants_have_shares_and_see_only_their_own_jobs)
{
    server_start("[tenant big]\nusers = 0\nweight = 3\n");
    server_open_to_others();
    struct session neighbour;
    xpud_connection *connection;
    session_open(&the, &server);
    assert_ok(server_connect_as(NEIGHBOUR, &connection));
    session_open_on(&neighbour, connection, NULL);
    ck_assert_ptr_null(strstr(XPUCTL(&server, "status")->output, "SHARE"));
    const struct held_kernel holds[] = {hold_whole_device(&the, the.queue),
                                        hold_whole_device(&neighbour, neighbour.queue)};
    wait_until(daemon_metric(&server, "xpud_share_got_seconds_total", "big") > 0);
    wait_until(strstr(XPUCTL(&server, "top", "--frames=1", "--interval=20ms")->output,
                      " 3           75% "));
    assert_contains(XPUCTL(&server, "status")->output, "SHARE WANTED");

    ck_assert_uint_eq(count_jobs_shown_to(0), 2);
    ck_assert_uint_eq(count_jobs_shown_to(NEIGHBOUR), 1);
    ck_assert_uint_eq(count_jobs_shown_to(NEIGHBOUR + 1), 0);
    hold_release(&holds[0]);
    hold_release(&holds[1]);
    session_close(&the);
    session_close(&neighbour);
    server_stop();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("running jobs");
    TCase *shown = session_case(suite, "shown");
    tcase_add_test(shown, an_endless_kernel_and_the_jobs_behind_it_are_shown);
    tcase_add_test(shown, a_ring_of_nonsense_is_listed_without_harm);
    tcase_add_test(shown, a_long_job_that_is_not_timed_is_busy_time);
    tcase_add_test(shown, a_job_that_dies_with_its_worker_is_charged);
    tcase_add_test(shown, a_job_whose_client_is_kicked_is_charged);
    tcase_add_loop_test(session_case(suite, "timeouts"), a_job_that_times_out_is_charged, 0,
                        LENGTH(profilings));
    tcase_add_loop_test(session_case(suite, "exit"),
                        a_runaway_is_charged_until_it_has_left_the_device, 0, 1);
    tcase_add_loop_test(session_case(suite, "end"),
                        a_runaway_is_charged_until_it_has_left_the_device, 1, 2);
    TCase *replays = session_case(suite, "replays");
    tcase_add_test(replays, a_fault_in_a_replay_names_its_step_and_keeps_the_rows_before_it);
    tcase_add_loop_test(replays, the_step_that_is_stopped_is_charged, 0, 2);
    if (geteuid() == 0 && test_sandbox_works())
        tcase_add_test(test_case(suite, "tenants"),
                       competing_tenants_have_shares_and_see_only_their_own_jobs);
    else
        test_skip("tenants", "it takes root to be other users, and a sandbox to serve them");
    return suite;
}
