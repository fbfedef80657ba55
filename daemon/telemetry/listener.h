/* A listening TCP socket from HOST:PORT. Names are never looked up, so nothing here can wait. */
#pragma once

#include "proto/failure.h"

#define LISTENER_ADDRESS_BYTES 64

/*
 * Returns a non-blocking, close-on-exec descriptor, or -1. `bound` gets the address in numbers,
 * with the port that was picked.
 */
int listener_open(const char *address, char bound[LISTENER_ADDRESS_BYTES], struct failure *failure);
