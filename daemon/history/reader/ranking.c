#include "daemon/history/reader/ranking.h"

#include <stdlib.h>

#include "proto/base/util.h"

#define FIRST_CAPACITY 64U
#define MAX_CAPACITY (RANKING_MAX_GROUPS / RANKING_SHARDS)

/* A weight has the count in its low bits. That leaves room for 208 days of time. */
#define COUNT_BITS 9
#define MAX_COUNT ((1 << COUNT_BITS) - 1)
#define MAX_TOTAL_NS (INT64_MAX >> COUNT_BITS)

int64_t ranking_weight(int64_t total_ns, int64_t count)
{
    return MIN(MAX(total_ns, 0), MAX_TOTAL_NS) << COUNT_BITS | MIN(MAX(count, 0), MAX_COUNT);
}

static int64_t add_weights(int64_t a, int64_t b)
{
    return ranking_weight((a >> COUNT_BITS) + (b >> COUNT_BITS), (a & MAX_COUNT) + (b & MAX_COUNT));
}

/* Leaves one entry for each hash. Returns false when out of memory. */
static bool shard_merge(struct ranking_shard *shard)
{
    if (shard->count == 0)
        return true;
    /* A hash table of places in `entries`, counted from 1. */
    size_t mask = 4 * (size_t)shard->capacity - 1;
    uint32_t *places = calloc(mask + 1, sizeof *places);
    if (!places)
        return false;
    struct top_entry *entries = shard->entries;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < shard->count; i++) {
        size_t slot = (uint64_t)entries[i].id / RANKING_SHARDS & mask;
        while (places[slot] && entries[places[slot] - 1].id != entries[i].id)
            slot = (slot + 1) & mask;
        if (places[slot]) {
            struct top_entry *same = &entries[places[slot] - 1];
            same->value = add_weights(same->value, entries[i].value);
        } else {
            entries[kept++] = entries[i];
            places[slot] = kept;
        }
    }
    shard->count = kept;
    free(places);
    return true;
}

static bool shard_make_room(struct ranking_shard *shard, struct failure *failure)
{
    if (!shard_merge(shard))
        return fail_no_memory(failure);
    if (shard->count < shard->capacity / 2)
        return true;
    /* Leave some room, or each further job would merge the shard again. */
    if (shard->capacity == MAX_CAPACITY)
        return shard->count < MAX_CAPACITY - MAX_CAPACITY / 16 ||
               fail(failure, LIMIT,
                    "a profile can rank about %u million groups; ask for a shorter period",
                    RANKING_MAX_GROUPS / 16 * 15 / 1000000);
    uint32_t capacity = MAX(2 * shard->capacity, FIRST_CAPACITY);
    struct top_entry *entries = reallocarray(shard->entries, capacity, sizeof *entries);
    if (!entries)
        return fail_no_memory(failure);
    shard->entries = entries;
    shard->capacity = capacity;
    return true;
}

bool ranking_add(struct ranking *ranking, int64_t hash, int64_t weight, struct failure *failure)
{
    struct ranking_shard *shard = &ranking->shards[(uint64_t)hash % RANKING_SHARDS];
    if (shard->count == shard->capacity && !shard_make_room(shard, failure))
        return false;
    shard->entries[shard->count++] = (struct top_entry){weight, hash};
    /* The processor cannot follow so many shards by itself. */
    __builtin_prefetch(&shard->entries[MIN(shard->count + 4, shard->capacity)], 1);
    return true;
}

bool ranking_offer_all(struct ranking *ranking, struct top_list *top, uint64_t *count,
                       struct failure *failure)
{
    for (size_t i = 0; i < RANKING_SHARDS; i++) {
        struct ranking_shard *shard = &ranking->shards[i];
        if (!shard_merge(shard))
            return fail_no_memory(failure);
        for (uint32_t j = 0; j < shard->count; j++)
            top_list_offer(top, shard->entries[j]);
        *count += shard->count;
    }
    return true;
}

void ranking_fini(struct ranking *ranking)
{
    for (size_t i = 0; i < RANKING_SHARDS; i++) {
        free(ranking->shards[i].entries);
        ranking->shards[i] = (struct ranking_shard){0};
    }
}
