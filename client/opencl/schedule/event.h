/*
 * An event: the status of one command, or a user event, with the callbacks that wait for a status.
 * A status only falls: CL_QUEUED, CL_SUBMITTED, CL_RUNNING, and then CL_COMPLETE or an error.
 */
#pragma once

#include "client/opencl/schedule/command.h"
#include "proto/base/list.h"

/* By the host's monotonic clock. */
struct event_times {
    uint64_t queued_ns;
    uint64_t submitted_ns;
    uint64_t started_ns;
    uint64_t ended_ns;
};

struct _cl_event {
    struct object object;
    cl_context context;
    cl_command_queue queue; /* NULL for a user event */
    cl_command_type type;
    bool profiled;

    /* Guarded by the schedule's lock. */
    cl_int status;
    cl_int error;     /* the status that the event will end with, as far as is known */
    uint64_t serial;  /* numbers the process's commands in the order of their enqueue calls */
    struct list node; /* in its queue's `held` or `in_flight` */
    struct list callbacks;
    struct opencl_command *command; /* until the command is retired */
    xpud_event job; /* once submitted: the job that the command ends with, or zeros for none */
    bool owns_job;  /* false if the command had no job, and `job` is an earlier command's */
    struct event_times times;
};

typedef void CL_CALLBACK event_notify_fn(cl_event event, cl_int status, void *data);

/* Allocated with malloc. It is freed once it has run, or together with its event. */
struct event_callback {
    struct list node;
    cl_event event; /* a reference, once the callback is due */
    cl_int status;  /* the status that it waits for */
    event_notify_fn *function;
    void *data;
};

/* Creates an event with one reference, which is the caller's and not the program's. */
cl_event event_new(cl_context context, cl_command_queue queue, cl_command_type type);

/* Returns the first event of a queue's `held` or `in_flight` list, or NULL. */
cl_event event_first_of(const struct list *events);

/* Moves one of the event's callbacks to the list `due`. The schedule's lock is held. */
void event_make_callback_due(cl_event event, struct event_callback *callback, struct list *due);

/* Sets the status, and moves the callbacks that waited for it to `due`. The lock is held. */
void event_set_status(cl_event event, cl_int status, struct list *due);

/* Calls and frees the callbacks in `due`. No lock is held. */
void event_run_callbacks(struct list *due);
