/*
 * Gives a forked child the memory that the program may touch: mapped ranges, and blocks that need
 * no mapping. A child inherits none of xpud's memory, since that is shared with the device and is
 * used again once it is freed. So fork() makes copies, which the child finds at the same addresses.
 */
#pragma once

#include "client/opencl/platform/object.h"

/* Notes a range that is mapped from now on. Plain memory is ignored, and so is a failure of malloc.
 */
void inherited_add(cl_context context, const void *start, size_t size);

/* Forgets the latest mapped range that begins at `start`, if there is one. */
void inherited_remove(const void *start);

/* Notes a new block that the program may touch without mapping it. Device memory is ignored. */
void inherited_add_block(cl_context context, const void *start, size_t size);

/* Forgets a block that is about to be freed, and the ranges that are mapped in it. */
void inherited_remove_block(cl_context context, const void *start, size_t size);

void inherited_remove_context(cl_context context);
