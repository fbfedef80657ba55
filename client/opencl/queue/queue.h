/* A command queue: an xpud queue, and the commands that have not ended. See schedule.h. */
#pragma once

#include <pthread.h>

#include "client/opencl/platform/object.h"
#include "proto/base/list.h"

struct _cl_command_queue {
    struct object object;
    cl_context context;
    cl_device_id device;
    cl_uint device_index; /* in the context */
    xpud_queue *backing;
    _Atomic cl_command_queue_properties properties;
    cl_queue_properties property_list[3]; /* as the program gave it */
    size_t property_list_length;

    pthread_mutex_t retire_lock; /* taken before the schedule's */
    uint64_t last_ended_ns;      /* under that */

    /* Under the schedule's lock. Both lists of events hold references. */
    struct list node;
    struct list held;
    size_t held_count;
    struct list in_flight;
    struct list due_callbacks;
    bool submitting;         /* some thread is at work on the first held command */
    xpud_event last_job;     /* zeros once it is retired */
    uint64_t watched_ticket; /* the queue's thread retires commands up to this one */
    unsigned enqueued;
    bool inherited; /* from the parent process, so its commands can only fail */
    bool has_thread;
    bool closing;
    pthread_t thread;
    pthread_cond_t wake;
};

/* Its last command that has not been retired, or NULL. The schedule's lock is held. */
cl_event queue_last_pending(cl_command_queue queue);
