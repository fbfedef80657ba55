#include "proto/base/map.h"

#include <stdlib.h>
#include <string.h>

size_t map_rank(const struct map *map, uint64_t key)
{
    size_t low = 0;
    size_t high = map->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (map->entries[middle].key <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void map_fini(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

bool map_insert(struct map *map, uint64_t key, void *value)
{
    size_t at = map_rank(map, key);
    if (map->count == map->capacity) {
        size_t capacity = map->capacity ? map->capacity * 2 : 4;
        struct map_entry *entries = reallocarray(map->entries, capacity, sizeof *entries);
        if (!entries)
            return false;
        map->entries = entries;
        map->capacity = capacity;
    }
    memmove(&map->entries[at + 1], &map->entries[at], (map->count - at) * sizeof *map->entries);
    map->entries[at] = (struct map_entry){key, value};
    map->count++;
    return true;
}

void *map_remove(struct map *map, uint64_t key)
{
    size_t after = map_rank(map, key);
    if (after == 0 || map->entries[after - 1].key != key)
        return NULL;
    void *value = map->entries[after - 1].value;
    memmove(&map->entries[after - 1], &map->entries[after],
            (map->count - after) * sizeof *map->entries);
    map->count--;
    return value;
}

void *map_remove_last(struct map *map)
{
    return map->count ? map->entries[--map->count].value : NULL;
}

void *map_find(const struct map *map, uint64_t key)
{
    size_t after = map_rank(map, key);
    return after && map->entries[after - 1].key == key ? map->entries[after - 1].value : NULL;
}

void *map_find_at_or_below(const struct map *map, uint64_t key)
{
    size_t after = map_rank(map, key);
    return after ? map->entries[after - 1].value : NULL;
}
