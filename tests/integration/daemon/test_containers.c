/* The socket for containers: nobody administers through it, or is one of the host's tenants. */
#include "tests/harness/raw.h"
#include "tests/harness/server.h"

#include <signal.h>

#define MIB (1ULL << 20)

enum {
    ANN = 54321,
    ADMIN = 54324
};

/* The same daemon as `server`, reached through its other socket. */
static struct daemon containers;

static void start_server(const char *config_text)
{
    struct path config = server_write_config(config_text);
    /* The daemon makes the folder. */
    struct path socket = test_scratch_path("server/containers");
    strncat(socket.text, "/xpud.sock", sizeof socket.text - strlen(socket.text) - 1);
    daemon_init(&server, "server");
    daemon_start(&server, (const char *[]){"--config", config.text, "--container-socket",
                                           socket.text, NULL});
    server_open_to_others();
    containers = server;
    containers.socket = socket;
}

static xpud_status connect_from_container(uid_t uid, xpud_connection **connection)
{
    ck_assert_int_eq(seteuid(uid), 0);
    xpud_status status = xpud_connect(containers.socket.text, connection);
    ck_assert_int_eq(seteuid(0), 0);
    return status;
}

static void open_on_host(uid_t uid, struct session *session)
{
    xpud_connection *connection;
    assert_ok(server_connect_as(uid, &connection));
    session_open_on(session, connection, NULL);
}

static void open_in_container(uid_t uid, struct session *session)
{
    xpud_connection *connection;
    assert_ok(connect_from_container(uid, &connection));
    session_open_on(session, connection, NULL);
}

static const struct {
    const char *config;
    const char *host_tenant;
    uid_t host_uid;
    uid_t container_uid;
} pairs[] = {
    {"", "54321", ANN, 0},
    {"", "root", 0, 0},
    {"", "54321", ANN, ANN},
    {"[access]\nadministrators = 54324\n", "54321", ANN, ADMIN},
    {"[access]\nadministrators = *\n", "54321", ANN, 0},
    {"[tenant render]\nusers = 0, 54321\n", "render", ANN, 0},
};

START_TEST(a_container_sees_and_touches_nothing_of_the_hosts)
{
    start_server(pairs[_i].config);
    open_on_host(pairs[_i].host_uid, &the);
    uint32_t *marked = session_make_marked(&the, 1);
    void *secret = session_alloc_publishable(&the, XPUD_MEMORY_SHARED, 8);
    assert_ok(xpud_buffer_publish(the.context, secret, "secret", XPUD_BUFFER_UNTIL_REMOVED));
    Xpud__Kick kick = XPUD__KICK__INIT;
    Xpud__Reply *reply = daemon_status(&server);
    ck_assert_str_eq(reply->status->clients[0]->tenant, pairs[_i].host_tenant);
    kick.client = reply->status->clients[0]->id;
    message_free(reply);
    reply = daemon_jobs(&server, 10);
    ck_assert_uint_gt(reply->jobs->n_jobs, 0);
    message_free(reply);

    Xpud__Empty empty = XPUD__EMPTY__INIT;
    Xpud__ListJobs query = XPUD__LIST_JOBS__INIT;
    int socket = raw_connect_as(&containers, pairs[_i].container_uid);
    reply = raw_call(socket, &RAW_REQUEST(GET_STATUS, get_status, &empty), -1, NULL);
    ck_assert_uint_eq(reply->status->n_clients, 0);
    ck_assert_uint_eq(reply->status->n_workers, 0);
    message_free(reply);
    reply = raw_call(socket, &RAW_REQUEST(LIST_JOBS, list_jobs, &query), -1, NULL);
    ck_assert_uint_eq(reply->jobs->n_jobs, 0);
    message_free(reply);
    reply = raw_call(socket, &RAW_REQUEST(LIST_BUFFERS, list_buffers, &empty), -1, NULL);
    ck_assert_uint_eq(reply->buffers->n_buffers, 0);
    message_free(reply);
    raw_expect_refusal(socket, &RAW_REQUEST(KICK, kick, &kick), -1, XPUD__CODE__NOT_FOUND,
                       "no client");
    Xpud__RemoveBuffer removal = XPUD__REMOVE_BUFFER__INIT;
    removal.name = "secret";
    removal.tenant = (char *)pairs[_i].host_tenant;
    raw_expect_refusal(socket, &RAW_REQUEST(REMOVE_BUFFER, remove_buffer, &removal), -1,
                       XPUD__CODE__DENIED, "administrator");
    close(socket);

    /* It is served all the same, by a worker of its own. */
    struct session guest;
    open_in_container(pairs[_i].container_uid, &guest);
    assert_status(xpud_buffer_open(guest.context, "secret", &(void *){0}, NULL),
                  XPUD_ERROR_NOT_FOUND, "secret");
    session_assert_marked(&guest, session_make_marked(&guest, 2), 2);
    reply = daemon_status(&server);
    ck_assert_uint_eq(reply->status->n_workers, 2);
    assert_contains(reply->status->workers[1]->tenant, "container:");
    message_free(reply);
    session_assert_marked(&the, marked, 1);
    session_close(&guest);
    session_close(&the);
}
END_TEST

