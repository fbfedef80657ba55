/*
 * A histogram of times that keeps only the buckets in use. There are 16 buckets for each power of
 * two, so a bucket's middle is within 3.2% of all its values. docs/database.md gives the encoding.
 * A zeroed sketch is empty.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SKETCH_BUCKETS 960
#define SKETCH_MAX_ENCODED_BYTES (SKETCH_BUCKETS * 10)

struct sketch_entry {
    uint64_t bucket : 10;
    uint64_t count : 54;
};

struct sketch {
    struct sketch_entry *entries; /* in the order of their buckets */
    uint16_t length;
    uint16_t capacity;
};

void sketch_fini(struct sketch *sketch);

/* The heap memory that the sketch takes. */
size_t sketch_bytes(const struct sketch *sketch);

/* Makes room for one more bucket. Once this has returned true, the next sketch_add cannot fail. */
bool sketch_reserve(struct sketch *sketch);

/*
 * Add one value, or merge an encoded sketch. Both return false when out of memory. Merging stops at
 * the first bytes that are not a valid encoding.
 */
bool sketch_add(struct sketch *sketch, int64_t value);
bool sketch_add_encoded(struct sketch *sketch, const uint8_t *data, size_t size);

/* Writes the sketch in the form that the database stores, and returns its size in bytes. */
size_t sketch_encode(const struct sketch *sketch, uint8_t out[SKETCH_MAX_ENCODED_BYTES]);

/*
 * Estimates the smallest value that `percent` of the values do not exceed; 0 for an empty sketch.
 */
uint64_t sketch_percentile(const struct sketch *sketch, unsigned percent);
