/*
 * The memory behind a buffer and its sub-buffers, and its migration between devices. There is a
 * block on each device that has used the buffer, and a record of which blocks are up to date in
 * which ranges. A device is named by its index in the context. Any thread may call these functions.
 */
#pragma once

#include "client/opencl/platform/object.h"

struct storage;

/* `svm` is NULL, or shared virtual memory that is to serve as the first device's block. */
cl_int storage_new(cl_context context, size_t size, void *svm, struct storage **storage);
void storage_free(struct storage *storage);

/* Like context_report, but returns the errors that OpenCL specifies for a buffer. */
cl_int storage_report(const struct storage *storage, xpud_status status);

/* Whether the device's block is shared memory, which the program can read and write directly. */
bool storage_is_shared(const struct storage *storage, cl_uint device);

/* Gives the address of the device's block, and allocates the block the first time. */
xpud_status storage_reserve(struct storage *storage, cl_uint device, char **block);

/* Copies the first contents into new storage. The first device's block must be reserved. */
cl_int storage_fill(struct storage *storage, const void *contents);

/*
 * Brings a range of the device's reserved block up to date, by copying from another device if need
 * be. With `writes`, the other devices' copies become out of date. OpenCL makes it the program's
 * duty that another device's writes have ended by now.
 */
cl_int storage_migrate(struct storage *storage, cl_uint device, size_t offset, size_t size,
                       bool writes);
