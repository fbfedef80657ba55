/* The recorded jobs that pass a filter, from the daemon or, with --database, from a file. */
#pragma once

#include "client/xpuctl/history/filter.h"

struct archive {
    struct link *link; /* one of these two is set */
    struct history *history;
    Xpud__JobFilter filter; /* owns its devices */
    char caveat[2048];      /* why jobs may be missing from what has been listed; or empty */
};

/* Always follow with archive_close. */
bool archive_open(struct archive *archive, const struct cli_options *options,
                  const struct filter *filter, struct failure *failure);
void archive_close(struct archive *archive);

typedef bool archive_page_fn(void *data, const Xpud__JobList *page, struct failure *failure);

/*
 * Shows `visit` up to `limit` jobs, newest first, holding one page of them at a time. No page is
 * empty. Only jobs older than `before_id` count, unless that is 0.
 */
bool archive_list(struct archive *archive, uint64_t before_id, uint64_t limit,
                  archive_page_fn *visit, void *data, struct failure *failure);

/* For this period in place of the filter's. The result is for message_free, or NULL. */
Xpud__Profile *archive_get_profile(struct archive *archive, Xpud__ProfileKey key, int64_t since_ns,
                                   int64_t until_ns, struct failure *failure);
