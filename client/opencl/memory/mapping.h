/*
 * The records of a buffer's mapped ranges, and the host memory that shows a range to the program
 * when it cannot reach the device's own. commands/map.c does the copying.
 */
#pragma once

#include <pthread.h>

#include "client/opencl/platform/object.h"
#include "proto/base/list.h"

/* A struct that is all zeros holds no memory. */
struct host_memory {
    char *address;
    xpud_context *pinned_by; /* a reference; NULL if the memory is from the C library */
};

/* One call of clEnqueueMapBuffer or clEnqueueMapImage. Allocated with malloc. */
struct buffer_mapping {
    atomic_uint refs; /* the buffer's list holds one, and so does each command that copies */
    struct list node;
    char *pointer;       /* what the program was given */
    size_t offset;       /* of the first byte, in the buffer */
    xpud_region to_host; /* the copy from the buffer to `pointer`: one row, except for an image */
    bool writes;
    struct host_memory own; /* zeros if `pointer` is into memory that something else owns */
};

/* The mappings of one buffer. */
struct mapping_list {
    cl_context context;
    pthread_mutex_t lock; /* guards the rest */
    struct list mappings;
    struct host_memory mirror; /* with CL_MEM_ALLOC_HOST_PTR: room for the whole buffer */
};

/*
 * Allocates into a zeroed `memory`. It prefers pinned memory of `context`, with which copies are
 * fast and need no thread to wait for them.
 */
bool host_memory_alloc(struct host_memory *memory, xpud_context *context, size_t size);

void mapping_unref(struct buffer_mapping *mapping);

void mapping_list_init(struct mapping_list *list, cl_context context);
void mapping_list_fini(struct mapping_list *list);

/* Takes over the caller's reference to the mapping. */
void mapping_list_add(struct mapping_list *list, struct buffer_mapping *mapping);

/* Removes and returns the latest mapping at `pointer`, or returns NULL. */
struct buffer_mapping *mapping_list_take(struct mapping_list *list, const void *pointer);

cl_uint mapping_list_count(struct mapping_list *list);

/* Returns the mirror, which it allocates with `size` bytes the first time. NULL if that fails. */
char *mapping_list_get_mirror(struct mapping_list *list, xpud_context *context, size_t size);
