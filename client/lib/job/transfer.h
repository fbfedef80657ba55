/* Copies and fills that involve only the context's own blocks. Each is one job for the worker. */
#pragma once

#include "client/lib/context/context.h"
#include "client/lib/queue/queue.h"
#include "proto/job/region.h"

/* Each returns the protocol's message for a job, unchecked. A Fill points to `pattern`. */
Xpud__Copy transfer_describe_copy(void *destination, const void *source, size_t size);
Xpud__Fill transfer_describe_fill(void *destination, const void *pattern, size_t pattern_size,
                                  size_t size);

/* Checks the copy and submits it. */
bool transfer_copy(xpud_queue *queue, const struct region *region, xpud_event *event,
                   struct failure *failure);

/*
 * Each checks a job's ranges, and that its destination is writable. The allocator's lock is held.
 */
bool transfer_check_copy(const xpud_context *context, const Xpud__Copy *copy,
                         struct failure *failure);
bool transfer_check_fill(const xpud_context *context, const Xpud__Fill *fill,
                         struct failure *failure);
