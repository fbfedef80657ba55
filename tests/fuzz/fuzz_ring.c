/*
 * The ring's reader against a writer that may store anything at any time. The input is the cursor
 * that the reader has reached, and then steps.
 */
#include <string.h>

#include "proto/base/util.h"
#include "proto/transport/ring.h"
#include "tests/fuzz/fuzz.h"

#define RING_BYTES 256
#define RECORD_BYTES 100

enum step {
    STEP_STORE,   /* an offset and a byte */
    STEP_PUBLISH, /* a byte: how far past the reader */
    STEP_HEADER,  /* any values for the header's three fields */
    STEP_READ,
    STEP_SLEEP,
    STEP_COUNT,
};

struct fuzz_bytes {
    const uint8_t *data;
    size_t size;
};

/* Reading past the input's end gives zeros. */
static uint64_t take(struct fuzz_bytes *input, size_t bytes)
{
    uint64_t value = 0;
    bytes = MIN(bytes, input->size);
    memcpy(&value, input->data, bytes);
    input->data += bytes;
    input->size -= bytes;
    return value;
}

static void read_and_check(struct ring *reader)
{
    const struct ring before = *reader;
    uint8_t record[RECORD_BYTES];
    size_t size;
    if (!ring_read(reader, record, sizeof record, &size)) {
        require(reader->cursor == before.cursor && reader->broken >= before.broken);
        require(reader->broken || reader->header->written == reader->cursor);
        return;
    }
    uint32_t length;
    memcpy(&length, reader->data + before.cursor % RING_BYTES, sizeof length);
    require(!before.broken && size == length && size <= sizeof record);
    for (size_t i = 0; i < size; i++)
        require(record[i] == reader->data[(before.cursor + sizeof length + i) % RING_BYTES]);

    uint64_t taken = reader->cursor - before.cursor;
    uint64_t published = reader->peer_cursor - before.cursor;
    require(taken == round_up(sizeof length + size, 8));
    require(taken <= published && published <= RING_BYTES);
    require(reader->header->read == reader->cursor);
}

static void take_step(struct fuzz_bytes *input, struct ring *reader)
{
    struct ring_header *header = reader->header;
    enum step step = take(input, 1) % STEP_COUNT;
    if (step == STEP_STORE) {
        size_t offset = take(input, 1);
        reader->data[offset] = (uint8_t)take(input, 1);
    } else if (step == STEP_PUBLISH) {
        header->written = reader->cursor + take(input, 1);
    } else if (step == STEP_HEADER) {
        header->written = take(input, 8);
        header->read = take(input, 8);
        header->reader_asleep = (uint32_t)take(input, 4);
    } else if (step == STEP_READ) {
        read_and_check(reader);
    } else {
        require(ring_sleep(reader) == (header->written == reader->cursor));
        require(header->reader_asleep);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_bytes input = {data, size};
    struct ring_header header = {0};
    uint8_t bytes[RING_BYTES] = {0};
    struct ring reader;
    ring_init(&reader, &header, bytes, sizeof bytes);
    reader.cursor = reader.peer_cursor = take(&input, 8) * 8;
    header.written = reader.cursor;
    while (input.size > 0)
        take_step(&input, &reader);
    return 0;
}
