/* The process's connection to the daemon, which may be absent at any time. For any thread. */
#pragma once

#include "client/link/link.h"

/* Connects, unless the connection is up. */
void connection_renew(void);

/* Returns a number that differs for each connection, or 0 if there is none now. */
uint64_t connection_number(void);

/*
 * As link_call. The code is NO_DAEMON if there is no daemon, and DENIED if there is one that does
 * not let this process connect.
 */
bool connection_call(struct link_call *call, struct failure *failure);

/* Makes a request whose answer changes nothing. Returns whether it succeeded. */
bool connection_tell(const Xpud__Request *request);
