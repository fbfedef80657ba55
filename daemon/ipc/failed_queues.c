#include "daemon/ipc/failed_queues.h"

#include "proto/base/util.h"

void failed_queues_add(struct failed_queues *failed, uint64_t queue, uint64_t completed)
{
    size_t slot = failed->count++ % REMEMBERED_FAILED_QUEUES;
    failed->forgotten = MAX(failed->forgotten, failed->entries[slot].queue);
    failed->entries[slot].queue = queue;
    failed->entries[slot].completed = completed;
}

bool failed_queues_job_succeeded(const struct failed_queues *failed, uint64_t queue,
                                 uint64_t sequence)
{
    for (size_t i = 0; i < REMEMBERED_FAILED_QUEUES; i++) {
        if (failed->entries[i].queue == queue)
            return failed->entries[i].completed >= sequence;
    }
    return queue > failed->forgotten;
}
