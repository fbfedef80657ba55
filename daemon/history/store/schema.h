/* The database's format, as the steps that lead to it. docs/database.md describes the result. */
#pragma once

#include "daemon/history/format.h"

struct schema {
    const char *const *migrations; /* the one at index N turns format N into format N + 1 */
    int64_t version;               /* how many there are */
};

extern const struct schema schema_current;

/* Takes a database from an older format to this one, wholly or not at all. */
bool schema_migrate(struct sql *sql, const struct schema *schema, struct failure *failure);
