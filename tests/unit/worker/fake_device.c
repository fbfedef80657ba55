#include "tests/unit/worker/fake_device.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/list.h"
#include "proto/job/region.h"

struct backend_queue {
    uint64_t submitted;
    uint64_t ended;
    uint64_t digests[BACKEND_QUEUE_DEPTH]; /* of the replays in flight */
};

struct backend_recording {
    struct list link;
    unsigned held; /* a bit for each fake_resource */
    bool was_replayed;
    uint32_t count;
    uint64_t digests[LIMIT_RECORDING_STEPS];
};

struct fake_device fake_device;
static struct list open_recordings = {&open_recordings, &open_recordings};

uint64_t fake_slab_address(enum fake_resource slab)
{
    return (1ULL << 40) + (slab == DISTANT_SLAB ? 8 : slab) * FAKE_SLAB_BYTES;
}

uint64_t fake_digest_add(uint64_t so_far, uint64_t digest)
{
    uint64_t mixed = (so_far + digest + 1) * 0x9e3779b97f4a7c15ULL;
    return mixed ^ mixed >> 32;
}

static uint64_t digest_bytes(uint64_t digest, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        digest = fake_digest_add(digest, ((const uint8_t *)data)[i]);
    return digest;
}

uint64_t fake_digest_job(const struct backend_job *job)
{
    if (job->kind == JOB_KIND_COPY) {
        struct region region = region_of_copy(job->copy);
        return digest_bytes(0, &region, sizeof region);
    }
    if (job->kind == JOB_KIND_FILL)
        return digest_bytes(fake_digest_add(job->fill->destination, job->fill->size),
                            job->fill->pattern.data, job->fill->pattern.len);
    const struct launch_plan *plan = job->launch.plan;
    uint64_t digest =
        digest_bytes(job->launch.module->resource, plan, offsetof(struct launch_plan, local_bytes));
    for (uint32_t i = 0; i < plan->arg_count; i++)
        digest = digest_bytes(digest, plan->args[i].data, plan->args[i].size);
    return digest;
}

/* A driver knows nothing of grants, and takes the slab that the address lies in. */
static unsigned find_slab_bit(uint64_t address)
{
    for (unsigned slab = 0; slab < FAKE_SLAB_COUNT; slab++) {
        if (address - fake_slab_address(slab) < FAKE_SLAB_BYTES)
            return 1U << slab;
    }
    return 0;
}

static unsigned find_held_bits(const struct backend_job *job)
{
    if (job->kind == JOB_KIND_COPY)
        return find_slab_bit(job->copy->source) | find_slab_bit(job->copy->destination);
    if (job->kind == JOB_KIND_FILL)
        return find_slab_bit(job->fill->destination);
    uint64_t pointer;
    memcpy(&pointer, job->launch.plan->args[0].data, sizeof pointer);
    return 1U << job->launch.module->resource | find_slab_bit(pointer);
}

size_t fake_count_recordings(void)
{
    return list_length(&open_recordings);
}

bool fake_recordings_hold(enum fake_resource resource)
{
    list_for_each (recording, &open_recordings, struct backend_recording, link) {
        if (recording->held & 1U << resource)
            return true;
    }
    return false;
}

static struct backend_queue *open_queue(UNUSED struct backend_device *device,
                                        UNUSED Xpud__Priority priority,
                                        UNUSED struct failure *failure)
{
    struct backend_queue *queue = calloc(1, sizeof *queue);
    assert(queue);
    return queue;
}

static void close_queue(struct backend_queue *queue)
{
    assert(list_is_empty(&open_recordings));
    free(queue);
}

static struct backend_recording *open_recording(UNUSED struct backend_queue *queue,
                                                UNUSED struct failure *failure)
{
    struct backend_recording *recording = calloc(1, sizeof *recording);
    assert(recording);
    list_append(&open_recordings, &recording->link);
    fake_device.recordings_opened++;
    return recording;
}

static bool add_step(struct backend_recording *recording, const struct backend_job *job,
                     UNUSED struct failure *failure)
{
    assert(!recording->was_replayed && recording->count < LIMIT_RECORDING_STEPS);
    recording->digests[recording->count++] = fake_digest_job(job);
    recording->held |= find_held_bits(job);
    return true;
}

/* What the old step held stays held, as it does in the graph from which CUDA made a recording. */
static bool change_step(struct backend_recording *recording, uint32_t index,
                        const struct backend_job *job, struct failure *failure)
{
    assert(index < recording->count);
    if (job->kind != JOB_KIND_KERNEL)
        return fail(failure, UNSUPPORTED, "only a launch can replace a step");
    recording->digests[index] = fake_digest_job(job);
    recording->held |= find_held_bits(job);
    return true;
}

static void close_recording(struct backend_recording *recording)
{
    list_remove(&recording->link);
    free(recording);
}

static size_t submit(struct backend_queue *queue, const struct backend_job *jobs, size_t count,
                     UNUSED Xpud__Timing timing, UNUSED struct failure *failure)
{
    assert(count == 1 && jobs->kind == JOB_KIND_REPLAY && jobs->recording->count > 0);
    assert(queue->submitted - queue->ended < BACKEND_QUEUE_DEPTH);
    uint64_t digest = 0;
    for (uint32_t i = 0; i < jobs->recording->count; i++)
        digest = fake_digest_add(digest, jobs->recording->digests[i]);
    queue->digests[queue->submitted++ % BACKEND_QUEUE_DEPTH] = digest;
    jobs->recording->was_replayed = true;
    jobs->replay_gate->accepted = true;
    return 1;
}

static enum backend_progress poll_queue(struct backend_queue *queue,
                                        UNUSED struct backend_times *times,
                                        UNUSED struct failure *failure)
{
    assert(queue->ended < queue->submitted);
    if (fake_device.is_busy)
        return BACKEND_RUNNING;
    uint64_t digest = queue->digests[queue->ended++ % BACKEND_QUEUE_DEPTH];
    fake_device.digest = fake_digest_add(fake_device.digest, digest);
    fake_device.replays_run++;
    return BACKEND_DONE;
}

#define COMMON_CALLS                                                                        \
    .queue_open = open_queue, .queue_close = close_queue, .recording_open = open_recording, \
    .recording_add = add_step, .recording_close = close_recording, .submit = submit,        \
    .poll = poll_queue

const struct backend fake_backends[2] = {
    {COMMON_CALLS, .recording_change = change_step},
    {COMMON_CALLS},
};
