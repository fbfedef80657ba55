/* The recorded jobs that pass a filter, from the daemon or, with --database, from a file. */
#pragma once

#include "client/xpuctl/history/filter.h"

struct history_source {
    struct link *link; /* either `link` or `history` is set */
    struct history *history;
    Xpud__JobFilter filter; /* owns its devices */
    Xpud__JobOrder order;   /* of a listing; the newest first unless the caller sets it */
    char caveat[2048];      /* why jobs may be missing from what has been listed; or empty */
};

/* Connects to the daemon, or opens the database. Always follow with history_source_close. */
bool history_source_open(struct history_source *source, const struct cli_options *options,
                         const struct filter *filter, struct failure *failure);
void history_source_close(struct history_source *source);

typedef bool history_source_page_fn(void *data, const Xpud__JobList *page, struct failure *failure);

/*
 * Shows `visit` up to `limit` jobs in the source's order, holding one page of them at a time. No
 * page is empty. A listing of the newest jobs has only those older than `before_id`, unless that is
 * 0.
 */
bool history_source_list(struct history_source *source, uint64_t before_id, uint64_t limit,
                         history_source_page_fn *visit, void *data, struct failure *failure);

/*
 * Returns the profile of the given period, which replaces the filter's, or NULL. Free it with
 * message_free.
 */
Xpud__Profile *history_source_get_profile(struct history_source *source, Xpud__ProfileKey key,
                                          int64_t since_ns, int64_t until_ns,
                                          struct failure *failure);
