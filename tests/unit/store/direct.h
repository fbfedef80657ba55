/* A database that the test writes itself, without the writer thread, and queries of its file. */
#pragma once

#include "daemon/history/format.h"
#include "daemon/history/reader/reader.h"
#include "daemon/history/store/database.h"
#include "proto/base/file.h"
#include "proto/base/util.h"
#include "tests/unit/store/fixture.h"

extern struct database database;
extern struct store_batch batch;
extern struct retention retention;     /* unlimited at first */
extern const struct tenant_key *asker; /* the tenant that asks; NULL, as at first, sees all */

/* A case whose tests each start with an open, empty database. */
TCase *direct_case(Suite *suite, const char *name);

/* Writes the batch and empties it, and goes on until the retention is met. */
void direct_write(void);

/* An answer lasts until the next of its type. */
const Xpud__Profile *direct_profile(const Xpud__JobFilter *filter, Xpud__ProfileKey key);
const Xpud__JobList *direct_list(const Xpud__JobFilter *filter);
const Xpud__JobList *direct_list_with(const Xpud__ListJobs *query);

/* The sum of the rows' counts. */
uint64_t profile_count(const Xpud__Profile *profile);

#define FILTER(...)                                                                     \
    (&(Xpud__JobFilter){.base = PROTOBUF_C_MESSAGE_INIT(&xpud__job_filter__descriptor), \
                        __VA_ARGS__})
