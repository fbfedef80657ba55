/* An OpenCL buffer or sub-buffer. Its bytes are in a `struct storage` (context/storage.h). */
#pragma once

#include "client/opencl/context/storage.h"
#include "client/opencl/memory/mapping.h"

struct _cl_mem {
    struct object object;
    cl_context context;
    cl_mem_flags flags;
    size_t size;
    cl_mem parent;           /* NULL unless this is a sub-buffer */
    size_t origin;           /* a sub-buffer's offset in its parent */
    struct storage *storage; /* a sub-buffer borrows its parent's */
    char *host_pointer;      /* with CL_MEM_USE_HOST_PTR */
    bool uses_svm;
    bool has_property_list; /* it was created with a list of properties, which was empty */
    _Atomic(struct buffer_destructor *) destructors; /* the newest first */

    struct mapping_list mappings;
};

/* Whether a sub-buffer's origin has the alignment that the device needs. */
bool buffer_is_aligned_for(cl_mem buffer, cl_device_id device);

/* Whether the range lies within the buffer. */
bool buffer_holds(cl_mem buffer, size_t offset, size_t size);

/* Whether the buffer's CL_MEM_HOST_ flags let the host read it, or write it. */
bool buffer_host_can_read(cl_mem buffer);
bool buffer_host_can_write(cl_mem buffer);

/*
 * Gives the buffer's address on the device with that index, and allocates it there if need be. If
 * memory is short, this first waits for commands that keep released buffers alive.
 */
cl_int buffer_reserve(cl_mem buffer, cl_uint device, char **address);

/* The largest allocation that any device of the context allows. */
cl_ulong buffer_size_limit(cl_context context);
