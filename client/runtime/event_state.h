/* Changing an event's state, and telling the callbacks and the queues that wait for it. */
#pragma once

#include <pthread.h>

#include "client/runtime/event.h"

/* Returns the event's lock: its queue's, or for a host event its context's. */
pthread_mutex_t *event_lock_of(const struct runtime_event *event);

/* Moves one of the event's callbacks to the list `due`. The event's lock is held. */
void event_make_callback_due(struct runtime_event *event, struct runtime_callback *callback,
                             struct list *due);

/*
 * Sets the state, wakes the queues that depend on the event, and moves the callbacks that waited
 * for that state to `due`. Those of an event that is going to fail stay until it ends. The event's
 * lock is held.
 */
void event_set_state(struct runtime_event *event, enum runtime_state state, struct list *due);

/* Calls and frees the callbacks in `due`. No lock is held. */
void event_run_callbacks(struct list *due);
