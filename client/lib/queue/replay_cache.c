#include "client/lib/queue/replay_cache.h"

static uint32_t find_or_assign_slot(struct replay_cache *cache, uint64_t recording_id)
{
    uint32_t oldest = 0;
    for (uint32_t i = 0; i < LIMIT_QUEUE_RECORDINGS; i++) {
        if (cache->slots[i].recording == recording_id)
            return i;
        if (cache->slots[i].used_at < cache->slots[oldest].used_at)
            oldest = i;
    }
    cache->slots[oldest] = (struct replay_slot){.recording = recording_id};
    return oldest;
}

uint32_t replay_cache_use_slot(struct replay_cache *cache, uint64_t recording_id)
{
    uint32_t number = find_or_assign_slot(cache, recording_id);
    cache->slots[number].used_at = ++cache->use_count;
    return number;
}
