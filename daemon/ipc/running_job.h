/*
 * What a worker tells the supervisor about a queue's jobs before they end, so that they can be
 * listed and charged while they run, and also if the worker dies with them. Both records lie in the
 * queue's memfd; see queue_state.h. The supervisor checks them as it does the journal.
 */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/ipc/journal.h"
#include "proto/base/util.h"

/* A stopped job gets another row in the history if it stays on the device this much longer. */
#define OVERRUN_ROW_NS NS_PER_S

/*
 * The job that is first on the device. The worker writes this only when it checks time limits, so
 * it costs a short job nothing. The record is out of date once its job has left the device.
 */
struct running_job {
    _Atomic uint64_t sequence; /* 0 if there is none, or while the record is replaced */
    uint64_t step_number;      /* if `entry` is that of a replay's step; otherwise 0 */
    uint64_t charged_ns;       /* of a job that was given up: the duration in its row */
    /* It is `measured` once the job was seen running: from the first such check to the last. */
    struct journal_entry entry;
};

/* A step of a replay that the driver has been given. A queue numbers those from 1. */
struct running_step {
    uint64_t number;
    uint64_t sequence;       /* of its replay */
    uint64_t journal_cursor; /* once it has ended: a place inside its entry in the journal's ring */
    uint32_t index;          /* in its recording */
    uint8_t follows_launch;  /* it stamps its number, and not the replay's; see start_gate.h */
    struct journal_entry entry;
};

struct running_steps {
    _Atomic uint64_t last_number;
    struct running_step all[BACKEND_QUEUE_DEPTH]; /* by number, modulo the count */
};

/*
 * Makes the entry for the time that a job has run since it was given up. False if that is too short
 * for a row.
 */
static inline bool running_job_describe_overrun(const struct running_job *job,
                                                struct journal_entry *entry)
{
    *entry = job->entry;
    entry->kind = JOB_KIND_BATCH;
    entry->status = XPUD__CODE__OK;
    entry->bytes = 0;
    entry->started_ns = (int64_t)((uint64_t)entry->started_ns + job->charged_ns);
    entry->submitted_ns = entry->started_ns;
    entry->duration_ns -= MIN(job->charged_ns, entry->duration_ns);
    return entry->measured && entry->duration_ns >= OVERRUN_ROW_NS;
}
