/*
 * Makes an answer's caveat: the sentence that says why jobs may be missing from it. The sentence
 * speaks only of the tenants that the answer covers, so a tenant learns nothing of another's
 * losses.
 */
#pragma once

#include "daemon/history/reader/selection.h"

/* Which tiers an answer was read from. */
struct answer_sources {
    int64_t since_ns[TIER_COUNT]; /* the earliest time read in each tier, or END_OF_TIME_NS */
    /* The answer needs rows, so a job whose row was dropped is missing. */
    bool only_single_jobs;
    bool omits_counted_jobs; /* so are the jobs that were only counted */
};

/*
 * Stores the caveat in `*field`, or leaves that alone if nothing is missing. Call it after reading
 * the answer, because the writer may have removed more jobs meanwhile.
 */
bool caveat_make(const struct selection *selection, const struct answer_sources *sources,
                 char **field, struct failure *failure);
