/*
 * A ring of byte records in shared memory, with one writer and one reader. A record is a 32-bit
 * length and that many bytes, padded to a multiple of 8; it may wrap round the end.
 *
 * Each side keeps its own cursor in private memory and only publishes copies of it. The reader
 * trusts nothing: it copies a record out before anyone looks at it, and a cursor or length that
 * cannot be right breaks the ring for good.
 */
#pragma once

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CACHE_LINE_BYTES 64
#define RING_PREFETCH_BYTES 128

/* The cursors count bytes from the start, and never wrap. */
struct ring_header {
    alignas(CACHE_LINE_BYTES) _Atomic uint64_t written;
    alignas(CACHE_LINE_BYTES) _Atomic uint64_t read;
    alignas(CACHE_LINE_BYTES) _Atomic uint32_t reader_asleep;
};

/* The writer's or the reader's private view of a ring. */
struct ring {
    struct ring_header *header;
    uint8_t *data;
    uint64_t capacity; /* a power of two */
    uint64_t cursor;
    uint64_t peer_cursor; /* the other side's cursor, as last seen */
    bool broken;
};

void ring_init(struct ring *ring, struct ring_header *header, uint8_t *data, uint64_t capacity);

bool ring_has_room(struct ring *writer, size_t size);

/* Returns how many more records of `size` bytes fit. */
size_t ring_room(struct ring *writer, size_t size);

/* Appends a record, for which there must be room. The reader sees it only once it is published. */
void ring_write(struct ring *writer, const void *record, size_t size);

/* Shows the reader what lies before `cursor`. True if it is asleep and must now be woken. */
bool ring_publish(struct ring *writer, uint64_t cursor);

/*
 * Copies out the next record. Returns false if there is none, or the ring is broken. A record that
 * is larger than `capacity` breaks the ring.
 */
bool ring_read(struct ring *reader, void *record, size_t capacity, size_t *size);

/*
 * ring_take and then ring_release do what ring_read does. The writer cannot reuse the room of a
 * record until it is released, so before that the reader may set its cursor back and take the
 * record again.
 */
bool ring_take(struct ring *reader, void *record, size_t capacity, size_t *size);
void ring_release(struct ring *reader, uint64_t cursor);

/* Sets the cursor of a reader that takes over from an earlier one. */
void ring_resume(struct ring *reader, uint64_t cursor);

/* The cursor that the reader will have once it has taken all that is published now. */
uint64_t ring_end(const struct ring *reader);

/* Starts fetching the place of the next record, which would otherwise wait for the other core. */
static inline void ring_prefetch(const struct ring *ring)
{
    for (size_t ahead = 0; ahead < RING_PREFETCH_BYTES; ahead += CACHE_LINE_BYTES)
        __builtin_prefetch(ring->data + ((ring->cursor + ahead) & (ring->capacity - 1)));
}

/* Asks the writer for a wake-up. False if a record came first: the reader must not sleep. */
bool ring_sleep(struct ring *reader);
