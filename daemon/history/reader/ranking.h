/*
 * Ranks millions of groups, as when each job has a label of its own. It keeps 16 bytes for each:
 * the hash of its key, and its weight, which orders groups by their time and then by their count.
 *
 * One table of that size would miss the processor's cache for each job. So jobs are appended to
 * shards, and a shard adds up the entries that have the same hash whenever it is full.
 */
#pragma once

#include "daemon/history/reader/top_list.h"
#include "proto/base/failure.h"

#define RANKING_SHARDS 512

/* A history of the default size has room for about 22 million jobs. */
#define RANKING_MAX_GROUPS (1U << 25)

/* A zeroed ranking is empty. */
struct ranking {
    struct ranking_shard {
        struct top_entry *entries; /* the value is the weight, and the id the hash */
        uint32_t count;
        uint32_t capacity;
    } shards[RANKING_SHARDS];
};

int64_t ranking_weight(int64_t total_ns, int64_t count);

bool ranking_add(struct ranking *ranking, int64_t hash, int64_t weight, struct failure *failure);

/* Offers each group to `top`, and adds their number to `*count`. */
bool ranking_offer_all(struct ranking *ranking, struct top_list *top, uint64_t *count,
                       struct failure *failure);

void ranking_fini(struct ranking *ranking);
