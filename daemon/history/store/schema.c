#include "daemon/history/store/schema.h"

#include <inttypes.h>
#include <stdio.h>

#include "proto/base/util.h"

#define SUMMARY_VIEW(name, tier, client_columns, later_columns)                                    \
    "CREATE VIEW " name " AS SELECT\n"                                                             \
    "  s.start_ns AS start_ns, o.tenant AS tenant," client_columns "\n"                            \
    "  nullif(o.program, '') AS program, o.device AS device, o.device_uuid AS device_uuid,\n"      \
    "  o.device_name AS device_name, kind.name AS kind, k.name AS kernel,\n"                       \
    "  status.name AS status, s.count AS count, s.measured AS measured, s.total_ns AS total_ns,\n" \
    "  iif(s.measured, s.max_ns, NULL) AS max_ns, s.wait_total_ns AS wait_total_ns,\n"             \
    "  s.bytes AS bytes, s.run_histogram AS run_histogram, "                                       \
    "s.wait_histogram AS wait_histogram" later_columns "\n"                                        \
    "FROM summaries AS s\n"                                                                        \
    "LEFT JOIN origins AS o ON o.id = s.origin\n"                                                  \
    "LEFT JOIN words AS kind ON kind.id = s.kind\n"                                                \
    "LEFT JOIN kernels AS k ON k.id = s.kernel\n"                                                  \
    "LEFT JOIN words AS status ON status.id = s.status\n"                                          \
    "WHERE s.tier = " tier ";\n"

#define JOBS_VIEW(later_columns)                                                                \
    "CREATE VIEW jobs AS SELECT\n"                                                              \
    "  j.id AS id, o.tenant AS tenant, o.client AS client, nullif(o.pid, 0) AS pid,\n"          \
    "  nullif(o.program, '') AS program, o.device AS device, o.device_uuid AS device_uuid,\n"   \
    "  o.device_name AS device_name, j.queue AS queue, kind.name AS kind, k.name AS kernel,\n"  \
    "  status.name AS status, j.bytes AS bytes,\n"                                              \
    "  j.global_x AS global_x, j.global_y AS global_y, j.global_z AS global_z,\n"               \
    "  j.local_x AS local_x, j.local_y AS local_y, j.local_z AS local_z,\n"                     \
    "  j.submitted_ns AS submitted_ns, j.submitted_ns + j.wait_ns AS started_ns,\n"             \
    "  j.submitted_ns + j.wait_ns + j.duration_ns AS ended_ns, j.duration_ns AS duration_ns,\n" \
    "  j.label AS label" later_columns "\n"                                                     \
    "FROM job_rows AS j\n"                                                                      \
    "LEFT JOIN origins AS o ON o.id = j.origin\n"                                               \
    "LEFT JOIN words AS kind ON kind.id = j.kind\n"                                             \
    "LEFT JOIN kernels AS k ON k.id = j.kernel\n"                                               \
    "LEFT JOIN words AS status ON status.id = j.status;\n"

#define UID_COLUMN ",\n  nullif(o.uid, -1) AS uid"
#define CLIENT_COLUMNS " nullif(o.client, 0) AS client, nullif(o.pid, 0) AS pid,"

/*
 * job_rows has no index, so that adding a row costs one append and old rows are deleted from the
 * other end. Instead, each origin, kernel and minute records the range of job ids in which it may
 * occur. Such a name is removed once those jobs are gone and no summary uses it.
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

    SUMMARY_VIEW("jobs_by_minute", "1", CLIENT_COLUMNS, "")
    SUMMARY_VIEW("jobs_by_hour", "2", CLIENT_COLUMNS, "")
    SUMMARY_VIEW("jobs_by_day", "3", "", "")
    JOBS_VIEW("");

/* Estimates of the room that a row takes. An index entry of about 1,000 bytes takes a page more. */
#define BYTES_OF(text) "length(CAST(" text " AS BLOB))"
#define KEY_BYTES(bytes) "(" bytes " + 4096 * (" bytes " > 950))"
#define JOB_BYTES(row) "(56 + ifnull(" BYTES_OF(row ".label") ", 0))"
#define HISTOGRAM_BYTES(row) "length(" row ".run_histogram) + length(" row ".wait_histogram)"
#define SUMMARY_BYTES(row) "(56 + " KEY_BYTES(HISTOGRAM_BYTES(row)) ")"
#define KERNEL_BYTES(row) \
    "(40 + " BYTES_OF(row ".name") " + " KEY_BYTES(BYTES_OF(row ".name || " row ".tenant")) ")"
#define ORIGIN_BYTES(row) \
    "(64 + 2 * " BYTES_OF(row ".tenant || " row ".program || " row ".device_uuid || " \
                          row ".device_name || " row ".label") ")"

#define HOLDING_OF_SUMMARY(row) \
    "tenant = (SELECT tenant FROM origins WHERE id = " row ".origin) AND tier = " row ".tier"

