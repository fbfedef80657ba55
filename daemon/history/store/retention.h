/* Removes history that is too old, or over the size limit. The writer thread runs it. */
#pragma once

#include "daemon/history/sql.h"

/* The limits on what the history keeps. UINT64_MAX in any of them means no limit. */
struct retention {
    uint64_t size_bytes; /* of all the database's files together */
    uint64_t jobs_ns;    /* how long single jobs are kept */
    uint64_t summaries_ns;
};

#define RETENTION_UNLIMITED ((struct retention){UINT64_MAX, UINT64_MAX, UINT64_MAX})

struct database_footprint {
    uint64_t file_bytes;
    uint64_t used_bytes; /* without the free pages */
};

/* The part of the size limit that is set aside for the write-ahead log. */
uint64_t retention_log_bytes(const struct retention *retention);

bool retention_measure(struct sql *sql, struct database_footprint *footprint,
                       struct failure *failure);

/*
 * Removes old entries as the last work of a transaction; `before` was measured at its start. A file
 * that is over the size limit ends smaller than it began. To keep the transaction short this may
 * leave work undone, and then sets `*more`.
 */
bool retention_apply(struct sql *sql, const struct retention *retention,
                     const struct database_footprint *before, bool *more, struct failure *failure);
