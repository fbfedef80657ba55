#include "client/lib/queue.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "client/lib/error.h"
#include "client/lib/options.h"
#include "client/lib/retire.h"

/* After a pause this long, an idle queue checks that its worker is still there. */
#define STALE_AFTER_NS NS_PER_MS

struct lane *queue_get_lane(xpud_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    struct lane *lane = lane_ref(queue->lane);
    pthread_mutex_unlock(&queue->lock);
    return lane;
}

bool queue_has_passed(xpud_queue *queue, uint64_t sequence)
{
    pthread_mutex_lock(&queue->lock);
    bool passed = completion_reached(queue->lane->page, sequence);
    pthread_mutex_unlock(&queue->lock);
    return passed;
}

/* ---- Replacing a lane ---- */

/* Swaps the lanes, and notes the jobs that the old one left undone. The queue's lock is held. */
static bool switch_lanes(xpud_queue *queue, struct lane *fresh, const struct failure *cause,
                         bool first_is_cause, struct failure *failure)
{
    uint64_t completed = completion_count(queue->lane->page);
    if (completed < queue->submitted) {
        size_t count = queue->failed_run_count;
        struct failed_run *runs = reallocarray(queue->failed_runs, count + 1, sizeof *runs);
        if (runs)
            queue->failed_runs = runs;
        char *message = runs ? strdup(cause->message) : NULL;
        if (!message)
            return fail_no_memory(failure);
        runs[queue->failed_run_count++] = (struct failed_run){completed + 1, queue->submitted,
                                                              first_is_cause, cause->code, message};
    }
    lane_unref(queue->lane);
    queue->lane = lane_ref(fresh);
    queue->lane_abandoned = false;
    return true;
}

/* If the lane has ended. With `only_if_idle`, not if that would hide a failed job. */
static bool replace_lane(xpud_queue *queue, bool only_if_idle, struct failure *failure)
{
    pthread_mutex_lock(&queue->repair_lock);
    pthread_mutex_lock(&queue->lock);
    struct lane *old = queue->lane;
    bool due =
        lane_has_ended(old) && !(only_if_idle && completion_count(old->page) < queue->submitted);
    queue->lane_abandoned |= due;
    pthread_mutex_unlock(&queue->lock);

    bool ok = true;
    if (due) {
        struct failure cause;
        bool first_is_cause = lane_explain(old, &cause);
        struct lane *fresh =
            lane_open(queue->context, queue->submitted, queue->job_timeout_ns, failure);
        pthread_mutex_lock(&queue->lock);
        ok = fresh && switch_lanes(queue, fresh, &cause, first_is_cause, failure);
        pthread_mutex_unlock(&queue->lock);
        lane_unref(fresh);
    }
    pthread_mutex_unlock(&queue->repair_lock);
    return ok;
}

xpud_status xpud_queue_clear_error(xpud_queue *queue)
{
    if (!queue)
        return error_null();
    struct failure failure;
    return error_unless(link_check_owner(queue->context->connection->link, &failure) &&
                            replace_lane(queue, false, &failure),
                        &failure);
}

/* ---- Submitting ---- */

enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_RING_FULL,
    OBSTACLE_LANE_ENDED,
};

/* The queue's lock is held. */
static enum obstacle find_obstacle(xpud_queue *queue, size_t size, uint64_t now_ns)
{
    struct lane *lane = queue->lane;
    if (queue->lane_abandoned || completion_reached(lane->page, UINT64_MAX))
        return OBSTACLE_LANE_ENDED;
    bool full = !ring_has_room(&lane->jobs, size);
    if ((full || now_ns - queue->submitted_at_ns > STALE_AFTER_NS) && lane_is_cut(lane))
        return OBSTACLE_LANE_ENDED;
    return full ? OBSTACLE_RING_FULL : OBSTACLE_NONE;
}

/* A queue that had nothing in flight when its worker died has lost nothing, and just goes on. */
static bool pass_ended_lane(xpud_queue *queue, const struct lane *lane, struct failure *failure)
{
    if (!replace_lane(queue, true, failure))
        return false;
    struct lane *present = queue_get_lane(queue);
    bool replaced = present != lane;
    lane_unref(present);
    if (replaced)
        return true;
    lane_explain(lane, failure);
    if (failure->code != XPUD__CODE__SHUTTING_DOWN && failure->code != XPUD__CODE__DISCONNECTED) {
        failure_prefix(failure, "the queue is stopped until xpud_queue_clear_error");
        failure->code = XPUD__CODE__CANCELLED;
    }
    return false;
}

bool queue_submit(xpud_queue *queue, Xpud__Job *job, xpud_event *event, struct failure *failure)
{
    uint8_t packed[LIMIT_JOB_BYTES]; /* the limits on arguments keep a checked job within this */
    job->submitted_ns = unix_ns();
    size_t size = xpud__job__pack(job, packed);

    pthread_mutex_lock(&queue->lock);
    for (enum obstacle obstacle; (obstacle = find_obstacle(queue, size, job->submitted_ns));) {
        struct lane *lane = lane_ref(queue->lane);
        pthread_mutex_unlock(&queue->lock);
        bool passed = true;
        if (obstacle == OBSTACLE_RING_FULL)
            lane_wait(lane, completion_count(lane->page) + 1, UINT64_MAX);
        else
            passed = pass_ended_lane(queue, lane, failure);
        lane_unref(lane);
        if (!passed)
            return false;
        pthread_mutex_lock(&queue->lock);
    }
    ring_write(&queue->lane->jobs, packed, size);
    uint64_t sequence = ++queue->submitted;
    queue->submitted_at_ns = job->submitted_ns;
    lane_publish(queue->lane, queue->lane->jobs.cursor);
    pthread_mutex_unlock(&queue->lock);
    if (event)
        *event = (xpud_event){queue, sequence};
    return true;
}

