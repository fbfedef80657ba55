#include "daemon/store/schema.h"

#include <inttypes.h>
#include <stdio.h>

#include "proto/util.h"

#define SUMMARY_VIEW(name, tier, client_columns)                                                   \
    "CREATE VIEW " name " AS SELECT\n"                                                             \
    "  s.start_ns AS start_ns, o.tenant AS tenant," client_columns "\n"                            \
    "  nullif(o.program, '') AS program, o.device AS device, o.device_uuid AS device_uuid,\n"      \
    "  o.device_name AS device_name, kind.name AS kind, k.name AS kernel,\n"                       \
    "  status.name AS status, s.count AS count, s.measured AS measured, s.total_ns AS total_ns,\n" \
    "  iif(s.measured, s.max_ns, NULL) AS max_ns, s.wait_total_ns AS wait_total_ns,\n"             \
    "  s.bytes AS bytes, s.run_histogram AS run_histogram, s.wait_histogram AS wait_histogram\n"   \
    "FROM summaries AS s\n"                                                                        \
    "LEFT JOIN origins AS o ON o.id = s.origin\n"                                                  \
    "LEFT JOIN words AS kind ON kind.id = s.kind\n"                                                \
    "LEFT JOIN kernels AS k ON k.id = s.kernel\n"                                                  \
    "LEFT JOIN words AS status ON status.id = s.status\n"                                          \
    "WHERE s.tier = " tier ";\n"

#define CLIENT_COLUMNS " nullif(o.client, 0) AS client, nullif(o.pid, 0) AS pid,"

/*
 * job_rows has no index, so that a row costs one append and old ones go from the other end. In its
 * place, each origin, kernel and minute records the range of ids in which it may occur. A name goes
 * once that range has gone and no summary uses it.
 */
/* clang-format off */
static const char format_1[] =
    "CREATE TABLE counters (last_job INTEGER NOT NULL, last_client INTEGER NOT NULL);\n"
    "INSERT INTO counters VALUES (0, 0);\n"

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
    "  summaries INTEGER NOT NULL DEFAULT 0,\n"
    "  UNIQUE (tenant, client, pid, program, device, device_uuid, device_name));\n"
    "CREATE INDEX origins_unsummarized ON origins (last_job) WHERE summaries = 0;\n"

    "CREATE TABLE kernels (\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  name TEXT NOT NULL UNIQUE,\n"
    "  first_job INTEGER NOT NULL,\n"
    "  last_job INTEGER NOT NULL,\n"
    "  summaries INTEGER NOT NULL DEFAULT 0);\n"
    "CREATE INDEX kernels_unsummarized ON kernels (last_job) WHERE summaries = 0;\n"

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

    "CREATE TABLE minutes (\n"
    "  start_ns INTEGER PRIMARY KEY,\n"
    "  first_job INTEGER NOT NULL,\n"
    "  last_job INTEGER NOT NULL,\n"
    "  dropped INTEGER NOT NULL);\n"
    "CREATE INDEX minutes_by_first_job ON minutes (first_job);\n"

    "CREATE TABLE tiers (\n"
    "  tier INTEGER PRIMARY KEY,\n"
    "  whole_since_ns INTEGER NOT NULL DEFAULT 0,\n"
    "  summaries INTEGER NOT NULL DEFAULT 0);\n"
    "INSERT INTO tiers (tier) VALUES (0), (1), (2), (3);\n"

    "CREATE TABLE summaries (\n"
    "  tier INTEGER NOT NULL REFERENCES tiers,\n"
    "  start_ns INTEGER NOT NULL,\n"
    "  origin INTEGER NOT NULL REFERENCES origins,\n"
    "  kernel INTEGER NOT NULL, -- 0 for none\n"
    "  kind INTEGER NOT NULL REFERENCES words,\n"
    "  status INTEGER NOT NULL REFERENCES words,\n"
    "  count INTEGER NOT NULL,\n"
    "  measured INTEGER NOT NULL,\n"
    "  total_ns INTEGER NOT NULL,\n"
    "  max_ns INTEGER NOT NULL,\n"
    "  wait_total_ns INTEGER NOT NULL,\n"
    "  bytes INTEGER NOT NULL,\n"
    "  run_histogram BLOB NOT NULL,\n"
    "  wait_histogram BLOB NOT NULL,\n"
    "  PRIMARY KEY (tier, start_ns, origin, kernel, kind, status)) WITHOUT ROWID;\n"
    "CREATE TRIGGER summary_added AFTER INSERT ON summaries BEGIN\n"
    "  UPDATE tiers SET summaries = summaries + 1 WHERE tier = new.tier;\n"
    "  UPDATE origins SET summaries = summaries + 1 WHERE id = new.origin;\n"
    "  UPDATE kernels SET summaries = summaries + 1 WHERE id = new.kernel;\n"
    "END;\n"
    "CREATE TRIGGER summary_removed AFTER DELETE ON summaries BEGIN\n"
    "  UPDATE tiers SET summaries = summaries - 1 WHERE tier = old.tier;\n"
    "  UPDATE origins SET summaries = summaries - 1 WHERE id = old.origin;\n"
    "  UPDATE kernels SET summaries = summaries - 1 WHERE id = old.kernel;\n"
    "END;\n"

    "CREATE TABLE gaps (\n"
    "  since_ns INTEGER PRIMARY KEY,\n"
    "  until_ns INTEGER NOT NULL,\n"
    "  unnamed INTEGER NOT NULL,\n"
    "  uncounted INTEGER NOT NULL);\n"

    SUMMARY_VIEW("jobs_by_minute", "1", CLIENT_COLUMNS)
    SUMMARY_VIEW("jobs_by_hour", "2", CLIENT_COLUMNS)
    SUMMARY_VIEW("jobs_by_day", "3", "")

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
/* clang-format on */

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
