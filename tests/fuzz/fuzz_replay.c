/*
 * Steps and replays through the worker's own queue, dispatch and recordings, on a fake device (see
 * tests/unit/worker/rig.h). The input is a list of actions, which also take slabs and modules away
 * and replace the worker. A plain model keeps each recording as a list of steps, and checks that
 *
 * - a replay fails exactly if a step is invalid at that time, or an earlier one could not be kept;
 * - the device runs just the steps that each replay had when it was sent, in order;
 * - no backend recording holds a resource that the context has lost;
 * - a recording is not built again unless it changed or lost something that it names.
 */
#include <string.h>

#include "proto/base/util.h"
#include "proto/job/region.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/worker/rig.h"

/* An action is a byte with one of these numbers, and then the bytes that the action takes. */
enum action {
    ACTION_STEP,       /* 7 bytes; see read_step */
    ACTION_MANY_STEPS, /* the same, for enough large steps to get the log compacted */
    ACTION_REPLAY,     /* the recording */
    ACTION_PACKED_JOB, /* a length, and any packed step or replay */
    ACTION_REVOKE,     /* the resource */
    ACTION_GRANT,      /* the resource */
    ACTION_RUN_BUSY,   /* the worker takes what it can, while no replay begins */
    ACTION_FINISH,     /* everything runs, and is compared with the model */
    ACTION_REPLACE_WORKER,
    ACTION_COUNT
};

#define MANY_STEPS 70
#define MANY_STEPS_PADDING 4000
#define ALL_SLABS ((1U << FAKE_SLAB_COUNT) - 1)

struct model_recording {
    uint32_t count;
    size_t bytes;
    unsigned named; /* a bit for each resource that a replayed version of a step may have held */
    bool is_built;  /* the worker has no reason to build it for the next replay */
};

static struct {
    struct model_recording recordings[LIMIT_QUEUE_RECORDINGS];
    bool step_was_lost;
    bool must_fail; /* the last replay that was sent */
    uint64_t successes;
    size_t most_recordings_opened;
    uint32_t most_parts; /* no replayed recording has had more */
    size_t replays_run;
    uint64_t digest;
} model;

static struct {
    Xpud__Job *job;
    size_t size;
} model_steps[LIMIT_QUEUE_RECORDINGS][LIMIT_RECORDING_STEPS];

/* ---- The model ---- */

static void model_empty(uint32_t number)
{
    for (uint32_t i = 0; i < model.recordings[number].count; i++)
        message_free(model_steps[number][i].job);
    model.recordings[number] = (struct model_recording){0};
}

/* Keeps `job` if it returns true. */
static bool model_set_step(Xpud__Job *job, size_t size)
{
    const uint32_t number = job->step->recording;
    const uint32_t index = job->step->index;
    if (number >= LIMIT_QUEUE_RECORDINGS || index >= LIMIT_RECORDING_STEPS)
        return false;
    if (job->step->first)
        model_empty(number);
    struct model_recording *recording = &model.recordings[number];
    size_t replaced_bytes = index < recording->count ? model_steps[number][index].size : 0;
    if (index > recording->count ||
        recording->bytes - replaced_bytes + size > LIMIT_RECORDING_BYTES)
        return false;
    if (index < recording->count)
        message_free(model_steps[number][index].job);
    else
        recording->count++;
    model_steps[number][index].job = job;
    model_steps[number][index].size = size;
    recording->bytes += size - replaced_bytes;
    recording->is_built = false;
    return true;
}

/* Also sets the bits of the slabs that the range may make a driver hold. */
static bool check_range(void *named, uint64_t address, uint64_t size, struct failure *failure)
{
    for (unsigned slab = FAKE_SLAB_COUNT; slab-- > 0;) {
        uint64_t offset = address - fake_slab_address(slab);
        if (rig_is_granted(slab) && offset <= FAKE_SLAB_BYTES && size <= FAKE_SLAB_BYTES - offset) {
            *(unsigned *)named |= offset == FAKE_SLAB_BYTES ? ALL_SLABS : 1U << slab;
            return true;
        }
    }
    return fail(failure, BAD_POINTER, "it is in no slab");
}

