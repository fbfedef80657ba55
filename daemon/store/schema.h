/* The database's format, as the steps that lead to it. docs/database.md describes the result. */
#pragma once

#include "proto/history/sql.h"

#define SCHEMA_APPLICATION_ID 0x78707564 /* "xpud" */

/* The columns of the view `jobs` that the daemon itself reads. */
#define SCHEMA_JOB_COLUMNS                                                                      \
    "id, tenant, client, pid, program, device, device_uuid, device_name, queue, kind, kernel, " \
    "status, "                                                                                  \
    "bytes, global_x, global_y, global_z, local_x, local_y, local_z, submitted_ns, "            \
    "started_ns, ended_ns, duration_ns"

struct schema {
    const char *const *migrations; /* the one at index N turns format N into format N + 1 */
    int64_t version;               /* how many there are */
};

extern const struct schema schema_current;

/* Takes a database from an older format to this one, wholly or not at all. */
bool schema_migrate(struct sql *sql, const struct schema *schema, struct failure *failure);
