/* xpuctl suspend and resume, and what a tenant can do while its device memory is on the host. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "tests/harness/busy.h"
#include "tests/harness/patterned.h"
#include "tests/harness/server.h"
#include "tests/harness/xpuctl.h"

#define MIB (1ULL << 20)
#define BLOCK_BYTES (6 * MIB)
#define BLOCKS 3

static struct patterned client;

static xpud_connection *connect_to_server(void)
{
    xpud_connection *connection;
    assert_ok(xpud_connect(server.socket.text, &connection));
    return connection;
}

static void start_with(const char *config)
{
    server_start(config);
    patterned_open(&client, connect_to_server(), false);
    assert_ok(patterned_add(&client, BLOCKS, BLOCK_BYTES));
    patterned_check(&client);
}

static void start(void)
{
    start_with("[daemon]\nkeep_warm = 0\n");
}

static void stop(void)
{
    patterned_close(&client);
    server_stop();
}

static double metric(const char *name)
{
    return daemon_metric(&server, name, "");
}

static void *run_xpuctl(void *command)
{
    const struct xpuctl_result *result = XPUCTL(&server, command);
    ck_assert_msg(result->status == 0, "%s", result->errors);
    return NULL;
}

static void assert_refused(const char *command, const char *cause)
{
    const struct xpuctl_result *result = XPUCTL(&server, command);
    assert_contains(result->errors, cause);
    ck_assert_int_eq(result->status, 1);
}

START_TEST(jobs_wait_while_the_memory_is_on_the_host)
{
    assert_contains(XPUCTL(&server, "suspend", "--json")->output, "true");
    run_xpuctl("suspend");
    ck_assert_double_eq(metric("xpud_memory_moved_bytes"), BLOCKS * BLOCK_BYTES);
    ck_assert_double_eq(metric("xpud_suspended"), 1);
    assert_contains(daemon_log(&server), "18.0 MiB moved to the host, to suspend");

    patterned_submit(&client);
    wait_until(metric("xpud_memory_awaited") == 1);
    ck_assert_int_eq(xpud_queue_wait(client.session.queue, 0), XPUD_ERROR_NOT_READY);
    assert_contains(XPUCTL(&server, "status")->output, "memory on the host, and is waiting");
    assert_contains(XPUCTL(&server, "status", "--json")->output, "18874368");

    run_xpuctl("resume");
    run_xpuctl("resume");
    patterned_wait(&client);
    ck_assert_double_eq(metric("xpud_memory_moved_bytes") + metric("xpud_suspended"), 0);
    ck_assert_double_eq(metric("xpud_memory_moved_out_bytes_total"), BLOCKS * BLOCK_BYTES);
    ck_assert_double_eq(metric("xpud_memory_moved_in_bytes_total"), BLOCKS * BLOCK_BYTES);
    assert_contains(daemon_log(&server), "18.0 MiB came back from the host");
}
END_TEST

START_TEST(an_interrupted_suspend_says_that_it_goes_on)
{
    const int worker = daemon_worker_pid(&server);
    suspend_process(worker);
    pid_t xpuctl = xpuctl_start(&server, (const char *[]){"suspend", NULL});
    wait_until(metric("xpud_suspended") == 1);
    kill(xpuctl, SIGTERM);
    const struct xpuctl_result *result = xpuctl_finish(xpuctl);
    kill(worker, SIGCONT);
    ck_assert_int_eq(result->status, -SIGTERM);
    assert_contains(result->errors, "the daemon goes on suspending the tenant");
    wait_until(metric("xpud_memory_moved_bytes") == BLOCKS * BLOCK_BYTES);
}
END_TEST

START_TEST(doctor_and_reload_name_a_suspension)
{
    run_xpuctl("suspend");
    const struct xpuctl_result *result = XPUCTL(&server, "doctor");
    assert_contains(result->output, "is suspended, so its jobs wait");
    ck_assert_int_eq(result->status, 1);

    ck_assert_ptr_null(strstr(XPUCTL(&server, "reload")->output, "suspended"));
    server_write_config("[tenant all]\nusers = *\n");
    assert_contains(XPUCTL(&server, "reload")->output, "is suspended, but that does not hold");
    ck_assert_ptr_null(strstr(XPUCTL(&server, "doctor")->output, "suspended"));
}
END_TEST

static void *allocate_and_check(UNUSED void *data)
{
    assert_ok(patterned_add(&client, 1, BLOCK_BYTES));
    patterned_check(&client);
    return NULL;
}

START_TEST(an_allocation_waits_and_a_free_does_not)
{
    pthread_t thread;
    run_xpuctl("suspend");
    patterned_free(&client, 1);
    wait_until(metric("xpud_memory_moved_bytes") == (BLOCKS - 1) * BLOCK_BYTES);
    session_alloc(&client.session, XPUD_MEMORY_HOST, MIB);
    ck_assert_int_eq(pthread_create(&thread, NULL, allocate_and_check, NULL), 0);
    wait_until(metric("xpud_memory_awaited") == 1);
    run_xpuctl("resume");
    pthread_join(thread, NULL);
}
END_TEST

START_TEST(a_client_leaves_without_its_memory_coming_back)
{
    run_xpuctl("suspend");
    patterned_close(&client);
    wait_until(metric("xpud_memory_moved_bytes") == 0);
    run_xpuctl("resume");
    ck_assert_double_eq(metric("xpud_memory_moved_in_bytes_total"), 0);
    patterned_open(&client, connect_to_server(), false);
    allocate_and_check(NULL);
}
END_TEST

START_TEST(a_worker_that_is_killed_meanwhile_loses_nothing)
{
    run_xpuctl("suspend");
    patterned_submit(&client);
    wait_until(metric("xpud_memory_awaited") == 1);
    ck_assert_int_eq(kill(daemon_worker_pid(&server), SIGKILL), 0);
    wait_until(metric("xpud_worker_restarts_total") == 1);
    run_xpuctl("resume");
    patterned_wait(&client);

    ck_assert_int_eq(kill(daemon_worker_pid(&server), SIGKILL), 0);
    wait_until(metric("xpud_worker_restarts_total") == 2);
    patterned_check(&client);
}
END_TEST

static void open_buffer(struct patterned *reader, uint32_t seed)
{
    struct patterned_block *block = &reader->blocks[reader->count++];
    assert_ok(xpud_buffer_open(reader->session.context, "kept", &block->words, &block->size));
    block->seed = seed;
}

START_TEST(a_named_buffer_comes_back_in_every_worker)
{
    struct patterned early;
    struct patterned late;
    assert_ok(xpud_buffer_publish(client.session.context, client.blocks[0].words, "kept",
                                  XPUD_BUFFER_UNTIL_REMOVED));
    patterned_open(&early, connect_to_server(), true);
    open_buffer(&early, client.blocks[0].seed);
    patterned_close(&client); /* so the worker that made the buffer stops */
    run_xpuctl("suspend");
    ck_assert_double_eq(metric("xpud_memory_moved_bytes"), BLOCK_BYTES);

    patterned_open(&late, connect_to_server(), true);
    open_buffer(&late, early.blocks[0].seed);
    patterned_submit(&late);
    run_xpuctl("resume");
    patterned_wait(&late);
    early.blocks[0].seed = late.blocks[0].seed;
    patterned_check(&early);
    patterned_close(&early);
    patterned_close(&late);
}
END_TEST

