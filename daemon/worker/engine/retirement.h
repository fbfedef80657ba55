/*
 * How a worker gets rid of a runaway job: it exits, but not while that would interrupt a kernel of
 * a client that is still there. Meanwhile it starts no new job, and the supervisor moves the
 * contexts that have none running to another worker. Jobs that have not begun lose nothing by the
 * exit.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct queue;
struct worker;

struct retirement {
    uint64_t since_ns;    /* 0 unless the worker is retiring */
    uint64_t last_ticket; /* of the spans that were on the device by then */
    uint64_t busy_at_ns;  /* when a neighbour's kernel was last seen on the device */
    bool reported;
};

/* `runaway` is a queue that has one, or NULL. This exits the process when the time has come. */
void retirement_step(struct worker *worker, const struct queue *runaway, uint64_t now_ns);

/* Whether the queue's next job must wait for the next worker. */
bool retirement_holds_back(const struct queue *queue);
