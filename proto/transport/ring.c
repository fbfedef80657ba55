#include "proto/transport/ring.h"

#include <string.h>

#include "proto/base/util.h"

typedef uint32_t record_length;

static uint64_t footprint(uint64_t size)
{
    return round_up(sizeof(record_length) + size, 8);
}

static void copy_in(const struct ring *ring, uint64_t cursor, const void *from, size_t size)
{
    size_t offset = cursor & (ring->capacity - 1);
    size_t first = MIN(size, ring->capacity - offset);
    memcpy(ring->data + offset, from, first);
    memcpy(ring->data, (const uint8_t *)from + first, size - first);
}

static void copy_out(const struct ring *ring, uint64_t cursor, void *to, size_t size)
{
    size_t offset = cursor & (ring->capacity - 1);
    size_t first = MIN(size, ring->capacity - offset);
    memcpy(to, ring->data + offset, first);
    memcpy((uint8_t *)to + first, ring->data, size - first);
}

void ring_init(struct ring *ring, struct ring_header *header, uint8_t *data, uint64_t capacity)
{
    *ring = (struct ring){.header = header, .data = data, .capacity = capacity};
}

/* The bytes that the reader has yet to take. */
static uint64_t ring_backlog(struct ring *writer)
{
    /* Pairs with the release in ring_release: the reader has finished with the bytes before this.
     */
    writer->peer_cursor = atomic_load_explicit(&writer->header->read, memory_order_acquire);
    return MIN(writer->cursor - writer->peer_cursor, writer->capacity);
}

bool ring_has_room(struct ring *writer, size_t size)
{
    uint64_t allowed = writer->capacity - footprint(size);
    return writer->cursor - writer->peer_cursor <= allowed || ring_backlog(writer) <= allowed;
}

size_t ring_room(struct ring *writer, size_t size)
{
    return (writer->capacity - ring_backlog(writer)) / footprint(size);
}

void ring_write(struct ring *writer, const void *record, size_t size)
{
    record_length length = (record_length)size;
    copy_in(writer, writer->cursor, &length, sizeof length);
    copy_in(writer, writer->cursor + sizeof length, record, size);
    writer->cursor += footprint(size);
}

/*
 * This stores `written` and then loads `reader_asleep`; ring_sleep does the reverse. All four are
 * sequentially consistent, so at least one side sees the other's store and no wake-up is lost.
 */
bool ring_publish(struct ring *writer, uint64_t cursor)
{
    struct ring_header *header = writer->header;
    atomic_store(&header->written, cursor);
    return atomic_load(&header->reader_asleep) && atomic_exchange(&header->reader_asleep, 0);
}

bool ring_sleep(struct ring *reader)
{
    atomic_store(&reader->header->reader_asleep, 1);
    return atomic_load(&reader->header->written) == reader->cursor;
}

uint64_t ring_end(const struct ring *reader)
{
    /* Pairs with the store in ring_publish: the records before this are whole. */
    return atomic_load_explicit(&reader->header->written, memory_order_acquire);
}

bool ring_take(struct ring *reader, void *record, size_t capacity, size_t *size)
{
    if (reader->cursor == reader->peer_cursor)
        reader->peer_cursor = ring_end(reader);
    uint64_t available = reader->peer_cursor - reader->cursor;
    if (available == 0 || reader->broken)
        return false;

    record_length length;
    copy_out(reader, reader->cursor, &length, sizeof length);
    if (available > reader->capacity || length > capacity || footprint(length) > available) {
        reader->broken = true;
        return false;
    }
    copy_out(reader, reader->cursor + sizeof length, record, length);
    *size = length;
    reader->cursor += footprint(length);
    return true;
}

void ring_resume(struct ring *reader, uint64_t cursor)
{
    reader->cursor = reader->peer_cursor = cursor;
}

void ring_release(struct ring *reader, uint64_t cursor)
{
    /* Pairs with the acquire in ring_backlog. */
    atomic_store_explicit(&reader->header->read, cursor, memory_order_release);
}

bool ring_read(struct ring *reader, void *record, size_t capacity, size_t *size)
{
    if (!ring_take(reader, record, capacity, size))
        return false;
    ring_release(reader, reader->cursor);
    return true;
}
