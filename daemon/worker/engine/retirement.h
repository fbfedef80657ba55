/*
 * How a worker gets rid of a runaway job, one that was given up and may still be running. No driver
 * can stop a single kernel, so the worker exits, but not while that would interrupt a kernel of a
 * client that is still there. Until then the worker is retiring: it starts no new job, and the
 * supervisor moves the contexts that have none running to another worker. Jobs that have not begun
 * lose nothing by the exit.
 */
#pragma once

#include "daemon/worker/queue/context.h"

struct retirement {
    uint64_t since_ns;     /* 0 unless the worker is retiring */
    uint64_t spans_before; /* the device's `spans_started` at that time */
    uint64_t busy_at_ns;   /* when another client's kernel was last seen on the device */
    bool reported;         /* the supervisor has been told that the worker is retiring */
};

/*
 * Begins, continues or calls off the retirement, and exits the process when the time has come.
 * `runaway` is a queue that has a runaway job, or NULL if none has.
 */
void retirement_update(struct retirement *retirement, const struct queue_set *queues,
                       const struct worker_queue *runaway, uint64_t now_ns);

/* Whether the queue's next job must wait for the next worker. */
bool retirement_holds_back(const struct retirement *retirement, const struct worker_queue *queue);
