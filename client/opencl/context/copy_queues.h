/*
 * A context's own xpud queues, one for each device, for copies that belong to none of the program's
 * queues: a buffer's first contents, and its migration between devices. Each queue is opened when
 * it is first needed.
 */
#pragma once

#include "client/opencl/platform/object.h"

struct copy_queues;

/* `contexts` has one entry for each device, and must outlive the result. NULL if malloc fails. */
struct copy_queues *copy_queues_new(xpud_context *const *contexts, cl_uint device_count);
void copy_queues_free(struct copy_queues *copier);

/* Copies on the device with that index, and returns when the copy has ended. */
xpud_status copy_queues_copy(struct copy_queues *copier, cl_uint device, void *destination,
                             const void *source, size_t size);
