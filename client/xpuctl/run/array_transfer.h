/* Moves the arrays of `xpuctl run` between files and device memory, through one host buffer. */
#pragma once

#include "client/xpuctl/run/argument.h"

struct array_transfer {
    xpud_context *context;
    xpud_queue *queue;
    void *staging; /* pinned memory, which ends with the context as the arguments' buffers do */
    size_t staging_bytes;
    void *plain; /* owned: what `staging` points to where pinned memory is refused */
};

void array_transfer_fini(struct array_transfer *transfer);

/* Allocates each array's buffer, and fills it from its file or with zeros. */
bool array_transfer_upload(struct array_transfer *transfer, struct run_argument *arguments,
                           size_t count, struct failure *failure);

/* Writes each output array from its buffer to its temporary file. */
bool array_transfer_download(const struct array_transfer *transfer,
                             const struct run_argument *arguments, size_t count,
                             struct failure *failure);
