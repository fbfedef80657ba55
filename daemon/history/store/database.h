/* The database's files: making them, deciding whether they are ours, and setting them aside. */
#pragma once

#include <limits.h>

#include "daemon/history/store/batch.h"
#include "daemon/history/store/retention.h"

struct database {
    char path[PATH_MAX];
    struct sql sql; /* the one connection that writes; its handle is NULL while closed */
    bool is_ours;   /* it is open, and has passed the checks */
};

/* Touches no file, and leaves the database closed. */
bool database_init(struct database *database, const char *folder, struct failure *failure);

/*
 * Opens the file in the current format, creating or migrating it. A damaged or foreign one, also
 * one marked in `sql.damaged` before it was closed, is first renamed. The code is UNSUPPORTED for
 * a newer format.
 */
bool database_open(struct database *database, struct failure *failure);

void database_close(struct database *database);

/* The largest client id in the file, also in one that cannot be written; 0 if it cannot be read. */
uint64_t database_last_client(const struct database *database);

/* Whether somebody has deleted or renamed the open file. */
bool database_has_moved(struct database *database);

/* Of its files together. */
uint64_t database_size_bytes(const struct database *database);

/*
 * One transaction, which adds the batch and removes what is past the retention. On failure nothing
 * of the batch is in the file. `more` is set if another call would have more to remove.
 */
bool database_write(struct database *database, struct batch *batch,
                    const struct retention *retention, bool *more, struct failure *failure);
