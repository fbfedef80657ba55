/* Opens a database for reading, in whatever state it was left, and makes no file beside it. */
#include "daemon/history/reader/reader.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "proto/base/file.h"
#include "proto/base/text.h"
#include "proto/base/util.h"
#include "proto/limits.h"

/* The longest value that SQLite will read: more than any name, histogram or schema statement. */
#define MAX_VALUE_BYTES (32 << 10)

static bool find_file(const char *path, char file[PATH_MAX], struct failure *failure)
{
    struct stat info;
    char inside[PATH_MAX + sizeof FORMAT_FILE_NAME + 1];
    if (stat(path, &info) == 0 && S_ISDIR(info.st_mode)) {
        snprintf(inside, sizeof inside, "%s/" FORMAT_FILE_NAME, path);
        path = inside;
    }
    /* Check access without opening the file: closing it would drop this process's locks on it. */
    if (!realpath(path, file) || stat(file, &info) < 0 || eaccess(file, R_OK) < 0)
        return fail_errno(failure, "cannot open %s", path);
    return S_ISREG(info.st_mode) ||
           fail(failure, INVALID_ARGUMENT, "cannot open %s: it is not a regular file", path);
}

/* The size of the file named `file` followed by `suffix`, or -1 if there is none. */
static off_t side_file_bytes(const char *file, const char *suffix)
{
    struct stat info;
    char name[PATH_MAX + 8];
    snprintf(name, sizeof name, "%s%s", file, suffix);
    return stat(name, &info) == 0 ? info.st_size : -1;
}

static bool open_with(struct sql *sql, const char *file, const char *parameters,
                      struct failure *failure)
{
    char uri[3 * PATH_MAX + 64] = "file:";
    size_t used = strlen(uri);
    for (const uint8_t *letter = (const uint8_t *)file; *letter; letter++) {
        if (isalnum(*letter) || *letter == '/')
            uri[used++] = (char)*letter;
        else
            used += (size_t)snprintf(uri + used, sizeof uri - used, "%%%02x", *letter);
    }
    snprintf(uri + used, sizeof uri - used, "?%s", parameters);
    if (!sql_open(sql, uri, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, failure))
        return false;
    sqlite3_db_config(sql->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    /* The file is not trusted: a view in place of one of our tables could run for ever. */
    sqlite3_db_config(sql->handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(sql->handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_drop_modules(sql->handle, NULL);
    sqlite3_limit(sql->handle, SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES);
    return true;
}

/*
 * Opens the database without creating its -wal and -shm files, which SQLite would otherwise do, or
 * fail if it could not. While either is missing nobody is writing, so no shared locking is needed.
 */
static bool open_as_found(struct sql *sql, const char *file, struct failure *failure)
{
    off_t log_bytes = side_file_bytes(file, "-wal");
    if (log_bytes >= 0 && side_file_bytes(file, "-shm") >= 0)
        return open_with(sql, file, "mode=ro", failure);
    if (log_bytes <= 0)
        return open_with(sql, file, "immutable=1", failure);
    return open_with(sql, file, "vfs=unix-none", failure) &&
           sql_execute(sql, "PRAGMA locking_mode = EXCLUSIVE", failure);
}

static bool open_file(struct history *history, const char *file, struct failure *failure)
{
    struct sql *sql = &history->sql;
    /* An empty file is not opened, because SQLite would delete its write-ahead log. */
    if (side_file_bytes(file, "") > 0 &&
        (!open_as_found(sql, file, failure) || !format_identify(sql, &history->version, failure)))
        return false;
    return history->version > 0 ||
           fail(failure, NOT_FOUND, "it is empty, and not a database of xpud");
}

bool history_init(struct history *history, const char *path, struct failure *failure)
{
    char file[PATH_MAX];
    *history = (struct history){0};
    if (!find_file(path, file, failure))
        return false;
    if (open_file(history, file, failure))
        return true;
    failure_prefix(failure, "cannot read %s", file);
    return false;
}

/*
 * Finds the name under which the tenant's jobs are stored. A name with no owner is from format 1,
 * and counts as the tenant's. If another owner has the name, the tenant sees no jobs.
 */
bool history_restrict(struct history *history, const struct tenant_key *tenant,
                      struct failure *failure)
{
    static const char find_name[] =
        "SELECT coalesce((SELECT name FROM tenants WHERE given_name = ?1 AND owner = ?2), "
        "  (SELECT '' FROM tenants WHERE name = ?1), ?1)";
    history->only_tenant = history->stored_name;
    sqlite3_stmt *select = NULL;
    if (!sql_prepare(&history->sql, history->version > 1 ? find_name : "SELECT ?1", &select,
                     failure))
        return false;
    sqlite3_bind_text(select, 1, tenant->name, -1, SQLITE_STATIC);
    if (history->version > 1)
        sqlite3_bind_int64(select, 2, tenant->owner);
    bool done =
        sql_take_rows(&history->sql, select, format_copy_name, history->stored_name, failure);
    sqlite3_finalize(select);
    return done;
}

struct history *history_open(const char *path, struct failure *failure)
{
    struct history *history = malloc(sizeof *history);
    if (!history) {
        (void)fail_no_memory(failure);
        return NULL;
    }
    if (history_init(history, path, failure))
        return history;
    history_close(history);
    return NULL;
}

void history_close(struct history *history)
{
    if (!history)
        return;
    sql_close(&history->sql);
    free(history);
}

bool history_copy_text(sqlite3_stmt *select, int column, char **field, struct failure *failure)
{
    const char *text = sql_text(select, column);
    char *copy = text ? strndup(text, LIMIT_KERNEL_NAME_BYTES) : NULL;
    if (!copy)
        return fail_no_memory(failure);
    text_repair_utf8(copy);
    *field = copy;
    return true;
}

static void free_part(UNUSED void *data, void *part)
{
    free(part);
}

void *history_finish_answer(ProtobufCMessage *draft, bool is_complete, struct failure *failure)
{
    void *answer = is_complete ? message_copy(draft) : NULL;
    if (is_complete && !answer)
        (void)fail_no_memory(failure);
    protobuf_c_message_free_unpacked(draft, &(ProtobufCAllocator){.free = free_part});
    return answer;
}
