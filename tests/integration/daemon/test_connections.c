/* Tenants that take all the connections and open files that they can leave room for the next. */
#include "tests/harness/raw.h"
#include "tests/harness/server.h"

#include <sys/resource.h>

#include "proto/limits.h"

#define FIRST_GREEDY_UID 54330
#define NEWCOMER_UID 54321
#define ENOUGH_FILES (3 * LIMIT_CLIENTS)

static const struct {
    rlim_t open_files; /* the daemon's limit */
    uid_t tenants;
    size_t least_taken;
    const char *last_refusal;
} crowds[] = {
    {ENOUGH_FILES, 2, LIMIT_CLIENTS * 3 / 4, "connections of its limit of 4096"},
    {ENOUGH_FILES, 12, LIMIT_CLIENTS * 3 / 4, "connections of its limit of 4096"},
    {1024, 2, 300, "limit of 1024 open files"},
    {1024, 8, 300, "limit of 1024 open files"},
};

static void start_server(rlim_t open_files)
{
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){open_files, open_files}), 0);
    server_start("");
    server_open_to_others();
}

static void assert_newcomer_and_administrator_are_served(void)
{
    xpud_connection *connection;
    assert_ok(server_connect_as(NEWCOMER_UID, &connection));
    session_open_on(&the, connection, NULL);
    session_assert_marked(&the, session_make_marked(&the, 1), 1);
    Xpud__Reply *reply = daemon_status(&server);
    ck_assert(reply->status->healthy);
    message_free(reply);
    assert_contains(daemon_http_get(&server, "/healthz"), " 200 ");
    session_close(&the);
}

START_TEST(tenants_that_connect_until_refused_shut_nobody_out)
{
    static xpud_connection *connections[LIMIT_CLIENTS];
    size_t count = 0;
    xpud_status status = XPUD_OK;
    start_server(crowds[_i].open_files);
    for (uid_t i = 0; i < crowds[_i].tenants; i++) {
        size_t before = count;
        while (!(status = server_connect_as(FIRST_GREEDY_UID + i, &connections[count])))
            ck_assert_uint_lt(++count, LIMIT_CLIENTS);
        ck_assert_uint_gt(count, before);
    }
    assert_status(status, XPUD_ERROR_LIMIT, crowds[_i].last_refusal);
    ck_assert_uint_ge(count, crowds[_i].least_taken);
    assert_newcomer_and_administrator_are_served();
    while (count > 0)
        xpud_disconnect(connections[--count]);
}
END_TEST

START_TEST(connections_that_never_say_hello_shut_nobody_out)
{
    static int sockets[LIMIT_CLIENTS];
    start_server(ENOUGH_FILES);
    for (size_t i = 0; i < LENGTH(sockets); i++) {
        ck_assert_int_eq(seteuid(FIRST_GREEDY_UID + i % 2), 0);
        sockets[i] = raw_open_socket(&server);
        ck_assert_int_eq(seteuid(0), 0);
    }
    assert_newcomer_and_administrator_are_served();
    for (size_t i = 0; i < LENGTH(sockets); i++)
        close(sockets[i]);
}
END_TEST

/* Leases slabs but maps none, so that this process has every address free for the next tenant's. */
static struct raw_client lease_until_refused(uid_t uid)
{
    ck_assert_int_eq(seteuid(uid), 0);
    struct raw_client client = raw_client_open(&server);
    ck_assert_int_eq(seteuid(0), 0);
    Xpud__LeaseSlab lease = XPUD__LEASE_SLAB__INIT;
    lease.context = client.context;
    lease.kind = XPUD__MEMORY_KIND__MEMORY_SHARED;
    lease.size = SLAB_UNIT_BYTES;
    for (bool refused = false; !refused;) {
        Xpud__Reply *reply =
            raw_call(client.socket, &RAW_REQUEST(LEASE_SLAB, lease_slab, &lease), -1, NULL);
        refused = reply->failure != NULL;
        if (refused)
            assert_contains(reply->failure->message, "1024 open files");
        message_free(reply);
    }
    return client;
}

START_TEST(tenants_that_lease_slabs_until_refused_shut_nobody_out)
{
    struct raw_client greedy[3];
    start_server(1024);
    for (uid_t i = 0; i < LENGTH(greedy); i++)
        greedy[i] = lease_until_refused(FIRST_GREEDY_UID + i);
    assert_newcomer_and_administrator_are_served();
    for (size_t i = 0; i < LENGTH(greedy); i++)
        close(greedy[i].socket);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("connections");
    struct rlimit limit;
    if (geteuid() != 0 || !test_sandbox_works() || getrlimit(RLIMIT_NOFILE, &limit) != 0 ||
        limit.rlim_max < ENOUGH_FILES) {
        test_skip("connections", "it takes root, a sandbox, and a limit of 12,288 open files");
        return suite;
    }
    TCase *tcase = test_case(suite, "connections");
    tcase_add_checked_fixture(tcase, NULL, server_stop);
    tcase_add_loop_test(tcase, tenants_that_connect_until_refused_shut_nobody_out, 0,
                        LENGTH(crowds));
    tcase_add_test(tcase, connections_that_never_say_hello_shut_nobody_out);
    tcase = test_case(suite, "slabs");
    tcase_add_checked_fixture(tcase, NULL, server_stop);
    tcase_add_test(tcase, tenants_that_lease_slabs_until_refused_shut_nobody_out);
    return suite;
}
