#include "daemon/backend/level_zero/recording.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/backend/level_zero/device.h"
#include "proto/job/region.h"

#define LISTS_PER_RECORDING 4

_Static_assert(LIMIT_RECORDING_STEPS <= PATTERN_BUFFER_COUNT, "each step has a buffer");

/*
 * A recorded job, with a copy of all that it points to. A launch keeps only the start of its
 * launch_plan and the arguments in use, since most of a plan is unused arguments.
 */
struct level_zero_step {
    struct list link;
    struct backend_job job;
    union {
        struct {
            Xpud__Copy copy;
            Xpud__Region region;
        };
        Xpud__Fill fill;
        uint8_t plan_start[offsetof(struct launch_plan, args)];
    };
    struct launch_arg args[]; /* followed by their values; a fill has its pattern here */
};

struct level_zero_recording {
    struct level_zero_command_queue *command_queue;
    unsigned references;
    bool prints;
    struct list steps;
    struct pattern_buffers pattern_buffers;
    struct regular_list lists[LISTS_PER_RECORDING]; /* the first is written as steps are added */
};

static size_t extra_bytes(const struct backend_job *job)
{
    if (job->kind != JOB_KIND_KERNEL)
        return job->kind == JOB_KIND_FILL ? job->fill->pattern.len : 0;
    const struct launch_plan *plan = job->launch.plan;
    size_t bytes = plan->arg_count * sizeof plan->args[0];
    for (uint32_t i = 0; i < plan->arg_count; i++)
        bytes += plan->args[i].data ? plan->args[i].size : 0;
    return bytes;
}

static void keep_plan(struct level_zero_step *step, const struct launch_plan *plan)
{
    step->job.launch.plan = NULL;
    memcpy(step->plan_start, plan, sizeof step->plan_start);
    uint8_t *values = (uint8_t *)&step->args[plan->arg_count];
    for (uint32_t i = 0; i < plan->arg_count; i++) {
        step->args[i] = plan->args[i];
        if (plan->args[i].data) {
            step->args[i].data = values;
            values = mempcpy(values, plan->args[i].data, plan->args[i].size);
        }
    }
}

static struct level_zero_step *step_new(const struct backend_job *job)
{
    struct level_zero_step *step = malloc(sizeof *step + extra_bytes(job));
    if (!step)
        return NULL;
    step->job = *job;
    if (job->kind == JOB_KIND_KERNEL) {
        keep_plan(step, job->launch.plan);
    } else if (job->kind == JOB_KIND_COPY) {
        struct region region = region_of_copy(job->copy);
        step->copy = region_to_copy(&region, &step->region);
        step->job.copy = &step->copy;
    } else {
        step->fill = *job->fill;
        step->fill.pattern.data =
            memcpy(step->args, job->fill->pattern.data, job->fill->pattern.len);
        step->job.fill = &step->fill;
    }
    return step;
}

static struct backend_job step_job(const struct level_zero_step *step, struct launch_plan *plan)
{
    struct backend_job job = step->job;
    if (job.kind == JOB_KIND_KERNEL) {
        memcpy(plan, step->plan_start, sizeof step->plan_start);
        memcpy(plan->args, step->args, plan->arg_count * sizeof plan->args[0]);
        job.launch.plan = plan;
    }
    return job;
}

/*
 * Appends a step to a chain. Only a first step that is a launch gets the start gate. Any other
 * first step may change memory before a launch begins, so such a replay counts as begun once it is
 * submitted.
 */
static bool write_step(struct level_zero_recording *recording, const struct level_zero_step *step,
                       struct job_chain *chain, struct start_gate *gate, struct failure *failure)
{
    struct launch_plan plan;
    struct backend_job job = step_job(step, &plan);
    plan.start_gate = chain->job_count == 0 ? gate : NULL;
    return job_chain_add(chain, &job, &recording->pattern_buffers, chain->job_count, failure);
}

static bool begin_list(struct level_zero_recording *recording, struct regular_list *regular,
                       struct failure *failure)
{
    regular->gate = (struct start_gate){.is_recorded = true};
    return regular_list_begin(regular, recording->command_queue, failure);
}

struct level_zero_recording *
level_zero_recording_new(struct level_zero_command_queue *command_queue, struct failure *failure)
{
    struct level_zero_recording *recording = calloc(1, sizeof *recording);
    if (!recording) {
        fail_no_memory(failure);
        return NULL;
    }
    recording->command_queue = command_queue;
    recording->references = 1;
    list_init(&recording->steps);
    if (!begin_list(recording, &recording->lists[0], failure)) {
        level_zero_recording_unref(recording);
        return NULL;
    }
    return recording;
}

bool level_zero_recording_add(struct level_zero_recording *recording, const struct backend_job *job,
                              struct failure *failure)
{
    struct job_chain *chain = &recording->lists[0].chain;
    assert(chain->job_count < LIMIT_RECORDING_STEPS && !recording->lists[0].finished);
    struct level_zero_step *step = step_new(job);
    if (!step)
        return fail_no_memory(failure);
    list_append(&recording->steps, &step->link);
    recording->prints |= job->prints;
    return write_step(recording, step, chain, &recording->lists[0].gate, failure);
}

bool level_zero_recording_prints(const struct level_zero_recording *recording)
{
    return recording->prints;
}

void level_zero_recording_ref(struct level_zero_recording *recording)
{
    recording->references++;
}

void level_zero_recording_unref(struct level_zero_recording *recording)
{
    if (!recording || --recording->references > 0)
        return;
    for (size_t i = 0; i < LISTS_PER_RECORDING; i++)
        regular_list_fini(&recording->lists[i]);
    pattern_buffers_fini(&recording->pattern_buffers, &recording->command_queue->device->context);
    while (!list_is_empty(&recording->steps))
        free(CONTAINER_OF(list_shift(&recording->steps), struct level_zero_step, link));
    free(recording);
}

/* All replays share a step's pattern buffer. That is safe, since each writes the same bytes. */
bool level_zero_recording_write(struct level_zero_recording *recording, struct job_chain *chain,
                                struct start_gate *gate, struct failure *failure)
{
    list_for_each (step, &recording->steps, struct level_zero_step, link) {
        if (!write_step(recording, step, chain, gate, failure))
            return false;
    }
    return true;
}

static bool complete_list(struct level_zero_recording *recording, struct regular_list *regular,
                          struct failure *failure)
{
    bool written = regular->list.handle || (begin_list(recording, regular, failure) &&
                                            level_zero_recording_write(recording, &regular->chain,
                                                                       &regular->gate, failure));
    if (written && regular_list_finish(regular, failure))
        return true;
    regular_list_fini(regular);
    return false;
}

struct regular_list *level_zero_recording_find_list(struct level_zero_recording *recording,
                                                    struct failure *failure)
{
    for (size_t i = 0; i < LISTS_PER_RECORDING; i++) {
        struct regular_list *regular = &recording->lists[i];
        if (!regular->in_flight)
            return regular->finished || complete_list(recording, regular, failure) ? regular : NULL;
    }
    fail(failure, LIMIT, "all of the recording's command lists are in use");
    return NULL;
}
