/* Tenants, access and quotas, with real other users. The ids are ones that no account has. */
#include "tests/harness/raw.h"
#include "tests/harness/server.h"

#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define MIB (1ULL << 20)

enum {
    ANN = 54321,
    BOB = 54322,
    EVE = 54323,
    ADMIN = 54324,
    OUTSIDE_USER = 54325,
    CREW = 54400
};

static const char sections[] = "[access]\n"
                               "users = 54323, @54400\n"
                               "administrators = 54324\n"
                               "[tenant render]\n"
                               "users = 54321, 54322\n";

/* `more` goes on in the section of the tenant render. The text lasts until the next call. */
static const char *config_with(const char *more)
{
    static char text[1024];
    snprintf(text, sizeof text, "%s%s", sections, more);
    return text;
}

static void write_config(const char *more)
{
    server_write_config(config_with(more));
}

static void start_server(const char *more)
{
    server_start(config_with(more));
    server_open_to_others();
}

START_TEST(a_refused_user_is_told_why_and_the_next_is_served)
{
    xpud_connection *connection;
    start_server("");
    assert_status(server_connect_as(OUTSIDE_USER, &connection), XPUD_ERROR_DENIED,
                  "user 54325 may not use it");
    ck_assert_int_eq(setgroups(1, &(gid_t){CREW}), 0);
    assert_ok(server_connect_as(OUTSIDE_USER, &connection));
    xpud_disconnect(connection);
    server_open_session_as(EVE, &the);
    session_assert_marked(&the, session_make_marked(&the, 1), 1);
    session_close(&the);
}
END_TEST

START_TEST(without_a_sandbox_only_its_own_user_is_served)
{
    xpud_connection *connection;
    start_server("[daemon]\nsandbox = off\n");
    assert_contains(daemon_log(&server), "serving only this user");
    assert_status(server_connect_as(ANN, &connection), XPUD_ERROR_DENIED,
                  "serves only its own user");
    assert_ok(server_connect_as(0, &connection));
    xpud_disconnect(connection);
}
END_TEST

START_TEST(a_tenant_sees_and_kicks_only_its_own)
{
    struct session eve;
    start_server("");
    server_open_session_as(ANN, &the);
    server_open_session_as(EVE, &eve);
    uint32_t *buffer = session_make_marked(&the, 1);
    Xpud__Empty empty = XPUD__EMPTY__INIT;
    Xpud__ListJobs query = XPUD__LIST_JOBS__INIT;
    Xpud__Kick kick = XPUD__KICK__INIT;
    static const struct {
        uid_t uid;
        size_t clients;
        size_t jobs;
    } views[] = {{EVE, 1, 0}, {BOB, 1, 1}, {ADMIN, 2, 1}};
    for (size_t i = 0; i < LENGTH(views); i++) {
        Xpud__Reply *status = raw_ask_and_close(raw_connect_as(&server, views[i].uid),
                                                &RAW_REQUEST(GET_STATUS, get_status, &empty));
        Xpud__Reply *jobs = raw_ask_and_close(raw_connect_as(&server, views[i].uid),
                                              &RAW_REQUEST(LIST_JOBS, list_jobs, &query));
        ck_assert_uint_eq(status->status->n_clients, views[i].clients);
        ck_assert_uint_eq(status->status->n_workers, views[i].clients);
        ck_assert_uint_eq(jobs->jobs->n_jobs, views[i].jobs);
        ck_assert_str_eq(status->status->clients[0]->tenant,
                         views[i].uid == EVE ? "54323" : "render");
        kick.client = status->status->clients[0]->id;
        message_free(status);
        message_free(jobs);
    }

    int socket = raw_connect_as(&server, EVE);
    raw_expect_refusal(socket, &RAW_REQUEST(KICK, kick, &kick), -1, XPUD__CODE__NOT_FOUND,
                       "no client");
    close(socket);
    session_assert_marked(&the, buffer, 1);
    socket = raw_connect_as(&server, _i ? ADMIN : BOB);
    raw_expect_success(socket, &RAW_REQUEST(KICK, kick, &kick));
    close(socket);
    assert_status(xpud_alloc(the.context, XPUD_MEMORY_SHARED, 1, &(void *){0}),
                  XPUD_ERROR_DISCONNECTED, "kicked");
    session_close(&the);
    session_close(&eve);
}
END_TEST

