/*
 * Queries of the database of jobs. The daemon's reader threads run them for its clients, and xpuctl
 * runs them on a file when no daemon is up. One thread uses a `struct history` at a time.
 */
#pragma once

#include "proto/base/failure.h"

struct history;

/*
 * Opens a database, or the xpud.db of a folder, and never changes it. A file that is missing, not
 * xpud's, or of a newer format is refused with a sentence that says which.
 */
struct history *history_open(const char *path, struct failure *failure);
void history_close(struct history *history);

/* Each returns an answer that the caller frees with message_free, or NULL on failure. */
Xpud__JobList *history_list_jobs(struct history *history, const Xpud__ListJobs *query,
                                 struct failure *failure);
Xpud__Profile *history_get_profile(struct history *history, const Xpud__GetProfile *query,
                                   struct failure *failure);
