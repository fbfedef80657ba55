#include "daemon/worker/queue/recording.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/worker/queue/job_intake.h"
#include "daemon/worker/queue/queue.h"

#define NO_PLACE UINT32_MAX
#define LOG_SLACK_BYTES (256U << 10)

struct step {
    uint8_t *packed;
    uint32_t size;
    uint32_t place; /* in the backend's form, which leaves out steps that do nothing */
    bool changed;   /* since that was made */
};

struct recording {
    struct step *steps;
    uint32_t count;
    uint32_t capacity;
    size_t bytes;
    bool has_changes;
    bool prints; /* a step of the backend's form does, or one that it replaced did */
    struct backend_recording *built;
};

static const struct backend *backend_of(const struct queue *queue)
{
    return queue->context->worker->backend;
}

static void unbuild(struct queue *queue, struct recording *recording)
{
    if (recording && recording->built) {
        backend_of(queue)->recording_close(recording->built);
        recording->built = NULL;
    }
}

static void discard(struct queue *queue, uint32_t number)
{
    struct recording *recording = queue->recordings.all[number];
    if (!recording)
        return;
    unbuild(queue, recording);
    for (uint32_t i = 0; i < recording->count; i++)
        free(recording->steps[i].packed);
    free(recording->steps);
    free(recording);
    queue->recordings.all[number] = NULL;
}

void recordings_unbuild(struct queue *queue)
{
    for (uint32_t i = 0; i < LIMIT_QUEUE_RECORDINGS; i++)
        unbuild(queue, queue->recordings.all[i]);
}

void recordings_free(struct queue *queue)
{
    for (uint32_t i = 0; i < LIMIT_QUEUE_RECORDINGS; i++)
        discard(queue, i);
    step_log_close(&queue->recordings.log);
}

/* ---- Keeping steps ---- */

static bool check_number(uint32_t number, struct failure *failure)
{
    return number < LIMIT_QUEUE_RECORDINGS ||
           fail(failure, LIMIT, "a queue has recordings 0 to %d, not %u",
                LIMIT_QUEUE_RECORDINGS - 1, number);
}

static bool add_empty_step(struct recording *recording, struct failure *failure)
{
    if (recording->count == LIMIT_RECORDING_STEPS)
        return fail(failure, LIMIT, "a recording has at most %d steps", LIMIT_RECORDING_STEPS);
    if (recording->count == recording->capacity) {
        uint32_t capacity = MAX(2 * recording->capacity, 16);
        struct step *steps = reallocarray(recording->steps, capacity, sizeof *steps);
        if (!steps)
            return fail_no_memory(failure);
        recording->steps = steps;
        recording->capacity = capacity;
    }
    recording->steps[recording->count++] = (struct step){.place = NO_PLACE};
    return true;
}

static bool keep_step(struct queue *queue, const Xpud__Step *message, const uint8_t *packed,
                      size_t size, struct failure *failure)
{
    if (!check_number(message->recording, failure))
        return false;
    if (message->first)
        discard(queue, message->recording);
    struct recording **slot = &queue->recordings.all[message->recording];
    if (!*slot && !(*slot = calloc(1, sizeof **slot)))
        return fail_no_memory(failure);

    struct recording *recording = *slot;
    if (message->index > recording->count)
        return fail(failure, INVALID_ARGUMENT, "step %u came when the recording had only %u",
                    message->index, recording->count);
    if (message->index == recording->count && !add_empty_step(recording, failure))
        return false;
    struct step *step = &recording->steps[message->index];
    size_t bytes = recording->bytes - step->size + size;
    if (bytes > LIMIT_RECORDING_BYTES)
        return fail(failure, LIMIT, "a recording's steps take at most %u bytes",
                    LIMIT_RECORDING_BYTES);
    uint8_t *copy = realloc(step->packed, size);
    if (!copy)
        return fail_no_memory(failure);
    *step = (struct step){memcpy(copy, packed, size), (uint32_t)size, step->place, true};
    recording->bytes = bytes;
    recording->has_changes = true;
    return true;
}

void recordings_set_step(struct queue *queue, const Xpud__Step *step, const uint8_t *packed,
                         size_t size)
{
    struct recordings *recordings = &queue->recordings;
    bool already_kept = queue->jobs.cursor <= recordings->log.ring_cursor;
    if (already_kept || recordings->failure.code != XPUD__CODE__OK)
        return;
    if (keep_step(queue, step, packed, size, &recordings->failure)) {
        recordings->log.ring_cursor = queue->jobs.cursor;
        step_log_append(&recordings->log, packed, size);
    } else {
        atomic_store(&queue->state->steps_lost, true);
    }
}

static void compact_log(struct recordings *recordings)
{
    step_log_start_over(&recordings->log);
    for (uint32_t i = 0; i < LIMIT_QUEUE_RECORDINGS; i++) {
        const struct recording *recording = recordings->all[i];
        for (uint32_t j = 0; recording && j < recording->count; j++)
            step_log_append(&recordings->log, recording->steps[j].packed, recording->steps[j].size);
    }
    recordings->compact_at_bytes = 2 * step_log_bytes(&recordings->log);
}

