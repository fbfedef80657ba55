#include "daemon/history/sketch.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base/util.h"

#define STEP_BITS 4
#define STEPS (1U << STEP_BITS)
#define MAX_COUNT ((1ULL << 54) - 1)

static unsigned bucket_of(int64_t value)
{
    if (value < STEPS)
        return (unsigned)MAX(value, 0);
    unsigned shift = 63 - STEP_BITS - (unsigned)__builtin_clzll((uint64_t)value);
    return shift * STEPS + (unsigned)(value >> shift);
}

static uint64_t middle_of(unsigned bucket)
{
    if (bucket < STEPS)
        return bucket;
    unsigned shift = bucket / STEPS - 1;
    return ((uint64_t)(STEPS + bucket % STEPS) << shift) + (1ULL << shift) / 2;
}

void sketch_fini(struct sketch *sketch)
{
    free(sketch->entries);
    *sketch = (struct sketch){0};
}

size_t sketch_bytes(const struct sketch *sketch)
{
    return sketch->capacity * sizeof *sketch->entries;
}

bool sketch_reserve(struct sketch *sketch)
{
    if (sketch->length < sketch->capacity)
        return true;
    uint16_t capacity = sketch->capacity ? 2 * sketch->capacity : 4;
    struct sketch_entry *entries = reallocarray(sketch->entries, capacity, sizeof *entries);
    if (!entries)
        return false;
    sketch->entries = entries;
    sketch->capacity = capacity;
    return true;
}

/* Adds `count` to a bucket. `place` is the index of the first entry whose bucket is not lower. */
static bool add_at(struct sketch *sketch, size_t place, unsigned bucket, uint64_t count)
{
    if (place == sketch->length || sketch->entries[place].bucket != bucket) {
        if (!sketch_reserve(sketch))
            return false;
        memmove(&sketch->entries[place + 1], &sketch->entries[place],
                (sketch->length - place) * sizeof *sketch->entries);
        sketch->entries[place] = (struct sketch_entry){.bucket = bucket};
        sketch->length++;
    }
    uint64_t before = sketch->entries[place].count;
    sketch->entries[place].count = before + MIN(count, MAX_COUNT - before);
    return true;
}

bool sketch_add(struct sketch *sketch, int64_t value)
{
    unsigned bucket = bucket_of(value);
    size_t low = 0;
    /* A binary search with no branch on the values, which a processor cannot predict. */
    for (size_t left = sketch->length; left > 0; left /= 2)
        low += (left - left / 2) & -(size_t)(sketch->entries[low + left / 2].bucket < bucket);
    return add_at(sketch, low, bucket, 1);
}

static bool read_varint(const uint8_t *data, size_t size, size_t *at, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; *at < size && shift < 64; shift += 7) {
        uint8_t byte = data[(*at)++];
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static size_t write_varint(uint8_t *out, uint64_t value)
{
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        out[size++] = (uint8_t)(value | 0x80);
    out[size++] = (uint8_t)value;
    return size;
}

bool sketch_add_encoded(struct sketch *sketch, const uint8_t *data, size_t size)
{
    unsigned bucket = 0;
    size_t place = 0;
    size_t at = 0;
    uint64_t step;
    uint64_t count;
    while (read_varint(data, size, &at, &step) && read_varint(data, size, &at, &count) &&
           step < SKETCH_BUCKETS - bucket) {
        bucket += (unsigned)step;
        while (place < sketch->length && sketch->entries[place].bucket < bucket)
            place++;
        if (!add_at(sketch, place, bucket, count))
            return false;
    }
    return true;
}

size_t sketch_encode(const struct sketch *sketch, uint8_t out[SKETCH_MAX_ENCODED_BYTES])
{
    size_t size = 0;
    unsigned previous = 0;
    for (size_t i = 0; i < sketch->length; i++) {
        size += write_varint(out + size, sketch->entries[i].bucket - previous);
        size += write_varint(out + size, sketch->entries[i].count);
        previous = sketch->entries[i].bucket;
    }
    return size;
}

uint64_t sketch_percentile(const struct sketch *sketch, unsigned percent)
{
    uint64_t total = 0;
    for (size_t i = 0; i < sketch->length; i++)
        total += sketch->entries[i].count;
    uint64_t rank = total / 100 * percent + (total % 100 * percent + 99) / 100;
    uint64_t seen = 0;
    for (size_t i = 0; i < sketch->length; i++) {
        seen += sketch->entries[i].count;
        if (seen >= rank)
            return middle_of(sketch->entries[i].bucket);
    }
    return 0;
}
