/*
 * The worker's side of daemon/ipc/journal.h. A job's entry is filled in, in a slot here, while the
 * job is in flight, and is copied to the ring when it ends. Only the main thread uses the writer.
 */
#pragma once

#include "daemon/ipc/journal.h"
#include "proto/base/failure.h"

struct journal_writer {
    struct journal_memory *memory;
    struct ring ring;
    uint64_t notified_cursor; /* the cursor when the supervisor was last told to read */
    size_t free_count;
    uint16_t free_slots[JOURNAL_SLOTS];
    struct journal_entry in_flight[JOURNAL_SLOTS];
};

bool journal_writer_init(struct journal_writer *journal, int fd, struct failure *failure);
void journal_writer_fini(struct journal_writer *journal);

/*
 * Whether `count` more entries may begin. Room in the ring is set aside for every job in flight, so
 * that ending one cannot fail and no job goes uncounted.
 */
bool journal_writer_can_begin(struct journal_writer *journal, size_t count);

/* Takes a free slot, which is zeroed. journal_writer_can_begin must have allowed it. */
struct journal_entry *journal_writer_begin(struct journal_writer *journal);

/* Frees an entry's slot without writing the entry to the ring. */
void journal_writer_cancel(struct journal_writer *journal, struct journal_entry *entry);

/* Moves the entries to the ring. True if the supervisor should be told to read. */
bool journal_writer_end(struct journal_writer *journal, struct journal_entry *const *entries,
                        size_t count);
