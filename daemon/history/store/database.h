/* The database's files: creating them, checking that they are xpud's, and renaming damaged ones. */
#pragma once

#include <limits.h>

#include "daemon/history/store/batch.h"
#include "daemon/history/store/retention.h"

struct database {
    char path[PATH_MAX];
    struct sql sql; /* the one connection that writes; its handle is NULL while closed */
    bool is_ours;   /* the file is open, and has passed the checks */
};

/* Sets the database's path from its folder. Touches no file, and leaves the database closed. */
bool database_init(struct database *database, const char *folder, struct failure *failure);

/*
 * Opens the file in the current format, creating or migrating it. A file that is damaged or another
 * program's is first renamed, and so is one that was marked in `sql.damaged` before it was closed.
 * A newer format fails with UNSUPPORTED.
 */
bool database_open(struct database *database, struct failure *failure);

void database_close(struct database *database);

/* The largest client id in the file, also in one that cannot be written; 0 if it cannot be read. */
uint64_t database_last_client(const struct database *database);

/* Whether somebody has deleted or renamed the open file. */
bool database_has_moved(struct database *database);

/* The size of the database and its side files together. */
uint64_t database_size_bytes(const struct database *database);

/*
 * Adds the batch and removes what is past the retention limits, in one transaction. On failure
 * nothing of the batch is in the file. Sets `*more` if another call would have more to remove.
 */
bool database_write(struct database *database, struct store_batch *batch,
                    const struct retention *retention, bool *more, struct failure *failure);
