/*
 * Writes jobs as Trace Event JSON, with a process for each client and a track for each queue. It
 * keeps a few numbers for each of those and nothing for a job. The caller checks `out` for errors.
 */
#pragma once

#include <stdio.h>

#include "proto/base/failure.h"
#include "proto/base/map.h"

struct trace_writer {
    FILE *out;
    int64_t origin_ns;
    struct map clients;
    uint32_t last_number; /* of a process or track */
    bool has_events;
};

/* Returns the Unix time at which a job is drawn. */
int64_t trace_writer_place_ns(const Xpud__JobRow *job);

/*
 * Times are counted from `origin_ns`, which is no later than any job's place: readers keep
 * microseconds in doubles, where a Unix time is only good to 250 ns.
 */
void trace_writer_init(struct trace_writer *writer, FILE *out, int64_t origin_ns);
void trace_writer_fini(struct trace_writer *writer);

/* Writes a job's events. Jobs must come newest first. */
bool trace_writer_add(struct trace_writer *writer, const Xpud__JobRow *job,
                      struct failure *failure);

/* Completes the document. `caveat` says why jobs may be missing from it, or is empty. */
bool trace_writer_end(struct trace_writer *writer, const char *caveat, struct failure *failure);