START_TEST(the_access_section_binds_a_containers_root)
{
    xpud_connection *connection;
    start_server("");
    open_in_container(0, &the);
    server_write_config("[access]\nusers = 54321\n");
    kill(server.pid, SIGHUP);
    wait_until(strstr(daemon_log(&server), "reloaded"));
    assert_status(xpud_alloc(the.context, XPUD_MEMORY_DEVICE, 1, &(void *){0}), XPUD_ERROR_DENIED,
                  "may not use it");
    session_close(&the);
    assert_status(connect_from_container(0, &connection), XPUD_ERROR_DENIED,
                  "user 0 may not use it");
    assert_ok(connect_from_container(ANN, &connection));
    xpud_disconnect(connection);
}
END_TEST

START_TEST(without_a_sandbox_no_container_is_served)
{
    xpud_connection *connection;
    start_server("[daemon]\nsandbox = off\n");
    assert_status(connect_from_container(0, &connection), XPUD_ERROR_DENIED, "and no container");
}
END_TEST

START_TEST(a_user_gets_no_second_quota_through_a_container)
{
    struct session guest;
    xpud_connection *connection;
    void *block;
    start_server("[limits]\nmemory = 100M\nclients = 2\n");
    open_on_host(ANN, &the);
    open_in_container(ANN, &guest);
    assert_status(connect_from_container(ANN, &connection), XPUD_ERROR_LIMIT, "clients = 2");
    assert_ok(xpud_alloc(the.context, XPUD_MEMORY_DEVICE, 60 * MIB, &block));
    assert_status(xpud_alloc(guest.context, XPUD_MEMORY_DEVICE, 60 * MIB, &(void *){0}),
                  XPUD_ERROR_LIMIT, "memory = 100 MiB");

    /* Memory that one tenant has freed is available to the other. */
    assert_ok(xpud_free(the.context, block));
    session_alloc(&guest, XPUD_MEMORY_DEVICE, 60 * MIB);
    session_close(&guest);
    session_close(&the);
}
END_TEST

/* Each tenant's first slab has the same address. */
START_TEST(a_process_that_is_a_client_of_two_tenants_keeps_their_memory_apart)
{
    struct session guest;
    start_server("");
    open_on_host(ANN, &the);
    open_in_container(ANN, &guest);
    uint32_t *of_host = session_alloc(&the, XPUD_MEMORY_SHARED, 4);
    uint32_t *of_guest = session_alloc(&guest, XPUD_MEMORY_SHARED, 4);
    *of_host = 1;
    assert_ok(xpud_fill(guest.queue, of_guest, &(uint32_t){2}, 4, 4, NULL));
    assert_ok(xpud_queue_wait(guest.queue, XPUD_FOREVER));
    ck_assert_uint_eq(*of_guest, 2);
    ck_assert_uint_eq(*of_host, 1);
    session_close(&guest);
    session_close(&the);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("containers");
    if (test_skip_without_other_users("containers"))
        return suite;
    TCase *tcase = test_case(suite, "containers");
    tcase_add_checked_fixture(tcase, NULL, server_stop);
    tcase_add_loop_test(tcase, a_container_sees_and_touches_nothing_of_the_hosts, 0, LENGTH(pairs));
    tcase_add_test(tcase, the_access_section_binds_a_containers_root);
    tcase_add_test(tcase, without_a_sandbox_no_container_is_served);
    tcase_add_test(tcase, a_user_gets_no_second_quota_through_a_container);
    tcase_add_test(tcase, a_process_that_is_a_client_of_two_tenants_keeps_their_memory_apart);
    return suite;
}
