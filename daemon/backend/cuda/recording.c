#include "daemon/backend/cuda/recording.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/backend/cuda/job.h"
#include "daemon/backend/cuda/launch_graph.h"
#include "daemon/backend/cuda/module.h"
#include "daemon/backend/cuda/queue.h"
#include "proto/job/region.h"

/* A piece of a recording that one command starts: a run of launches, one copy or one fill. */
struct cuda_recording_part {
    struct list link;
    uint32_t first_step;
    struct backend_job job; /* for a run of launches, only `kind` is set */
    struct launch_graph graph;
    Xpud__Copy copy;
    Xpud__Region region;
    Xpud__Fill fill;
    uint8_t pattern[LIMIT_PATTERN_BYTES];
};

/*
 * A copy of the recording's first step, if that is a launch which stamps its start. Each replay
 * rewrites that launch with its own sequence number.
 */
struct cuda_first_launch {
    struct backend_job job; /* its module is NULL if the first step is no such launch */
    struct launch_plan plan;
    uint8_t arg_bytes[LIMIT_ARG_BYTES + LIMIT_ARGS * sizeof(uint64_t)];
};

struct cuda_recording {
    struct cuda_device *device;
    struct list parts;
    struct cuda_first_launch first;
    uint32_t step_count;
    bool finished;
};

struct cuda_recording *cuda_recording_open(struct cuda_queue *queue, struct failure *failure)
{
    struct cuda_recording *recording = calloc(1, sizeof *recording);
    if (!recording) {
        fail_no_memory(failure);
        return NULL;
    }
    recording->device = queue->device;
    list_init(&recording->parts);
    return recording;
}

void cuda_recording_close(struct cuda_recording *recording)
{
    while (!list_is_empty(&recording->parts)) {
        struct cuda_recording_part *part =
            CONTAINER_OF(list_shift(&recording->parts), struct cuda_recording_part, link);
        launch_graph_clear(&part->graph);
        free(part);
    }
    free(recording);
}

static struct cuda_recording_part *add_part(struct cuda_recording *recording,
                                            const struct backend_job *job)
{
    struct cuda_recording_part *part = calloc(1, sizeof *part);
    if (!part)
        return NULL;
    part->first_step = recording->step_count;
    part->job.kind = job->kind;
    if (job->kind == JOB_KIND_COPY) {
        struct region region = region_of_copy(job->copy);
        part->copy = region_to_copy(&region, &part->region);
        part->job.copy = &part->copy;
    } else if (job->kind == JOB_KIND_FILL) {
        part->fill = *job->fill;
        part->fill.pattern.data =
            memcpy(part->pattern, job->fill->pattern.data, job->fill->pattern.len);
        part->job.fill = &part->fill;
    }
    list_append(&recording->parts, &part->link);
    return part;
}

static void keep_first_step(struct cuda_first_launch *first, const struct backend_job *job)
{
    first->job = (struct backend_job){0};
    if (job->kind != JOB_KIND_KERNEL ||
        !cuda_module_of_launch(job)->kernels[job->launch.kernel].stamps_start)
        return;
    first->job = *job;
    first->job.launch.plan = &first->plan;
    first->plan = *job->launch.plan;
    uint8_t *next = first->arg_bytes;
    for (uint32_t i = 0; i < first->plan.arg_count; i++) {
        struct launch_arg *arg = &first->plan.args[i];
        if (arg->kind != XPUD__ARG_KIND__ARG_LOCAL) {
            arg->data = memcpy(next, arg->data, arg->size);
            next += arg->size;
        }
    }
}

bool cuda_recording_add(struct cuda_recording *recording, const struct backend_job *job,
                        struct failure *failure)
{
    if (!cuda_job_check(job, failure))
        return false;
    struct cuda_recording_part *part =
        CONTAINER_OF(recording->parts.previous, struct cuda_recording_part, link);
    bool is_launch = job->kind == JOB_KIND_KERNEL;
    if (recording->step_count == 0 || !is_launch || part->job.kind != JOB_KIND_KERNEL)
        part = add_part(recording, job);
    if (!part)
        return fail_no_memory(failure);
    if (recording->step_count++ == 0)
        keep_first_step(&recording->first, job);
    enum cu_result result = is_launch ? launch_graph_add(&part->graph, job, NULL) : CU_OK;
    return result == CU_OK || fail_cuda(failure, result, "cannot record the kernel");
}

bool cuda_recording_finish(struct cuda_recording *recording, struct failure *failure)
{
    if (recording->finished)
        return true;
    list_for_each (part, &recording->parts, struct cuda_recording_part, link) {
        enum cu_result result = part->graph.count
                                    ? launch_graph_finish(&part->graph, &recording->device->slots)
                                    : CU_OK;
        if (result != CU_OK)
            return fail_cuda(failure, result, "cannot prepare the recording");
    }
    recording->finished = true;
    return true;
}

bool cuda_recording_change(struct cuda_recording *recording, uint32_t index,
                           const struct backend_job *job, struct failure *failure)
{
    if (!cuda_recording_finish(recording, failure))
        return false;
    list_for_each (part, &recording->parts, struct cuda_recording_part, link) {
        if (job->kind == JOB_KIND_KERNEL && index - part->first_step < part->graph.count) {
            if (index == 0)
                keep_first_step(&recording->first, job);
            enum cu_result result =
                launch_graph_set(&part->graph, index - part->first_step, job, NULL);
            return result == CU_OK || fail_cuda(failure, result, "cannot change the launch");
        }
    }
    return fail(failure, UNSUPPORTED, "only a launch can take the place of a launch");
}

static bool set_replay_gate(struct cuda_recording *recording, struct start_gate *gate,
                            struct failure *failure)
{
    struct cuda_first_launch *first = &recording->first;
    if (!first->job.launch.module)
        return true;
    struct cuda_recording_part *part =
        CONTAINER_OF(recording->parts.next, struct cuda_recording_part, link);
    first->plan.start_gate = gate;
    enum cu_result result = launch_graph_set(&part->graph, 0, &first->job, NULL);
    return result == CU_OK || fail_cuda(failure, result, "cannot start the replay");
}

bool cuda_recording_start(struct cuda_recording *recording, struct start_gate *gate,
                          struct cu_stream *stream, struct failure *failure)
{
    if (!set_replay_gate(recording, gate, failure))
        return false;
    list_for_each (part, &recording->parts, struct cuda_recording_part, link) {
        bool started;
        if (part->job.kind == JOB_KIND_KERNEL) {
            enum cu_result result = cuda.exec_launch(part->graph.exec, stream);
            started = result == CU_OK || fail_cuda(failure, result, "cannot start the replay");
        } else {
            started = cuda_job_start(recording->device, &part->job, NULL, stream, failure);
        }
        if (!started && part->first_step > 0)
            failure->code = XPUD__CODE__DEVICE_FAULT;
        if (!started)
            return false;
    }
    return true;
}
