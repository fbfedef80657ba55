/* What the database's readers and its writer agree on. daemon/history/store/schema.c has the
 * tables. */
#pragma once

#include "daemon/history/sql.h"
#include "proto/limits.h"

#define FORMAT_FILE_NAME "xpud.db"
#define FORMAT_APPLICATION_ID 0x78707564 /* "xpud" */
#define FORMAT_VERSION 2

#define MINUTE_NS 60000000000LL
#define HOUR_NS (60 * MINUTE_NS)
#define DAY_NS (24 * HOUR_NS)

/* Later than any job, and a whole number of days. */
#define END_OF_TIME_NS (INT64_MAX / DAY_NS * DAY_NS)

/*
 * A tenant as the daemon knows it. When a name passes to another owner, the database records the
 * newcomer's jobs under the name with a number, as in "alice#2".
 */
struct tenant_key {
    const char *name;
    uint32_t owner;
};

/* Room for such a name. */
#define STORED_NAME_BYTES (LIMIT_NAME_BYTES + 24)

/* Each job is counted once in every tier. These numbers are in the file. */
enum tier {
    TIER_JOBS,
    TIER_MINUTES,
    TIER_HOURS,
    TIER_DAYS, /* it does not tell clients apart, so it stays small however many there are */
    TIER_COUNT,
};

/* A sql_row_fn that copies the first column to `name`, which has STORED_NAME_BYTES. */
bool format_copy_name(sqlite3_stmt *select, void *name, struct failure *failure);

/* For tsearch, with two of `struct tenant_key`. */
int tenant_key_compare(const void *left, const void *right);

/* The length of the tier's periods. */
int64_t tier_span_ns(enum tier tier);

/* The start of the period that holds a time from 0 to END_OF_TIME_NS, or of the next whole one. */
int64_t tier_round_down(enum tier tier, int64_t time_ns);
int64_t tier_round_up(enum tier tier, int64_t time_ns);

/*
 * Only reads. The version is 0 for a database that holds nothing yet. A newer format is
 * UNSUPPORTED, and another program's database counts as damaged.
 */
bool format_identify(struct sql *sql, int64_t *version, struct failure *failure);
