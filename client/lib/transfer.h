/* Copies and fills between a context's blocks. */
#pragma once

#include "client/lib/queue.h"

bool transfer_copy(xpud_queue *queue, void *destination, const void *source, size_t size,
                   xpud_event *event, struct failure *failure);
