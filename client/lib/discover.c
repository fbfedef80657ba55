#include "client/lib/discover.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/socket_path.h"
#include "proto/wire.h"

/* A failure's message is then only "PATH (reason)". */
static int try_path(const char *path, struct failure *failure)
{
    struct sockaddr_un address;
    if (!wire_address(path, &address, failure))
        return -1;
    int fd = wire_connect(&address, 0);
    if (fd < 0) {
        char buffer[128];
        failure_set(failure, errno == EACCES ? XPUD__CODE__DENIED : XPUD__CODE__NO_DAEMON,
                    "%s (%s)", path, strerror_r(errno, buffer, sizeof buffer));
    }
    return fd;
}

static int try_named(const char *path, struct failure *failure)
{
    struct failure cause;
    int fd = try_path(path, &cause);
    if (fd >= 0)
        return fd;
    if (cause.code == XPUD__CODE__NO_DAEMON)
        fail(failure, NO_DAEMON, "no daemon answers at %s; start one with: xpud --socket %s",
             cause.message, path);
    else if (cause.code == XPUD__CODE__DENIED)
        fail(failure, DENIED, "this user may not connect to %s; ask the daemon's owner for access",
             cause.message);
    else
        *failure = cause;
    return -1;
}

int discover_daemon(const char *wanted, char path[PATH_MAX], struct failure *failure)
{
    const char *variable = secure_getenv("XPUD_SOCKET");
    if (!wanted && variable && variable[0])
        wanted = variable;
    if (wanted) {
        snprintf(path, PATH_MAX, "%s", wanted);
        return try_named(wanted, failure);
    }

    struct failure user = {0};
    int fd = user_socket_path(path) ? try_path(path, &user) : -1;
    if (fd >= 0)
        return fd;
    snprintf(path, PATH_MAX, SYSTEM_SOCKET_PATH);
    struct failure system;
    if ((fd = try_path(path, &system)) >= 0)
        return fd;
    if (system.code == XPUD__CODE__DENIED)
        return try_named(path, failure);
    fail(failure, NO_DAEMON,
         "no daemon answers at %s%s%s; start one by running xpud, or set XPUD_SOCKET", user.message,
         user.message[0] ? " or " : "", system.message);
    return -1;
}
