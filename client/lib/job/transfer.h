/* Copies and fills between a context's blocks. */
#pragma once

#include "client/lib/queue/queue.h"
#include "proto/job/region.h"

Xpud__Copy transfer_describe_copy(void *destination, const void *source, size_t size);
Xpud__Fill transfer_describe_fill(void *destination, const void *pattern, size_t pattern_size,
                                  size_t size);

bool transfer_copy(xpud_queue *queue, const struct region *region, xpud_event *event,
                   struct failure *failure);

/* The context's lock is held. */
bool transfer_check_copy(const xpud_context *context, const Xpud__Copy *copy,
                         struct failure *failure);
bool transfer_check_fill(const xpud_context *context, const Xpud__Fill *fill,
                         struct failure *failure);
