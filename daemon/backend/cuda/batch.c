#include "daemon/backend/cuda/batch.h"

#include "daemon/backend/cuda/job.h"

#define SHORTEST_CHAIN 8U

_Static_assert(SHORTEST_CHAIN << (BATCH_CHAINS - 1) == BACKEND_BATCH_JOBS, "one fits any batch");

/* `events` is NULL, or has one more than there are launches. */
static enum cu_result build_chain(struct chain *chain, const struct backend_job *launches,
                                  size_t count, struct cu_event **events)
{
    enum cu_result result = CU_OK;
    for (size_t i = 0; result == CU_OK && i <= count; i++) {
        if (events && !events[i])
            result = cuda.event_create(&events[i], CU_EVENT_TIMED);
        if (events && result == CU_OK)
            result = chain_add_event(chain, events[i]);
        if (i < count && result == CU_OK)
            result = chain_add(chain, &launches[i]);
    }
    return result == CU_OK ? chain_finish(chain) : result;
}

static bool start_chain(struct chain *chain, const struct backend_job *launches, size_t count,
                        struct cu_event **events, struct cu_stream *stream)
{
    enum cu_result result = CU_OK;
    if (chain->exec) {
        for (size_t i = 0; result == CU_OK && i < count; i++)
            result = chain_set(chain, i, &launches[i]);
    } else {
        result = build_chain(chain, launches, count, events);
    }
    if (result == CU_OK)
        result = cuda.exec_launch(chain->exec, stream);
    if (result != CU_OK)
        chain_clear(chain);
    return result == CU_OK;
}

static size_t count_launches(const struct backend_job *jobs, size_t count)
{
    size_t launches = 0;
    while (launches < count && jobs[launches].kind == JOB_KIND_KERNEL)
        launches++;
    return launches;
}

size_t batcher_start(struct batcher *batcher, const struct backend_device *device,
                     const struct backend_job *jobs, size_t count, size_t most_commands,
                     struct cu_stream *stream, struct failure *failure)
{
    /* Once a chain has failed, single launches tell which one is at fault, if any is. */
    bool chains_work = true;
    size_t started = 0;
    uint64_t last_command = batcher->commands + most_commands;
    while (started < count && batcher->commands < last_command) {
        size_t launches = chains_work ? count_launches(jobs + started, count - started) : 0;
        if (launches < SHORTEST_CHAIN) {
            if (!cuda_job_start(device, &jobs[started], stream, failure))
                break;
            started++;
            batcher->commands++;
            continue;
        }
        size_t rank = BATCH_CHAINS - 1;
        while (SHORTEST_CHAIN << rank > launches)
            rank--;
        size_t size = SHORTEST_CHAIN << rank;
        chains_work = start_chain(&batcher->chains[rank], jobs + started, size, NULL, stream);
        started += chains_work ? size : 0;
        batcher->commands += chains_work;
    }
    return started;
}

struct timed_chain *batcher_start_timed(struct batcher *batcher, const struct backend_job *jobs,
                                        size_t count, struct cu_stream *stream)
{
    if (count_launches(jobs, count) < TIMED_CHAIN_LAUNCHES)
        return NULL;
    for (size_t i = 0; i < TIMED_CHAINS; i++) {
        struct timed_chain *timed = &batcher->timed_chains[i];
        if (timed->in_use)
            continue;
        timed->in_use =
            start_chain(&timed->chain, jobs, TIMED_CHAIN_LAUNCHES, timed->events, stream);
        return timed->in_use ? timed : NULL;
    }
    return NULL;
}

void batcher_clear(struct batcher *batcher)
{
    for (size_t i = 0; i < BATCH_CHAINS; i++)
        chain_clear(&batcher->chains[i]);
    for (size_t i = 0; i < TIMED_CHAINS; i++)
        chain_clear(&batcher->timed_chains[i].chain);
}

void batcher_fini(struct batcher *batcher)
{
    batcher_clear(batcher);
    for (size_t i = 0; i < TIMED_CHAINS; i++) {
        struct cu_event **events = batcher->timed_chains[i].events;
        for (size_t j = 0; j <= TIMED_CHAIN_LAUNCHES && events[j]; j++)
            cuda.event_destroy(events[j]);
    }
}