static bool model_check_launch(const struct job_scope *scope, const Xpud__Launch *launch,
                               uint64_t *digest)
{
    static const uint64_t variables = RIG_VARIABLES_ADDRESS;
    struct failure failure;
    struct launch_plan plan;
    if (launch->module < FIRST_MODULE || launch->module > MODULE_INSTANCE || launch->kernel != 0 ||
        !rig_is_granted((enum fake_resource)launch->module) ||
        !job_check_launch(scope, &rig_kernel, launch, &plan, &failure))
        return false;
    *(unsigned *)scope->data |= 1U << launch->module;
    if (launch->module == MODULE_INSTANCE)
        plan.args[plan.arg_count++] = (struct launch_arg){.size = 8, .data = &variables};
    struct backend_module module = {(enum fake_resource)launch->module};
    struct backend_job job = {.kind = JOB_KIND_KERNEL, .launch = {&module, 0, &plan}};
    if (plan.group_count[0] && plan.group_count[1] && plan.group_count[2])
        *digest = fake_digest_add(*digest, fake_digest_job(&job));
    return true;
}

/* Whether the step is valid now. If it also has something to do, it is added to `digest`. */
static bool model_check_step(const struct job_scope *scope, const Xpud__Step *step,
                             uint64_t *digest)
{
    struct failure failure;
    struct backend_job job;
    bool has_work;
    if (step->body_case == XPUD__STEP__BODY_BOUNDARY)
        return true;
    if (step->body_case == XPUD__STEP__BODY_LAUNCH)
        return model_check_launch(scope, step->launch, digest);
    if (step->body_case == XPUD__STEP__BODY_COPY && job_check_copy(scope, step->copy, &failure)) {
        struct region region = region_of_copy(step->copy);
        job = (struct backend_job){.kind = JOB_KIND_COPY, .copy = step->copy};
        has_work = region_bytes(&region) > 0;
    } else if (step->body_case == XPUD__STEP__BODY_FILL &&
               job_check_fill(scope, step->fill, &failure)) {
        job = (struct backend_job){.kind = JOB_KIND_FILL, .fill = step->fill};
        has_work = step->fill->size > 0;
    } else {
        return false;
    }
    if (has_work)
        *digest = fake_digest_add(*digest, fake_digest_job(&job));
    return true;
}

/* Whether the replay must succeed. */
static bool model_replay(uint32_t number, uint32_t first_step)
{
    if (model.step_was_lost || number >= LIMIT_QUEUE_RECORDINGS)
        return false;
    struct model_recording *recording = &model.recordings[number];
    const struct job_scope scope = {&rig_device_properties, check_range, &recording->named};
    uint64_t digest = 0;
    uint64_t digest_of_others = 0;
    uint32_t part = 0;
    uint32_t part_count = 0;
    bool has_part = recording->count == 0;
    for (uint32_t i = 0; i < recording->count; i++) {
        const Xpud__Step *step = model_steps[number][i].job->step;
        model.most_recordings_opened += !recording->is_built && i == part;
        part_count += i == part;
        model.most_parts = MAX(model.most_parts, part_count);
        has_part |= part == first_step;
        if (!model_check_step(&scope, step, part == first_step ? &digest : &digest_of_others))
            return false;
        if (step->body_case == XPUD__STEP__BODY_BOUNDARY)
            part = i + 1;
    }
    if (!has_part)
        return false;
    if (digest != 0) {
        model.digest = fake_digest_add(model.digest, digest);
        model.replays_run++;
    }
    recording->is_built = true;
    model.successes++;
    return true;
}

/* ---- Actions ---- */

static void finish_and_compare(void)
{
    fake_device.is_busy = false;
    rig_run();
    struct failure failure = FUZZ_NO_FAILURE;
    require(completion_count(rig_completion_page()) == model.successes);
    require(completion_get_failure(rig_completion_page(), &failure) == model.must_fail);
    if (model.must_fail)
        fuzz_check_refusal(&failure);
    require(fake_device.replays_run == model.replays_run);
    require(fake_device.digest == model.digest);
    require(fake_device.recordings_opened <= model.most_recordings_opened);
}

/* Gives a step or a replay to both the worker and the model, and ignores any other bytes. */
static void send_job(const uint8_t *packed, size_t size)
{
    Xpud__Job *job = xpud__job__unpack(NULL, size, packed);
    if (job && job->body_case == XPUD__JOB__BODY_STEP) {
        rig_send(packed, size);
        if (model_set_step(job, size))
            return;
        model.step_was_lost = true;
    } else if (job && job->body_case == XPUD__JOB__BODY_REPLAY) {
        struct failure failure;
        rig_send(packed, size);
        model.must_fail = !job_check_label(job->label, &failure) ||
                          !model_replay(job->replay->recording, job->replay->first_step);
    }
    message_free(job);
}

static void revoke_resource(enum fake_resource resource)
{
    finish_and_compare();
    if (!rig_is_granted(resource))
        return;
    rig_revoke(resource);
    require(!fake_recordings_hold(resource));
    require(!rig_is_in_use(resource));
    for (size_t i = 0; i < LIMIT_QUEUE_RECORDINGS; i++)
        model.recordings[i].is_built &= !(model.recordings[i].named & 1U << resource);
}

