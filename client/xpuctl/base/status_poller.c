#include "client/xpuctl/base/status_poller.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "client/xpuctl/base/query.h"
#include "proto/base/file.h"
#include "proto/base/thread.h"
#include "proto/base/util.h"

struct sampler {
    const char *socket_path;
    int answered_fd;
    pthread_t thread;
    bool asking; /* while it is set, the rest is the thread's */

    struct link *link;
    struct sample sample;
    struct failure failure;
};

struct sampler *sampler_new(const char *socket_path, struct failure *failure)
{
    struct sampler *sampler = calloc(1, sizeof *sampler);
    if (!sampler) {
        fail_no_memory(failure);
        return NULL;
    }
    sampler->socket_path = socket_path;
    sampler->answered_fd = eventfd(0, EFD_CLOEXEC);
    if (sampler->answered_fd >= 0)
        return sampler;
    fail_errno(failure, "cannot create an eventfd");
    free(sampler);
    return NULL;
}

void sampler_free(struct sampler *sampler)
{
    static struct sampler *volatile abandoned; /* so that a leak checker sees who has it */
    if (!sampler)
        return;
    if (sampler->asking && pthread_tryjoin_np(sampler->thread, NULL) != 0) {
        abandoned = sampler;
        pthread_detach(abandoned->thread);
        return;
    }
    message_free(sampler->sample.reply);
    link_close(sampler->link);
    close_fd(&sampler->answered_fd);
    free(sampler);
}

static void *ask(void *data)
{
    struct sampler *sampler = data;
    struct sample *sample = &sampler->sample;
    if (!sampler->link)
        sampler->link = link_open(sampler->socket_path, &sampler->failure);
    if (sampler->link) {
        snprintf(sample->socket_path, PATH_MAX, "%s", link_socket_path(sampler->link));
        sample->reply = query_get_status(sampler->link, &sampler->failure);
    }
    if (!sample->reply) {
        link_close(sampler->link);
        sampler->link = NULL;
    }
    eventfd_write(sampler->answered_fd, 1);
    return NULL;
}

bool sampler_ask(struct sampler *sampler, struct failure *failure)
{
    sampler->asking = thread_start(&sampler->thread, "sampler", ask, sampler, failure);
    return sampler->asking;
}

int sampler_fd(const struct sampler *sampler)
{
    return sampler->answered_fd;
}

bool sampler_take(struct sampler *sampler, struct sample *sample, struct failure *failure)
{
    eventfd_t count;
    pthread_join(sampler->thread, NULL);
    eventfd_read(sampler->answered_fd, &count);
    sampler->asking = false;
    *sample = sampler->sample;
    sampler->sample.reply = NULL;
    if (!sample->reply)
        *failure = sampler->failure;
    return sample->reply != NULL;
}
