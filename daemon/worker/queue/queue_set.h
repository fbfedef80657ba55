/*
 * What all the queues of a worker share, and the lists of the active ones. A queue puts itself on a
 * list when it may have work. The engine polls the queues that are there, and takes idle ones off.
 */
#pragma once

#include "daemon/ipc/channel.h"
#include "daemon/worker/process/device.h"
#include "daemon/worker/queue/doorbell_watcher.h"
#include "daemon/worker/queue/journal_writer.h"
#include "daemon/worker/queue/printing.h"
#include "daemon/worker/queue/waker.h"
#include "proto/transport/turn_seat.h"

/* An urgent queue is one of high priority. It gets a visit before each visit to another. */
enum {
    QUEUES_URGENT,
    QUEUES_ORDINARY,
    QUEUE_LIST_COUNT
};

/* See engine/pause.h. */
struct pause {
    bool on;
    uint64_t reported_ns; /* when the supervisor was last told that a job waits */
    uint64_t command_id;  /* to answer once the device has no job; or 0 */
};

struct queue_set {
    struct waker waker;
    uv_loop_t *loop;
    struct channel *supervisor;
    struct worker_device *device;
    struct journal_writer journal;
    struct printer printer;
    struct doorbell_watcher doorbell;
    struct turn_seat seat;
    struct pause pause;

    struct list active[QUEUE_LIST_COUNT];
    struct list counter_waiters; /* the queues that are parked until a counter changes */
    uint64_t busy_at_ns;         /* when any queue last began or ended a job */
    /* How many queues of each priority have jobs on the device. */
    size_t running_by_priority[XPUD__PRIORITY__PRIORITY_HIGH + 1];
};

/* `set` starts zeroed. Before a queue opens, the caller opens the device and the set's journal. */
bool queue_set_init(struct queue_set *set, uv_loop_t *loop, struct channel *supervisor,
                    struct worker_device *device, struct failure *failure);

/* Call this only after closing the device, whose kernels write stamps into the journal's memory. */
void queue_set_fini(struct queue_set *set);

static inline bool queue_set_has_active(const struct queue_set *set)
{
    return !list_is_empty(&set->active[QUEUES_URGENT]) ||
           !list_is_empty(&set->active[QUEUES_ORDINARY]);
}
