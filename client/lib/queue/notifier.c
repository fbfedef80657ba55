#include "client/lib/queue/notifier.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "client/lib/base/error.h"
#include "client/lib/queue/queue.h"
#include "proto/base/standard_fds.h"

void notifier_init(struct notifier *notifier)
{
    notifier->epoll = notifier->nudge = -1;
}

void notifier_fini(struct notifier *notifier)
{
    close_fd(&notifier->epoll);
    close_fd(&notifier->nudge);
}

static bool watch(const struct notifier *notifier, int fd)
{
    struct epoll_event event = {.events = EPOLLIN};
    return epoll_ctl(notifier->epoll, EPOLL_CTL_ADD, fd, &event) == 0;
}

static void unwatch(const struct notifier *notifier, const struct lane *lane)
{
    epoll_ctl(notifier->epoll, EPOLL_CTL_DEL, lane->socket, NULL);
}

void notifier_nudge(const struct notifier *notifier)
{
    if (notifier->nudge >= 0)
        eventfd_write(notifier->nudge, 1);
}

void notifier_switch(struct notifier *notifier, const struct lane *old, const struct lane *fresh)
{
    if (notifier->epoll < 0)
        return;
    unwatch(notifier, old);
    watch(notifier, fresh->socket);
    completion_request_notice(fresh->page, fresh->ring_memory);
    notifier_nudge(notifier);
}

static bool notifier_open(struct notifier *notifier, const struct lane *lane,
                          struct failure *failure)
{
    if ((notifier->epoll = fd_move_above_standard(epoll_create1(EPOLL_CLOEXEC))) < 0 ||
        (notifier->nudge = fd_move_above_standard(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))) < 0 ||
        !watch(notifier, notifier->nudge) || !watch(notifier, lane->socket)) {
        fail_errno(failure, "cannot make a descriptor to poll");
        notifier_fini(notifier);
        return false;
    }
    /* Jobs that have ended already would otherwise never show. */
    if (completion_request_notice(lane->page, lane->ring_memory) > 0 || lane_has_ended(lane))
        notifier_nudge(notifier);
    return true;
}

xpud_status xpud_queue_get_fd(xpud_queue *queue, int *fd)
{
    if (!queue || !fd)
        return error_null();
    struct failure failure;
    *fd = -1;
    if (!link_check_owner(queue->context->connection->link, &failure))
        return error_report(&failure);
    pthread_mutex_lock(&queue->lock);
    bool ok = queue->notifier.epoll >= 0 || notifier_open(&queue->notifier, queue->lane, &failure);
    *fd = queue->notifier.epoll;
    pthread_mutex_unlock(&queue->lock);
    return error_unless(ok, &failure);
}

/* True if the lane has ended. */
static bool rearm(const struct notifier *notifier, const struct lane *lane)
{
    char progress[16];
    eventfd_t count;
    eventfd_read(notifier->nudge, &count);
    while (recv(lane->socket, progress, sizeof progress, MSG_DONTWAIT) > 0)
        ;
    completion_request_notice(lane->page, lane->ring_memory);
    bool ended = lane_has_ended(lane);
    if (ended)
        unwatch(notifier, lane); /* a cut socket is readable for ever */
    return ended;
}

xpud_status xpud_queue_acknowledge(xpud_queue *queue)
{
    int fd;
    xpud_status status = xpud_queue_get_fd(queue, &fd);
    if (status != XPUD_OK)
        return status;
    pthread_mutex_lock(&queue->lock);
    struct lane *lane = lane_ref(queue->lane);
    bool ended = rearm(&queue->notifier, lane);
    pthread_mutex_unlock(&queue->lock);

    struct failure failure;
    bool ok =
        !ended ||
        (queue_wait_for_all(queue, 0, &failure) && queue_pass_ended_lane(queue, lane, &failure)) ||
        failure.code == XPUD__CODE__NOT_READY; /* a cancelled task will nudge us again */
    lane_unref(lane);
    return error_unless(ok, &failure);
}