void recordings_commit(struct queue *queue)
{
    struct recordings *recordings = &queue->recordings;
    if (step_log_bytes(&recordings->log) > recordings->compact_at_bytes + LOG_SLACK_BYTES &&
        recordings->failure.code == XPUD__CODE__OK)
        compact_log(recordings);
    step_log_commit(&recordings->log);
}

static bool restore_step(void *queue, const uint8_t *packed, size_t size, struct failure *failure)
{
    intake_reset();
    const Xpud__Job *job = intake_decode(packed, size);
    if (!job || job->body_case != XPUD__JOB__BODY_STEP)
        return fail(failure, PROTOCOL, "a step of the queue's recordings is damaged");
    return keep_step(queue, job->step, packed, size, failure);
}

bool recordings_restore(struct queue *queue, int fd, struct failure *failure)
{
    struct recordings *recordings = &queue->recordings;
    if (atomic_load(&queue->state->steps_lost))
        fail(&recordings->failure, INVALID_ARGUMENT, "a step of a recording could not be kept");
    return step_log_open(&recordings->log, fd, queue->state, restore_step, queue, failure);
}

/* ---- Making the backend's form ---- */

static Xpud__Job job_of_step(const Xpud__Step *step)
{
    Xpud__Job job = XPUD__JOB__INIT;
    if (step->body_case == XPUD__STEP__BODY_LAUNCH) {
        job.body_case = XPUD__JOB__BODY_LAUNCH;
        job.launch = step->launch;
    } else if (step->body_case == XPUD__STEP__BODY_COPY) {
        job.body_case = XPUD__JOB__BODY_COPY;
        job.copy = step->copy;
    } else if (step->body_case == XPUD__STEP__BODY_FILL) {
        job.body_case = XPUD__JOB__BODY_FILL;
        job.fill = step->fill;
    }
    return job;
}

static bool check_step(const struct queue *queue, const struct step *step, struct backend_job *job,
                       bool *has_work, struct failure *failure)
{
    static struct launch_plan plan;
    intake_reset();
    Xpud__Job message = job_of_step(intake_decode(step->packed, step->size)->step);
    struct journal_entry description = {0};
    bool valid = intake_check(queue->context, &message, job, &plan, &description, failure);
    *has_work = intake_needs_device(&description);
    return valid;
}

static bool build_step(struct queue *queue, struct recording *recording, struct step *step,
                       uint32_t *place_count, struct failure *failure)
{
    const struct backend *backend = backend_of(queue);
    struct backend_job job;
    bool has_work;
    if (!check_step(queue, step, &job, &has_work, failure))
        return false;
    step->changed = false;
    step->place = has_work ? (*place_count)++ : NO_PLACE;
    if (!has_work)
        return true;
    recording->prints |= job.prints;
    if (!recording->built)
        recording->built = backend->recording_open(queue->backend_queue, failure);
    return recording->built && backend->recording_add(recording->built, &job, failure);
}

static bool build(struct queue *queue, struct recording *recording, struct failure *failure)
{
    uint32_t place_count = 0;
    recording->prints = false;
    for (uint32_t i = 0; i < recording->count; i++) {
        if (!build_step(queue, recording, &recording->steps[i], &place_count, failure)) {
            worker_abort_if_lost(failure);
            failure_prefix(failure, "step %u", i);
            unbuild(queue, recording);
            return false;
        }
    }
    return true;
}

/* False if the backend's form has to be made anew, which also finds any fault's cause. */
static bool apply_changes(struct queue *queue, struct recording *recording)
{
    const struct backend *backend = backend_of(queue);
    for (uint32_t i = 0; i < recording->count; i++) {
        struct step *step = &recording->steps[i];
        struct failure failure;
        struct backend_job job;
        bool has_work;
        if (!step->changed)
            continue;
        if (!backend->recording_change || step->place == NO_PLACE ||
            !check_step(queue, step, &job, &has_work, &failure) || !has_work)
            return false;
        if (!backend->recording_change(recording->built, step->place, &job, &failure)) {
            worker_abort_if_lost(&failure);
            return false;
        }
        step->changed = false;
        recording->prints |= job.prints;
    }
    return true;
}

bool recordings_prepare(struct queue *queue, uint32_t number, struct backend_recording **built,
                        struct failure *failure)
{
    *built = NULL;
    if (queue->recordings.failure.code != XPUD__CODE__OK) {
        *failure = queue->recordings.failure;
        return false;
    }
    if (!check_number(number, failure))
        return false;
    struct recording *recording = queue->recordings.all[number];
    if (!recording)
        return true;

    if (recording->built && recording->has_changes && !apply_changes(queue, recording))
        unbuild(queue, recording);
    recording->has_changes = false;
    if (!recording->built && !build(queue, recording, failure))
        return false;
    *built = recording->built;
    return true;
}

bool recordings_may_print(const struct queue *queue, uint32_t number)
{
    return queue->recordings.all[number]->prints;
}