START_TEST(variables_recordings_and_copies_find_their_memory_again)
{
    const struct session *session = &client.session;
    xpud_module *module;
    const xpud_kernel *count;
    xpud_recording *recording;
    xpud_queue *queue =
        session_open_queue_with(session, (xpud_queue_options){.profiling = XPUD_PROFILING_NONE});
    int *on_device = session_alloc(session, XPUD_MEMORY_DEVICE, sizeof *on_device);
    int *on_host = session_alloc(session, XPUD_MEMORY_HOST, sizeof *on_host);
    assert_ok(xpud_module_load_file(
        session->context, test_build_path("tests/kernels/state.xpb").text, NULL, &module));
    assert_ok(xpud_module_find_kernel(module, "k", &count));
    assert_ok(xpud_recording_open(session->context, &recording));
    assert_ok(
        xpud_record_launch(recording, count, RANGE(1), ARGS(xpud_arg_pointer(on_device)), NULL));
    assert_ok(xpud_record_copy(recording, on_host, on_device, sizeof *on_host));
    for (int expected = 11; expected <= 13; expected++) {
        run_xpuctl("suspend");
        assert_ok(xpud_replay(queue, recording, NULL));
        run_xpuctl("resume");
        assert_ok(xpud_queue_wait(queue, XPUD_FOREVER));
        ck_assert_int_eq(*on_host, expected);
    }
    xpud_recording_close(recording);
    xpud_queue_close(queue);
    xpud_module_unload(module);
}
END_TEST

