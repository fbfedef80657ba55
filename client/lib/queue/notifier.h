/*
 * The descriptor that a program's event loop polls to learn that jobs have ended. It is an epoll
 * descriptor that watches the ring connection's socket, so it stays the same when the queue
 * reconnects. The queue's lock is held in all of these functions.
 */
#pragma once

#include "client/lib/queue/ring_connection.h"

struct queue_notifier {
    int epoll;   /* -1 until the program asks for the descriptor */
    int eventfd; /* makes `epoll` readable for changes that the worker does not report */
};

void notifier_init(struct queue_notifier *notifier);
void notifier_fini(struct queue_notifier *notifier);

/* Creates the descriptors. */
bool notifier_open(struct queue_notifier *notifier, const struct ring_connection *ring,
                   struct failure *failure);

/* Makes the descriptor readable. Does nothing if the program has never asked for it. */
void notifier_signal(const struct queue_notifier *notifier);

/* Makes the descriptor unreadable until the next job ends. Returns whether `ring` has ended. */
bool notifier_rearm(const struct queue_notifier *notifier, const struct ring_connection *ring);

/* Watches the queue's new ring connection in place of the old one. */
void notifier_switch(struct queue_notifier *notifier, const struct ring_connection *old,
                     const struct ring_connection *fresh);
