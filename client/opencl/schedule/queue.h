/*
 * The state of a command queue: an xpud queue, and the events of its commands that are not retired
 * yet. schedule.h tells how commands move through it. The schedule's lock is held in all of these
 * functions.
 */
#pragma once

#include <pthread.h>

#include "client/opencl/schedule/event.h"

struct _cl_command_queue {
    struct object object;
    cl_context context;
    cl_device_id device;
    cl_uint device_index; /* in the context */
    xpud_queue *backing;
    _Atomic cl_command_queue_properties properties;
    cl_queue_properties property_list[3]; /* as the program gave it */
    size_t property_list_length;

    pthread_mutex_t retire_lock; /* held while retiring; taken before the schedule's lock */
    uint64_t last_ended_ns;      /* when the last profiled command ended; guarded by retire_lock */

    /* Guarded by the schedule's lock. */
    struct list node; /* see queue_list.h */
    struct list held; /* references to the events of commands that are not submitted yet */
    size_t held_count;
    struct list in_flight;     /* references to the events of submitted commands */
    struct list due_callbacks; /* for the queue's thread to run */
    bool submitting;           /* some thread is submitting the first held command */
    xpud_event last_job;       /* the last job that was submitted; zeros once it is retired */
    uint64_t watched_serial;   /* the queue's thread retires the commands up to this one */
    unsigned enqueued;         /* counts enqueue calls */
    bool inherited; /* by fork() from the parent process, so its commands can only fail */
    bool has_thread;
    bool closing;
    pthread_t thread;
    pthread_cond_t wake;
};

/* Returns the event of the queue's last command that is not retired, or NULL. */
cl_event queue_last_pending(cl_command_queue queue);

/* Sets the status of a command's event, and leaves the callbacks to its queue's thread. */
void queue_set_event_status(cl_event event, cl_int status);

/* Marks the first command in flight as running, unless it has failed or waits for another queue. */
void queue_mark_first_running(cl_command_queue queue);

/* Tells the queue's thread to retire the commands up to `serial` as soon as they end. */
void queue_watch_up_to(cl_command_queue queue, uint64_t serial);

/* Puts the queue's thread to sleep until there may be work, and releases the lock meanwhile. */
void queue_sleep(cl_command_queue queue);

/* Ends queue_sleep. */
void queue_wake(cl_command_queue queue);
