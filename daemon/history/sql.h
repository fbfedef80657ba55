/*
 * A connection to SQLite whose errors are failures. The code is NOT_READY for trouble that may
 * pass, such as a lock or a full disk. One thread uses a connection at a time.
 */
#pragma once

#include <sqlite3.h>
#include <stdint.h>

#include "proto/base/failure.h"

struct sql {
    sqlite3 *handle;
    bool damaged; /* an error has shown that the file is */
};

/* Never creates the file. The caller ends with sql_close, also on failure. */
bool sql_open(struct sql *sql, const char *path, int flags, struct failure *failure);
void sql_close(struct sql *sql);

/* Describes the connection's latest error, and returns false. */
bool sql_fail(struct sql *sql, struct failure *failure);

/* For damage that SQLite itself does not see. */
bool sql_fail_damaged(struct sql *sql, const char *reason, struct failure *failure);

bool sql_execute(struct sql *sql, const char *statements, struct failure *failure);
bool sql_prepare(struct sql *sql, const char *text, sqlite3_stmt **statement,
                 struct failure *failure);

/* Runs a statement to its end and resets it. `value`, if given, gets its last result, or 0. */
bool sql_run(struct sql *sql, sqlite3_stmt *statement, int64_t *value, struct failure *failure);

/* The same for a statement that is used once and has no parameters. */
bool sql_get(struct sql *sql, const char *text, int64_t *value, struct failure *failure);

/* The same for one in which ?1 is `word`, which may be NULL, and ?2 and on are the numbers. */
bool sql_run_with(struct sql *sql, const char *text, const char *word, const int64_t *numbers,
                  size_t count, int64_t *value, struct failure *failure);

/* As sql_get, for a fixed query, with which a plain error can only be the file's fault. */
bool sql_inspect(struct sql *sql, const char *text, int64_t *value, struct failure *failure);

typedef bool sql_row_fn(sqlite3_stmt *select, void *data, struct failure *failure);

/* Runs a query to its end, shows `take` each row, and resets it. */
bool sql_take_rows(struct sql *sql, sqlite3_stmt *select, sql_row_fn *take, void *data,
                   struct failure *failure);

/* The same for a query that is used once and has no parameters. */
bool sql_for_each(struct sql *sql, const char *text, sql_row_fn *take, void *data,
                  struct failure *failure);

/* A column of the present row, with "" for NULL. It is NULL when out of memory. */
const char *sql_text(sqlite3_stmt *statement, int column);

/* Commits the open transaction if `succeeded`. Otherwise, or if that fails, rolls it back. */
bool sql_end(struct sql *sql, bool succeeded, struct failure *failure);
