#include "daemon/worker/engine/engine.h"

#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>

#include "daemon/worker/engine/deadline.h"
#include "daemon/worker/engine/dispatch.h"
#include "daemon/worker/engine/ending.h"
#include "daemon/worker/engine/pause.h"
#include "daemon/worker/engine/turns.h"
#include "daemon/worker/engine/waiting.h"
#include "proto/transport/spin.h"

/* Longer than a client takes to submit its next job after a result, so it need not wake us. */
#define SPIN_NS (200 * NS_PER_US)

/* While spinning, how often the sockets are read. */
#define SOCKET_INTERVAL_NS (20 * NS_PER_US)

/* A pause is this fraction of the wait so far, which bounds what it adds to a job's latency. */
#define PAUSE_DIVISOR 16
#define PAUSE_DIVISOR_WITH_SPARE_CORES 128
#define MAX_PAUSE_NS NS_PER_MS

/* The turn's coming ends a pause, so this only has to keep the arbiter from thinking us absent. */
#define TURN_PAUSE_NS (TURN_ABSENCE_NS / 5)

static void stop_drained_queue(struct worker_queue *queue)
{
    struct failure failure;
    fail(&failure, SHUTTING_DOWN, "the daemon is shutting down");
    queue_stop(queue, &failure);
    queue_announce(queue);
    queue_abandon(queue);
}

/* Takes an idle or waiting queue off the active list, or closes it if it is drained or abandoned.
 */
static void deactivate_if_idle(struct worker_queue *queue, uint64_t now_ns)
{
    if (dispatch_is_busy(queue)) {
        if (queue->deferred.wait.begun && now_ns >= queue->busy_at_ns + SPIN_NS)
            waiting_try_park(queue);
    } else if (queue->channel && queue->jobs.cursor >= queue->last_cursor) {
        stop_drained_queue(queue);
    } else if (!queue->channel) {
        context_close_queue(queue->context, queue);
    } else if (now_ns >= queue->busy_at_ns + SPIN_NS && queue_can_move(queue) &&
               ring_sleep(&queue->jobs)) {
        list_remove(&queue->active_link);
    }
}

/*
 * Ends some of the queue's jobs and starts some, and returns whether there were any. This may free
 * the queue and its context.
 */
static bool visit_queue(struct worker_engine *engine, struct worker_queue *queue, uint64_t now_ns)
{
    struct worker_context *context = queue->context;
    bool progressed = ending_collect_jobs(queue, now_ns);
    progressed |= dispatch_start_jobs(queue, &engine->retirement);
    if (progressed)
        engine->queues.busy_at_ns = queue->busy_at_ns = monotonic_ns();
    deactivate_if_idle(queue, now_ns);
    context_clean_up(context);
    return progressed;
}

static void serve_sockets(struct worker_engine *engine, uint64_t now_ns)
{
    uv_run(engine->queues.loop, UV_RUN_NOWAIT);
    engine->sockets_at_ns = now_ns;
}

/* Moves the next ordinary queue to the back of its list. NULL once all have had a visit. */
static struct worker_queue *next_in_round(struct worker_engine *engine)
{
    struct list *queues = &engine->queues.active[QUEUES_ORDINARY];
    if (list_is_empty(queues))
        return NULL;
    struct worker_queue *queue = CONTAINER_OF(queues->next, struct worker_queue, active_link);
    if (queue->round == engine->round)
        return NULL;
    queue->round = engine->round;
    list_append(queues, list_shift(queues));
    return queue;
}

/* Visits every active queue. True if any began or ended a job. */
static bool run_round(struct worker_engine *engine)
{
    bool progressed = false;
    engine->round++;
    const uint64_t started_ns = monotonic_ns();
    for (uint64_t now_ns = started_ns;; now_ns = monotonic_ns()) {
        if (now_ns >= engine->sockets_at_ns + SOCKET_INTERVAL_NS)
            serve_sockets(engine, now_ns);
        list_for_each (queue, &engine->queues.active[QUEUES_URGENT], struct worker_queue,
                       active_link)
            progressed |= visit_queue(engine, queue, now_ns);
        struct worker_queue *queue = next_in_round(engine);
        if (!queue)
            break;
        progressed |= visit_queue(engine, queue, now_ns);
    }
    turns_report(&engine->queues);
    /* Every queue has just been polled, so a pause of this process makes no job look overdue. */
    if (started_ns >= engine->deadlines_at_ns + DEADLINE_CHECK_INTERVAL_NS ||
        engine->retirement.since_ns) {
        const struct worker_queue *runaway =
            deadline_check_all(&engine->queues, &engine->retirement, started_ns);
        retirement_update(&engine->retirement, &engine->queues, runaway, started_ns);
        engine->deadlines_at_ns = started_ns;
    }
    return progressed;
}

