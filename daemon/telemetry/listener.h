/* A listening TCP socket from HOST:PORT. Names are never looked up, so nothing here can wait. */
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
 * Returns a non-blocking, close-on-exec descriptor, or -1. `bound` gets the address in numbers,
 * with the port that was picked.
 */
int listener_open(const char *address, char bound[LISTENER_ADDRESS_BYTES], struct failure *failure);

/* Whether only this machine can reach it. In doubt it is true, which publishes nothing. */
bool listener_is_on_loopback(int fd);
