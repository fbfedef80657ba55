#include "daemon/telemetry/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/util.h"

#define BACKLOG 128

static bool parse_port(const char *text, in_port_t *port)
{
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 5 || text[digits])
        return false;
    unsigned long number = strtoul(text, NULL, 10);
    *port = htons((uint16_t)number);
    return number <= UINT16_MAX;
}

static bool parse_host(const char *text, size_t length, in_port_t port, union endpoint *endpoint)
{
    char host[LISTENER_ADDRESS_BYTES];
    if (length == 0 || length >= sizeof host)
        return false;
    memcpy(host, text, length);
    host[length] = '\0';

    if (host[0] == '[' && host[length - 1] == ']') {
        host[length - 1] = '\0';
        endpoint->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = port};
        return inet_pton(AF_INET6, host + 1, &endpoint->v6.sin6_addr) == 1;
    }
    const char *numbers = strcmp(host, "localhost") == 0 ? "127.0.0.1" : host;
    endpoint->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = port};
    return inet_pton(AF_INET, numbers, &endpoint->v4.sin_addr) == 1;
}

static bool parse_address(const char *address, union endpoint *endpoint, struct failure *failure)
{
    const char *colon = strrchr(address, ':');
    in_port_t port;
    if (!colon || !parse_port(colon + 1, &port))
        return fail(failure, INVALID_ARGUMENT,
                    "the address \"%.100s\" is not HOST:PORT with a port from 0 to 65535", address);
    if (!parse_host(address, (size_t)(colon - address), port, endpoint))
        return fail(failure, INVALID_ARGUMENT,
                    "the host in \"%.100s\" is not an IPv4 address, an IPv6 address in brackets, "
                    "or localhost",
                    address);
    return true;
}

static void format_address(const union endpoint *endpoint, char text[LISTENER_ADDRESS_BYTES])
{
    char host[INET6_ADDRSTRLEN];
    if (endpoint->any.sa_family == AF_INET6) {
        inet_ntop(AF_INET6, &endpoint->v6.sin6_addr, host, sizeof host);
        snprintf(text, LISTENER_ADDRESS_BYTES, "[%s]:%u", host, ntohs(endpoint->v6.sin6_port));
    } else {
        inet_ntop(AF_INET, &endpoint->v4.sin_addr, host, sizeof host);
        snprintf(text, LISTENER_ADDRESS_BYTES, "%s:%u", host, ntohs(endpoint->v4.sin_port));
    }
}

bool listener_is_on_loopback(int fd)
{
    union endpoint endpoint = {0};
    if (getsockname(fd, &endpoint.any, &(socklen_t){sizeof endpoint}) < 0)
        return true;
    if (endpoint.any.sa_family == AF_INET)
        return ntohl(endpoint.v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    const struct in6_addr *address = &endpoint.v6.sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(address) ||
           (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[12] == IN_LOOPBACKNET);
}

int listener_open(const char *address, char bound[LISTENER_ADDRESS_BYTES], struct failure *failure)
{
    union endpoint endpoint;
    if (!parse_address(address, &endpoint, failure))
        return -1;

    int on = 1;
    socklen_t size = sizeof endpoint;
    int fd = socket(endpoint.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        bind(fd, &endpoint.any, size) < 0 || listen(fd, BACKLOG) < 0 ||
        getsockname(fd, &endpoint.any, &size) < 0) {
        failure_set_errno(failure, "cannot listen on %s", address);
        if (errno == EADDRINUSE)
            failure->code = XPUD__CODE__EXISTS;
        else if (errno == EADDRNOTAVAIL)
            failure->code = XPUD__CODE__INVALID_ARGUMENT;
        close_fd(&fd);
        return -1;
    }
    format_address(&endpoint, bound);
    return fd;
}
