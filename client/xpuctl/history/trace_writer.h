/*
 * Writes jobs as Trace Event JSON, with a process for each client and a track for each queue. It
 * keeps a few numbers for each of those and nothing for a job. The caller checks `out` for errors.
 */
#pragma once

#include <stdio.h>

#include "proto/base/failure.h"
#include "proto/base/map.h"

struct timeline {
    FILE *out;
    int64_t origin_ns;
    struct map clients;
    uint32_t last_number; /* of a process or track */
    bool has_events;
};

/* Where a job is drawn, as Unix time. */
int64_t timeline_place_ns(const Xpud__JobRow *job);

/*
 * Times are counted from `origin_ns`, which is no later than any job's place: readers keep
 * microseconds in doubles, where a Unix time is only good to 250 ns.
 */
void timeline_init(struct timeline *timeline, FILE *out, int64_t origin_ns);
void timeline_fini(struct timeline *timeline);

/* Jobs come newest first. */
bool timeline_add(struct timeline *timeline, const Xpud__JobRow *job, struct failure *failure);

/* Completes the document. `caveat` says why jobs may be missing from it, or is empty. */
bool timeline_end(struct timeline *timeline, const char *caveat, struct failure *failure);
