#include "daemon/worker/queue/context.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/worker/queue/queue.h"
#include "proto/base/text.h"

struct revocation {
    struct list link;
    struct resource *resource;
    uint64_t after; /* the worker's count of dispatched spans at the time */
};

static bool check_range(void *data, uint64_t address, uint64_t size, struct failure *failure)
{
    const struct context *context = data;
    const struct resource *slab = map_find_at_or_below(&context->slabs, address);
    uint64_t offset = slab ? address - slab->memory.address : 0;
    if (!slab || offset > slab->memory.size)
        return fail(failure, BAD_POINTER, "0x%" PRIx64 " is not in this context's memory", address);
    if (size > slab->memory.size - offset)
        return fail(failure, BAD_POINTER,
                    "%" PRIu64 " bytes at 0x%" PRIx64 " run past the end of a slab of %s", size,
                    address, text_bytes(slab->memory.size).text);
    if (size == 0 && slab->memory.copies_only)
        return fail(failure, UNSUPPORTED,
                    "this driver lets only copies reach host and shared memory; use device memory");
    return true;
}

bool context_open(struct worker *worker, uint64_t id, bool paused, struct failure *failure)
{
    struct context *context = calloc(1, sizeof *context);
    if (!context || !map_insert(&worker->contexts, id, context)) {
        free(context);
        return fail_no_memory(failure);
    }
    context->worker = worker;
    context->id = id;
    context->paused = paused;
    context->scope = (struct job_scope){worker->start->start->properties, check_range, context};
    list_init(&context->revoked);
    return true;
}

void context_resume(struct context *context, const struct failed_queues *failed_queues)
{
    context->failed_queues = *failed_queues;
    context->paused = false;
}

struct context *context_find(struct worker *worker, uint64_t id, struct failure *failure)
{
    struct context *context = map_find(&worker->contexts, id);
    if (context && !context->closing)
        return context;
    fail(failure, NOT_FOUND, "the worker has no context %" PRIu64, id);
    return NULL;
}

static struct map *grants_of(struct context *context, const struct resource *resource,
                             uint64_t *key)
{
    bool slab = resource->kind == RESOURCE_SLAB;
    *key = slab ? resource->memory.address : resource->id;
    return slab ? &context->slabs : &context->modules;
}

bool context_grant(struct context *context, struct resource *resource, struct failure *failure)
{
    uint64_t key;
    struct map *grants = grants_of(context, resource, &key);
    if (map_find(grants, key))
        return true;
    if (!map_insert(grants, key, resource))
        return fail_no_memory(failure);
    resource_use(resource);
    return true;
}

/* Kernels follow pointers that no validator sees, so any job in flight may use any resource. */
void context_revoke(struct context *context, struct resource *resource)
{
    uint64_t key;
    struct map *grants = grants_of(context, resource, &key);
    if (!map_remove(grants, key))
        return;
    for (size_t i = 0; i < context->queues.count; i++)
        queue_forget_resources(context->queues.entries[i].value);
    struct revocation *revocation = malloc(sizeof *revocation);
    if (!revocation) {
        struct failure failure;
        fail_no_memory(&failure);
        worker_abort(&failure);
    }
    *revocation = (struct revocation){.resource = resource, .after = context->worker->dispatched};
    list_append(&context->revoked, &revocation->link);
    context_settle(context);
}

static void release_revoked(struct context *context)
{
    uint64_t oldest = UINT64_MAX;
    for (size_t i = 0; i < context->queues.count; i++)
        oldest = MIN(oldest, queue_oldest_in_flight(context->queues.entries[i].value));

    while (!list_is_empty(&context->revoked) &&
           CONTAINER_OF(context->revoked.next, struct revocation, link)->after < oldest) {
        struct revocation *first =
            CONTAINER_OF(list_shift(&context->revoked), struct revocation, link);
        resource_unuse(first->resource);
        free(first);
    }
}

static void release_grants(struct map *grants)
{
    for (struct resource *resource; (resource = map_remove_last(grants));)
        resource_unuse(resource);
    map_fini(grants);
}

void context_settle(struct context *context)
{
    if (!list_is_empty(&context->revoked))
        release_revoked(context);
    if (!context->closing || context->queues.count > 0)
        return;
    release_grants(&context->slabs);
    release_grants(&context->modules);
    map_fini(&context->queues);
    map_remove(&context->worker->contexts, context->id);
    worker_answer(context->worker, context->close_command_id, NULL);
    free(context);
}

void context_close(struct context *context, uint64_t command_id)
{
    context->closing = true;
    context->close_command_id = command_id;
    for (size_t i = 0; i < context->queues.count; i++)
        queue_abandon(context->queues.entries[i].value);
    context_settle(context);
}

bool context_release(struct context *context)
{
    for (size_t i = 0; i < context->queues.count; i++) {
        if (!queue_can_move(context->queues.entries[i].value))
            return false;
    }
    while (context->queues.count > 0)
        queue_free(context->queues.entries[0].value);
    context_close(context, 0);
    return true;
}

enum job_outcome context_job_outcome(const struct context *context, uint64_t queue_id,
                                     uint64_t sequence)
{
    const struct queue *queue = map_find(&context->queues, queue_id);
    if (queue && queue->completed >= sequence)
        return JOB_SUCCEEDED;
    if (queue)
        return queue->stopped ? JOB_FAILED : JOB_PENDING;
    return failed_queues_job_succeeded(&context->failed_queues, queue_id, sequence) ? JOB_SUCCEEDED
                                                                                    : JOB_FAILED;
}
