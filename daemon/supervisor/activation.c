#include "daemon/supervisor/activation.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

/* The FileDescriptorName= of xpud-containers.socket. */
#define CONTAINER_SOCKET_NAME "containers"

/* `path` and `passed` are the options of the socket that `flag` sets. */
static bool take_socket(int fd, const char *flag, char path[PATH_MAX], int *passed,
                        struct failure *failure)
{
    if (*passed >= 0)
        return fail(failure, INVALID_ARGUMENT,
                    "too many sockets were passed: it takes one, and one more with "
                    "FileDescriptorName=" CONTAINER_SOCKET_NAME);
    struct sockaddr_un address = {0};
    if (sd_is_socket_unix(fd, SOCK_SEQPACKET, true, NULL, 0) <= 0 ||
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address - 1}) < 0 ||
        !address.sun_path[0])
        return fail(failure, INVALID_ARGUMENT,
                    "the socket that was passed is of the wrong kind: its unit needs "
                    "ListenSequentialPacket= with a path, and Accept=no");
    if (path[0] && strcmp(path, address.sun_path) != 0)
        return fail(failure, INVALID_ARGUMENT, "%s is %s, but the socket %s was passed", flag, path,
                    address.sun_path);
    if (fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
        return fail_errno(failure, "cannot use the socket %s", address.sun_path);
    snprintf(path, PATH_MAX, "%s", address.sun_path);
    *passed = fd;
    return true;
}

bool activation_take_sockets(struct options *options, struct failure *failure)
{
    char **names = NULL;
    int count = sd_listen_fds_with_names(true, &names);
    if (count == 0)
        return true;
    if (count < 0)
        return fail(failure, SYSTEM, "cannot take the socket that was passed: %s",
                    strerror(-count));

    /* The manager decides which sockets there are, and where. */
    if (options->socket_is_default)
        options->socket_path[0] = '\0';
    if (options->container_socket_is_default)
        options->container_socket_path[0] = '\0';
    bool ok = true;
    for (int i = 0; i < count; i++) {
        int fd = SD_LISTEN_FDS_START + i;
        if (ok && strcmp(names[i], CONTAINER_SOCKET_NAME) == 0)
            ok = take_socket(fd, "--container-socket", options->container_socket_path,
                             &options->passed_container_socket, failure);
        else if (ok)
            ok =
                take_socket(fd, "--socket", options->socket_path, &options->passed_socket, failure);
        free(names[i]);
    }
    free(names);
    return ok && (options->socket_path[0] ||
                  fail(failure, INVALID_ARGUMENT,
                       "only the socket for containers was passed; start xpud.socket too"));
}
