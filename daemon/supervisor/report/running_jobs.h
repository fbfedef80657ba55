/* Lists the jobs and builds that have not ended, for `xpuctl jobs --running` and the status. */
#pragma once

#include "daemon/supervisor/report/viewer.h"

/* The rows borrow their texts from the model, so they last until the loop's next turn. */
struct running_jobs {
    Xpud__JobRow **rows; /* running ones first, the longest first; then the oldest first */
    size_t count;
    uint64_t unlisted_count; /* of those that the limit on rows left out */
    struct running_row *storage;
};

/*
 * Lists what the viewer may see. Of the filter, only the tenant, client, pid and devices count.
 * Always follow with running_jobs_fini.
 */
bool running_jobs_list(struct running_jobs *jobs, struct model *model, const struct viewer *viewer,
                       const Xpud__JobFilter *filter, struct failure *failure);

/*
 * As running_jobs_list, with only the few jobs that have run longest, for a second or more. Call
 * meters_update first.
 */
bool running_jobs_list_long(struct running_jobs *jobs, struct model *model,
                            const struct viewer *viewer, struct failure *failure);

void running_jobs_fini(struct running_jobs *jobs);
