/*
 * Gives a forked child the ranges that the program has mapped. A child inherits none of xpud's
 * memory, since that is shared with the device and is used again once it is freed. So fork() copies
 * the mapped ranges, and the child finds its own copies at the same addresses.
 */
#pragma once

#include "client/opencl/platform/object.h"

/* Notes a range that is mapped from now on. Plain memory is ignored, and so is a failure of malloc.
 */
void inherited_add(cl_context context, const void *start, size_t size);

/* Forgets the latest range that begins at `start`, if there is one. */
void inherited_remove(const void *start);

/* Forgets the context's ranges that begin in memory which is about to be freed. */
void inherited_remove_within(cl_context context, const void *start, size_t size);
