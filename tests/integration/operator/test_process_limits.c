/* The limits that a process takes from its environment, and workers for single processes. */
#include "tests/harness/raw.h"
#include "tests/harness/server.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#define MIB (1ULL << 20)

static void open_with(struct session *session, const char *variable, const char *value)
{
    ck_assert_int_eq(setenv(variable, value, 1), 0);
    session_open(session, &server);
    unsetenv(variable);
}

static xpud_status try_alloc(const struct session *session, uint64_t size)
{
    return xpud_alloc(session->context, XPUD_MEMORY_DEVICE, size, &(void *){0});
}

static uint64_t device_size(const struct session *session)
{
    return xpud_context_device(session->context)->properties->global_mem_size;
}

static uint64_t free_bytes(const struct session *session)
{
    xpud_device_usage usage = {.struct_size = sizeof usage};
    assert_ok(xpud_device_get_usage(session->connection,
                                    xpud_context_device(session->context)->index, &usage));
    return usage.free_bytes;
}

START_TEST(a_budget_is_shared_by_its_clients_and_by_no_other)
{
    struct session sibling;
    struct session stranger;
    void *block;
    server_start("");
    open_with(&the, "XPUD_MEMORY", "65M@a1");
    open_with(&sibling, "XPUD_MEMORY", "65M@a1");
    open_with(&stranger, "XPUD_MEMORY", "65M@b2");
    ck_assert_uint_eq(device_size(&the), 64 * MIB);
    assert_ok(xpud_alloc(the.context, XPUD_MEMORY_HOST, 40 * MIB, &block));
    ck_assert_uint_eq(free_bytes(&sibling), 24 * MIB);
    assert_status(try_alloc(&sibling, 26 * MIB), XPUD_ERROR_LIMIT,
                  "this command holds 40.0 MiB on device 0, and its limit is 64.0 MiB");
    assert_ok(try_alloc(&stranger, 64 * MIB));

    /* What one has freed and still keeps in its pool serves the other. */
    assert_ok(xpud_free(the.context, block));
    ck_assert_uint_eq(free_bytes(&sibling), 64 * MIB);
    wait_until(try_alloc(&sibling, 64 * MIB) == XPUD_OK);

    /* Nor does a slab from the daemon's pool get past the limit. */
    session_close(&stranger);
    assert_status(try_alloc(&the, 64 * MIB), XPUD_ERROR_LIMIT, "this command holds 64.0 MiB");
    session_close(&sibling);
    assert_ok(try_alloc(&the, 64 * MIB));
    session_close(&the);
}
END_TEST

START_TEST(a_budget_lifts_neither_the_one_around_it_nor_the_tenants_limit)
{
    struct session inner;
    server_start("[limits]\nmemory = 100M\n");
    open_with(&the, "XPUD_MEMORY", "1G");
    ck_assert_uint_eq(device_size(&the), 100 * MIB);
    assert_status(try_alloc(&the, 102 * MIB), XPUD_ERROR_LIMIT, "memory = 100 MiB");
    session_close(&the);

    open_with(&the, "XPUD_MEMORY", "40M@1a");
    open_with(&inner, "XPUD_MEMORY", "40M@1a,80M@2b");
    ck_assert_uint_eq(device_size(&inner), 40 * MIB);
    assert_ok(try_alloc(&inner, 30 * MIB));
    assert_status(try_alloc(&the, 20 * MIB), XPUD_ERROR_LIMIT, "holds 30.0 MiB");
    session_close(&inner);
    session_close(&the);
}
END_TEST

START_TEST(a_named_buffer_counts_once_and_for_as_long_as_it_lasts)
{
    struct session reader;
    server_start("");
    open_with(&the, "XPUD_MEMORY", "32M");
    open_with(&reader, "XPUD_MEMORY", "32M");
    void *block = session_alloc_publishable(&the, XPUD_MEMORY_DEVICE, 20 * MIB);
    assert_ok(xpud_buffer_publish(the.context, block, "kept", XPUD_BUFFER_UNTIL_REMOVED));
    assert_ok(xpud_buffer_open(reader.context, "kept", &block, NULL));
    session_close(&the);
    ck_assert_uint_eq(free_bytes(&reader), 12 * MIB);
    session_close(&reader);
}
END_TEST

START_TEST(the_shorter_of_its_timeout_and_the_tenants_holds)
{
    server_start(_i ? "[limits]\njob_timeout = 30ms\n" : "");
    open_with(&the, "XPUD_JOB_TIMEOUT", _i ? "1h" : "30ms");
    xpud_queue *queue =
        session_open_queue_with(&the, (xpud_queue_options){.job_timeout_ns = 500 * NS_PER_S});
    uint32_t *never = session_alloc(&the, XPUD_MEMORY_SHARED, 8);
    session_launch(&the, queue, "hold", ARGS(xpud_arg_pointer(never)));
    assert_status(xpud_queue_wait(queue, XPUD_FOREVER), XPUD_ERROR_JOB_TIMEOUT, "30.0 ms");
    xpud_queue_close(queue);
    session_close(&the);
}
END_TEST

