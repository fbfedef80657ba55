#include "client/lib/queue/queue.h"

#include <stdlib.h>
#include <string.h>

#include "client/lib/base/error.h"
#include "client/lib/base/options.h"
#include "client/lib/memory/retire.h"
#include "proto/job/job.h"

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
    bool passed =
        lane_has_passed(queue->lane, sequence) && !tasks_pending_up_to(&queue->tasks, sequence);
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
        runs[queue->failed_run_count++] = (struct failed_run){
            completed + 1, queue->submitted, first_is_cause, cause->code, cause->fault, message};
    }
    output_collect(queue);
    notifier_switch(&queue->notifier, queue->lane, fresh);
    lane_unref(queue->lane);
    queue->lane = lane_ref(fresh);
    queue->lane_abandoned = false;
    return true;
}

bool queue_replace_lane(xpud_queue *queue, bool only_if_idle, struct failure *failure)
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
        lane_wait_until_harmless(old);
        lane_cut(old); /* or it would count against the quota beside its successor */
        struct lane *fresh = lane_open(queue->context, queue->submitted, &queue->options, failure);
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
    if (!link_check_owner(queue->context->connection->link, &failure))
        return error_report(&failure);
    struct lane *lane = queue_get_lane(queue);
    bool ended = lane_has_ended(lane);
    lane_unref(lane);
    /* New jobs must not run beside the old lane's tasks. */
    if (ended)
        tasks_wait(queue, atomic_load(&queue->submitted), UINT64_MAX);
    return error_unless(!ended || queue_replace_lane(queue, false, &failure), &failure);
}

/* ---- Opening and closing ---- */

static const char *first_label(struct failure *failure)
{
    const char *label = secure_getenv("XPUD_LABEL");
    if (!label)
        return "";
    if (job_check_label(label, failure))
        return label;
    failure_prefix(failure, "XPUD_LABEL");
    return NULL;
}

static xpud_queue *queue_new(xpud_context *context, const xpud_queue_options *options,
                             struct failure *failure)
{
    const char *label = first_label(failure);
    if (!label)
        return NULL;
    xpud_queue *queue = calloc(1, sizeof *queue);
    if (!queue) {
        fail_no_memory(failure);
        return NULL;
    }
    queue->lane = lane_open(context, 0, options, failure);
    if (!queue->lane) {
        free(queue);
        return NULL;
    }
    queue->context = xpud_context_retain(context);
    queue->options = *options;
    memcpy(queue->label, label, strlen(label) + 1);
    pthread_mutex_init(&queue->repair_lock, NULL);
    pthread_mutex_init(&queue->lock, NULL);
    pthread_mutex_init(&queue->staging.lock, NULL);
    tasks_init(&queue->tasks);
    notifier_init(&queue->notifier);
    output_init(&queue->output);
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
    if (tasks_would_block_on(queue, UINT64_MAX)) {
        tasks_close_queue_later(queue);
        return;
    }
    xpud_context *context = queue->context;
    struct failure ignored;
    /* The tasks first, since they may submit more. */
    tasks_stop(queue);
    queue_wait_for_all(queue, XPUD_FOREVER, &ignored);
    pthread_cond_destroy(&queue->tasks.changed);
    output_fini(queue);
    staging_fini(queue);
    pthread_mutex_lock(&context->lock);
    retire_watch_lane(context, queue->lane);
    list_remove(&queue->node);
    retire_collect(context);
    pthread_mutex_unlock(&context->lock);

    notifier_fini(&queue->notifier);
    lane_unref(queue->lane);
    for (size_t i = 0; i < queue->failed_run_count; i++)
        free(queue->failed_runs[i].message);
    free(queue->failed_runs);
    pthread_mutex_destroy(&queue->lock);
    pthread_mutex_destroy(&queue->repair_lock);
    free(queue);
    xpud_context_close(context);
}

xpud_status xpud_queue_set_label(xpud_queue *queue, const char *label)
{
    if (!queue)
        return error_null();
    struct failure failure;
    if (!label)
        label = "";
    if (!link_check_owner(queue->context->connection->link, &failure) ||
        !job_check_label(label, &failure))
        return error_report(&failure);
    pthread_mutex_lock(&queue->lock);
    memcpy(queue->label, label, strlen(label) + 1);
    pthread_mutex_unlock(&queue->lock);
    return XPUD_OK;
}

xpud_context *xpud_queue_context(const xpud_queue *queue)
{
    return queue ? queue->context : NULL;
}