START_TEST(another_tenants_names_and_addresses_mean_nothing)
{
    struct session bob;
    struct session eve;
    start_server("");
    server_open_session_as(ANN, &the);
    server_open_session_as(BOB, &bob);
    /* Each tenant's addresses start at one place, so this puts the secret beyond all of Eve's. */
    session_alloc(&the, XPUD_MEMORY_DEVICE, 3000 * MIB);
    void *secret = session_alloc_publishable(&the, XPUD_MEMORY_DEVICE, MARKED_BYTES);
    assert_ok(xpud_fill(the.queue, secret, &(uint32_t){7}, 4, MARKED_BYTES, NULL));
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    assert_ok(xpud_buffer_publish(the.context, secret, "secret", XPUD_BUFFER_UNTIL_REMOVED));

    /* A pointer inside a buffer passes every check, but leads nowhere in Eve's worker. */
    server_open_session_as(EVE, &eve);
    uint64_t *node = session_alloc(&eve, XPUD_MEMORY_SHARED, 32);
    node[0] = (uintptr_t)secret;
    node[1] = node[2] = 0;
    assert_status(xpud_buffer_open(eve.context, "secret", &(void *){0}, NULL), XPUD_ERROR_NOT_FOUND,
                  "secret");
    assert_status(
        xpud_event_wait(session_launch(&eve, eve.queue, "sum_list",
                                       ARGS(xpud_arg_pointer(node + 2), xpud_arg_pointer(node))),
                        XPUD_FOREVER),
        XPUD_ERROR_DEVICE_FAULT, "was lost");

    Xpud__RemoveBuffer removal = XPUD__REMOVE_BUFFER__INIT;
    removal.name = "secret";
    removal.tenant = "render";
    int socket = raw_connect_as(&server, EVE);
    raw_expect_refusal(socket, &RAW_REQUEST(REMOVE_BUFFER, remove_buffer, &removal), -1,
                       XPUD__CODE__DENIED, "administrator");
    close(socket);
    assert_ok(xpud_buffer_open(bob.context, "secret", &secret, NULL));
    session_assert_marked(&bob, secret, 7);
    socket = raw_connect_as(&server, ADMIN);
    raw_expect_success(socket, &RAW_REQUEST(REMOVE_BUFFER, remove_buffer, &removal));
    close(socket);
    session_close(&eve);
    session_close(&bob);
    session_close(&the);
}
END_TEST

START_TEST(another_tenant_never_notices_a_fault)
{
    struct session eve;
    start_server("");
    server_open_session_as(ANN, &the);
    server_open_session_as(EVE, &eve);
    uint32_t *buffer = session_make_marked(&the, 3);
    struct held_kernel hold = hold_start(&the, the.queue);
    session_assert_faults(&eve);
    hold_release(&hold);
    assert_ok(xpud_event_wait(hold.event, XPUD_FOREVER));
    session_assert_marked(&the, buffer, 3);
    ck_assert_double_eq(daemon_metric(&server, "xpud_worker_restarts_total", "\"render\""), 0);
    ck_assert_double_eq(daemon_metric(&server, "xpud_worker_restarts_total", "\"54323\""), 1);
    assert_contains(daemon_http_get(&server, "/healthz"), "recent fault: tenant 54323");
    session_close(&eve);
    session_close(&the);
}
END_TEST

