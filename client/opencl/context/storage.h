/*
 * The memory behind a buffer and its sub-buffers: a block on each device that has used it, and a
 * record of which blocks are up to date in which ranges. Devices go by their index in the context.
 * Any thread may call these.
 */
#pragma once

#include "client/opencl/platform/object.h"

struct storage;

/* `svm` is NULL, or memory of the first device that is to serve as its block. */
cl_int storage_new(cl_context context, size_t size, void *svm, struct storage **storage);
void storage_free(struct storage *storage);

/* context_report, with the errors that suit a buffer. */
cl_int storage_report(const struct storage *storage, xpud_status status);

/* Whether the program can reach the device's block. */
bool storage_is_shared(const struct storage *storage, cl_uint device);

/* Gives the device's block, which it allocates the first time. */
xpud_status storage_reserve(struct storage *storage, cl_uint device, char **block);

/* Gives new storage its contents. The first device's block is reserved. */
cl_int storage_fill(struct storage *storage, const void *contents);

/*
 * Brings a range of a reserved block up to date, and with `writes` outdates the others. OpenCL has
 * the program see to it that another device's writes have ended by then.
 */
cl_int storage_claim(struct storage *storage, cl_uint device, size_t offset, size_t size,
                     bool writes);