static void replace_worker(void)
{
    rig_replace_worker();
    /* Each replay that has not ended may have its recording built once more. */
    model.most_recordings_opened +=
        model.most_parts * (model.successes - completion_count(rig_completion_page()));
    for (size_t i = 0; i < LIMIT_QUEUE_RECORDINGS; i++)
        model.recordings[i].is_built = false;
}

struct fuzz_input {
    const uint8_t *data;
    size_t size;
};

/* 0 at the end of the input. */
static uint8_t read_byte(struct fuzz_input *input)
{
    if (input->size == 0)
        return 0;
    input->size--;
    return *input->data++;
}

/* Mostly one of four recordings, so that actions meet. 255 gives a number that is too large. */
static uint32_t read_recording(struct fuzz_input *input)
{
    uint8_t byte = read_byte(input);
    return byte == UINT8_MAX ? LIMIT_QUEUE_RECORDINGS : byte % 4;
}

/* An address at the start of a slab, inside it, near its end, or just past it. */
static uint64_t read_address(struct fuzz_input *input)
{
    static const uint64_t offsets[] = {0, 4096, FAKE_SLAB_BYTES - 8, FAKE_SLAB_BYTES};
    uint8_t byte = read_byte(input);
    return fake_slab_address(byte % FAKE_SLAB_COUNT) +
           offsets[byte / FAKE_SLAB_COUNT % LENGTH(offsets)];
}

/* The bytes are the recording, the index, the kind and module, two addresses, a size and a value.
 */
static struct rig_step read_step(struct fuzz_input *input)
{
    struct rig_step step = {.recording = read_recording(input)};
    uint32_t count = model.recordings[step.recording % LIMIT_QUEUE_RECORDINGS].count;
    uint8_t index = read_byte(input);
    step.first = index == UINT8_MAX;
    step.index = step.first ? 0 : index % (count + 1);
    uint8_t kind = read_byte(input);
    step.kind = (enum job_kind[]){JOB_KIND_KERNEL, JOB_KIND_COPY, JOB_KIND_FILL}[kind % 3];
    step.module = FIRST_MODULE + kind / 3 % 3;
    step.address = read_address(input);
    step.source = read_address(input);
    step.size = read_byte(input) % 10;
    step.value = read_byte(input);
    return step;
}

static void send_many_steps(struct rig_step step)
{
    uint8_t packed[LIMIT_JOB_BYTES];
    const bool goes_on_to_next_index = step.value & 1;
    step.padding = MANY_STEPS_PADDING;
    for (int i = 0; i < MANY_STEPS; i++) {
        send_job(packed, rig_pack_step(step, packed));
        step.first = false;
        step.index += goes_on_to_next_index;
        step.value++;
    }
}

static void send_packed_job(struct fuzz_input *input)
{
    size_t size = read_byte(input);
    size = MIN(size, input->size);
    send_job(input->data, size);
    input->data += size;
    input->size -= size;
}

static void do_action(struct fuzz_input *input)
{
    uint8_t packed[LIMIT_JOB_BYTES];
    switch (read_byte(input) % ACTION_COUNT) {
    case ACTION_STEP:
        send_job(packed, rig_pack_step(read_step(input), packed));
        break;
    case ACTION_MANY_STEPS:
        send_many_steps(read_step(input));
        break;
    case ACTION_REPLAY:
        send_job(packed, rig_pack_replay(read_recording(input), packed));
        break;
    case ACTION_PACKED_JOB:
        send_packed_job(input);
        break;
    case ACTION_REVOKE:
        revoke_resource(read_byte(input) % FAKE_RESOURCE_COUNT);
        break;
    case ACTION_GRANT:
        finish_and_compare();
        rig_grant(read_byte(input) % FAKE_RESOURCE_COUNT);
        break;
    case ACTION_RUN_BUSY:
        fake_device.is_busy = true;
        rig_run();
        break;
    case ACTION_FINISH:
        finish_and_compare();
        break;
    default:
        replace_worker();
    }
}

/* The first byte picks the backend. A failed replay stops the queue, and so ends the run. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_input input = {data, size};
    rig_open(&fake_backends[read_byte(&input) % LENGTH(fake_backends)]);
    while (input.size > 0 && !model.must_fail)
        do_action(&input);
    finish_and_compare();
    rig_close();
    for (uint32_t i = 0; i < LIMIT_QUEUE_RECORDINGS; i++)
        model_empty(i);
    memset(&model, 0, sizeof model);
    return 0;
}
