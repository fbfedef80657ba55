/*
 * An OpenCL buffer or sub-buffer. Its bytes are in a `struct storage` (context/storage.h). An image
 * is a buffer with a layout (image.h), so all of this serves images too.
 */
#pragma once

#include "client/opencl/context/storage.h"
#include "client/opencl/memory/mapping.h"

struct _cl_mem {
    struct object object;
    cl_context context;
    cl_mem_flags flags;
    size_t size;
    struct image_layout *image; /* NULL unless this is an image */
    cl_mem parent;              /* of a sub-buffer, or of an image over a buffer; or NULL */
    size_t origin;              /* where it starts in the storage */
    struct storage *storage;    /* the parent's, if it has one */
    char *host_pointer;         /* with CL_MEM_USE_HOST_PTR */
    bool uses_svm;
    bool has_property_list; /* it was created with a list of properties, which was empty */
    _Atomic(struct buffer_destructor *) destructors; /* the newest first */

    struct mapping_list mappings;
};

/* Whether `handle` is a live buffer or sub-buffer, and not an image. */
bool buffer_is_valid(cl_mem handle);

/* Returns the buffer that owns the storage. */
cl_mem buffer_whole(cl_mem buffer);

/* Checks the context, the properties and the flags of a creation call. */
cl_int buffer_check_creation(cl_context context, const cl_mem_properties *properties,
                             cl_mem_flags flags);
bool buffer_flags_are_valid(cl_mem_flags flags);
bool buffer_flags_suit_pointer(cl_mem_flags flags, const void *host_pointer);

/* A part may narrow its parent's access, but not widen it. */
bool buffer_flags_suit_parent(cl_mem_flags flags, cl_mem parent);

/* Each returns NULL if malloc fails. The first leaves the storage to buffer_create_storage. */
cl_mem buffer_new(cl_context context, cl_mem_flags flags, size_t size);
cl_mem buffer_new_part(cl_mem parent, cl_mem_flags flags, size_t offset, size_t size);

/* `contents` may be NULL. With `uses_svm` it becomes the storage, and otherwise it is copied. */
cl_int buffer_create_storage(cl_mem buffer, char *contents);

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

/* Whether one allocation can have that size. If not, it says so of `what`, such as "a buffer". */
bool buffer_check_size(cl_context context, const char *what, size_t size);
