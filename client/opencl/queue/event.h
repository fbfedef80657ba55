/* An OpenCL event: an event of the runtime's, whose reference count is that of the whole struct. */
#pragma once

#include "client/opencl/queue/queue.h"

struct _cl_event {
    struct object object;
    struct runtime_event runtime;
    cl_context context;
    cl_command_queue queue; /* NULL for a user event */
    cl_command_type type;
    /* The error of the command's own calls, or the one that the program gave a user event. */
    cl_int own_error;
    atomic_bool was_set; /* the program has given the user event its status */
};

/* Creates an event with one reference, which is the caller's and not the program's. */
cl_event event_new(cl_context context, cl_command_queue queue, cl_command_type type);

/* Returns the event's execution status, as far as its queue has been retired. */
cl_int event_status(cl_event event);
