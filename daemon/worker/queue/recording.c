#include "daemon/worker/queue/recording.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/worker/queue/job_intake.h"

#define NO_PLACE UINT32_MAX

/* A log is compacted only once it is this much over `compact_at_bytes`. */
#define LOG_SLACK_BYTES (256U << 10)

struct packed_step {
    uint8_t *packed;
    uint32_t size;
    uint32_t place; /* its index in the backend's recording; NO_PLACE if it has nothing to do */
    bool changed;   /* the backend's recording does not have this version of the step */
    uint32_t part;  /* the first step of its part */
    struct backend_recording *built; /* in a part's first step; NULL if the part does nothing */
};

struct queue_recording {
    struct packed_step *steps;
    uint32_t count;
    uint32_t capacity;
    size_t bytes;     /* of the packed steps together */
    bool has_changes; /* a step is `changed` */
    bool prints;      /* a step that is built may call printf, or a step that it replaced did */
    bool is_built;    /* the parts have their backend's recordings, since a replay has needed one */

    /*
     * The resources, by id, that the built steps name. Those of a step that was replaced stay,
     * since CUDA keeps the graph from which it first made the recording.
     */
    struct map held;
    /* A kernel's argument points just past a slab, which a driver may take for the next slab. */
    bool may_hold_any_slab;
};

static void close_built(struct recordings *recordings, struct queue_recording *recording)
{
    for (uint32_t i = 0; i < recording->count; i++) {
        if (recording->steps[i].built)
            recordings->backend->recording_close(recording->steps[i].built);
        recording->steps[i].built = NULL;
    }
    recording->is_built = false;
    map_fini(&recording->held);
    recording->may_hold_any_slab = false;
}

static void discard_recording(struct recordings *recordings, uint32_t number)
{
    struct queue_recording *recording = recordings->all[number];
    if (!recording)
        return;
    close_built(recordings, recording);
    for (uint32_t i = 0; i < recording->count; i++)
        free(recording->steps[i].packed);
    free(recording->steps);
    free(recording);
    recordings->all[number] = NULL;
}

void recordings_forget_resource(struct recordings *recordings, const struct resource *resource)
{
    for (uint32_t i = 0; i < LIMIT_QUEUE_RECORDINGS; i++) {
        struct queue_recording *recording = recordings->all[i];
        if (recording && (map_find(&recording->held, resource->id) ||
                          (recording->may_hold_any_slab && resource->kind == RESOURCE_SLAB)))
            close_built(recordings, recording);
    }
}

void recordings_fini(struct recordings *recordings)
{
    if (!recordings->backend)
        return;
    for (uint32_t i = 0; i < LIMIT_QUEUE_RECORDINGS; i++)
        discard_recording(recordings, i);
    step_log_close(&recordings->log);
}

/* ---- Keeping steps ---- */

static bool check_number(uint32_t number, struct failure *failure)
{
    return number < LIMIT_QUEUE_RECORDINGS ||
           fail(failure, LIMIT, "a queue has recordings 0 to %d, not %u",
                LIMIT_QUEUE_RECORDINGS - 1, number);
}

static bool add_empty_step(struct queue_recording *recording, struct failure *failure)
{
    if (recording->count == LIMIT_RECORDING_STEPS)
        return fail(failure, LIMIT, "a recording has at most %d steps", LIMIT_RECORDING_STEPS);
    if (recording->count == recording->capacity) {
        uint32_t capacity = MAX(2 * recording->capacity, 16);
        struct packed_step *steps = reallocarray(recording->steps, capacity, sizeof *steps);
        if (!steps)
            return fail_no_memory(failure);
        recording->steps = steps;
        recording->capacity = capacity;
    }
    recording->steps[recording->count++] = (struct packed_step){.place = NO_PLACE};
    return true;
}

static bool keep_step(struct recordings *recordings, const Xpud__Step *message,
                      const uint8_t *packed, size_t size, struct failure *failure)
{
    if (!check_number(message->recording, failure))
        return false;
    if (message->first)
        discard_recording(recordings, message->recording);
    struct queue_recording **slot = &recordings->all[message->recording];
    if (!*slot && !(*slot = calloc(1, sizeof **slot)))
        return fail_no_memory(failure);

    struct queue_recording *recording = *slot;
    if (message->index > recording->count)
        return fail(failure, INVALID_ARGUMENT, "step %u came when the recording had only %u",
                    message->index, recording->count);
    if (message->index == recording->count && !add_empty_step(recording, failure))
        return false;
    struct packed_step *step = &recording->steps[message->index];
    size_t bytes = recording->bytes - step->size + size;
    if (bytes > LIMIT_RECORDING_BYTES)
        return fail(failure, LIMIT, "a recording's steps take at most %u bytes",
                    LIMIT_RECORDING_BYTES);
    uint8_t *copy = realloc(step->packed, size);
    if (!copy)
        return fail_no_memory(failure);
    step->packed = memcpy(copy, packed, size);
    step->size = (uint32_t)size;
    step->changed = true;
    recording->bytes = bytes;
    recording->has_changes = true;
    return true;
}

