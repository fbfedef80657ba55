/*
 * Turns one event into libxpud's jobs: waits for its dependencies and its counters, its command's
 * own jobs, and its signals. Only the thread that is submitting the event calls these functions,
 * and it holds no lock.
 */
#pragma once

#include "client/runtime/context.h"

/* An event on its way to the device, with a copy of what its queue knows of earlier jobs. */
struct submission {
    struct runtime_event *event;
    xpud_queue *backing;
    xpud_event earlier_job;    /* the queue's last job before this event's, or zeros */
    xpud_event last_wait;      /* the queue's last counter wait that may not have ended, or zeros */
    xpud_event last_dependent; /* see struct runtime_queue */
    xpud_event last_job;       /* the last job that was submitted for the event, or zeros */
    uint32_t signalled;        /* how many of the command's signals were submitted */
    bool skips_waits;          /* the command's counter waits would end at once */
    struct migration_job migration;
    bool awaits_migration; /* its memory must move, but only once the queue's waits are over */
};

/* Looks at what the event's jobs would wait for. Call it before the two below. */
void jobs_prepare(struct submission *submission);

/* Whether jobs_submit might have to wait for the queue's jobs or for the program. */
bool jobs_would_block(const struct submission *submission);

xpud_status jobs_submit(struct submission *submission);

/* Undoes jobs_prepare, for an event that is not submitted now. */
void jobs_postpone(struct submission *submission);

/* Whether the counters that a command waits for have their values now. Any thread may call this. */
bool jobs_counters_are_reached(const struct runtime_command *command);

/*
 * Fails the counters of a command's signals from `first` on, which will never be submitted, so that
 * nothing waits for them for ever. Any thread may call this.
 */
void jobs_fail_signals(const struct runtime_command *command, uint32_t first, xpud_status error);