/* ---- Waiting ---- */

static bool fail_as_part_of_run(uint64_t sequence, uint64_t first, bool first_is_cause,
                                struct failure *failure)
{
    if (first_is_cause && sequence > first) {
        failure_prefix(failure, "not run, because an earlier job of its queue failed");
        failure->code = XPUD__CODE__CANCELLED;
    }
    return false;
}

/* The queue's lock is held. */
static bool check_earlier_lanes(const xpud_queue *queue, uint64_t sequence, struct failure *failure)
{
    for (size_t i = queue->failed_run_count; i-- > 0 && queue->failed_runs[i].last >= sequence;) {
        const struct failed_run *run = &queue->failed_runs[i];
        if (run->first <= sequence) {
            failure_set(failure, run->code, "%s", run->message);
            return fail_as_part_of_run(sequence, run->first, run->first_is_cause, failure);
        }
    }
    return true;
}

/* With `want_cause`, a cancelled job reports the failure that cancelled it. */
static bool wait_on_lane(const struct lane *lane, uint64_t sequence, uint64_t timeout_ns,
                         bool want_cause, struct failure *failure)
{
    uint64_t now_ns = monotonic_ns();
    if (!lane_wait(lane, sequence, now_ns + MIN(timeout_ns, UINT64_MAX - now_ns)))
        return fail(failure, NOT_READY, "the job has not ended yet");
    uint64_t completed = completion_count(lane->page);
    if (completed >= sequence)
        return true;
    bool first_is_cause = lane_explain(lane, failure);
    return fail_as_part_of_run(sequence, completed + 1, first_is_cause && !want_cause, failure);
}

bool queue_wait_for_job(xpud_queue *queue, uint64_t sequence, uint64_t timeout_ns,
                        struct failure *failure)
{
    if (!link_check_owner(queue->context->connection->link, failure))
        return false;
    if (sequence == 0 || sequence > atomic_load(&queue->submitted))
        return fail(failure, INVALID_ARGUMENT, "the queue has had no job %" PRIu64, sequence);
    pthread_mutex_lock(&queue->lock);
    struct lane *lane =
        check_earlier_lanes(queue, sequence, failure) ? lane_ref(queue->lane) : NULL;
    pthread_mutex_unlock(&queue->lock);
    bool ok = lane && wait_on_lane(lane, sequence, timeout_ns, false, failure);
    lane_unref(lane);
    return ok;
}

static bool wait_for_all(xpud_queue *queue, uint64_t timeout_ns, struct failure *failure)
{
    pthread_mutex_lock(&queue->lock);
    struct lane *lane = lane_ref(queue->lane);
    uint64_t sequence = queue->submitted;
    pthread_mutex_unlock(&queue->lock);
    bool ok = wait_on_lane(lane, sequence, timeout_ns, true, failure);
    lane_unref(lane);
    return ok;
}

xpud_status xpud_queue_wait(xpud_queue *queue, uint64_t timeout_ns)
{
    if (!queue)
        return error_null();
    struct failure failure;
    return error_unless(link_check_owner(queue->context->connection->link, &failure) &&
                            wait_for_all(queue, timeout_ns, &failure),
                        &failure);
}

/* ---- Opening and closing ---- */

static xpud_queue *queue_new(xpud_context *context, const xpud_queue_options *options,
                             struct failure *failure)
{
    xpud_queue *queue = calloc(1, sizeof *queue);
    if (!queue) {
        fail_no_memory(failure);
        return NULL;
    }
    queue->lane = lane_open(context, 0, options->job_timeout_ns, failure);
    if (!queue->lane) {
        free(queue);
        return NULL;
    }
    queue->context = context_ref(context);
    queue->job_timeout_ns = options->job_timeout_ns;
    pthread_mutex_init(&queue->repair_lock, NULL);
    pthread_mutex_init(&queue->lock, NULL);
    pthread_mutex_lock(&context->lock);
    list_append(&context->queues, &queue->node);
    pthread_mutex_unlock(&context->lock);
    return queue;
}

xpud_status xpud_queue_open(xpud_context *context, const xpud_queue_options *options,
                            xpud_queue **queue)
{
    if (queue)
        *queue = NULL;
    if (!context || !queue)
        return error_null();
    struct failure failure;
    xpud_queue_options chosen;
    if (options_copy(&chosen, sizeof chosen, options, &failure))
        *queue = queue_new(context, &chosen, &failure);
    return error_unless(*queue, &failure);
}

void xpud_queue_close(xpud_queue *queue)
{
    if (!queue || connection_is_inherited(queue->context->connection))
        return;
    xpud_context *context = queue->context;
    struct failure ignored;
    wait_for_all(queue, XPUD_FOREVER, &ignored);
    pthread_mutex_lock(&context->lock);
    list_remove(&queue->node);
    retire_collect(context);
    pthread_mutex_unlock(&context->lock);

    lane_unref(queue->lane);
    for (size_t i = 0; i < queue->failed_run_count; i++)
        free(queue->failed_runs[i].message);
    free(queue->failed_runs);
    pthread_mutex_destroy(&queue->lock);
    pthread_mutex_destroy(&queue->repair_lock);
    free(queue);
    xpud_context_close(context);
}
