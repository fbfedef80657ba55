/*
 * Keeps apart the text of jobs that may call printf. Every driver writes that text to the process's
 * standard output, and does not say whose it is. So a job that prints is the only job of its queue
 * on the device. If its client wants the text, it is also the only job of the worker that prints,
 * and standard output is redirected to a memfd while it runs. Jobs whose text goes to the log run
 * beside each other. Queues that have to wait get their turns in order.
 */
#pragma once

#include "proto/base/failure.h"
#include "proto/base/list.h"
#include "proto/transport/queue_output.h"

/* The worker's standard output. */
struct printer {
    int log_fd;       /* the original standard output, which leads to the daemon's log */
    int capture_fd;   /* the memfd that takes its place while `capturing` */
    struct list line; /* of the queues that wait for a turn, as `struct printing` */
    size_t running;   /* how many jobs that may print are on the device */
    bool capturing;
    uint64_t trimmed_ns; /* when printing_trim last shortened the memfd */
};

/* One queue's use of the printer. */
struct printing {
    struct printer *printer;
    enum {
        PRINTING_NONE,
        PRINTING_NEXT,    /* the next job prints, and waits for earlier jobs or for their reader */
        PRINTING_IN_LINE, /* the next job prints, and waits for other queues */
        PRINTING_RUNNING,
    } state;
    struct list link;            /* in the printer's line */
    struct queue_output *output; /* NULL unless the client wants the text */
    size_t job_limit_bytes;      /* how much of one job's text is kept */
    bool awaits_reader;          /* a job starts only once the text before it has been read */
};

bool printer_init(struct printer *printer, struct failure *failure);
void printer_fini(struct printer *printer);

/* Whether the queue may start no job now. `queue_is_busy` says that it has jobs on the device. */
bool printing_holds_back(const struct printing *printing, bool queue_is_busy);

/*
 * Ends the wait of a queue that is no longer held back, or is being freed. Returns whether the
 * queue was in the printer's line.
 */
bool printing_stop_waiting(struct printing *printing);

/*
 * Asks to start a job that prints. If this is false, the job must wait. `was_in_line` is what
 * printing_stop_waiting returned, and lets the queue go before those that are still in line.
 */
bool printing_begin(struct printing *printing, bool queue_is_busy, bool was_in_line);

/* Drops what the running job has printed beyond its limit, so that the excess takes no memory. */
void printing_trim(struct printing *printing, uint64_t now_ns);

/* Moves what the driver has written so far to the queue's output. */
void printing_collect(struct printing *printing);

/* Collects the job's text, which the driver must have flushed, and ends the queue's turn. */
void printing_end(struct printing *printing);
