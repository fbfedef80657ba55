/* An open device: what its queues, its memory and its modules share. */
#pragma once

#include "daemon/backend/level_zero/allocator.h"
#include "daemon/backend/level_zero/health.h"
#include "daemon/backend/level_zero/timeline.h"
#include "daemon/backend/level_zero/zeroing.h"
#include "proto/base/list.h"

struct backend_device {
    struct context context;
    struct allocator allocator;
    struct zeroing zeroing;

    /* The rest belongs to the queue thread. */
    struct timeline timeline;
    struct health health;
    struct list closed_queues;
    uint64_t spans_in_flight;
};
