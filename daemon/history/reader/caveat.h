/*
 * The sentence that says why jobs may be missing from an answer. It speaks only of the tenants that
 * the answer covers, so a tenant learns nothing of another's losses.
 */
#pragma once

#include "daemon/history/reader/selection.h"

/* What an answer was made from. */
struct sources {
    int64_t since_ns[TIER_COUNT]; /* from when each tier was read; END_OF_TIME_NS if it was not */
    bool only_single_jobs;        /* so a job that got no row is missing */
};

/*
 * Puts the sentence, if there is one, in a field that is still empty. Ask after reading, during
 * which the writer may have removed more.
 */
bool caveat_make(const struct selection *selection, const struct sources *sources, char **field,
                 struct failure *failure);
