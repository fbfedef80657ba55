/*
 * An OpenCL context: one xpud context on each of its devices. Elsewhere in the platform, a device's
 * index is its position in the context's `devices`.
 */
#pragma once

#include <pthread.h>

#include "client/opencl/context/copy_queues.h"
#include "client/opencl/platform/object.h"
#include "client/runtime/runtime.h"

typedef void context_notify_fn(const char *message, const void *details, size_t size, void *data);

struct _cl_context {
    struct object object;
    cl_uint device_count;
    cl_device_id *devices;
    xpud_context **backing; /* the xpud context of each device */
    struct copy_queues *copy_queues;
    struct runtime_context *runtime; /* knows the context's queues, and whether it is lost */

    pthread_mutex_t usm_lock;
    struct list usm_notes; /* blocks from malloc that start with their node; see memory/usm.c */

    cl_context_properties *properties; /* a copy of the program's list */
    size_t properties_size;
    context_notify_fn *notify;
    void *notify_data;
    _Atomic(struct context_destructor *) destructors; /* the newest first */
};

/* Gives the device's index. False if `device`, which may be any handle, is not the context's. */
bool context_find_device(cl_context context, cl_device_id device, cl_uint *index);

/* Whether any of its devices has images and samplers. */
bool context_has_images(cl_context context);

/*
 * Allocates memory that does not migrate. It first sets aside what copies of plain memory need,
 * so that those work even once the quota is full.
 */
xpud_status context_alloc(cl_context context, cl_uint device, xpud_memory_kind kind, size_t size,
                          size_t alignment, void **pointer);

/* Whether `status` says that memory, or a quota, has run out. */
bool context_is_shortage(xpud_status status);

/*
 * Says why a call fails, as debug_print does and to the context's callback. The context may be
 * NULL. The caller holds no lock, since the callback may call OpenCL.
 */
__attribute__((format(printf, 2, 3))) void context_explain(cl_context context, const char *format,
                                                           ...);

/* Calls context_explain, and gives `error`. */
#define context_refuse(context, error, ...) (context_explain(context, __VA_ARGS__), (error))

/*
 * Translates the status of the libxpud call that this thread has just made into the nearest OpenCL
 * error. On a failure it also passes xpud_last_error() to the context's callback.
 */
cl_int context_report(cl_context context, xpud_status status);