void recordings_set_step(struct recordings *recordings, const Xpud__Step *step,
                         const uint8_t *packed, size_t size, uint64_t end_cursor)
{
    struct step_log *log = &recordings->log;
    if (recordings->failure.code != XPUD__CODE__OK)
        return;
    if (keep_step(recordings, step, packed, size, &recordings->failure)) {
        log->ring_cursor = end_cursor;
        step_log_append(log, packed, size);
        recordings->needs_compaction =
            step_log_bytes(log) > recordings->compact_at_bytes + LOG_SLACK_BYTES;
    } else {
        atomic_store(&log->state->lost_step_cursor, end_cursor);
        recordings->needs_compaction = false;
    }
}

void recordings_compact(struct recordings *recordings)
{
    step_log_start_over(&recordings->log);
    for (uint32_t i = 0; i < LIMIT_QUEUE_RECORDINGS; i++) {
        const struct queue_recording *recording = recordings->all[i];
        for (uint32_t j = 0; recording && j < recording->count; j++)
            step_log_append(&recordings->log, recording->steps[j].packed, recording->steps[j].size);
    }
    recordings->compact_at_bytes = 2 * step_log_bytes(&recordings->log);
    recordings->needs_compaction = false;
    step_log_commit(&recordings->log);
}

void recordings_commit(struct recordings *recordings)
{
    step_log_commit(&recordings->log);
}

static bool restore_step(void *recordings, const uint8_t *packed, size_t size,
                         struct failure *failure)
{
    intake_reset();
    const Xpud__Job *job = intake_decode(packed, size);
    if (!job || job->body_case != XPUD__JOB__BODY_STEP)
        return fail(failure, PROTOCOL, "a step of the queue's recordings is damaged");
    return keep_step(recordings, job->step, packed, size, failure);
}

bool recordings_init(struct recordings *recordings, const struct backend *backend,
                     struct backend_queue *backend_queue, const struct grants *grants,
                     struct queue_state *state, int fd, struct failure *failure)
{
    *recordings =
        (struct recordings){.backend = backend, .backend_queue = backend_queue, .grants = grants};
    /* A lost step beyond the checkpoint is still in the ring, and gets another try in its turn. */
    uint64_t lost_step_cursor = atomic_load(&state->lost_step_cursor);
    if (lost_step_cursor > queue_state_load(state).cursor)
        atomic_store(&state->lost_step_cursor, 0);
    else if (lost_step_cursor != 0)
        fail(&recordings->failure, INVALID_ARGUMENT, "a step of a recording could not be kept");
    return step_log_open(&recordings->log, fd, state, restore_step, recordings, failure);
}

/* ---- Building the backend's recording ---- */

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
    } else if (step->body_case == XPUD__STEP__BODY_BOUNDARY) {
        job.body_case = XPUD__JOB__BODY_MARKER;
        job.marker = step->boundary;
    }
    return job;
}

/* Accepts NULL. False if memory ran out. */
static bool note_held(struct queue_recording *recording, struct resource *resource)
{
    return !resource || map_find(&recording->held, resource->id) ||
           map_insert(&recording->held, resource->id, resource);
}

static bool note_launch_resources(struct queue_recording *recording, const struct grants *grants,
                                  const Xpud__Launch *launch, const struct launch_plan *plan)
{
    /* An instance's variables, which the plan has as one more argument, go with the instance. */
    for (size_t i = 0; i < launch->n_arg_kinds; i++) {
        if (plan->args[i].kind != XPUD__ARG_KIND__ARG_POINTER &&
            plan->args[i].kind != XPUD__ARG_KIND__ARG_IMAGE)
            continue;
        uint64_t address; /* an image's descriptor starts with one */
        memcpy(&address, plan->args[i].data, sizeof address);
        struct resource *slab = grants_find_slab(grants, address);
        recording->may_hold_any_slab |= slab && address == slab->memory.address + slab->memory.size;
        if (!note_held(recording, slab))
            return false;
    }
    return note_held(recording, map_find(&grants->modules, launch->module));
}

/* Adds what a checked step names to the recording's `held`. False if memory ran out. */
static bool note_step_resources(struct queue_recording *recording, const struct grants *grants,
                                const Xpud__Job *message, const struct launch_plan *plan)
{
    if (message->body_case == XPUD__JOB__BODY_LAUNCH)
        return note_launch_resources(recording, grants, message->launch, plan);
    if (message->body_case == XPUD__JOB__BODY_FILL)
        return note_held(recording, grants_find_slab(grants, message->fill->destination));
    return note_held(recording, grants_find_slab(grants, message->copy->destination)) &&
           note_held(recording, grants_find_slab(grants, message->copy->source));
}

