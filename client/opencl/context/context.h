/* An OpenCL context: an xpud context on each of its devices, in the same order. */
#pragma once

#include "client/opencl/platform/object.h"

typedef void context_notify_fn(const char *sentence, const void *details, size_t size, void *data);

struct _cl_context {
    struct object object;
    cl_uint device_count;
    cl_device_id *devices;
    xpud_context **backing;
    struct courier *courier;
    /*
     * A command has failed after its enqueue call returned, so buffers may lack what it should have
     * written. Programs retry on errors, and would read that as a result: every later command
     * fails.
     */
    atomic_bool lost;

    cl_context_properties *properties; /* as they were given */
    size_t properties_size;
    context_notify_fn *notify;
    void *notify_data;
    _Atomic(struct context_destructor *) destructors; /* the newest first */
};

/* False if the device, which may be any handle, is not one of the context's. */
bool context_find_device(cl_context context, cl_device_id device, cl_uint *index);

/* Whether memory, or a quota, has run out. */
bool context_is_shortage(xpud_status status);

/*
 * For a call of libxpud that this thread has just made: CL_SUCCESS for XPUD_OK. Otherwise it gives
 * xpud_last_error() to the context's callback, and returns the nearest OpenCL error.
 */
cl_int context_report(cl_context context, xpud_status status);
