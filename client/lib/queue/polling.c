/* The public functions with which a program waits for a queue in its own event loop. */
#include "client/lib/base/error.h"
#include "client/lib/queue/wait.h"

xpud_status xpud_queue_get_fd(xpud_queue *queue, int *fd)
{
    if (!queue || !fd)
        return error_null();
    struct failure failure;
    *fd = -1;
    if (!link_check_owner(queue->remote->link, &failure))
        return error_report(&failure);
    pthread_mutex_lock(&queue->lock);
    bool ok = queue->notifier.epoll >= 0 || notifier_open(&queue->notifier, queue->ring, &failure);
    *fd = queue->notifier.epoll;
    pthread_mutex_unlock(&queue->lock);
    return error_unless(ok, &failure);
}

size_t xpud_queue_room(xpud_queue *queue)
{
    struct failure ignored;
    if (!queue || !link_check_owner(queue->remote->link, &ignored))
        return 0;
    pthread_mutex_lock(&queue->lock);
    size_t room = ring_room(&queue->ring->jobs, LIMIT_JOB_BYTES);
    pthread_mutex_unlock(&queue->lock);
    return room;
}

xpud_status xpud_queue_acknowledge(xpud_queue *queue)
{
    int fd;
    xpud_status status = xpud_queue_get_fd(queue, &fd);
    if (status != XPUD_OK)
        return status;
    pthread_mutex_lock(&queue->lock);
    struct ring_connection *ring = ring_connection_ref(queue->ring);
    bool ended = notifier_rearm(&queue->notifier, ring);
    pthread_mutex_unlock(&queue->lock);

    struct failure failure;
    bool ok =
        !ended ||
        (queue_wait_for_all(queue, 0, &failure) && queue_resume_if_idle(queue, ring, &failure)) ||
        failure.code == XPUD__CODE__NOT_READY; /* a cancelled task will signal again */
    ring_connection_unref(ring);
    return error_unless(ok, &failure);
}
