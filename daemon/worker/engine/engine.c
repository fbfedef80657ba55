#include "daemon/worker/engine/engine.h"

#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>

#include "daemon/worker/engine/dispatch.h"
#include "daemon/worker/engine/ending.h"
#include "proto/transport/spin.h"

/* Longer than a client takes to answer a result with its next job, so that needs no wake-up. */
#define SPIN_NS (200 * NS_PER_US)

/* While spinning, how often the sockets get a turn. */
#define SOCKET_INTERVAL_NS (20 * NS_PER_US)

/* A pause is this fraction of the wait so far, which bounds what it adds to a job's latency. */
#define PAUSE_DIVISOR 16
#define PAUSE_DIVISOR_WITH_SPARE_CORES 128
#define MAX_PAUSE_NS NS_PER_MS

struct engine {
    struct worker *worker;
    uint64_t round;
    uint64_t sockets_at_ns;
    uint64_t deadlines_at_ns;
};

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
    else if (!queue->channel)
        queue_close(queue);
    else if (now_ns >= queue->busy_at_ns + SPIN_NS && queue_can_move(queue) &&
             ring_sleep(&queue->jobs))
        list_remove(&queue->active_link);
}

/* Ends some of the queue's jobs and begins some. The queue, and its context, may be gone after. */
static bool give_turn(struct worker *worker, struct queue *queue, uint64_t now_ns)
{
    struct context *context = queue->context;
    bool progressed = ending_step(queue, now_ns);
    progressed |= dispatch_step(queue);
    if (progressed)
        worker->busy_at_ns = queue->busy_at_ns = monotonic_ns();
    retire_if_idle(queue, now_ns);
    context_settle(context);
    return progressed;
}

static void serve_sockets(struct engine *engine, uint64_t now_ns)
{
    uv_run(&engine->worker->loop, UV_RUN_NOWAIT);
    engine->sockets_at_ns = now_ns;
}

static bool has_active_queue(const struct worker *worker)
{
    return !list_is_empty(&worker->active_queues[QUEUES_URGENT]) ||
           !list_is_empty(&worker->active_queues[QUEUES_ORDINARY]);
}

/* Moves the next ordinary queue to the back of its list. NULL once all have had their turn. */
static struct queue *next_in_round(struct engine *engine)
{
    struct list *queues = &engine->worker->active_queues[QUEUES_ORDINARY];
    if (list_is_empty(queues))
        return NULL;
    struct queue *queue = CONTAINER_OF(queues->next, struct queue, active_link);
    if (queue->round == engine->round)
        return NULL;
    queue->round = engine->round;
    list_append(queues, list_shift(queues));
    return queue;
}

/* Gives every active queue a turn. True if any began or ended a job. */
static bool run_round(struct engine *engine)
{
    struct worker *worker = engine->worker;
    bool progressed = false;
    engine->round++;
    const uint64_t started_ns = monotonic_ns();
    for (uint64_t now_ns = started_ns;; now_ns = monotonic_ns()) {
        if (now_ns >= engine->sockets_at_ns + SOCKET_INTERVAL_NS)
            serve_sockets(engine, now_ns);
        list_for_each (queue, &worker->active_queues[QUEUES_URGENT], struct queue, active_link)
            progressed |= give_turn(worker, queue, now_ns);
        struct queue *queue = next_in_round(engine);
        if (!queue)
            break;
        progressed |= give_turn(worker, queue, now_ns);
    }
    /* Every queue has just been polled, so a pause of this process makes no job look overdue. */
    if (started_ns >= engine->deadlines_at_ns + DEADLINE_CHECK_INTERVAL_NS ||
        worker->retirement.since_ns) {
        deadline_check_all(worker, started_ns);
        engine->deadlines_at_ns = started_ns;
    }
    return progressed;
}

static void pause_for(struct worker *worker, uint64_t pause_ns)
{
    worker_for_each_active_queue (queue, worker) {
        if (dispatch_has_room(queue) && !ring_sleep(&queue->jobs))
            return;
    }
    /* libuv's own timeouts are whole milliseconds. */
    struct pollfd sockets = {.fd = uv_backend_fd(&worker->loop), .events = POLLIN};
    struct timespec timeout = timespec_from_ns(pause_ns);
    ppoll(&sockets, 1, &timeout, NULL);
}

/* After a round in which nothing happened. */
static void rest(struct engine *engine)
{
    struct worker *worker = engine->worker;
    uint64_t waited_ns = monotonic_ns() - worker->busy_at_ns;
    if (waited_ns >= SPIN_NS) {
        uint64_t divisor = worker->has_spare_cores ? PAUSE_DIVISOR_WITH_SPARE_CORES : PAUSE_DIVISOR;
        pause_for(worker, MIN(waited_ns / divisor, MAX_PAUSE_NS));
        serve_sockets(engine, monotonic_ns());
    } else if (!worker->has_spare_cores || waited_ns >= SPIN_TIGHT_NS) {
        sched_yield(); /* the client, or the job itself, may need this very core */
    }
}

static bool finished(struct worker *worker)
{
    if (!worker->draining || has_active_queue(worker))
        return false;
    while (worker->contexts.count > 0)
        context_close(worker->contexts.entries[0].value, 0);
    return worker->errands == 0;
}

void engine_run(struct worker *worker)
{
    prctl(PR_SET_TIMERSLACK, 1000UL);
    struct engine engine = {.worker = worker};
    while (!finished(worker)) {
        if (!has_active_queue(worker))
            uv_run(&worker->loop, UV_RUN_ONCE);
        else if (!run_round(&engine) && has_active_queue(worker))
            rest(&engine);
    }
}

uint64_t engine_oldest_in_flight(const struct worker *worker)
{
    uint64_t oldest = UINT64_MAX;
    worker_for_each_active_queue (queue, worker)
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
            queue->last_cursor = MIN(queue->last_cursor, ring_end(&queue->jobs));
            queue_activate(queue);
        }
    }
}
