#include "client/lib/queue/queue.h"

#include <stdlib.h>
#include <string.h>

#include "client/lib/base/error.h"
#include "proto/job/job.h"

struct ring_connection *queue_get_ring(xpud_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    struct ring_connection *ring = ring_connection_ref(queue->ring);
    pthread_mutex_unlock(&queue->lock);
    return ring;
}

bool queue_is_done_with(xpud_queue *queue, uint64_t sequence)
{
    pthread_mutex_lock(&queue->lock);
    bool passed = ring_connection_is_done_with(queue->ring, sequence) &&
                  !task_runner_has_pending(&queue->tasks, sequence);
    pthread_mutex_unlock(&queue->lock);
    return passed;
}

/* ---- Reconnecting ---- */

/* Replaces the connection, and records the jobs that the old one left undone. The lock is held. */
static bool switch_rings(xpud_queue *queue, struct ring_connection *fresh,
                         const struct failure *cause, bool first_is_cause, struct failure *failure)
{
    uint64_t completed = completion_count(queue->ring->page);
    if (completed < queue->submitted) {
        size_t count = queue->failure_count;
        struct failed_jobs *failures = reallocarray(queue->failures, count + 1, sizeof *failures);
        if (failures)
            queue->failures = failures;
        char *message = failures ? strdup(cause->message) : NULL;
        if (!message)
            return fail_no_memory(failure);
        failures[queue->failure_count++] = (struct failed_jobs){
            completed + 1, queue->submitted, first_is_cause, cause->code, cause->fault, message};
    }
    kernel_output_switch(&queue->output, fresh);
    memset(&queue->replays, 0,
           sizeof queue->replays); /* the worker's copies go with the old ring */
    notifier_switch(&queue->notifier, queue->ring, fresh);
    ring_connection_unref(queue->ring);
    queue->ring = ring_connection_ref(fresh);
    queue->ring_abandoned = false;
    if (queue->is_closing)
        ring_connection_announce_closing(fresh);
    return true;
}

/*
 * Replaces the ring connection if it has ended. With `only_if_idle` it does so only if every job
 * has succeeded, since reconnecting would hide a failure from the program.
 */
static bool queue_reconnect(xpud_queue *queue, bool only_if_idle, struct failure *failure)
{
    pthread_mutex_lock(&queue->reconnect_lock);
    pthread_mutex_lock(&queue->lock);
    struct ring_connection *old = queue->ring;
    bool due = ring_connection_has_ended(old) &&
               !(only_if_idle && completion_count(old->page) < queue->submitted);
    queue->ring_abandoned |= due;
    pthread_mutex_unlock(&queue->lock);

    bool ok = true;
    if (due) {
        struct failure cause;
        bool first_is_cause = ring_connection_explain_end(old, &cause);
        ring_connection_wait_for_runaway(old);
        /* Shut down first, or both connections would count against the tenant's limit. */
        ring_connection_shut_down(old);
        ring_connection_wait_for_lost_signals(old);
        struct ring_connection *fresh =
            ring_connection_open(queue->remote, queue->submitted, &queue->options, failure);
        pthread_mutex_lock(&queue->lock);
        ok = fresh && switch_rings(queue, fresh, &cause, first_is_cause, failure);
        pthread_mutex_unlock(&queue->lock);
        ring_connection_unref(fresh);
    }
    pthread_mutex_unlock(&queue->reconnect_lock);
    return ok;
}

bool queue_resume_if_idle(xpud_queue *queue, struct ring_connection *ring, struct failure *failure)
{
    if (!queue_reconnect(queue, true, failure))
        return false;
    struct ring_connection *present = queue_get_ring(queue);
    bool replaced = present != ring;
    ring_connection_unref(present);
    if (replaced)
        return true;
    ring_connection_explain_end(ring, failure);
    if (failure->code != XPUD__CODE__SHUTTING_DOWN && failure->code != XPUD__CODE__DISCONNECTED &&
        link_check_connected(queue->remote->link, failure)) {
        failure_prefix(failure, "the queue is stopped until xpud_queue_clear_error");
        failure->code = XPUD__CODE__CANCELLED;
    }
    return false;
}

