/* Which recordings a queue's worker has copies of. The one replayed longest ago makes room. */
#pragma once

#include <stdint.h>

#include "proto/limits.h"

struct replay_slot {
    uint64_t recording; /* its id, or 0 */
    uint64_t version;   /* 0 until the worker has all of one */
    uint64_t used_at;

    /* A full ring can interrupt the sending of a version. */
    uint64_t next_version;
    uint32_t next_step;
};

/* Under the queue's lock. */
struct replays {
    uint64_t lane_id; /* whose worker it is */
    uint64_t count;
    struct replay_slot slots[LIMIT_QUEUE_RECORDINGS];
};
