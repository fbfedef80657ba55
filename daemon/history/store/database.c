#include "daemon/history/store/database.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/history/reader/reader.h"
#include "daemon/history/store/append.h"
#include "daemon/history/store/schema.h"
#include "daemon/log/log.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

/*
 * The largest file that is checked whole when it is opened. Checking a larger one would delay the
 * start, so its damage is found when a write or a query meets it.
 */
#define CHECKED_FILE_BYTES (16 << 20)

#define SUFFIX_BYTES 64

/*
 * The database itself is renamed last, so that an interrupted renaming never leaves an old
 * write-ahead log beside a new database.
 */
static const char *const file_suffixes[] = {"-wal", "-shm", "-journal", ""};

/*
 * auto_vacuum can only be chosen for a new file, and is what allows one to be shrunk in place.
 * With synchronous NORMAL a power cut may cost the latest commits, but not the database.
 */
static const char new_file_settings[] = "PRAGMA auto_vacuum = INCREMENTAL";
static const char settings[] = "PRAGMA journal_mode = WAL;"
                               "PRAGMA synchronous = NORMAL;"
                               "PRAGMA secure_delete = OFF;"
                               "PRAGMA foreign_keys = OFF;"
                               "PRAGMA temp_store = MEMORY;"
                               "PRAGMA cache_size = -8192;"
                               "PRAGMA wal_autocheckpoint = 4096;"
                               "PRAGMA journal_size_limit = 33554432";

struct file_name {
    char text[PATH_MAX + 2 * SUFFIX_BYTES];
};

static struct file_name file_name(const struct database *database, const char *infix,
                                  const char *suffix)
{
    struct file_name name;
    snprintf(name.text, sizeof name.text, "%s%s%s", database->path, infix, suffix);
    return name;
}

/* The size of one of the database's files, or -1 if there is no such file. */
static off_t file_bytes(const struct database *database, const char *infix, const char *suffix)
{
    struct stat info;
    struct file_name name = file_name(database, infix, suffix);
    return stat(name.text, &info) == 0 ? info.st_size : -1;
}

bool database_init(struct database *database, const char *folder, struct failure *failure)
{
    *database = (struct database){0};
    /* Absolute, because SQLite would take a name that starts with "file:" for a URI. */
    char current[PATH_MAX] = "";
    if (folder[0] != '/' && !getcwd(current, sizeof current))
        return fail_errno(failure, "cannot use the folder %s", folder);
    return snprintf(database->path, PATH_MAX, "%s%s%s/" FORMAT_FILE_NAME, current,
                    current[0] ? "/" : "", folder) < PATH_MAX ||
           fail(failure, INVALID_ARGUMENT, "the state folder's path is too long");
}

static bool is_name_taken(const struct database *database, const char *infix)
{
    for (size_t i = 0; i < LENGTH(file_suffixes); i++) {
        if (file_bytes(database, infix, file_suffixes[i]) >= 0)
            return true;
    }
    return false;
}

/* Renames a damaged database and its side files to the first free name with ".damaged-N". */
static bool set_aside(struct database *database, const char *reason, struct failure *failure)
{
    char infix[SUFFIX_BYTES];
    unsigned number = 1;
    do
        snprintf(infix, sizeof infix, ".damaged-%u", number++);
    while (is_name_taken(database, infix));

    for (size_t i = 0; i < LENGTH(file_suffixes); i++) {
        struct file_name from = file_name(database, "", file_suffixes[i]);
        struct file_name to = file_name(database, infix, file_suffixes[i]);
        if (rename(from.text, to.text) < 0 && errno != ENOENT)
            return fail_errno(failure, "%s, and it cannot be renamed", reason);
    }
    database->sql.damaged = false;
    log_warning("%s: %s; it is kept as %s%s, and the history starts anew", database->path, reason,
                database->path, infix);
    return true;
}

/* With `keep`, closing skips the checkpoint, so the file and its write-ahead log stay unchanged. */
static void keep_log_on_close(struct database *database, bool keep)
{
    sqlite3_db_config(database->sql.handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, (int)keep, NULL);
}

void database_close(struct database *database)
{
    sqlite3 *handle = database->sql.handle;
    /*
     * A damaged file is left untouched. A moved file is completed from its write-ahead log, which
     * SQLite would leave behind and apply to the next file of the old name.
     */
    if (handle && database->sql.damaged)
        keep_log_on_close(database, true);
    else if (handle && database->is_ours && database_has_moved(database))
        sqlite3_wal_checkpoint_v2(handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    database->is_ours = false;
    sql_close(&database->sql);
}

/*
 * Creates the file with mode 0640. SQLite would make it world-readable, and it shows what every
 * tenant runs.
 */
static bool create_file(const char *path, struct failure *failure)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
    bool exists = fd >= 0 || errno == EEXIST || fail_errno(failure, "cannot create it");
    close_fd(&fd);
    return exists;
}