START_TEST(bad_values_are_refused_by_name)
{
    static const char *const cases[][3] = {
        {"XPUD_MEMORY", "lots", "XPUD_MEMORY: 'lots' is not a size"},
        {"XPUD_MEMORY", "512", "give a unit"},
        {"XPUD_MEMORY", "1G,", "'' is not a size"},
        {"XPUD_MEMORY", "1G@-1", "'-1' is not an id"},
        {"XPUD_MEMORY", "1G,1G,1G,1G,1G,1G,1G,1G,1G", "at most 8"},
        {"XPUD_JOB_TIMEOUT", "0", "XPUD_JOB_TIMEOUT: '0' is not a time"},
        {"XPUD_PRIORITY", "3", "XPUD_PRIORITY: '3' is not low, normal or high"},
        {"XPUD_OWN_WORKER", "maybe", "XPUD_OWN_WORKER: 'maybe' is not 1 or 0"},
    };
    server_start("");
    for (size_t i = 0; i < LENGTH(cases); i++) {
        xpud_connection *connection;
        setenv(cases[i][0], cases[i][1], 1);
        ck_assert_int_ne(xpud_connect(server.socket.text, &connection), XPUD_OK);
        assert_contains(xpud_last_error(), cases[i][2]);
        setenv(cases[i][0], "", 1);
    }

    uint64_t sizes[LIMIT_CLIENT_BUDGETS + 1] = {4 * MIB};
    Xpud__ProcessLimits limits = XPUD__PROCESS_LIMITS__INIT;
    limits.budget_bytes = limits.budget_ids = sizes;
    Xpud__Hello hello = XPUD__HELLO__INIT;
    hello.protocol_version = PROTOCOL_VERSION;
    hello.limits = &limits;
    Xpud__Request request = RAW_REQUEST(HELLO, hello, &hello);
    int socket = raw_open_socket(&server);
    limits.n_budget_ids = 2;
    raw_expect_refusal(socket, &request, -1, XPUD__CODE__INVALID_ARGUMENT, "a size and an id");
    limits.n_budget_bytes = 2;
    raw_expect_refusal(socket, &request, -1, XPUD__CODE__INVALID_ARGUMENT, "at least 2.00 MiB");
    limits.n_budget_bytes = limits.n_budget_ids = LENGTH(sizes);
    raw_expect_refusal(socket, &request, -1, XPUD__CODE__LIMIT, "at most 8");
    limits.priority = (Xpud__Priority)3;
    raw_expect_refusal(socket, &request, -1, XPUD__CODE__INVALID_ARGUMENT, "no priority 3");
    close(socket);
}
END_TEST

static void run_in_child(void (*steps)(void))
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        steps();
        _exit(0);
    }
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
}

static void fault_and_leave(void)
{
    struct session session;
    session_open(&session, &server);
    assert_status(xpud_event_wait(session_launch_faulty(&session, session.queue), XPUD_FOREVER),
                  XPUD_ERROR_DEVICE_FAULT, "");
}

static void start_with_own_workers(bool by_tenant, int workers)
{
    char text[100];
    snprintf(text, sizeof text, "[limits]\nown_worker = %s\nworkers = %d\n",
             by_tenant ? "yes" : "no", workers);
    server_start(text);
    setenv("XPUD_OWN_WORKER", by_tenant ? "0" : "1", 1);
}

/* The second child takes the place of the first, however soon it comes. */
START_TEST(another_process_cannot_fault_its_worker)
{
    start_with_own_workers(_i, 2);
    session_open(&the, &server);
    struct held_kernel hold = hold_start(&the, the.queue);
    run_in_child(fault_and_leave);
    run_in_child(fault_and_leave);
    hold_release(&hold);
    assert_ok(xpud_event_wait(hold.event, XPUD_FOREVER));
    session_close(&the);
}
END_TEST

static void expect_no_worker(void)
{
    xpud_context *context;
    setenv("XPUD_SOCKET", server.socket.text, 1);
    assert_status(xpud_open(test_device(), &context), XPUD_ERROR_LIMIT,
                  "this process needs a worker of its own, but tenant");
    assert_contains(xpud_last_error(), "its limit is workers = 1");
}

START_TEST(a_process_takes_one_worker_and_the_next_is_refused_at_the_limit)
{
    struct session second;
    start_with_own_workers(_i, 1);
    session_open(&the, &server);
    session_open(&second, &server);
    run_in_child(expect_no_worker);
    session_close(&second);
    session_close(&the);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("process_limits");
    TCase *tcase = test_case(suite, "process_limits");
    tcase_add_checked_fixture(tcase, NULL, server_stop);
    tcase_add_test(tcase, a_budget_is_shared_by_its_clients_and_by_no_other);
    tcase_add_test(tcase, a_budget_lifts_neither_the_one_around_it_nor_the_tenants_limit);
    tcase_add_test(tcase, a_named_buffer_counts_once_and_for_as_long_as_it_lasts);
    tcase_add_loop_test(tcase, the_shorter_of_its_timeout_and_the_tenants_holds, 0, 2);
    tcase_add_test(tcase, bad_values_are_refused_by_name);
    tcase_add_loop_test(tcase, another_process_cannot_fault_its_worker, 0, 2);
    tcase_add_loop_test(tcase, a_process_takes_one_worker_and_the_next_is_refused_at_the_limit, 0,
                        2);
    return suite;
}
