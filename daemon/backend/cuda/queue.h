/*
 * A queue is a CUDA stream, with the events and graphs that its jobs use. A closed queue is kept
 * for reuse. span.c starts and ends its jobs.
 */
#pragma once

#include "daemon/backend/cuda/batch.h"

/*
 * A span's end event may also be the next span's start event. One slot more than there are spans in
 * flight keeps it from being reused too soon.
 */
#define SLOT_COUNT (BACKEND_QUEUE_DEPTH + 1)

/* The events of one span in flight. A span is a group of jobs that end together; see span.h. */
struct cuda_span {
    struct cu_event *own_start;
    struct cu_event *own_end;
    struct cu_event *start;    /* NULL unless the span is timed */
    struct cu_event *end;      /* NULL if the queue's counter signals the end */
    bool follows_previous;     /* `start` is the previous span's end event */
    struct timed_graph *graph; /* the graph that this span is the last of, or NULL */
    uint64_t submitted_ns;
    uint64_t commands_before; /* `batcher.commands` when the span was submitted */
};

struct cuda_queue {
    struct cuda_device *device;
    struct list idle_link;
    Xpud__Priority priority;
    struct cu_stream *stream;
    /* The low bits of how many spans have ended, written by the GPU to pinned memory; or NULL. */
    _Atomic uint32_t *counter;
    uint64_t submitted;
    uint64_t ended;
    uint64_t last_end_ns;
    uint64_t queried_ns;
    struct cuda_batcher batcher;
    struct cuda_span slots[SLOT_COUNT];
};

bool cuda_queues_init(struct cuda_device *device, struct failure *failure);
void cuda_queues_fini(struct cuda_device *device);

struct cuda_queue *cuda_queue_open(struct cuda_device *device, Xpud__Priority priority,
                                   struct failure *failure);
void cuda_queue_close(struct cuda_queue *queue);
void cuda_queue_forget(struct cuda_queue *queue);
void cuda_queue_flush_output(struct cuda_queue *queue);
