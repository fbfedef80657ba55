#include "client/opencl/context/copy_queues.h"

#include <pthread.h>
#include <stdlib.h>

#include "client/runtime/runtime.h"

struct copy_queues {
    xpud_context *const *contexts;
    cl_uint device_count;
    pthread_mutex_t lock; /* held for a whole copy */
    xpud_queue *queues[];
};

struct copy_queues *copy_queues_new(xpud_context *const *contexts, cl_uint device_count)
{
    struct copy_queues *copier = calloc(1, sizeof *copier + device_count * sizeof(xpud_queue *));
    if (copier) {
        copier->contexts = contexts;
        copier->device_count = device_count;
        pthread_mutex_init(&copier->lock, NULL);
    }
    return copier;
}

void copy_queues_free(struct copy_queues *copier)
{
    if (!copier)
        return;
    for (cl_uint i = 0; i < copier->device_count; i++) {
        migration_forget_queue(copier->queues[i]);
        xpud_queue_close(copier->queues[i]);
    }
    pthread_mutex_destroy(&copier->lock);
    free(copier);
}

/* A buffer's first contents may come from SVM, which migrates. */
static xpud_status submit_copy(xpud_queue *queue, void *destination, const void *source,
                               size_t size)
{
    const struct migration_access access = {.ranges = {{source, size, false}}};
    struct migration_job migration = {.queue = queue, .access = &access};
    xpud_event job = {0};
    xpud_status status = migration_begin_job(&migration);
    if (!status)
        status = xpud_copy(queue, destination, source, size, &job);
    migration_end_job(&migration, job);
    return status;
}

xpud_status copy_queues_copy(struct copy_queues *copier, cl_uint device, void *destination,
                             const void *source, size_t size)
{
    pthread_mutex_lock(&copier->lock);
    xpud_queue **queue = &copier->queues[device];
    xpud_status status = *queue ? XPUD_OK : xpud_queue_open(copier->contexts[device], NULL, queue);
    if (!status)
        status = submit_copy(*queue, destination, source, size);
    if (!status)
        status = xpud_queue_wait(*queue, XPUD_FOREVER);
    if (status && *queue)
        xpud_queue_clear_error(*queue);
    pthread_mutex_unlock(&copier->lock);
    return status;
}
