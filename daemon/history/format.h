/*
 * What the database's readers and its writer agree on: the file's identity, tenants' names, and the
 * tiers of detail. daemon/history/store/schema.c has the tables.
 */
#pragma once

#include "daemon/history/sql.h"
#include "proto/limits.h"

#define FORMAT_FILE_NAME "xpud.db"
#define FORMAT_APPLICATION_ID 0x78707564 /* "xpud" */
#define FORMAT_VERSION 2

#define MINUTE_NS 60000000000LL
#define HOUR_NS (60 * MINUTE_NS)
#define DAY_NS (24 * HOUR_NS)

/*
 * A time later than any job. It is a whole number of days, so rounding to a tier leaves it alone.
 */
#define END_OF_TIME_NS (INT64_MAX / DAY_NS * DAY_NS)

/*
 * Identifies a tenant by its name and the uid that owns the name. When a name passes to another
 * owner, the database stores the new owner's jobs under the name with a number, as in "alice#2".
 */
struct tenant_key {
    const char *name;
    uint32_t owner;
};

/* Room for a tenant's name as the database stores it, with a suffix such as "#2". */
#define STORED_NAME_BYTES (LIMIT_NAME_BYTES + 24)

/*
 * A tier is a level of detail: single jobs, or summaries by minute, hour or day. Each job is
 * counted once in every tier. These numbers are stored in the file.
 */
enum tier {
    TIER_JOBS,
    TIER_MINUTES,
    TIER_HOURS,
    TIER_DAYS, /* days do not tell clients apart, so this tier stays small */
    TIER_COUNT,
};

/* A sql_row_fn that copies the first column to `name`, which has STORED_NAME_BYTES. */
bool format_copy_name(sqlite3_stmt *select, void *name, struct failure *failure);

/* Orders two `struct tenant_key`, for tsearch. */
int tenant_key_compare(const void *left, const void *right);

/* The length of the tier's periods. */
int64_t tier_span_ns(enum tier tier);

/* Round a time from 0 to END_OF_TIME_NS to the start of one of the tier's periods. */
int64_t tier_round_down(enum tier tier, int64_t time_ns);
int64_t tier_round_up(enum tier tier, int64_t time_ns);

/*
 * Checks that a database is xpud's, and reads its format version without changing it. The version
 * is 0 for a database that holds nothing yet. A newer format fails with UNSUPPORTED, and another
 * program's database counts as damaged.
 */
bool format_identify(struct sql *sql, int64_t *version, struct failure *failure);
