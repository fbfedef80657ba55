#include "tests/harness/server.h"

#include <sys/stat.h>

struct daemon server;

struct path server_write_config(const char *text)
{
    return test_write_text("xpud.conf", text);
}

void server_start(const char *config_text)
{
    struct path config = server_write_config(config_text);
    daemon_init(&server, "server");
    daemon_start(&server, (const char *[]){"--config", config.text, NULL});
}

void server_stop(void)
{
    daemon_stop(&server);
}

void server_open_to_others(void)
{
    struct path folder = server.socket;
    for (char *slash; (slash = strrchr(folder.text, '/')) > folder.text + strlen("/tmp");) {
        *slash = '\0';
        ck_assert_int_eq(chmod(folder.text, 0711), 0);
    }
}

/* The kernel records the peer's user at connect time, so the uid can be restored right after. */
xpud_status server_connect_as(uid_t uid, xpud_connection **connection)
{
    ck_assert_int_eq(seteuid(uid), 0);
    xpud_status status = xpud_connect(server.socket.text, connection);
    ck_assert_int_eq(seteuid(0), 0);
    return status;
}

void server_open_session_as(uid_t uid, struct session *session)
{
    xpud_connection *connection;
    assert_ok(server_connect_as(uid, &connection));
    session_open_on(session, connection, NULL);
}
