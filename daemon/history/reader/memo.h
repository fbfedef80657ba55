/*
 * Lets a scan remember what it found out about an origin or a kernel. Jobs that are near each other
 * mostly share those, and a join would look them up again for each job.
 */
#pragma once

#include "daemon/history/sql.h"

#define MEMO_ORIGIN "0" /* whether it passes the filter */
#define MEMO_KERNEL "1" /* likewise */
#define MEMO_GROUP "2"  /* its group in a profile */
#define MEMO_SUBJECTS 3

#define MEMO_SLOT_BITS 11

/* SQL for the integer `value`, which is computed only if it is not yet known for this `id`. */
#define MEMO_START(subject, id) \
    "ifnull(recall(" subject ", " id "), remember(" subject ", " id ", ("
#define MEMO_END ")))"
#define MEMO(subject, id, value) MEMO_START(subject, id) value MEMO_END

struct memo {
    uint64_t epoch; /* slots of other epochs are empty */
    struct memo_slot {
        uint64_t epoch;
        int64_t id;
        int64_t value;
    } slots[MEMO_SUBJECTS][1 << MEMO_SLOT_BITS];
};

/*
 * Makes a memo and defines its SQL functions. The caller frees it with free, once no statement that
 * uses them will run again. Returns NULL on failure.
 */
struct memo *memo_new(struct sql *sql, struct failure *failure);

/* Forgets everything. Call it for each transaction, because the writer reuses the ids of names. */
void memo_clear(struct memo *memo);
