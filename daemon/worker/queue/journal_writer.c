#include "daemon/worker/queue/journal_writer.h"

#include <assert.h>
#include <string.h>
#include <sys/mman.h>

#include "proto/base/file.h"

/* An entry in the ring, with its length and padding. */
#define ENTRY_FOOTPRINT (sizeof(struct journal_entry) + 8)

/* The supervisor reads on a timer, and is also told after this much, so the ring does not fill. */
#define NOTIFY_EVERY_BYTES (JOURNAL_RING_BYTES / 16)

static_assert(JOURNAL_SLOTS * ENTRY_FOOTPRINT <= JOURNAL_RING_BYTES / 2, "room for jobs in flight");
static_assert(JOURNAL_SLOTS - 1 <= UINT16_MAX, "a slot's number fits free_slots");

bool journal_writer_init(struct journal_writer *journal, int fd, struct failure *failure)
{
    journal->memory = memfd_map(fd, sizeof *journal->memory, PROT_READ | PROT_WRITE, failure);
    if (!journal->memory)
        return false;
    ring_init(&journal->ring, &journal->memory->header, journal->memory->data, JOURNAL_RING_BYTES);
    for (size_t slot = JOURNAL_SLOTS; slot-- > 0;)
        journal->free_slots[journal->free_count++] = (uint16_t)slot;
    return true;
}

void journal_writer_fini(struct journal_writer *journal)
{
    if (journal->memory)
        munmap(journal->memory, sizeof *journal->memory);
}

bool journal_writer_can_begin(struct journal_writer *journal, size_t count)
{
    size_t in_flight = JOURNAL_SLOTS - journal->free_count;
    return journal->free_count >= count &&
           ring_has_room(&journal->ring, (in_flight + count) * ENTRY_FOOTPRINT);
}

struct journal_entry *journal_writer_begin(struct journal_writer *journal)
{
    ring_prefetch(&journal->ring);
    return &journal->in_flight[journal->free_slots[--journal->free_count]];
}

void journal_writer_cancel(struct journal_writer *journal, struct journal_entry *entry)
{
    *entry = (struct journal_entry){0};
    journal->free_slots[journal->free_count++] = (uint16_t)(entry - journal->in_flight);
}

bool journal_writer_end(struct journal_writer *journal, struct journal_entry *const *entries,
                        size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t label_bytes = strnlen(entries[i]->label, LIMIT_LABEL_BYTES) + 1;
        ring_write(&journal->ring, entries[i], offsetof(struct journal_entry, label) + label_bytes);
    }
    bool asleep = ring_publish(&journal->ring, journal->ring.cursor);
    for (size_t i = 0; i < count; i++)
        journal_writer_cancel(journal, entries[i]);

    if (!asleep && journal->ring.cursor - journal->notified_cursor < NOTIFY_EVERY_BYTES)
        return false;
    journal->notified_cursor = journal->ring.cursor;
    return true;
}
