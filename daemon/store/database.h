/* The database's files: making them, deciding whether they are ours, and setting them aside. */
#pragma once

#include <limits.h>

#include "proto/history/sql.h"

struct database {
    char path[PATH_MAX];
    uint64_t most_bytes;  /* past this, the oldest rows go */
    struct sql sql;       /* the one connection that writes; its handle is NULL while closed */
    uint64_t last_client; /* the largest client id when it was opened */
};

/* Makes the folder if need be, and leaves the database closed. */
bool database_init(struct database *database, const char *folder, uint64_t most_bytes,
                   struct failure *failure);

/*
 * Opens the file in the current format, creating or migrating it. A damaged or foreign one, also
 * one marked in `sql.damaged` before it was closed, is first renamed. The code is UNSUPPORTED for
 * a newer format, and NOT_READY if a later try may succeed.
 */
bool database_open(struct database *database, struct failure *failure);

void database_close(struct database *database);

/* Fails with NOT_READY while a reader keeps the write-ahead log from being emptied in time. */
bool database_bound_log(struct database *database, struct failure *failure);
