/*
 * Opens a listening TCP socket from HOST:PORT. Names are never resolved, so nothing here can block.
 */
#pragma once

#include <netinet/in.h>

#include "proto/base/failure.h"

#define LISTENER_ADDRESS_BYTES 64

union endpoint {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/*
 * Returns a non-blocking, close-on-exec listening socket, or -1. `bound` gets its address in
 * numeric form, with the port that was picked.
 */
int listener_open(const char *address, char bound[LISTENER_ADDRESS_BYTES], struct failure *failure);

/*
 * Whether only this machine can reach the socket. On an error it returns true, so that scrapers are
 * identified and nothing becomes public.
 */
bool listener_is_on_loopback(int fd);
