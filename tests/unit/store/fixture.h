/* What the store's tests share: a state folder, a sample job, and a look at the file from outside.
 */
#pragma once

#include <sqlite3.h>

#include "daemon/history/job_record.h"
#include "tests/support/test.h"

extern const struct job_origin sample_origin;

/* A measured launch of saxpy. */
struct job_record sample_job(const struct job_origin *origin);

struct path state_folder(void);

/* As in state_file("xpud.db"). */
struct path state_file(const char *name);

/* A connection such as another program would have. */
sqlite3 *outside_open(const char *name);

/* The rows of the result, as "a|b\n" with NULL spelt out. Valid until the next call. */
const char *outside_run(sqlite3 *connection, const char *statements);

/* Both of those on xpud.db, closing it again. */
const char *outside_query(const char *statements);

/* Sends the log to a file from now on, and counts a text in it. */
void log_capture(void);
int log_count(const char *part);
