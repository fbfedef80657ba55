/*
 * The fields of `struct history`, for the query code and for the daemon. The daemon limits a query
 * to one tenant and in time, which xpuctl has no need of.
 */
#pragma once

#include "daemon/history/format.h"
#include "daemon/history/reader/history.h"

struct history {
    struct sql sql;
    int64_t version;
    const char *only_tenant; /* limits every query, whatever its filter; NULL for all tenants */
    bool is_behind;          /* the daemon has jobs that it could not write yet */
    char stored_name[STORED_NAME_BYTES];
};

/* Like history_open, in the caller's struct. Close `history->sql` afterwards, even on failure. */
bool history_init(struct history *history, const char *path, struct failure *failure);

/* Limits all later queries to this tenant's jobs. */
bool history_restrict(struct history *history, const struct tenant_key *tenant,
                      struct failure *failure);

/* Check that a query is within the limits, before it is queued. Running it checks that again. */
bool history_check_listing(const Xpud__ListJobs *query, struct failure *failure);
bool history_check_profile(const Xpud__GetProfile *query, struct failure *failure);

/* Sets `*field` to a new copy of a column, made valid UTF-8 and cut to the longest kernel name. */
bool history_copy_text(sqlite3_stmt *select, int column, char **field, struct failure *failure);

/*
 * Frees `draft`, an answer whose parts came from malloc. If `is_complete`, returns a copy that
 * message_free can free; otherwise NULL.
 */
void *history_finish_answer(ProtobufCMessage *draft, bool is_complete, struct failure *failure);