/* Sleeps until a socket is readable, at most for `pause_ns`, unless a job has just arrived. */
static void pause_for(struct worker_engine *engine, uint64_t pause_ns)
{
    queue_for_each_active (queue, &engine->queues) {
        if (dispatch_has_room(queue, &engine->retirement) && !ring_sleep(&queue->jobs))
            return;
    }
    /* libuv's own timeouts are whole milliseconds. */
    struct pollfd sockets[] = {{.fd = engine->queues.seat.socket, .events = POLLIN},
                               {.fd = uv_backend_fd(engine->queues.loop), .events = POLLIN}};
    struct timespec timeout = timespec_from_ns(pause_ns);
    if (ppoll(sockets, LENGTH(sockets), &timeout, NULL) > 0 && sockets[0].revents)
        turn_socket_take_wakeups(sockets[0].fd);
}

static bool all_wait_for_turn(const struct worker_engine *engine)
{
    queue_for_each_active (queue, &engine->queues) {
        if (!turns_hold_back(queue) || dispatch_is_busy(queue))
            return false;
    }
    return true;
}

/*
 * After a round in which nothing happened: spins, yields or pauses, by how long that has been so.
 */
static void wait_for_work(struct worker_engine *engine)
{
    const bool has_spare_cores = engine->queues.device->has_spare_cores;
    uint64_t waited_ns = monotonic_ns() - engine->queues.busy_at_ns;
    if (!has_spare_cores && all_wait_for_turn(engine)) {
        pause_for(engine, TURN_PAUSE_NS); /* polling would take cores from whoever has the turn */
        serve_sockets(engine, monotonic_ns());
    } else if (waited_ns >= SPIN_NS) {
        uint64_t divisor = has_spare_cores ? PAUSE_DIVISOR_WITH_SPARE_CORES : PAUSE_DIVISOR;
        pause_for(engine, MIN(waited_ns / divisor, MAX_PAUSE_NS));
        serve_sockets(engine, monotonic_ns());
    } else if (!has_spare_cores || waited_ns >= SPIN_TIGHT_NS) {
        sched_yield(); /* the client, or the job itself, may need this very core */
    }
}

/* Stops the queues that a drain has left parked, since no job here can end their waits. */
static void stop_parked_queues(struct worker_engine *engine)
{
    queue_wake_counter_waiters(&engine->queues);
    if (queue_set_has_active(&engine->queues))
        return;
    for (size_t i = 0; i < engine->contexts.count; i++) {
        const struct worker_context *context = engine->contexts.entries[i].value;
        for (size_t j = 0; j < context->queues.count; j++)
            stop_drained_queue(context->queues.entries[j].value);
    }
}

/* Closes the contexts once a drain has emptied every queue. True when the worker may exit. */
static bool finish_drain(struct worker_engine *engine, const struct resource_table *resources)
{
    if (engine->draining && !queue_set_has_active(&engine->queues))
        stop_parked_queues(engine);
    if (!engine->draining || queue_set_has_active(&engine->queues))
        return false;
    while (engine->contexts.count > 0)
        context_close(engine->contexts.entries[0].value, 0);
    return resources->task_count == 0;
}

/* With no queue active. A command is often followed by another, as when a client starts. */
static void wait_for_message(struct worker_engine *engine)
{
    turn_seat_rest(&engine->queues.seat);
    if (engine->queues.device->has_spare_cores)
        spin_until_readable(uv_backend_fd(engine->queues.loop), spin_message_ns());
    uv_run(engine->queues.loop, UV_RUN_ONCE);
}

void engine_run(struct worker_engine *engine, const struct resource_table *resources)
{
    prctl(PR_SET_TIMERSLACK, 1000UL);
    while (!finish_drain(engine, resources)) {
        pause_answer_if_quiet(&engine->queues);
        if (!queue_set_has_active(&engine->queues))
            wait_for_message(engine);
        else if (!run_round(engine) && queue_set_has_active(&engine->queues))
            wait_for_work(engine);
    }
}

uint64_t engine_oldest_span_number(const struct worker_engine *engine)
{
    uint64_t oldest = UINT64_MAX;
    queue_for_each_active (queue, &engine->queues)
        oldest = MIN(oldest, queue_oldest_span_number(queue));
    return oldest;
}

void engine_drain(struct worker_engine *engine)
{
    engine->draining = true;
    for (size_t i = 0; i < engine->contexts.count; i++) {
        const struct worker_context *context = engine->contexts.entries[i].value;
        for (size_t j = 0; j < context->queues.count; j++) {
            struct worker_queue *queue = context->queues.entries[j].value;
            if (queue->channel)
                channel_receive_pending(queue->channel);
            /* The memory of a paused worker's jobs will not come back any more. */
            bool is_stuck = engine->queues.pause.on && !queue_is_cancelling(queue);
            queue->last_cursor =
                MIN(queue->last_cursor, is_stuck ? queue->jobs.cursor : ring_end(&queue->jobs));
            queue_activate(queue);
        }
    }
}
