#include "client/opencl/context/copy_queues.h"

#include <pthread.h>
#include <stdlib.h>

#include "client/opencl/context/context.h"

struct courier {
    cl_context context;
    pthread_mutex_t lock;
    xpud_queue *queues[];
};

struct courier *courier_new(cl_context context)
{
    struct courier *courier =
        calloc(1, sizeof *courier + context->device_count * sizeof(xpud_queue *));
    if (courier) {
        courier->context = context;
        pthread_mutex_init(&courier->lock, NULL);
    }
    return courier;
}

void courier_free(struct courier *courier)
{
    if (!courier)
        return;
    for (cl_uint i = 0; i < courier->context->device_count; i++)
        xpud_queue_close(courier->queues[i]);
    pthread_mutex_destroy(&courier->lock);
    free(courier);
}

xpud_status courier_copy(struct courier *courier, cl_uint device, void *destination,
                         const void *source, size_t size)
{
    pthread_mutex_lock(&courier->lock);
    xpud_queue **queue = &courier->queues[device];
    xpud_status status =
        *queue ? XPUD_OK : xpud_queue_open(courier->context->backing[device], NULL, queue);
    if (!status)
        status = xpud_copy(*queue, destination, source, size, NULL);
    if (!status)
        status = xpud_queue_wait(*queue, XPUD_FOREVER);
    if (status && *queue)
        xpud_queue_clear_error(*queue);
    pthread_mutex_unlock(&courier->lock);
    return status;
}