#define NAME_TRIGGERS(table, bytes_of)                                            \
    "CREATE TRIGGER " table "_added AFTER INSERT ON " table " BEGIN\n"            \
    "  UPDATE holdings SET bytes = bytes + " bytes_of("new") "\n"                 \
    "  WHERE tenant = new.tenant AND tier = 4;\n"                                 \
    "END;\n"                                                                      \
    "CREATE TRIGGER " table "_removed AFTER DELETE ON " table " BEGIN\n"          \
    "  UPDATE holdings SET bytes = bytes - " bytes_of("old") "\n"                 \
    "  WHERE tenant = old.tenant AND tier = 4;\n"                                 \
    "END;\n"

/* Moves a table's rows to old_TABLE and drops it. A rename would make the views follow it. */
#define SET_ASIDE(table) \
    "CREATE TEMP TABLE old_" table " AS SELECT * FROM " table "; DROP TABLE " table ";\n"

/*
 * Format 2 gives each tenant its own kernel names, minutes and gaps, and its own account of what it
 * holds and of what was removed. Where format 1 did not tell tenants apart, the tenant's name is
 * empty. The rows of jobs and summaries stay as they are.
 *
 * An origin also has its user. Jobs that were only counted have origins of their own, which hold
 * their label and the period that they lie in, because such jobs have nothing but summaries.
 */
