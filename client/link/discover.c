#include "client/link/discover.h"

#include <errno.h>
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "proto/transport/socket_path.h"
#include "proto/transport/wire.h"

#define START_THE_SERVICE "start the service with: systemctl start xpud"

/* Connects to one path. A failure's message is only "PATH (reason)", for the caller to extend. */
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

/* Tells the user how to get access to the socket. `cause` is the message from try_path. */
static void explain_denial(const char *path, const char *cause, struct failure *failure)
{
    struct stat info;
    struct group entry;
    struct group *group = NULL;
    char buffer[16384];
    if (stat(path, &info) < 0 || !(info.st_mode & S_IWGRP) || info.st_gid == 0)
        fail(failure, DENIED, "this user may not connect to %s; ask the daemon's owner for access",
             cause);
    else if (getgrgid_r(info.st_gid, &entry, buffer, sizeof buffer, &group) == 0 && group)
        fail(failure, DENIED,
             "this user may not connect to %s; join the group %s with 'sudo usermod -aG %s $USER', "
             "and log in again",
             cause, group->gr_name, group->gr_name);
    else
        fail(failure, DENIED,
             "this user may not connect to %s; it needs the group %u, which --group-add gives to a "
             "container",
             cause, info.st_gid);
}

static int try_named(const char *path, struct failure *failure)
{
    struct failure cause;
    int fd = try_path(path, &cause);
    if (fd >= 0)
        return fd;
    if (cause.code == XPUD__CODE__NO_DAEMON && strcmp(path, SYSTEM_SOCKET_PATH) == 0)
        fail(failure, NO_DAEMON, "no daemon answers at %s; " START_THE_SERVICE, cause.message);
    else if (cause.code == XPUD__CODE__NO_DAEMON)
        fail(failure, NO_DAEMON, "no daemon answers at %s; start one with: xpud --socket %s",
             cause.message, path);
    else if (cause.code == XPUD__CODE__DENIED)
        explain_denial(path, cause.message, failure);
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
        explain_denial(path, system.message, failure);
    else
        fail(failure, NO_DAEMON,
             "no daemon answers at %s%s%s; run xpud, set XPUD_SOCKET, or " START_THE_SERVICE,
             user.message, user.message[0] ? " or " : "", system.message);
    return -1;
}
