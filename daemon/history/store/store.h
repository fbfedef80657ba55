/*
 * The history of jobs, in SQLite. The supervisor's loop calls these functions. Apart from opening
 * and closing, none of them waits for the disk: a writer thread and reader threads do that.
 */
#pragma once

#include <uv.h>

#include "daemon/history/format.h"
#include "daemon/history/job_record.h"
#include "daemon/history/store/retention.h"

/* How many tenants' queries are answered at the same time. */
#define STORE_READERS 4

struct store;

struct store_stats {
    uint64_t rows_written;
    uint64_t rows_dropped;
    uint64_t size_bytes;  /* of the database's files; for a tenant, an estimate of its part */
    uint64_t limit_bytes; /* 0: none */
    char problem[512];    /* why rows cannot be written now; empty if they can */
};

/*
 * Opens or creates xpud.db in the folder. A database of a newer format is refused untouched. Other
 * trouble shows in the statistics, and the store keeps trying.
 */
struct store *store_open(uv_loop_t *loop, const char *state_dir, struct failure *failure);

/*
 * Writes the jobs that are waiting, and answers the open queries. The loop must run once more to
 * finish freeing the store.
 */
void store_close(struct store *store);

/*
 * The largest client id in the database when it was opened. New ids start above it, to be unique.
 */
uint64_t store_last_client(const struct store *store);

/* Sets how much history is kept. Until the first call, nothing is removed. */
void store_set_retention(struct store *store, const struct retention *retention);

/*
 * Queues a copy of the record for writing. When too many are waiting, the job still counts in
 * profiles but gets no row. Nor does a record for which job_record_is_counted is true.
 */
void store_add(struct store *store, const struct job_record *record);

/* Reads the statistics. The counts and size are those of `tenant`, or of all if that is NULL. */
void store_get_stats(struct store *store, const struct tenant_key *tenant,
                     struct store_stats *stats);

/*
 * Receives a query's result, on the loop. Either `answer` or `failure` is NULL, and the other is
 * valid during the call only.
 */
typedef void store_answer_fn(const ProtobufCMessage *answer, const struct failure *failure,
                             void *data);

/*
 * Start a query, whose answer is a JobList or a Profile that covers every job added before the
 * call. The query is copied. `tenant` is the only one whose jobs may be seen, or NULL for all. If
 * the call returns true, `done` runs exactly once, later.
 */
bool store_list_jobs(struct store *store, const Xpud__ListJobs *query,
                     const struct tenant_key *tenant, store_answer_fn *done, void *data,
                     struct failure *failure);
bool store_get_profile(struct store *store, const Xpud__GetProfile *query,
                       const struct tenant_key *tenant, store_answer_fn *done, void *data,
                       struct failure *failure);
