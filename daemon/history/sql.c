#include "daemon/history/sql.h"

#include <errno.h>
#include <string.h>

/* How long to wait for another process's lock before reporting it. */
#define BUSY_TIMEOUT_MS 250

bool sql_open(struct sql *sql, const char *path, int flags, struct failure *failure)
{
    *sql = (struct sql){0};
    if (sqlite3_open_v2(path, &sql->handle, flags | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        return sql_fail(sql, failure);
    sqlite3_busy_timeout(sql->handle, BUSY_TIMEOUT_MS);
    return true;
}

void sql_close(struct sql *sql)
{
    sqlite3_close(sql->handle);
    sql->handle = NULL;
}

static bool fail_system(struct sql *sql, bool may_pass, struct failure *failure)
{
    int error = sqlite3_system_errno(sql->handle);
    if (error) {
        errno = error;
        failure_set_errno(failure, "%s", sqlite3_errmsg(sql->handle));
    } else {
        failure_set(failure, XPUD__CODE__SYSTEM, "%s", sqlite3_errmsg(sql->handle));
    }
    if (may_pass || error == ENOSPC || error == EDQUOT)
        failure->code = XPUD__CODE__NOT_READY;
    return false;
}

bool sql_fail(struct sql *sql, struct failure *failure)
{
    switch (sqlite3_errcode(sql->handle)) {
    case SQLITE_NOMEM:
        return fail_no_memory(failure);
    case SQLITE_BUSY:
    case SQLITE_PROTOCOL:
        return fail(failure, NOT_READY, "another process holds a lock on it");
    case SQLITE_FULL:
        return fail(failure, NOT_READY, "the disk is full");
    case SQLITE_IOERR:
        return fail_system(sql, true, failure);
    case SQLITE_CANTOPEN:
        return fail_system(sql, false, failure);
    case SQLITE_INTERRUPT:
        return fail(failure, CANCELLED, "the query was stopped");
    case SQLITE_NOTADB:
        return sql_fail_damaged(sql, "it is not a database of xpud, or its start is damaged",
                                failure);
    case SQLITE_CORRUPT:
        sql->damaged = true;
        break;
    default:
        break;
    }
    return fail(failure, SYSTEM, "%s", sqlite3_errmsg(sql->handle));
}

bool sql_fail_damaged(struct sql *sql, const char *reason, struct failure *failure)
{
    sql->damaged = true;
    return fail(failure, SYSTEM, "%s", reason);
}

bool sql_execute(struct sql *sql, const char *statements, struct failure *failure)
{
    return sqlite3_exec(sql->handle, statements, NULL, NULL, NULL) == SQLITE_OK ||
           sql_fail(sql, failure);
}

bool sql_prepare(struct sql *sql, const char *text, sqlite3_stmt **statement,
                 struct failure *failure)
{
    return sqlite3_prepare_v2(sql->handle, text, -1, statement, NULL) == SQLITE_OK ||
           sql_fail(sql, failure);
}

bool sql_run(struct sql *sql, sqlite3_stmt *statement, int64_t *value, struct failure *failure)
{
    int64_t last = 0;
    int result;
    while ((result = sqlite3_step(statement)) == SQLITE_ROW)
        last = sqlite3_column_int64(statement, 0);
    if (value)
        *value = last;
    bool done = result == SQLITE_DONE || sql_fail(sql, failure);
    sqlite3_reset(statement);
    return done;
}

bool sql_get(struct sql *sql, const char *text, int64_t *value, struct failure *failure)
{
    sqlite3_stmt *statement = NULL;
    bool done =
        sql_prepare(sql, text, &statement, failure) && sql_run(sql, statement, value, failure);
    sqlite3_finalize(statement);
    return done;
}

bool sql_run_with(struct sql *sql, const char *text, const char *word, const int64_t *numbers,
                  size_t count, int64_t *value, struct failure *failure)
{
    sqlite3_stmt *statement = NULL;
    if (!sql_prepare(sql, text, &statement, failure))
        return false;
    sqlite3_bind_text(statement, 1, word, -1, SQLITE_STATIC);
    for (size_t i = 0; i < count; i++)
        sqlite3_bind_int64(statement, (int)i + 2, numbers[i]);
    bool done = sql_run(sql, statement, value, failure);
    sqlite3_finalize(statement);
    return done;
}

bool sql_take_rows(struct sql *sql, sqlite3_stmt *select, sql_row_fn *take, void *data,
                   struct failure *failure)
{
    int result;
    while ((result = sqlite3_step(select)) == SQLITE_ROW && take(select, data, failure))
        continue;
    bool done = result == SQLITE_DONE || (result != SQLITE_ROW && sql_fail(sql, failure));
    sqlite3_reset(select);
    return done;
}

bool sql_for_each(struct sql *sql, const char *text, sql_row_fn *take, void *data,
                  struct failure *failure)
{
    sqlite3_stmt *select = NULL;
    bool done =
        sql_prepare(sql, text, &select, failure) && sql_take_rows(sql, select, take, data, failure);
    sqlite3_finalize(select);
    return done;
}

bool sql_inspect(struct sql *sql, const char *text, int64_t *value, struct failure *failure)
{
    if (sql_get(sql, text, value, failure))
        return true;
    if (sqlite3_errcode(sql->handle) == SQLITE_ERROR)
        sql->damaged = true;
    return false;
}

bool sql_define(struct sql *sql, const char *name, sql_function_fn *function, void *data,
                struct failure *failure)
{
    return sqlite3_create_function(sql->handle, name, -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, data,
                                   function, NULL, NULL) == SQLITE_OK ||
           sql_fail(sql, failure);
}

const char *sql_text(sqlite3_stmt *statement, int column)
{
    if (sqlite3_column_type(statement, column) == SQLITE_NULL)
        return "";
    return (const char *)sqlite3_column_text(statement, column);
}

bool sql_end(struct sql *sql, bool succeeded, struct failure *failure)
{
    if (succeeded && sql_execute(sql, "COMMIT", failure))
        return true;
    if (!sqlite3_get_autocommit(sql->handle))
        sqlite3_exec(sql->handle, "ROLLBACK", NULL, NULL, NULL);
    return false;
}
