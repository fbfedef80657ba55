/* What the store's tests share: a state folder, a sample job, and a look at the file from outside.
 */
#pragma once

#include <sqlite3.h>

#include "daemon/history/job_record.h"
#include "tests/support/test.h"

extern const struct job_origin sample_origin;

/* Returns the record of a measured launch of saxpy. */
struct job_record sample_job(const struct job_origin *origin);

struct path state_folder(void);

/* The path of a file in the state folder, as in state_file("xpud.db"). */
struct path state_file(const char *name);

/* Opens a plain SQLite connection, as another program would. */
sqlite3 *outside_open(const char *name);

/* The rows of the result, as "a|b\n" with NULL spelt out. Valid until the next call. */
const char *outside_run(sqlite3 *connection, const char *statements);

/* Opens xpud.db with outside_open, runs the statements with outside_run, and closes it again. */
const char *outside_query(const char *statements);

/* Sends the log to a file from now on, and counts a text in it. */
void log_capture(void);
int log_count(const char *part);
