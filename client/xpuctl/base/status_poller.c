#include "client/xpuctl/base/status_poller.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "client/xpuctl/base/query.h"
#include "proto/base/file.h"
#include "proto/base/thread.h"
#include "proto/base/util.h"

struct status_poller {
    const char *socket_path;
    int answered_fd;
    pthread_t thread;
    bool asking; /* while this is set, only the thread may use the fields below */

    struct link *link;
    struct polled_status polled;
    struct failure failure;
};

struct status_poller *status_poller_new(const char *socket_path, struct failure *failure)
{
    struct status_poller *poller = calloc(1, sizeof *poller);
    if (!poller) {
        fail_no_memory(failure);
        return NULL;
    }
    poller->socket_path = socket_path;
    poller->answered_fd = eventfd(0, EFD_CLOEXEC);
    if (poller->answered_fd >= 0)
        return poller;
    fail_errno(failure, "cannot create an eventfd");
    free(poller);
    return NULL;
}

void status_poller_free(struct status_poller *poller)
{
    static struct status_poller *volatile abandoned; /* keeps a leak checker quiet */
    if (!poller)
        return;
    if (poller->asking && pthread_tryjoin_np(poller->thread, NULL) != 0) {
        abandoned = poller;
        pthread_detach(abandoned->thread);
        return;
    }
    message_free(poller->polled.reply);
    link_close(poller->link);
    close_fd(&poller->answered_fd);
    free(poller);
}

static void *ask(void *data)
{
    struct status_poller *poller = data;
    struct polled_status *polled = &poller->polled;
    if (!poller->link)
        poller->link = link_open(poller->socket_path, &poller->failure);
    if (poller->link) {
        snprintf(polled->socket_path, PATH_MAX, "%s", link_socket_path(poller->link));
        polled->reply = query_get_status(poller->link, &poller->failure);
    }
    if (!polled->reply) {
        link_close(poller->link);
        poller->link = NULL;
    }
    eventfd_write(poller->answered_fd, 1);
    return NULL;
}

bool status_poller_ask(struct status_poller *poller, struct failure *failure)
{
    poller->asking = thread_start(&poller->thread, "sampler", ask, poller, failure);
    return poller->asking;
}

int status_poller_fd(const struct status_poller *poller)
{
    return poller->answered_fd;
}

bool status_poller_take(struct status_poller *poller, struct polled_status *polled,
                        struct failure *failure)
{
    eventfd_t count;
    pthread_join(poller->thread, NULL);
    eventfd_read(poller->answered_fd, &count);
    poller->asking = false;
    *polled = poller->polled;
    poller->polled.reply = NULL;
    if (!polled->reply)
        *failure = poller->failure;
    return polled->reply != NULL;
}
