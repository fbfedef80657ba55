/*
 * The worker process: one tenant's use of one device. The main thread owns every object here and
 * never waits for the device; driver calls that may block run as errands on libuv's thread pool.
 *
 * The supervisor holds the truth about contexts, slabs and modules, and can rebuild them in a new
 * worker. So a worker does not try to recover: on any fault it says why and exits.
 */
#pragma once

#include <stdnoreturn.h>

#include "daemon/backend/backend.h"
#include "daemon/ipc/channel.h"
#include "daemon/ipc/worker.pb-c.h"
#include "daemon/worker/engine/retirement.h"
#include "daemon/worker/queue/journal_writer.h"
#include "daemon/worker/queue/printing.h"
#include "daemon/worker/queue/waker.h"
#include "proto/base/list.h"
#include "proto/base/map.h"

/*
 * CUDA loads a module, or unpins memory, only once every running kernel has ended. Each kind of
 * errand has its own share of the thread pool, so that those cannot hold up an allocation.
 */
enum {
    LINE_MEMORY,
    LINE_LOAD,
    LINE_DESTROY,
    LINE_COUNT
};
#define ERRANDS_PER_LINE 2

struct errand_line {
    struct list waiting;
    struct list running;
};

/* The engine's lists. An urgent queue gets a turn before each turn of an ordinary one. */
enum {
    QUEUES_URGENT,
    QUEUES_ORDINARY,
    QUEUE_LIST_COUNT
};

struct worker {
    struct waker waker;
    uv_loop_t loop;
    const char *driver_name;
    const char *cache_dir;
    struct channel *supervisor;

    Xpud__Command *start; /* kept for the device's description */
    const struct backend *backend;
    struct backend_device *device;
    struct journal_writer journal;
    struct printer printer;

    struct map contexts;
    struct map resources;
    struct list active_queues[QUEUE_LIST_COUNT]; /* those that the engine polls */
    uint64_t busy_at_ns;                         /* when any last began or ended a job */
    size_t running_by_priority[XPUD__PRIORITY__PRIORITY_HIGH + 1]; /* queues with device jobs */
    uint64_t dispatched; /* counts spans, to order them against revocations */
    struct errand_line lines[LINE_COUNT];
    size_t errands;
    struct retirement retirement;
    bool has_spare_cores; /* so a thread that spins takes none from a client or a kernel */
    bool draining;
};

/* Declares `item`, a queue. The body may remove it from its list, but no other. */
#define worker_for_each_active_queue(item, worker)                              \
    for (size_t item##_list = 0; item##_list < QUEUE_LIST_COUNT; item##_list++) \
        list_for_each (item, &(worker)->active_queues[item##_list], struct queue, active_link)

/* Answers command `id`, unless that is 0. `failure` is NULL for success. */
void worker_answer(struct worker *worker, uint64_t id, const struct failure *failure);

/* The same with a body, and with a descriptor unless `fd` is -1. */
void worker_report(struct worker *worker, const Xpud__Report *report, int fd);

/*
 * Answers with a failure. If memory ran out while it was taking over from the last process, it
 * aborts instead: the next may do better, whereas a refusal would leave a context broken for good.
 */
void worker_refuse(struct worker *worker, const Xpud__Command *command,
                   const struct failure *failure);

/* Tells the supervisor why, and exits without touching the driver again. */
noreturn void worker_abort(const struct failure *why);

/* The same, for a driver call that has not returned within the timeout. */
noreturn void worker_abort_hung(uint64_t timeout_ns);

/* Calls worker_abort if the failure means the device is lost. Any thread may call these. */
void worker_abort_if_lost(const struct failure *failure);