/* Exits with 0 if it got the memory, and 1 if the quota refused it. It keeps it until told. */
static void race_for_memory(uid_t uid, const int start[2], const int done[2], const int finish[2])
{
    char byte;
    close(start[1]);
    close(finish[1]);
    server_open_session_as(uid, &the);
    bool told = write(done[1], "", 1) == 1 && read(start[0], &byte, 1) == 0;
    xpud_status status = xpud_alloc(the.context, XPUD_MEMORY_DEVICE, 600 * MIB, &(void *){0});
    if (status != XPUD_OK)
        assert_status(status, XPUD_ERROR_LIMIT,
                      "holds 600 MiB on device 0, and its limit is memory = 1.00 GiB");
    told = told && write(done[1], "", 1) == 1 && read(finish[0], &byte, 1) == 0;
    _exit(told ? status != XPUD_OK : 10);
}

START_TEST(of_two_processes_that_race_for_a_quota_exactly_one_wins)
{
    int start[2];
    int done[2];
    int finish[2];
    char byte;
    start_server("memory = 1G\n");
    ck_assert(pipe(start) == 0 && pipe(done) == 0 && pipe(finish) == 0);
    int children[2];
    for (int i = 0; i < 2; i++) {
        if ((children[i] = fork()) == 0)
            race_for_memory(i ? ANN : BOB, start, done, finish);
    }
    close(done[1]);
    ck_assert(read(done[0], &byte, 1) == 1 && read(done[0], &byte, 1) == 1);
    close(start[1]);
    ck_assert(read(done[0], &byte, 1) == 1 && read(done[0], &byte, 1) == 1);
    close(finish[1]);
    int refused = 0;
    for (int i = 0; i < 2; i++) {
        int status;
        ck_assert(waitpid(children[i], &status, 0) == children[i] && WIFEXITED(status));
        refused += WEXITSTATUS(status);
    }
    ck_assert_int_eq(refused, 1);
    close(start[0]);
    close(done[0]);
    close(finish[0]);

    /* The winner's memory returns with its death, and all three kinds count together. */
    server_open_session_as(ANN, &the);
    session_alloc(&the, XPUD_MEMORY_DEVICE, 1000 * MIB);
    assert_status(xpud_alloc(the.context, XPUD_MEMORY_HOST, 26 * MIB, &(void *){0}),
                  XPUD_ERROR_LIMIT, "memory =");
    session_alloc(&the, XPUD_MEMORY_SHARED, 24 * MIB);
    session_close(&the);
}
END_TEST

START_TEST(counts_are_limited_across_a_tenants_clients)
{
    struct session bob;
    xpud_connection *connection;
    xpud_context *context;
    xpud_queue *queue;
    xpud_module *module;
    struct path arrays = test_build_path("tests/kernels/arrays.xpb");
    const xpud_context_options own = {sizeof own, .own_worker = 1};
    start_server("clients = 2\nqueues = 2\nmodules = 2\nworkers = 1\n");
    server_open_session_as(ANN, &the);
    server_open_session_as(BOB, &bob);
    assert_status(server_connect_as(ANN, &connection), XPUD_ERROR_LIMIT,
                  "has 2 clients, and its limit is clients = 2");
    assert_status(xpud_queue_open(the.context, NULL, &queue), XPUD_ERROR_LIMIT, "queues = 2");
    assert_status(xpud_module_load_file(the.context, arrays.text, NULL, &module), XPUD_ERROR_LIMIT,
                  "modules = 2");
    assert_status(
        xpud_context_open(the.connection, xpud_context_device(the.context)->index, &own, &context),
        XPUD_ERROR_LIMIT, "workers = 1");

    /* A fault at the limit must not keep a queue from being cleared. */
    session_assert_faults(&bob);
    session_assert_marked(&the, session_make_marked(&the, 1), 1);
    session_close(&bob);
    for (int i = 0; i < 20; i++)
        xpud_queue_close(session_open_queue(&the));
    wait_until(daemon_metric(&server, "xpud_clients", "") == 1);
    server_open_session_as(BOB, &bob);
    session_close(&bob);

    /* A worker that is only kept warm gives way. */
    uint32_t device = xpud_context_device(the.context)->index;
    connection = xpud_connection_retain(the.connection);
    session_close(&the);
    wait_until(xpud_context_open(connection, device, &own, &context) == XPUD_OK);
    xpud_context_close(context);
    xpud_disconnect(connection);
}
END_TEST

