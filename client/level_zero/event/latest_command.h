/* A reference to the runtime event of a command, which one thread replaces while others read it. */
#pragma once

#include <pthread.h>

#include "client/runtime/runtime.h"

struct latest_command {
    pthread_mutex_t lock;
    struct runtime_event *event;
};

#define LATEST_COMMAND_NONE ((struct latest_command){.lock = PTHREAD_MUTEX_INITIALIZER})

/* Returns a new reference, or NULL. */
static inline struct runtime_event *latest_command_get(struct latest_command *latest)
{
    pthread_mutex_lock(&latest->lock);
    struct runtime_event *event = runtime_event_ref(latest->event);
    pthread_mutex_unlock(&latest->lock);
    return event;
}

/* Takes a reference of its own to `event`, which may be NULL. */
static inline void latest_command_set(struct latest_command *latest, struct runtime_event *event)
{
    pthread_mutex_lock(&latest->lock);
    struct runtime_event *replaced = latest->event;
    latest->event = runtime_event_ref(event);
    pthread_mutex_unlock(&latest->lock);
    runtime_event_unref(replaced);
}
