#include "client/runtime/migration/uses.h"

#include <stdlib.h>

struct queue_use {
    xpud_event event; /* its sequence is 0 until a job has been submitted */
    struct list node;
    struct list job_node; /* in the `uses` of a job that is being submitted */
};

static struct queue_use *find_or_add(struct list *uses, xpud_queue *queue)
{
    list_for_each (use, uses, struct queue_use, node) {
        if (use->event.queue == queue)
            return use;
    }
    struct queue_use *use = calloc(1, sizeof *use);
    if (use) {
        use->event.queue = queue;
        list_init(&use->job_node);
        list_append(uses, &use->node);
    }
    return use;
}

static void use_free(struct queue_use *use)
{
    list_remove(&use->node);
    list_remove(&use->job_node);
    free(use);
}

bool uses_add(struct list *uses, struct migration_job *job)
{
    struct queue_use *use = find_or_add(uses, job->queue);
    if (use && list_is_empty(&use->job_node))
        list_append(&job->uses, &use->job_node);
    return use;
}

void uses_end_submission(struct migration_job *job, xpud_event event)
{
    while (!list_is_empty(&job->uses)) {
        struct queue_use *use = CONTAINER_OF(list_shift(&job->uses), struct queue_use, job_node);
        if (event.queue)
            use->event = event;
    }
}

bool uses_are_pending(struct list *uses)
{
    list_for_each (use, uses, struct queue_use, node) {
        if (!list_is_empty(&use->job_node) ||
            (use->event.sequence > 0 && xpud_event_test(use->event) == XPUD_ERROR_NOT_READY))
            return true;
        use_free(use);
    }
    return false;
}

void uses_forget(struct list *uses, const xpud_queue *queue)
{
    list_for_each (use, uses, struct queue_use, node) {
        if (!queue || use->event.queue == queue)
            use_free(use);
    }
}