START_TEST(a_client_cannot_raise_its_job_timeout)
{
    const xpud_queue_options options = {sizeof options, .job_timeout_ns = _i ? XPUD_FOREVER : 0};
    xpud_queue *queue;
    start_server("job_timeout = 300ms\n");
    server_open_session_as(ANN, &the);
    assert_ok(xpud_queue_open(the.context, &options, &queue));
    uint32_t *never = session_alloc(&the, XPUD_MEMORY_SHARED, 8);
    session_launch(&the, queue, "hold", ARGS(xpud_arg_pointer(never)));
    assert_status(xpud_queue_wait(queue, XPUD_FOREVER), XPUD_ERROR_JOB_TIMEOUT, "300 ms");
    xpud_queue_close(queue);
    session_close(&the);
}
END_TEST

START_TEST(a_tenant_can_be_kept_off_a_device)
{
    xpud_connection *connection;
    xpud_context *context;
    const xpud_device_info *info;
    start_server(test_device_is_cpu() ? "devices = gpu\n" : "devices = cpu\n");
    assert_ok(server_connect_as(ANN, &connection));
    assert_ok(xpud_device_get_info(connection, 0, &info));
    ck_assert(!info->properties->is_available);
    assert_status(xpud_context_open(connection, 0, NULL, &context), XPUD_ERROR_DENIED,
                  "may not use device 0");
    xpud_disconnect(connection);
}
END_TEST

START_TEST(sighup_applies_a_good_file_and_ignores_a_bad_one)
{
    struct session eve;
    start_server("memory = 10M\n");
    server_open_session_as(ANN, &the);
    server_open_session_as(EVE, &eve);
    write_config("memory = lots\n");
    kill(server.pid, SIGHUP);
    wait_until(strstr(daemon_log(&server), "keeping the old configuration"));
    assert_contains(daemon_log(&server), "xpud.conf:6: ");
    assert_status(xpud_alloc(the.context, XPUD_MEMORY_DEVICE, 20 * MIB, &(void *){0}),
                  XPUD_ERROR_LIMIT, "10.0 MiB");

    const char without_eve[] =
        "[access]\nusers = 54321\n[tenant render]\nusers = 54321\nmemory = 1 GiB\n";
    server_write_config(without_eve);
    kill(server.pid, SIGHUP);
    wait_until(strstr(daemon_log(&server), "reloaded"));
    session_alloc(&the, XPUD_MEMORY_DEVICE, 20 * MIB);
    assert_status(xpud_alloc(eve.context, XPUD_MEMORY_DEVICE, 1, &(void *){0}), XPUD_ERROR_DENIED,
                  "may not use it");
    session_close(&eve);
    session_close(&the);
}
END_TEST

START_TEST(a_reload_lifts_no_limit_by_accident_and_can_take_a_device_away)
{
    struct session eve;
    start_server("memory = 10M\n");
    server_open_session_as(ANN, &the);
    server_open_session_as(EVE, &eve);
    const char renamed[] = "[limits]\ndevices = 200\n[tenant other]\nusers = 54321\n";
    server_write_config(renamed);
    kill(server.pid, SIGHUP);
    wait_until(strstr(daemon_log(&server), "reloaded"));
    assert_status(xpud_alloc(the.context, XPUD_MEMORY_DEVICE, 20 * MIB, &(void *){0}),
                  XPUD_ERROR_LIMIT, "10.0 MiB");
    assert_status(xpud_alloc(eve.context, XPUD_MEMORY_DEVICE, 1, &(void *){0}), XPUD_ERROR_DENIED,
                  "may not use device");
    session_close(&eve);
    session_close(&the);
}
END_TEST

