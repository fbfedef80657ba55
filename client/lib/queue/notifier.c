#include "client/lib/queue/notifier.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "proto/base/file.h"
#include "proto/base/standard_fds.h"

void notifier_init(struct queue_notifier *notifier)
{
    notifier->epoll = notifier->eventfd = -1;
}

void notifier_fini(struct queue_notifier *notifier)
{
    close_fd(&notifier->epoll);
    close_fd(&notifier->eventfd);
}

static bool watch_fd(const struct queue_notifier *notifier, int fd)
{
    struct epoll_event event = {.events = EPOLLIN};
    return epoll_ctl(notifier->epoll, EPOLL_CTL_ADD, fd, &event) == 0;
}

static void unwatch_ring(const struct queue_notifier *notifier, const struct ring_connection *ring)
{
    epoll_ctl(notifier->epoll, EPOLL_CTL_DEL, ring->socket, NULL);
}

void notifier_signal(const struct queue_notifier *notifier)
{
    if (notifier->eventfd >= 0)
        eventfd_write(notifier->eventfd, 1);
}

void notifier_switch(struct queue_notifier *notifier, const struct ring_connection *old,
                     const struct ring_connection *fresh)
{
    if (notifier->epoll < 0)
        return;
    unwatch_ring(notifier, old);
    watch_fd(notifier, fresh->socket);
    completion_request_notice(fresh->page, fresh->memory);
    notifier_signal(notifier);
}

bool notifier_open(struct queue_notifier *notifier, const struct ring_connection *ring,
                   struct failure *failure)
{
    if ((notifier->epoll = fd_move_above_standard(epoll_create1(EPOLL_CLOEXEC))) < 0 ||
        (notifier->eventfd = fd_move_above_standard(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))) < 0 ||
        !watch_fd(notifier, notifier->eventfd) || !watch_fd(notifier, ring->socket)) {
        fail_errno(failure, "cannot make a descriptor to poll");
        notifier_fini(notifier);
        return false;
    }
    /* The worker will not report the jobs that have ended already. */
    if (completion_request_notice(ring->page, ring->memory) > 0 || ring_connection_has_ended(ring))
        notifier_signal(notifier);
    return true;
}

bool notifier_rearm(const struct queue_notifier *notifier, const struct ring_connection *ring)
{
    char progress[16];
    eventfd_t count;
    eventfd_read(notifier->eventfd, &count);
    while (recv(ring->socket, progress, sizeof progress, MSG_DONTWAIT) > 0)
        ;
    completion_request_notice(ring->page, ring->memory);
    bool ended = ring_connection_has_ended(ring);
    if (ended)
        unwatch_ring(notifier, ring); /* a closed socket is readable for ever */
    return ended;
}