START_TEST(a_kernel_that_waits_for_a_later_job_is_not_stuck)
{
    pthread_t thread;
    const uint32_t one = 1;
    xpud_queue *other = session_open_queue(&client.session);
    uint32_t *source = session_alloc(&client.session, XPUD_MEMORY_HOST, sizeof one);
    *source = one;
    struct held_kernel hold = hold_start(&client.session, client.session.queue);
    ck_assert_int_eq(pthread_create(&thread, NULL, run_xpuctl, "suspend"), 0);
    wait_until(metric("xpud_suspended") == 1);
    ck_assert_double_eq(metric("xpud_memory_moved_bytes"), 0);
    assert_ok(xpud_copy(other, (void *)hold.flags, source, sizeof one, NULL));
    pthread_join(thread, NULL);
    assert_ok(xpud_event_wait(hold.event, XPUD_FOREVER));
    run_xpuctl("resume");
    patterned_check(&client);
    xpud_queue_close(other);
}
END_TEST

START_TEST(a_queues_time_limit_ends_the_wait_by_name)
{
    xpud_queue *queue =
        session_open_queue_with(&client.session, (xpud_queue_options){.job_timeout_ns = NS_PER_MS});
    run_xpuctl("suspend");
    assert_ok(xpud_fill(queue, client.blocks[0].words, "", 1, BLOCK_BYTES, NULL));
    assert_status(xpud_queue_wait(queue, XPUD_FOREVER), XPUD_ERROR_JOB_TIMEOUT,
                  "memory was on the host");
    xpud_queue_close(queue);
    run_xpuctl("resume");
    patterned_check(&client);
}
END_TEST

START_TEST(shutdown_fails_the_jobs_that_wait)
{
    start();
    run_xpuctl("suspend");
    patterned_submit(&client);
    server_stop();
    assert_status(xpud_queue_wait(client.session.queue, XPUD_FOREVER), XPUD_ERROR_SHUTTING_DOWN,
                  "is shutting down");
    patterned_close(&client);
}
END_TEST

static xpud_status try_host_memory(size_t size)
{
    const xpud_alloc_options own_slab = {sizeof own_slab, .publishable = true};
    void *block;
    xpud_status status =
        xpud_alloc_with(client.session.context, XPUD_MEMORY_HOST, size, &own_slab, &block);
    return status == XPUD_OK ? xpud_free(client.session.context, block) : status;
}

START_TEST(what_is_on_the_host_counts_against_host_memory)
{
    start_with("[daemon]\nhost_memory = 26M\nreserve = 0\n");
    run_xpuctl("suspend");
    assert_status(try_host_memory(2 * BLOCK_BYTES), XPUD_ERROR_OUT_OF_MEMORY, "host_memory");
    patterned_free(&client, 0);
    wait_until(try_host_memory(2 * BLOCK_BYTES) == XPUD_OK);
    run_xpuctl("resume");
    assert_ok(try_host_memory(4 * BLOCK_BYTES));

    assert_ok(patterned_add(&client, BLOCKS, BLOCK_BYTES));
    assert_refused("suspend", "needs 30.0 MiB of the host's RAM, and host_memory has");
    patterned_check(&client);
    stop();
}
END_TEST

START_TEST(a_device_that_cannot_move_memory_says_so)
{
    unsetenv(_i == 0 ? "XPUD_CPU_DISCRETE" : "XPUD_CPU_PLACES_MEMORY");
    start();
    assert_refused("suspend", _i == 0 ? "it is the host's memory already" : "same addresses");
    patterned_check(&client);
    stop();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("suspension");
    TCase *tcase = test_case(suite, "suspended");
    patterned_imitate_gpu();
    tcase_add_checked_fixture(tcase, start, stop);
    tcase_add_test(tcase, jobs_wait_while_the_memory_is_on_the_host);
    tcase_add_test(tcase, an_interrupted_suspend_says_that_it_goes_on);
    tcase_add_test(tcase, doctor_and_reload_name_a_suspension);
    tcase_add_test(tcase, an_allocation_waits_and_a_free_does_not);
    tcase_add_test(tcase, a_client_leaves_without_its_memory_coming_back);
    tcase_add_test(tcase, a_worker_that_is_killed_meanwhile_loses_nothing);
    tcase_add_test(tcase, a_named_buffer_comes_back_in_every_worker);
    tcase_add_test(tcase, variables_recordings_and_copies_find_their_memory_again);
    tcase_add_test(tcase, a_kernel_that_waits_for_a_later_job_is_not_stuck);
    tcase_add_test(tcase, a_queues_time_limit_ends_the_wait_by_name);

    tcase = test_case(suite, "limits");
    tcase_add_test(tcase, shutdown_fails_the_jobs_that_wait);
    tcase_add_test(tcase, what_is_on_the_host_counts_against_host_memory);
    if (test_device_is_cpu())
        tcase_add_loop_test(tcase, a_device_that_cannot_move_memory_says_so, 0, 2);
    return suite;
}