START_TEST(a_lowered_limit_holds_for_memory_that_was_pooled)
{
    void *block;
    start_server("memory = 100M\n");
    server_open_session_as(ANN, &the);
    assert_ok(xpud_alloc(the.context, XPUD_MEMORY_DEVICE, 20 * MIB, &block));
    assert_ok(xpud_free(the.context, block));
    assert_ok(xpud_pool_trim(the.context));
    write_config("memory = 10M\n");
    kill(server.pid, SIGHUP);
    wait_until(strstr(daemon_log(&server), "reloaded"));
    assert_status(xpud_alloc(the.context, XPUD_MEMORY_DEVICE, 20 * MIB, &block), XPUD_ERROR_LIMIT,
                  "10.0 MiB");
    assert_ok(xpud_alloc(the.context, XPUD_MEMORY_DEVICE, MIB, &block));
    session_close(&the);
}
END_TEST

START_TEST(one_tenant_cannot_use_up_the_daemons_descriptors)
{
    const xpud_alloc_options own_slab = {sizeof own_slab, .publishable = true};
    struct session eve;
    void *slab;
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1024, 1024}), 0);
    start_server("");
    server_open_session_as(EVE, &eve);
    assert_ok(xpud_alloc_with(eve.context, XPUD_MEMORY_SHARED, 1, &own_slab, &slab));
    assert_ok(xpud_buffer_publish(eve.context, slab, "bait", XPUD_BUFFER_WITH_MAKER));

    /* Every reply carries a descriptor, and none is read. */
    Xpud__OpenContext open = XPUD__OPEN_CONTEXT__INIT;
    Xpud__OpenBuffer bait = XPUD__OPEN_BUFFER__INIT;
    int socket = raw_connect_as(&server, EVE);
    Xpud__Reply *reply =
        raw_call(socket, &RAW_REQUEST(OPEN_CONTEXT, open_context, &open), -1, NULL);
    bait.context = reply->context->context;
    bait.name = "bait";
    message_free(reply);
    Xpud__Request request = RAW_REQUEST(OPEN_BUFFER, open_buffer, &bait);
    struct failure failure;
    for (request.id = 1;
         request.id < 900 && wire_send(socket, &request.base, NULL, 0, &failure) == WIRE_OK;
         request.id++)
        ;
    wait_until(strstr(daemon_log(&server), "and 16 descriptors"));
    close(socket);

    xpud_status status;
    while (!(status = xpud_alloc_with(eve.context, XPUD_MEMORY_SHARED, 1, &own_slab, &slab)))
        ;
    assert_status(status, XPUD_ERROR_LIMIT, "tenant 54323 has 256 clients, slabs and modules");
    server_open_session_as(ANN, &the);
    session_assert_marked(&the, session_make_marked(&the, 2), 2);
    session_close(&the);
    session_close(&eve);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("tenants");
    if (test_skip_without_other_users("tenants"))
        return suite;
    TCase *tcase = test_case(suite, "tenants");
    tcase_add_checked_fixture(tcase, NULL, server_stop);
    tcase_add_test(tcase, a_refused_user_is_told_why_and_the_next_is_served);
    tcase_add_test(tcase, without_a_sandbox_only_its_own_user_is_served);
    tcase_add_loop_test(tcase, a_tenant_sees_and_kicks_only_its_own, 0, 2);
    tcase_add_test(tcase, another_tenants_names_and_addresses_mean_nothing);
    tcase_add_test(tcase, another_tenant_never_notices_a_fault);
    tcase_add_test(tcase, of_two_processes_that_race_for_a_quota_exactly_one_wins);
    tcase_add_test(tcase, counts_are_limited_across_a_tenants_clients);
    tcase_add_loop_test(tcase, a_client_cannot_raise_its_job_timeout, 0, 2);
    tcase_add_test(tcase, a_tenant_can_be_kept_off_a_device);
    tcase_add_test(tcase, sighup_applies_a_good_file_and_ignores_a_bad_one);
    tcase_add_test(tcase, a_reload_lifts_no_limit_by_accident_and_can_take_a_device_away);
    tcase_add_test(tcase, a_lowered_limit_holds_for_memory_that_was_pooled);
    tcase_add_test(tcase, one_tenant_cannot_use_up_the_daemons_descriptors);
    return suite;
}
