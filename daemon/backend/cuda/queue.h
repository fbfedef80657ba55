/*
 * A queue is a CUDA stream, with the events and graphs that its jobs use. A closed queue is kept
 * for reuse. span.c starts and ends its jobs.
 */
#pragma once

#include <stdalign.h>

#include "daemon/backend/cuda/batch.h"

/*
 * A span's end event may also be the next span's start event. One slot more than there are spans in
 * flight keeps it from being reused too soon.
 */
#define SLOT_COUNT (BACKEND_QUEUE_DEPTH + 1)

/* What the GPU writes to pinned memory about one queue. */
struct cuda_reports {
    alignas(64) _Atomic uint32_t counter; /* the low bits of how many spans have ended */
    struct ptx_times times[SLOT_COUNT];
};

/* How the end of one span in flight is seen. A span is a group of jobs that end together. */
struct cuda_span {
    struct cu_event *own_start; /* these two are made when the slot first needs them */
    struct cu_event *own_end;
    struct ptx_times *times;   /* NULL unless the span is a launch that times itself */
    struct cu_event *start;    /* NULL unless events time the span */
    struct cu_event *end;      /* NULL if `times` or the queue's counter signals the end */
    bool is_timed;             /* the worker wants the span's times */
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
    struct cuda_reports *reports; /* or NULL, and then every span ends with an event */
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
