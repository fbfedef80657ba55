#include "daemon/worker/engine.h"

#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>

#include "daemon/worker/dispatch.h"

/* Longer than a client takes to answer a result with its next job, so that needs no wake-up. */
#define SPIN_NS (200 * NS_PER_US)

/* While spinning, how often the sockets get a turn. */
#define SOCKET_INTERVAL_NS (20 * NS_PER_US)

/* A pause is this fraction of the wait so far, which bounds what it adds to a job's latency. */
#define PAUSE_DIVISOR 16
#define MAX_PAUSE_NS NS_PER_MS

static void close_drained(struct queue *queue)
{
    struct failure failure;
    fail(&failure, SHUTTING_DOWN, "the daemon is shutting down");
    queue_stop(queue, &failure);
    queue_announce(queue);
    queue_abandon(queue);
}

/* Takes an idle queue off the list, or frees it. */
static void retire_if_idle(struct queue *queue, uint64_t now_ns)
{
    if (dispatch_is_busy(queue))
        return;
    if (queue->channel && queue->jobs.cursor >= queue->last_cursor)
        close_drained(queue);
    if (!queue->channel)
        queue_close(queue);
    else if (now_ns >= queue->busy_at_ns + SPIN_NS && ring_sleep(&queue->jobs))
        list_remove(&queue->active_link);
}

/* Returns when any active queue last began or ended a job. */
static uint64_t step_queues(struct worker *worker, uint64_t now_ns, bool *progressed)
{
    uint64_t busy_at_ns = 0;
    list_for_each (queue, &worker->active_queues, struct queue, active_link) {
        struct context *context = queue->context;
        if (dispatch_step(queue, now_ns)) {
            queue->busy_at_ns = monotonic_ns();
            *progressed = true;
        }
        busy_at_ns = MAX(busy_at_ns, queue->busy_at_ns);
        retire_if_idle(queue, now_ns);
        context_settle(context);
    }
    return busy_at_ns;
}

static void pause_for(struct worker *worker, uint64_t pause_ns)
{
    list_for_each (queue, &worker->active_queues, struct queue, active_link) {
        if (dispatch_has_room(queue) && !ring_sleep(&queue->jobs))
            return;
    }
    /* libuv's own timeouts are whole milliseconds. */
    struct pollfd sockets = {.fd = uv_backend_fd(&worker->loop), .events = POLLIN};
    struct timespec timeout = timespec_from_ns(pause_ns);
    ppoll(&sockets, 1, &timeout, NULL);
}

static bool finished(struct worker *worker)
{
    if (!worker->draining || !list_is_empty(&worker->active_queues))
        return false;
    while (worker->contexts.count > 0)
        context_close(worker->contexts.entries[0].value, 0);
    return worker->errands == 0;
}

void engine_run(struct worker *worker)
{
    prctl(PR_SET_TIMERSLACK, 1000UL);
    uint64_t sockets_at_ns = 0;
    while (!finished(worker)) {
        if (list_is_empty(&worker->active_queues)) {
            uv_run(&worker->loop, UV_RUN_ONCE);
            continue;
        }
        bool progressed = false;
        uint64_t now_ns = monotonic_ns();
        uint64_t busy_at_ns = step_queues(worker, now_ns, &progressed);
        bool spinning = now_ns < busy_at_ns + SPIN_NS;
        if (!spinning && !list_is_empty(&worker->active_queues))
            pause_for(worker, MIN((now_ns - busy_at_ns) / PAUSE_DIVISOR, MAX_PAUSE_NS));
        if (!spinning || now_ns >= sockets_at_ns + SOCKET_INTERVAL_NS) {
            uv_run(&worker->loop, UV_RUN_NOWAIT);
            sockets_at_ns = now_ns;
        } else if (!progressed) {
            /* On the CPU device, the job that we wait for may need this very core. */
            sched_yield();
        }
    }
}

uint64_t engine_oldest_in_flight(const struct worker *worker)
{
    uint64_t oldest = UINT64_MAX;
    list_for_each (queue, &worker->active_queues, struct queue, active_link)
        oldest = MIN(oldest, queue_oldest_in_flight(queue));
    return oldest;
}

void engine_drain(struct worker *worker)
{
    worker->draining = true;
    for (size_t i = 0; i < worker->contexts.count; i++) {
        const struct context *context = worker->contexts.entries[i].value;
        for (size_t j = 0; j < context->queues.count; j++) {
            struct queue *queue = context->queues.entries[j].value;
            if (queue->channel)
                channel_receive_pending(queue->channel);
            queue->last_cursor = ring_end(&queue->jobs);
            queue_activate(queue);
        }
    }
}
