#include "client/cuda/session/connection.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t renewing = PTHREAD_MUTEX_INITIALIZER;
static char socket_path[PATH_MAX]; /* the first daemon's, since the environment may change */

/* Calls hold it for reading. It is written only once the link is broken, so they soon let go. */
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static struct link *daemon_link;
static uint64_t link_count;
static struct failure absence = {.code = XPUD__CODE__NO_DAEMON}; /* why there is no link */

uint64_t connection_number(void)
{
    struct failure ignored;
    pthread_rwlock_rdlock(&lock);
    uint64_t number = daemon_link && link_check_connected(daemon_link, &ignored) ? link_count : 0;
    pthread_rwlock_unlock(&lock);
    return number;
}

static bool means_absence(Xpud__Code code)
{
    return code == XPUD__CODE__NO_DAEMON || code == XPUD__CODE__DISCONNECTED ||
           code == XPUD__CODE__SHUTTING_DOWN;
}

void connection_renew(void)
{
    pthread_mutex_lock(&renewing);
    if (connection_number() == 0) {
        struct failure failure = {0};
        struct link *link = link_open(socket_path[0] ? socket_path : NULL, &failure);
        if (link)
            snprintf(socket_path, sizeof socket_path, "%s", link_socket_path(link));
        failure.code = means_absence(failure.code) ? XPUD__CODE__NO_DAEMON : XPUD__CODE__DENIED;
        pthread_rwlock_wrlock(&lock);
        link_close(daemon_link);
        daemon_link = link;
        link_count++;
        absence = failure;
        pthread_rwlock_unlock(&lock);
    }
    pthread_mutex_unlock(&renewing);
}

bool connection_call(struct link_call *call, struct failure *failure)
{
    call->reply_fd = call->second_reply_fd = -1;
    pthread_rwlock_rdlock(&lock);
    bool ok = daemon_link && link_call(daemon_link, call, failure);
    if (!daemon_link)
        *failure = absence;
    else if (!ok && means_absence(failure->code))
        failure->code = XPUD__CODE__NO_DAEMON;
    pthread_rwlock_unlock(&lock);
    return ok;
}

bool connection_tell(const Xpud__Request *request)
{
    struct failure ignored;
    struct link_call call = {.request = *request};
    bool ok = connection_call(&call, &ignored);
    link_call_fini(&call);
    return ok;
}
