/* An event: the state of one command, or a user event. */
#pragma once

#include "client/opencl/platform/object.h"
#include "proto/base/list.h"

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

    /* Under the schedule's lock. */
    cl_int status;
    cl_int error;    /* the status that it will end with, as far as is known */
    uint64_t ticket; /* rises with each command of the process */
    struct list node;
    struct list callbacks;
    struct command *command; /* until it has ended */
    xpud_event job;          /* once submitted: the job that it ends with, or zeros for none */
    bool owns_job;           /* or else that is an earlier command's */
    struct event_times times;
};

/* The caller holds its one reference, which is not the program's. */
cl_event event_new(cl_context context, cl_command_queue queue, cl_command_type type);

/* Of one of a queue's lists. NULL if that is empty. */
cl_event event_first_of(const struct list *events);

/* Moves the callbacks that are now due to `due`. The schedule's lock is held. */
void event_set_status(cl_event event, cl_int status, struct list *due);

/* Calls and frees what event_set_status has listed. No lock is held. */
void event_run_callbacks(struct list *due);