static const char format_2[] =
    "DROP TRIGGER summary_added;\n"
    "DROP TRIGGER summary_removed;\n"
    SET_ASIDE("tiers") SET_ASIDE("kernels") SET_ASIDE("minutes") SET_ASIDE("gaps")
    SET_ASIDE("origins")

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
    "  uid INTEGER NOT NULL, -- -1 from format 1\n"
    "  counted INTEGER NOT NULL,\n"
    "  label TEXT NOT NULL,\n"
    "  counted_since_ns INTEGER,\n"
    "  counted_until_ns INTEGER,\n"
    "  UNIQUE (tenant, client, pid, program, device, device_uuid, device_name, uid, counted,\n"
    "    label));\n"
    "INSERT INTO origins SELECT *, -1, 0, '', NULL, NULL FROM old_origins;\n"

    "CREATE TEMP TABLE uses (kernel, tenant, tier, bytes, PRIMARY KEY (kernel, tenant, tier))\n"
    "  WITHOUT ROWID;\n"
    "INSERT INTO uses SELECT ifnull(r.kernel, 0), o.tenant, 0, " JOB_BYTES("r") "\n"
    "  FROM job_rows AS r CROSS JOIN origins AS o WHERE o.id = r.origin\n"
    "  ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;\n"
    "INSERT INTO uses SELECT r.kernel, o.tenant, r.tier, " SUMMARY_BYTES("r") "\n"
    "  FROM summaries AS r CROSS JOIN origins AS o WHERE o.id = r.origin\n"
    "  ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;\n"
    "INSERT INTO uses SELECT 0, o.tenant, 4, " ORIGIN_BYTES("o") " FROM origins AS o WHERE true\n"
    "  ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;\n"

    "CREATE TABLE tenants (\n"
    "  name TEXT PRIMARY KEY,\n"
    "  given_name TEXT NOT NULL,\n"
    "  owner INTEGER NOT NULL,\n"
    "  UNIQUE (given_name, owner)) WITHOUT ROWID;\n"

    "CREATE TABLE tiers (tier INTEGER PRIMARY KEY);\n"
    "INSERT INTO tiers VALUES (0), (1), (2), (3), (4);\n"

    "CREATE TABLE holdings (\n"
    "  tenant TEXT NOT NULL,\n"
    "  tier INTEGER NOT NULL REFERENCES tiers, -- 4 for names\n"
    "  bytes INTEGER NOT NULL DEFAULT 0,\n"
    "  oldest INTEGER NOT NULL DEFAULT 0, -- no job has a smaller id, no summary an earlier start\n"
    "  whole_since_ns INTEGER NOT NULL DEFAULT 0,\n"
    "  PRIMARY KEY (tenant, tier)) WITHOUT ROWID;\n"
    "INSERT INTO holdings (tenant, tier, whole_since_ns)\n"
    "  SELECT '', tier, whole_since_ns FROM old_tiers;\n"
    "INSERT INTO holdings (tenant, tier, bytes)\n"
    "  SELECT tenant, tier, sum(bytes) FROM uses GROUP BY tenant, tier;\n"
    "INSERT OR IGNORE INTO holdings (tenant, tier)\n"
    "  SELECT DISTINCT tenant, tiers.tier FROM holdings, tiers;\n"
    "UPDATE holdings SET oldest = ifnull((SELECT min(id) FROM job_rows),\n"
    "  (SELECT last_job + 1 FROM counters)) WHERE tier = 0;\n"

    "CREATE INDEX origins_counted ON origins (counted_until_ns) WHERE counted;\n"
    "CREATE INDEX origins_unsummarized ON origins (tenant, last_job) WHERE summaries = 0;\n"
    NAME_TRIGGERS("origins", ORIGIN_BYTES)

    "CREATE TABLE kernels (\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  tenant TEXT NOT NULL,\n"
    "  name TEXT NOT NULL,\n"
    "  first_job INTEGER NOT NULL,\n"
    "  last_job INTEGER NOT NULL,\n"
    "  summaries INTEGER NOT NULL DEFAULT 0,\n"
    "  UNIQUE (tenant, name));\n"
    "CREATE INDEX kernels_unsummarized ON kernels (tenant, last_job) WHERE summaries = 0;\n"
    NAME_TRIGGERS("kernels", KERNEL_BYTES)
    "INSERT INTO kernels SELECT id, (SELECT iif(min(tenant) = max(tenant), min(tenant), '')\n"
    "  FROM uses WHERE kernel = +id), name, first_job, last_job, summaries FROM old_kernels;\n"

    "CREATE TABLE minutes (\n"
    "  start_ns INTEGER NOT NULL,\n"
    "  tenant TEXT NOT NULL,\n"
    "  first_job INTEGER NOT NULL,\n"
    "  last_job INTEGER NOT NULL,\n"
    "  dropped INTEGER NOT NULL,\n"
    "  PRIMARY KEY (start_ns, tenant)) WITHOUT ROWID;\n"
    "CREATE INDEX minutes_by_first_job ON minutes (tenant, first_job);\n"
    "INSERT INTO minutes SELECT start_ns, '', first_job, last_job, dropped FROM old_minutes;\n"

    "CREATE TABLE gaps (\n"
    "  since_ns INTEGER NOT NULL,\n"
    "  tenant TEXT NOT NULL,\n"
    "  until_ns INTEGER NOT NULL,\n"
    "  unnamed INTEGER NOT NULL,\n"
    "  uncounted INTEGER NOT NULL,\n"
    "  PRIMARY KEY (since_ns, tenant)) WITHOUT ROWID;\n"
    "INSERT INTO gaps SELECT since_ns, '', until_ns, unnamed, uncounted FROM old_gaps;\n"

    "CREATE TRIGGER summary_added AFTER INSERT ON summaries BEGIN\n"
    "  UPDATE holdings SET bytes = bytes + " SUMMARY_BYTES("new") ",\n"
    "    oldest = min(oldest, new.start_ns) WHERE " HOLDING_OF_SUMMARY("new") ";\n"
    "  UPDATE origins SET summaries = summaries + 1 WHERE id = new.origin;\n"
    "  UPDATE kernels SET summaries = summaries + 1 WHERE id = new.kernel;\n"
    "END;\n"
    "CREATE TRIGGER summary_grown AFTER UPDATE ON summaries\n"
    "WHEN " HISTOGRAM_BYTES("new") " <> " HISTOGRAM_BYTES("old") " BEGIN\n"
    "  UPDATE holdings SET bytes = bytes + " SUMMARY_BYTES("new") " - " SUMMARY_BYTES("old") "\n"
    "  WHERE " HOLDING_OF_SUMMARY("new") ";\n"
    "END;\n"
    "CREATE TRIGGER summary_removed AFTER DELETE ON summaries BEGIN\n"
    "  UPDATE holdings SET bytes = bytes - " SUMMARY_BYTES("old") ",\n"
    "    whole_since_ns = max(whole_since_ns, old.start_ns + 60000000000 *\n"
    "      CASE old.tier WHEN 1 THEN 1 WHEN 2 THEN 60 ELSE 1440 END)\n"
    "  WHERE " HOLDING_OF_SUMMARY("old") ";\n"
    "  UPDATE origins SET summaries = summaries - 1 WHERE id = old.origin;\n"
    "  UPDATE kernels SET summaries = summaries - 1 WHERE id = old.kernel;\n"
    "END;\n"

    "DROP VIEW jobs; DROP VIEW jobs_by_minute; DROP VIEW jobs_by_hour; DROP VIEW jobs_by_day;\n"
    SUMMARY_VIEW("jobs_by_minute", "1", CLIENT_COLUMNS, UID_COLUMN)
    SUMMARY_VIEW("jobs_by_hour", "2", CLIENT_COLUMNS, UID_COLUMN)
    SUMMARY_VIEW("jobs_by_day", "3", "", UID_COLUMN)
    JOBS_VIEW(UID_COLUMN)

    "DROP TABLE old_tiers; DROP TABLE old_kernels; DROP TABLE old_minutes; DROP TABLE old_gaps;\n"
    "DROP TABLE old_origins; DROP TABLE uses;\n";
/* clang-format on */

/* A step that has been released never changes: a new format is a new step at the end. */
static const char *const migrations[] = {
    format_1,
    format_2,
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
