/* A buffer or a sub-buffer. */
#pragma once

#include <pthread.h>

#include "client/opencl/context/storage.h"
#include "proto/base/list.h"

/* Memory that a map shows to the program in place of the device's. */
struct host_memory {
    char *address;
    xpud_context *pinned_by; /* NULL if it is from the C library */
};

struct _cl_mem {
    struct object object;
    cl_context context;
    cl_mem_flags flags;
    size_t size;
    cl_mem parent;
    size_t origin;           /* in the parent */
    struct storage *storage; /* a sub-buffer's is its parent's */
    char *host_pointer;      /* with CL_MEM_USE_HOST_PTR */
    bool uses_svm;
    bool has_property_list;                   /* which is empty, since there are no properties */
    _Atomic(struct destructor *) destructors; /* the newest first */

    pthread_mutex_t lock; /* for the rest */
    struct list mappings;
    struct host_memory mirror; /* with CL_MEM_ALLOC_HOST_PTR: where all its maps lie */
};

/* Drops a reference, unless that would call the program. Returns whether it has. Accepts NULL. */
bool buffer_unref_quietly(cl_mem buffer);

bool buffer_is_aligned_for(cl_mem buffer, cl_device_id device);
bool buffer_holds(cl_mem buffer, size_t offset, size_t size);

/* Whether the host-access flags allow it. */
bool buffer_host_can_read(cl_mem buffer);
bool buffer_host_can_write(cl_mem buffer);

/* Gives the buffer's address on one of its context's devices. */
cl_int buffer_reserve(cl_mem buffer, cl_uint device, char **address);

/* The most that some device of the context allows in one allocation. */
cl_ulong buffer_size_limit(cl_context context);

/* ---- mapping.c ---- */

/* For a buffer that is being destroyed. */
void mappings_free(cl_mem buffer);
