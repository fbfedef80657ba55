#include "daemon/backend/level_zero/recording.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/backend/level_zero/device.h"
#include "proto/job/region.h"

#define TAPES_PER_RECORDING 4

_Static_assert(LIMIT_RECORDING_STEPS <= SEED_COUNT, "each step has a seed");

/* A job, with all that it points to. A whole launch_plan would be mostly unused arguments. */
struct step {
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
    struct launch_arg args[]; /* and then their values, or a fill's pattern */
};

struct backend_recording {
    struct player *player;
    unsigned references;
    bool prints;
    struct list steps;
    struct seeds seeds;
    struct tape tapes[TAPES_PER_RECORDING]; /* the first is written as the steps come */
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

static void keep_plan(struct step *step, const struct launch_plan *plan)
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

static struct step *step_new(const struct backend_job *job)
{
    struct step *step = malloc(sizeof *step + extra_bytes(job));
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

static struct backend_job step_job(const struct step *step, struct launch_plan *plan)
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
 * Only a first step that is a launch takes the gate. Any other step may have changed memory before
 * a later launch begins, so such a replay counts as begun once it is submitted.
 */
static bool write_step(struct backend_recording *recording, const struct step *step,
                       struct chain *chain, struct start_gate *gate, struct failure *failure)
{
    struct launch_plan plan;
    struct backend_job job = step_job(step, &plan);
    plan.start_gate = chain->job_count == 0 ? gate : NULL;
    return chain_add(chain, &job, &recording->seeds, chain->job_count, failure);
}

static bool start_tape(struct backend_recording *recording, struct tape *tape,
                       struct failure *failure)
{
    tape->gate = (struct start_gate){.is_recorded = true};
    return tape_start(tape, recording->player, failure);
}

struct backend_recording *recording_new(struct player *player, struct failure *failure)
{
    struct backend_recording *recording = calloc(1, sizeof *recording);
    if (!recording) {
        fail_no_memory(failure);
        return NULL;
    }
    recording->player = player;
    recording->references = 1;
    list_init(&recording->steps);
    if (!start_tape(recording, &recording->tapes[0], failure)) {
        recording_unref(recording);
        return NULL;
    }
    return recording;
}

bool recording_add(struct backend_recording *recording, const struct backend_job *job,
                   struct failure *failure)
{
    struct chain *chain = &recording->tapes[0].chain;
    assert(chain->job_count < LIMIT_RECORDING_STEPS && !recording->tapes[0].finished);
    struct step *step = step_new(job);
    if (!step)
        return fail_no_memory(failure);
    list_append(&recording->steps, &step->link);
    recording->prints |= job->prints;
    return write_step(recording, step, chain, &recording->tapes[0].gate, failure);
}

bool recording_prints(const struct backend_recording *recording)
{
    return recording->prints;
}

void recording_ref(struct backend_recording *recording)
{
    recording->references++;
}

void recording_unref(struct backend_recording *recording)
{
    if (!recording || --recording->references > 0)
        return;
    for (size_t i = 0; i < TAPES_PER_RECORDING; i++)
        tape_fini(&recording->tapes[i]);
    seeds_fini(&recording->seeds, &recording->player->device->context);
    while (!list_is_empty(&recording->steps))
        free(CONTAINER_OF(list_shift(&recording->steps), struct step, link));
    free(recording);
}

/* All replays share a step's seed, which is only ever given the same bytes again. */
bool recording_write(struct backend_recording *recording, struct chain *chain,
                     struct start_gate *gate, struct failure *failure)
{
    list_for_each (step, &recording->steps, struct step, link) {
        if (!write_step(recording, step, chain, gate, failure))
            return false;
    }
    return true;
}

static bool complete_tape(struct backend_recording *recording, struct tape *tape,
                          struct failure *failure)
{
    bool written =
        tape->list.handle || (start_tape(recording, tape, failure) &&
                              recording_write(recording, &tape->chain, &tape->gate, failure));
    if (written && tape_finish(tape, failure))
        return true;
    tape_fini(tape);
    return false;
}

struct tape *recording_find_tape(struct backend_recording *recording, struct failure *failure)
{
    for (size_t i = 0; i < TAPES_PER_RECORDING; i++) {
        struct tape *tape = &recording->tapes[i];
        if (!tape->in_flight)
            return tape->finished || complete_tape(recording, tape, failure) ? tape : NULL;
    }
    fail(failure, LIMIT, "all of the recording's command lists are in use");
    return NULL;
}
