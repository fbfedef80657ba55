/*
 * Tracks which recordings a queue's worker has copies of, so that a replay sends only the steps
 * that have changed. The worker has a fixed number of slots for them, and the recording that was
 * replayed longest ago gives up its slot to a new one. Guarded by the queue's lock.
 */
#pragma once

#include <stdint.h>

#include "proto/limits.h"

struct replay_slot {
    uint64_t recording; /* the id of the recording in this slot, or 0 */
    uint64_t version;   /* the last version that the worker has received in full, or 0 */
    uint64_t used_at;   /* the cache's `use_count` at the last replay */

    /* The version being sent and where to go on, since a full ring can interrupt the sending. */
    uint64_t next_version;
    uint32_t next_step;
};

/* A cache that is all zeros is empty. */
struct replay_cache {
    uint64_t use_count;
    struct replay_slot slots[LIMIT_QUEUE_RECORDINGS];
};

/* Returns the number of the recording's slot. A recording that has none is given an empty one. */
uint32_t replay_cache_use_slot(struct replay_cache *cache, uint64_t recording_id);
