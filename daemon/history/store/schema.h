/*
 * The database's tables, as the migrations that create them. docs/database.md describes the result.
 */
#pragma once

#include "daemon/history/format.h"

struct schema {
    const char *const *migrations; /* migrations[N] turns format N into format N + 1 */
    int64_t version;               /* the number of migrations, and so the newest format */
};

extern const struct schema schema_current;

/* Migrates a database from an older format to the schema's, in one transaction. */
bool schema_migrate(struct sql *sql, const struct schema *schema, struct failure *failure);