static bool check_pages(struct database *database, struct failure *failure)
{
    if (file_bytes(database, "", "") > CHECKED_FILE_BYTES)
        return true;
    /* Check twice, because a passing lack of memory also makes the check report a bad page. */
    for (int tries = 0; tries < 2; tries++) {
        int64_t sound = 0;
        if (!sql_get(&database->sql, "SELECT min(quick_check = 'ok') FROM pragma_quick_check",
                     &sound, failure))
            return false;
        if (sound)
            return true;
    }
    return sql_fail_damaged(&database->sql, "it fails SQLite's check", failure);
}

static bool check_tables(struct database *database, struct failure *failure)
{
    struct sql *sql = &database->sql;
    return sql_inspect(sql, "SELECT label FROM jobs ORDER BY id DESC LIMIT 1", NULL, failure) &&
           sql_inspect(sql, "SELECT count FROM jobs_by_day LIMIT 1", NULL, failure) &&
           sql_inspect(sql, "SELECT last_client FROM counters", NULL, failure);
}

static bool open_file(struct database *database, struct failure *failure)
{
    struct sql *sql = &database->sql;
    bool has_log = file_bytes(database, "", "-wal") > 0;
    /* SQLite would delete a write-ahead log whose database is missing or empty. */
    if (has_log && file_bytes(database, "", "") <= 0)
        return sql_fail_damaged(sql, "only its write-ahead log is left", failure);
    if (!create_file(database->path, failure) ||
        !sql_open(sql, database->path, SQLITE_OPEN_READWRITE, failure))
        return false;
    keep_log_on_close(database, has_log);

    /* Stop before reading a read-only file: that would leave a read-only log beside it. */
    if (sqlite3_db_readonly(sql->handle, "main"))
        return fail(failure, DENIED, "it is read-only");
    int64_t version = 0;
    if (!format_identify(sql, &version, failure) || !check_pages(database, failure) ||
        (version > 0 && !check_tables(database, failure)))
        return false;
    if ((version == 0 && !sql_execute(sql, new_file_settings, failure)) ||
        !sql_execute(sql, settings, failure) || !append_prepare_connection(sql, failure))
        return false;
    if (version < schema_current.version && !schema_migrate(sql, &schema_current, failure))
        return false;
    database->is_ours = true;
    keep_log_on_close(database, false);
    return true;
}

bool database_open(struct database *database, struct failure *failure)
{
    struct failure reason = {.message = "it is damaged"};
    if (!database->sql.damaged) {
        if (open_file(database, failure))
            return true;
        database_close(database);
        if (!database->sql.damaged)
            return false;
        reason = *failure;
    }
    if (set_aside(database, reason.message, failure) && open_file(database, failure))
        return true;
    database_close(database);
    return false;
}

uint64_t database_last_client(const struct database *database)
{
    struct history history;
    struct failure ignored;
    int64_t last_client = 0;
    if (history_init(&history, database->path, &ignored))
        sql_get(&history.sql, "SELECT last_client FROM counters", &last_client, &ignored);
    sql_close(&history.sql);
    return (uint64_t)last_client;
}

bool database_has_moved(struct database *database)
{
    int moved = 0;
    sqlite3_file_control(database->sql.handle, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    return moved;
}

uint64_t database_size_bytes(const struct database *database)
{
    uint64_t total = 0;
    for (size_t i = 0; i < LENGTH(file_suffixes); i++) {
        off_t bytes = file_bytes(database, "", file_suffixes[i]);
        total += (uint64_t)MAX(bytes, 0);
    }
    return total;
}

/*
 * Empties the write-ahead log if it is over `most_bytes`. Fails with NOT_READY while a reader
 * prevents that.
 */
static bool bound_log(struct database *database, off_t most_bytes, struct failure *failure)
{
    off_t bytes = file_bytes(database, "", "-wal");
    if (bytes <= most_bytes)
        return true;
    int result = sqlite3_wal_checkpoint_v2(database->sql.handle, NULL, SQLITE_CHECKPOINT_TRUNCATE,
                                           NULL, NULL);
    if (result == SQLITE_BUSY)
        return fail(failure, NOT_READY,
                    "another process keeps a transaction open, and the write-ahead log has "
                    "reached %s",
                    text_bytes((uint64_t)bytes).text);
    return result == SQLITE_OK || sql_fail(&database->sql, failure);
}

bool database_write(struct database *database, struct store_batch *batch,
                    const struct retention *retention, bool *more, struct failure *failure)
{
    struct sql *sql = &database->sql;
    struct database_footprint before;
    off_t most_log_bytes = (off_t)retention_log_bytes(retention);
    if (!bound_log(database, most_log_bytes, failure) ||
        !sql_execute(sql, "BEGIN IMMEDIATE", failure))
        return false;
    bool done = retention_measure(sql, &before, failure) && append_batch(sql, batch, failure) &&
                retention_apply(sql, retention, &before, more, failure);
    if (!sql_end(sql, done, failure))
        return false;
    /* Freed pages leave the file on disk only at a checkpoint. */
    if (database_size_bytes(database) > retention->size_bytes)
        sqlite3_wal_checkpoint_v2(sql->handle, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
    *more |= file_bytes(database, "", "-wal") > most_log_bytes;
    return true;
}
