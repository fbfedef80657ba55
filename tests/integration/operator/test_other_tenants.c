/* Who may see a tenant's limits, and who may kick it. */
#include "tests/harness/raw.h"
#include "tests/harness/server.h"
#include "tests/harness/xpuctl.h"

enum {
    ANN = 54321,
    BOB = 54322,
    EVE = 54323
};

static void start_server(void)
{
    server_start("[tenant render]\nusers = 54321, 54322\n[tenant absent]\nusers = 54329\n");
    server_open_to_others();
}

static void expect_refusal(uid_t uid, Xpud__Request *request, Xpud__Code code, const char *part)
{
    int socket = raw_connect_as(&server, uid);
    raw_expect_refusal(socket, request, -1, code, part);
    close(socket);
}

START_TEST(a_tenant_sees_only_its_own_limits)
{
    Xpud__ListLimits query = XPUD__LIST_LIMITS__INIT;
    Xpud__Request request = RAW_REQUEST(LIST_LIMITS, list_limits, &query);
    static const struct {
        uid_t uid;
        const char *names[5];
    } views[] = {
        {ANN, {"render"}}, {EVE, {"54323"}}, {0, {"", "render", "54323", "root", "absent"}}};
    for (size_t i = 0; i < LENGTH(views); i++) {
        Xpud__Reply *reply = raw_ask_and_close(raw_connect_as(&server, views[i].uid), &request);
        ck_assert_uint_eq(reply->limits->n_tenants, views[i].uid ? 1 : LENGTH(views[i].names));
        for (size_t j = 0; j < reply->limits->n_tenants; j++)
            ck_assert_str_eq(reply->limits->tenants[j]->tenant, views[i].names[j]);
        message_free(reply);
    }
    /* The refusal does not tell whether there is such a tenant. */
    for (int i = 0; i < 2; i++) {
        query.tenant = i ? "render" : "unknown";
        expect_refusal(EVE, &request, XPUD__CODE__DENIED, "only an administrator");
    }
}
END_TEST

static xpud_status ask_daemon(xpud_connection *connection)
{
    xpud_device_usage usage = {.struct_size = sizeof usage};
    return xpud_device_get_usage(connection, 0, &usage);
}

START_TEST(kicking_a_tenant_spares_the_others)
{
    xpud_connection *connections[3];
    for (uid_t i = 0; i < LENGTH(connections); i++)
        assert_ok(server_connect_as(ANN + i, &connections[i]));
    Xpud__Kick kick = XPUD__KICK__INIT;
    kick.tenant = "render";
    expect_refusal(EVE, &RAW_REQUEST(KICK, kick, &kick), XPUD__CODE__DENIED,
                   "only an administrator");
    kick.client = 1;
    expect_refusal(0, &RAW_REQUEST(KICK, kick, &kick), XPUD__CODE__INVALID_ARGUMENT, "not both");
    ck_assert_int_eq(XPUCTL(&server, "kick", "--tenant", "absent")->status, 0);
    assert_ok(ask_daemon(connections[0]));

    ck_assert_int_eq(XPUCTL(&server, "kick", "--tenant", "render")->status, 0);
    assert_status(ask_daemon(connections[0]), XPUD_ERROR_DISCONNECTED, "kicked by user 0");
    assert_status(ask_daemon(connections[1]), XPUD_ERROR_DISCONNECTED, "kicked by user 0");
    assert_ok(ask_daemon(connections[2]));
    for (size_t i = 0; i < LENGTH(connections); i++)
        xpud_disconnect(connections[i]);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("other_tenants");
    if (test_skip_without_other_users("other tenants"))
        return suite;
    TCase *tcase = test_case(suite, "other_tenants");
    tcase_add_checked_fixture(tcase, start_server, server_stop);
    tcase_add_test(tcase, a_tenant_sees_only_its_own_limits);
    tcase_add_test(tcase, kicking_a_tenant_spares_the_others);
    return suite;
}
