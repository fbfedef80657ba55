/* The inside of a history, for its queries and for the daemon, which restricts and times them. */
#pragma once

#include "daemon/history/format.h"
#include "daemon/history/reader/history.h"

struct history {
    struct sql sql;
    int64_t version;
    const char *only_tenant; /* NULL for all; it holds besides any filter */
    bool is_behind;          /* the daemon has jobs that it could not write yet */
    char stored_name[STORED_NAME_BYTES];
};

/* As history_open. The caller ends with sql_close, also on failure. */
bool history_init(struct history *history, const char *path, struct failure *failure);

/* From now on, queries see only this tenant's jobs. */
bool history_restrict(struct history *history, const struct tenant_key *tenant,
                      struct failure *failure);

/* Whether a query is within the limits. The queries check this themselves too. */
bool history_check_listing(const Xpud__ListJobs *query, struct failure *failure);
bool history_check_profile(const Xpud__GetProfile *query, struct failure *failure);

/* Puts a column, as valid UTF-8 no longer than a name can be, in a field that is still empty. */
bool history_copy_text(sqlite3_stmt *select, int column, char **field, struct failure *failure);

/*
 * Frees an answer that was built with malloc. If it is complete, returns a copy of protobuf-c's
 * making, which is what message_free takes; otherwise NULL.
 */
void *history_finish_answer(ProtobufCMessage *draft, bool is_complete, struct failure *failure);
