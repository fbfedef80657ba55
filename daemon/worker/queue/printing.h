/*
 * Jobs that may call printf. Every driver writes their text to the process's standard output, and
 * does not say whose it is. So such a job is the only one of its queue on the device, and while the
 * queue keeps its output, the only one of the worker that prints: standard output is then a memfd.
 * Jobs whose text goes to the log run beside each other. Queues get their turns in order.
 */
#pragma once

#include "proto/base/failure.h"
#include "proto/base/list.h"
#include "proto/transport/queue_output.h"

struct queue;

/* The worker's standard output. */
struct printer {
    int log_fd;
    int capture_fd;
    struct list line; /* of queues that wait for a turn */
    size_t running;
    bool capturing;
    uint64_t trimmed_ns;
};

/* A queue's part. */
struct printing {
    enum {
        PRINTING_NONE,
        PRINTING_NEXT,    /* its next job prints, and waits for those before it and their reader */
        PRINTING_IN_LINE, /* and now for other queues */
        PRINTING_RUNNING,
    } state;
    struct list link;
    struct queue_output *output; /* NULL unless the queue keeps it */
    bool awaits_reader;          /* a job starts only once the text before it has been read */
};

bool printer_init(struct printer *printer, struct failure *failure);
void printer_fini(struct printer *printer);

/* Whether the queue may start no job now. */
bool printing_holds_back(const struct queue *queue);

/* For a queue that is not held back, or is being freed. True if it was in the line. */
bool printing_stop_waiting(struct queue *queue);

/* Before a job that prints. If false, the job must wait. `was_in_line` is the answer above. */
bool printing_begin(struct queue *queue, bool was_in_line);

/* While that job runs, so that text which will be dropped takes no memory. */
void printing_trim(struct queue *queue, uint64_t now_ns);

/* Gives the queue what the driver has written so far. */
void printing_collect(struct queue *queue);

/* After the job has left the device, or was refused by it, and before its end is published. */
void printing_end(struct queue *queue);
