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

/* The cursors count bytes from the start, and never wrap. */
struct ring_header {
    alignas(CACHE_LINE_BYTES) _Atomic uint64_t written;
    alignas(CACHE_LINE_BYTES) _Atomic uint64_t read;
    alignas(CACHE_LINE_BYTES) _Atomic uint32_t reader_asleep;
};

/* One side's view. */
struct ring {
    struct ring_header *header;
    uint8_t *data;
    uint64_t capacity; /* a power of two */
    uint64_t cursor;
    uint64_t peer_cursor; /* as last seen */
    bool broken;
};

void ring_init(struct ring *ring, struct ring_header *header, uint8_t *data, uint64_t capacity);

bool ring_has_room(struct ring *writer, size_t size);

/* Needs room. The reader does not see the record until it is published. */
void ring_write(struct ring *writer, const void *record, size_t size);

/* Replaces the first bytes of the unpublished record at `cursor`. */
void ring_rewrite(const struct ring *writer, uint64_t cursor, const void *record, size_t size);

/* Shows the reader what lies before `cursor`. True if it is asleep and must now be woken. */
bool ring_publish(struct ring *writer, uint64_t cursor);

/* False if there is no record, or the ring is broken; a record over `capacity` breaks it. */
bool ring_read(struct ring *reader, void *record, size_t capacity, size_t *size);

/*
 * The same in two steps. The writer cannot reuse what was taken until it is released, so before
 * that the reader may set its cursor back and take a record again.
 */
bool ring_take(struct ring *reader, void *record, size_t capacity, size_t *size);
void ring_release(struct ring *reader, uint64_t cursor);

/* Has a reader that takes over from another go on at `cursor`. */
void ring_resume(struct ring *reader, uint64_t cursor);

/* The cursor that the reader will have once it has taken all that is published now. */
uint64_t ring_end(const struct ring *reader);

/* Asks the writer for a wake-up. False if a record came first: the reader must not sleep. */
bool ring_sleep(struct ring *reader);
