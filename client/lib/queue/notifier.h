/*
 * A queue's descriptor for the program's event loop. It is an epoll descriptor round the lane's
 * socket, so it stays the same when the lane is replaced. Under the queue's lock.
 */
#pragma once

#include "client/lib/queue/ring_connection.h"

struct notifier {
    int epoll; /* -1 until the program asks for it */
    int nudge; /* an eventfd, for news that the socket does not carry */
};

void notifier_init(struct notifier *notifier);
void notifier_fini(struct notifier *notifier);
void notifier_nudge(const struct notifier *notifier);
void notifier_switch(struct notifier *notifier, const struct lane *old, const struct lane *fresh);
