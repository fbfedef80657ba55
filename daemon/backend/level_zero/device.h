/* An open device: what its queues, its memory and its modules share. */
#pragma once

#include "daemon/backend/level_zero/allocator.h"
#include "daemon/backend/level_zero/loss_detector.h"
#include "daemon/backend/level_zero/timeline.h"
#include "daemon/backend/level_zero/zeroing.h"
#include "proto/base/list.h"

struct level_zero_device {
    struct level_zero_context context;
    struct level_zero_allocator allocator;
    struct level_zero_zeroing zeroing;

    /* The rest belongs to the queue thread. */
    struct level_zero_timeline timeline;
    struct loss_detector loss_detector;
    struct list closed_queues;
    uint64_t spans_in_flight;
};
