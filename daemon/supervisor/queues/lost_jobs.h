/*
 * Reads the jobs that a failed queue has left in its ring. Each goes into the history, and the
 * counter of each signal fails. Thousands of full rings may be left at once, so one turn of the
 * loop reads only so many jobs, and the rest follow in small steps.
 */
#pragma once

#include "daemon/supervisor/queues/queue.h"

struct lost_jobs {
    struct context *context;
    uint64_t queue_id;
    int ring_fd;
    uint64_t cursor;      /* of the first job that has not been read */
    uint64_t last_cursor; /* reading stops here, whatever the client says that it has written */
    Xpud__Code status;
    Xpud__Fault fault;
    /*
     * Jobs after `completed` and up to `finished` have run, though the worker did not see them end.
     * Reading counts them as completed, as far as the first signal.
     */
    uint64_t completed;
    uint64_t finished;
    uint64_t sequence;          /* of the last job that has been read */
    uint64_t last_interrupted;  /* later jobs had not begun, so a fault has only cancelled them */
    struct running_job running; /* the job that is charged for its time, if any */
};

/* Reads as much as this turn of the loop allows. False if jobs may be left. */
bool lost_jobs_read(struct lost_jobs *jobs);

/* Reads a few more jobs, in a later turn. False if jobs may be left. */
bool lost_jobs_read_more(struct lost_jobs *jobs);

/* Deals with a job that came on the socket of a queue with no ring. */
void lost_jobs_add(struct lost_jobs *jobs, const Xpud__Job *job);

/*
 * Names the kernel of the unfinished jobs `first` to `last`: "kernel blur", or "kernel blur, or one
 * after it," if they differ.
 */
void queue_name_kernels(const struct queue *queue, uint64_t first, uint64_t last, char *text,
                        size_t size);