/* Checks a step, and notes the resources that it names. `job` is good until the next call. */
static bool check_step(const struct recordings *recordings, struct queue_recording *recording,
                       const struct packed_step *step, struct backend_job *job, bool *has_work,
                       struct failure *failure)
{
    static struct launch_plan plan;
    intake_reset();
    Xpud__Job message = job_of_step(intake_decode(step->packed, step->size)->step);
    struct journal_entry description = {0};
    if (!intake_check(recordings->grants, &message, job, &plan, &description, failure))
        return false;
    *has_work = intake_needs_device(&description);
    /* The addresses of an empty copy or fill are not checked, so they name nothing. */
    if (!*has_work && job->kind != JOB_KIND_KERNEL)
        return true;
    return note_step_resources(recording, recordings->grants, &message, &plan) ||
           fail_no_memory(failure);
}

/* Where the next step goes, while a recording is built. */
struct build_position {
    uint32_t part;
    uint32_t place;
};

static bool build_step(struct recordings *recordings, struct queue_recording *recording,
                       uint32_t index, struct build_position *next, struct failure *failure)
{
    const struct backend *backend = recordings->backend;
    struct packed_step *step = &recording->steps[index];
    struct backend_job job;
    bool has_work;
    if (!check_step(recordings, recording, step, &job, &has_work, failure))
        return false;
    step->changed = false;
    step->part = next->part;
    step->place = has_work ? next->place++ : NO_PLACE;
    if (job.kind == JOB_KIND_MARKER)
        *next = (struct build_position){.part = index + 1};
    if (!has_work)
        return true;
    recording->prints |= job.prints;
    if (!recordings->backend_queue)
        return true;
    struct backend_recording **built = &recording->steps[step->part].built;
    if (!*built)
        *built = backend->recording_open(recordings->backend_queue, failure);
    return *built && backend->recording_add(*built, &job, failure);
}

static bool build_recording(struct recordings *recordings, struct queue_recording *recording,
                            struct failure *failure)
{
    struct build_position next = {0};
    recording->prints = false;
    recording->is_built = true;
    for (uint32_t i = 0; i < recording->count; i++) {
        if (!build_step(recordings, recording, i, &next, failure)) {
            worker_abort_if_lost(failure);
            failure_prefix(failure, "step %u", i);
            close_built(recordings, recording);
            return false;
        }
    }
    return true;
}

/*
 * Gives the changed steps to the backend's recording. If this is false, that has to be built anew,
 * which also reports what is wrong with a step.
 */
static bool apply_changes(struct recordings *recordings, struct queue_recording *recording)
{
    const struct backend *backend = recordings->backend;
    for (uint32_t i = 0; i < recording->count; i++) {
        struct packed_step *step = &recording->steps[i];
        struct failure failure;
        struct backend_job job;
        bool has_work;
        if (!step->changed)
            continue;
        struct backend_recording *built = recording->steps[step->part].built;
        if ((built && !backend->recording_change) || step->place == NO_PLACE ||
            !check_step(recordings, recording, step, &job, &has_work, &failure) || !has_work)
            return false;
        if (built && !backend->recording_change(built, step->place, &job, &failure)) {
            worker_abort_if_lost(&failure);
            return false;
        }
        step->changed = false;
        recording->prints |= job.prints;
    }
    return true;
}

bool recordings_prepare(struct recordings *recordings, struct recording_cursor start,
                        struct backend_recording **built, struct failure *failure)
{
    *built = NULL;
    if (recordings->failure.code != XPUD__CODE__OK) {
        *failure = recordings->failure;
        return false;
    }
    if (!check_number(start.number, failure))
        return false;
    struct queue_recording *recording = recordings->all[start.number];
    if (!recording || recording->count == 0)
        return true;

    if (recording->is_built && recording->has_changes && !apply_changes(recordings, recording))
        close_built(recordings, recording);
    recording->has_changes = false;
    if (!recording->is_built && !build_recording(recordings, recording, failure))
        return false;
    if (start.part >= recording->count || recording->steps[start.part].part != start.part)
        return fail(failure, INVALID_ARGUMENT, "no part of the recording starts at step %u",
                    start.part);
    *built = recording->steps[start.part].built;
    return true;
}

bool recordings_find_step(const struct recordings *recordings, struct recording_cursor *cursor)
{
    const struct queue_recording *recording = recordings->all[cursor->number];
    for (; recording && cursor->index < recording->count; cursor->index++) {
        const struct packed_step *step = &recording->steps[cursor->index];
        if (step->part != cursor->part)
            return false;
        if (step->place != NO_PLACE)
            return true;
    }
    return false;
}

bool recordings_check_step(const struct recordings *recordings, struct recording_cursor cursor,
                           struct backend_job *job, struct launch_plan *plan,
                           struct journal_entry *entry, struct failure *failure)
{
    const struct packed_step *step = &recordings->all[cursor.number]->steps[cursor.index];
    Xpud__Job message = job_of_step(intake_decode(step->packed, step->size)->step);
    return intake_check(recordings->grants, &message, job, plan, entry, failure);
}

bool recordings_may_print(const struct recordings *recordings, uint32_t number)
{
    return recordings->all[number]->prints;
}