xpud_status xpud_queue_clear_error(xpud_queue *queue)
{
    if (!queue)
        return error_null();
    struct failure failure;
    if (!link_check_owner(queue->remote->link, &failure))
        return error_report(&failure);
    struct ring_connection *ring = queue_get_ring(queue);
    bool ended = ring_connection_has_ended(ring);
    ring_connection_unref(ring);
    /* New jobs must not run while cancelled host tasks are still being called. */
    if (ended)
        task_runner_wait(&queue->tasks, atomic_load(&queue->submitted), UINT64_MAX);
    return error_unless(!ended || queue_reconnect(queue, false, &failure), &failure);
}

/* ---- Opening and closing ---- */

static const char *label_from_environment(struct failure *failure)
{
    const char *label = secure_getenv("XPUD_LABEL");
    if (!label)
        return "";
    if (job_check_label(label, failure))
        return label;
    failure_prefix(failure, "XPUD_LABEL");
    return NULL;
}

xpud_queue *queue_new(const struct remote_context *remote, const xpud_queue_options *options,
                      struct failure *failure)
{
    const char *label = label_from_environment(failure);
    if (!label)
        return NULL;
    xpud_queue *queue = calloc(1, sizeof *queue);
    if (!queue) {
        fail_no_memory(failure);
        return NULL;
    }
    queue->ring = ring_connection_open(remote, 0, options, failure);
    if (!queue->ring) {
        free(queue);
        return NULL;
    }
    queue->remote = remote;
    queue->options = *options;
    memcpy(queue->label, label, strlen(label) + 1);
    pthread_mutex_init(&queue->reconnect_lock, NULL);
    pthread_mutex_init(&queue->lock, NULL);
    pthread_mutex_init(&queue->staging.lock, NULL);
    notifier_init(&queue->notifier);
    task_runner_init(&queue->tasks, &queue->lock, &queue->notifier);
    kernel_output_init(&queue->output, &queue->lock, queue->ring, options->keep_output != 0);
    return queue;
}

void queue_announce_closing(xpud_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->is_closing = true;
    ring_connection_announce_closing(queue->ring);
    pthread_mutex_unlock(&queue->lock);
}

void queue_free(xpud_queue *queue)
{
    task_runner_fini(&queue->tasks);
    kernel_output_fini(&queue->output);
    notifier_fini(&queue->notifier);
    ring_connection_unref(queue->ring);
    for (size_t i = 0; i < queue->failure_count; i++)
        free(queue->failures[i].message);
    free(queue->failures);
    pthread_mutex_destroy(&queue->staging.lock);
    pthread_mutex_destroy(&queue->lock);
    pthread_mutex_destroy(&queue->reconnect_lock);
    free(queue);
}

/* ---- Labels and printed text ---- */

xpud_status xpud_queue_set_label(xpud_queue *queue, const char *label)
{
    if (!queue)
        return error_null();
    struct failure failure;
    if (!label)
        label = "";
    if (!link_check_owner(queue->remote->link, &failure) || !job_check_label(label, &failure))
        return error_report(&failure);
    pthread_mutex_lock(&queue->lock);
    memcpy(queue->label, label, strlen(label) + 1);
    pthread_mutex_unlock(&queue->lock);
    return XPUD_OK;
}

xpud_status xpud_queue_read_output(xpud_queue *queue, char *buffer, size_t capacity, size_t *size)
{
    if (size)
        *size = 0;
    if (!queue || !buffer || !size)
        return error_null();
    struct failure failure;
    bool ok = link_check_owner(queue->remote->link, &failure) &&
              kernel_output_read(&queue->output, buffer, capacity, size, &failure);
    return error_unless(ok, &failure);
}
