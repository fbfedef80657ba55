#include "daemon/store/schema.h"

#include <inttypes.h>
#include <stdio.h>

#include "proto/util.h"

/*
 * job_rows has no index, so that a row costs one append and old ones go from the other end. In its
 * place, each origin and kernel records the range of ids in which it may occur.
 */
static const char format_1[] =
    "CREATE TABLE origins (\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  tenant TEXT NOT NULL,\n"
    "  client INTEGER NOT NULL,\n"
    "  pid INTEGER NOT NULL,\n"
    "  program TEXT NOT NULL,\n"
    "  device INTEGER NOT NULL,\n"
    "  device_uuid TEXT NOT NULL,\n"
    "  device_name TEXT NOT NULL,\n"
    "  first_job INTEGER NOT NULL,\n"
    "  last_job INTEGER NOT NULL,\n"
    "  UNIQUE (tenant, client, pid, program, device, device_uuid, device_name));\n"
    "CREATE INDEX origins_by_last_job ON origins (last_job);\n"

    "CREATE TABLE kernels (\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  name TEXT NOT NULL UNIQUE,\n"
    "  first_job INTEGER NOT NULL,\n"
    "  last_job INTEGER NOT NULL);\n"
    "CREATE INDEX kernels_by_last_job ON kernels (last_job);\n"

    "CREATE TABLE words (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);\n"

    "CREATE TABLE job_rows (\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  origin INTEGER NOT NULL REFERENCES origins,\n"
    "  queue INTEGER NOT NULL,\n"
    "  kind INTEGER NOT NULL REFERENCES words,\n"
    "  kernel INTEGER REFERENCES kernels,\n"
    "  status INTEGER NOT NULL REFERENCES words,\n"
    "  submitted_ns INTEGER NOT NULL,\n"
    "  wait_ns INTEGER,\n"
    "  duration_ns INTEGER,\n"
    "  bytes INTEGER,\n"
    "  global_x INTEGER, global_y INTEGER, global_z INTEGER,\n"
    "  local_x INTEGER, local_y INTEGER, local_z INTEGER,\n"
    "  label TEXT);\n"

    "CREATE VIEW jobs AS SELECT\n"
    "  j.id AS id, o.tenant AS tenant, o.client AS client, nullif(o.pid, 0) AS pid,\n"
    "  nullif(o.program, '') AS program, o.device AS device, o.device_uuid AS device_uuid,\n"
    "  o.device_name AS device_name, j.queue AS queue, kind.name AS kind, k.name AS kernel,\n"
    "  status.name AS status, j.bytes AS bytes,\n"
    "  j.global_x AS global_x, j.global_y AS global_y, j.global_z AS global_z,\n"
    "  j.local_x AS local_x, j.local_y AS local_y, j.local_z AS local_z,\n"
    "  j.submitted_ns AS submitted_ns, j.submitted_ns + j.wait_ns AS started_ns,\n"
    "  j.submitted_ns + j.wait_ns + j.duration_ns AS ended_ns, j.duration_ns AS duration_ns,\n"
    "  j.label AS label\n"
    "FROM job_rows AS j\n"
    "LEFT JOIN origins AS o ON o.id = j.origin\n"
    "LEFT JOIN words AS kind ON kind.id = j.kind\n"
    "LEFT JOIN kernels AS k ON k.id = j.kernel\n"
    "LEFT JOIN words AS status ON status.id = j.status;\n";

/* A step that has been released never changes: a new format is a new step at the end. */
static const char *const migrations[] = {
    format_1,
};

_Static_assert(LENGTH(migrations) == FORMAT_VERSION, "each format has one step");

const struct schema schema_current = {migrations, LENGTH(migrations)};

static bool apply_steps(struct sql *sql, const struct schema *schema, struct failure *failure)
{
    int64_t version = 0;
    if (!sql_get(sql, "PRAGMA user_version", &version, failure))
        return false;
    for (; version < schema->version; version++) {
        char stamp[96];
        snprintf(stamp, sizeof stamp, "PRAGMA application_id = %d; PRAGMA user_version = %" PRId64,
                 FORMAT_APPLICATION_ID, version + 1);
        if (!sql_execute(sql, schema->migrations[version], failure) ||
            !sql_execute(sql, stamp, failure)) {
            failure_prefix(failure, "cannot bring it to format %" PRId64, version + 1);
            return false;
        }
    }
    return true;
}

bool schema_migrate(struct sql *sql, const struct schema *schema, struct failure *failure)
{
    return sql_execute(sql, "BEGIN IMMEDIATE", failure) &&
           sql_end(sql, apply_steps(sql, schema, failure), failure);
}
