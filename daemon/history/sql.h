/*
 * A connection to SQLite that reports errors as a `struct failure`. The code is NOT_READY for
 * trouble that may pass, such as a lock or a full disk. One thread uses a connection at a time.
 */
#pragma once

#include <sqlite3.h>
#include <stdint.h>

#include "proto/base/failure.h"

struct sql {
    sqlite3 *handle;
    bool damaged; /* set once an error has shown that the file is damaged */
};

/* Opens an existing file, and never creates one. Call sql_close afterwards, even on failure. */
bool sql_open(struct sql *sql, const char *path, int flags, struct failure *failure);
void sql_close(struct sql *sql);

/* Fills `failure` from the connection's latest error, and returns false. */
bool sql_fail(struct sql *sql, struct failure *failure);

/* Marks the file as damaged in a way that SQLite itself does not see, and returns false. */
bool sql_fail_damaged(struct sql *sql, const char *reason, struct failure *failure);

bool sql_execute(struct sql *sql, const char *statements, struct failure *failure);
bool sql_prepare(struct sql *sql, const char *text, sqlite3_stmt **statement,
                 struct failure *failure);

/*
 * Runs a statement to its end and resets it. Unless `value` is NULL, it gets the first column of
 * the last row, or 0 if there is no row.
 */
bool sql_run(struct sql *sql, sqlite3_stmt *statement, int64_t *value, struct failure *failure);

/* Prepares a statement with no parameters, and runs it once as sql_run does. */
bool sql_get(struct sql *sql, const char *text, int64_t *value, struct failure *failure);

/*
 * Prepares a statement and runs it once, as sql_run does. Its parameter ?1 is `word`, which may be
 * NULL, and ?2 onwards are `numbers`.
 */
bool sql_run_with(struct sql *sql, const char *text, const char *word, const int64_t *numbers,
                  size_t count, int64_t *value, struct failure *failure);

/*
 * Like sql_get, for a query that is valid in every sound database of xpud. If SQLite rejects the
 * query, the file is marked as damaged.
 */
bool sql_inspect(struct sql *sql, const char *text, int64_t *value, struct failure *failure);

typedef bool sql_row_fn(sqlite3_stmt *select, void *data, struct failure *failure);

/* Runs a query to its end, calls `take` for each row, and resets the query. */
bool sql_take_rows(struct sql *sql, sqlite3_stmt *select, sql_row_fn *take, void *data,
                   struct failure *failure);

/* Prepares a query with no parameters, and runs it once as sql_take_rows does. */
bool sql_for_each(struct sql *sql, const char *text, sql_row_fn *take, void *data,
                  struct failure *failure);

typedef void sql_function_fn(sqlite3_context *context, int count, sqlite3_value **values);

/*
 * Defines or replaces an SQL function, which gets `data` from sqlite3_user_data. It takes any
 * number of arguments, and the file's own views and triggers cannot call it.
 */
bool sql_define(struct sql *sql, const char *name, sql_function_fn *function, void *data,
                struct failure *failure);

/* Returns a column of the current row as text: "" for SQL's NULL, and NULL when out of memory. */
const char *sql_text(sqlite3_stmt *statement, int column);

/* Commits the open transaction if `succeeded`. Otherwise, or if that fails, rolls it back. */
bool sql_end(struct sql *sql, bool succeeded, struct failure *failure);
