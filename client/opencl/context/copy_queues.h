/*
 * Copies that belong to none of the program's queues: a buffer's first contents, and its moves
 * between devices. Each context has one courier, which opens its xpud queues on demand.
 */
#pragma once

#include "client/opencl/platform/object.h"

struct courier;

/* NULL for a lack of memory. */
struct courier *courier_new(cl_context context);
void courier_free(struct courier *courier);

/* Returns when the copy has ended. */
xpud_status courier_copy(struct courier *courier, cl_uint device, void *destination,
                         const void *source, size_t size);
