/* Reads rows of the view `jobs` into a JobList. The reader thread runs it. */
#pragma once

#include "proto/history/sql.h"

struct listing {
    const char *tenant; /* NULL for all */
    uint64_t before_id; /* 0 for the newest */
    uint32_t limit;
    /* Asked between the steps of a long search. If it says so, the code is SHUTTING_DOWN. */
    bool (*must_stop)(void *data);
    void *data;
};

/* The caller ends with listing_free_jobs, also on failure. */
bool listing_read(struct sql *sql, const struct listing *listing, Xpud__JobList *jobs,
                  struct failure *failure);

void listing_free_jobs(Xpud__JobList *jobs);
