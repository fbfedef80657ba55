#include "client/lib/job/recording.h"

#include <stdlib.h>

#include "client/lib/base/error.h"
#include "client/lib/job/launch.h"
#include "client/lib/job/transfer.h"
#include "proto/base/message.h"

/* The most that a step grows when a replay numbers it and wraps it in a Job. */
#define STEP_OVERHEAD_BYTES 32

xpud_status xpud_recording_open(xpud_context *context, xpud_recording **recording)
{
    static _Atomic uint64_t last_id;
    if (recording)
        *recording = NULL;
    if (!context || !recording)
        return error_null();
    struct failure failure;
    if (!link_check_owner(context->remote.link, &failure))
        return error_report(&failure);
    xpud_recording *made = calloc(1, sizeof *made);
    if (!made)
        return error_unless(fail_no_memory(&failure), &failure);
    made->context = xpud_context_retain(context);
    made->id = ++last_id;
    pthread_mutex_init(&made->lock, NULL);
    *recording = made;
    return XPUD_OK;
}

void xpud_recording_close(xpud_recording *recording)
{
    if (!recording || connection_is_inherited(recording->context->connection))
        return;
    for (uint32_t i = 0; i < recording->count; i++) {
        const struct recorded_step *step = &recording->steps[i];
        message_free(step->message);
        if (step->kernel)
            xpud_module_unload((xpud_module *)step->kernel->module);
        xpud_counters_close(step->counters);
    }
    free(recording->steps);
    pthread_mutex_destroy(&recording->lock);
    xpud_context_close(recording->context);
    free(recording);
}

/* Checks that a step's memory is still allocated. The allocator's lock is held. */
static bool check_step(const xpud_context *context, const Xpud__Step *step,
                       const xpud_kernel *kernel, struct failure *failure)
{
    if (step->body_case == XPUD__STEP__BODY_BOUNDARY)
        return true;
    if (step->body_case == XPUD__STEP__BODY_COPY)
        return transfer_check_copy(context, step->copy, failure);
    if (step->body_case == XPUD__STEP__BODY_FILL)
        return transfer_check_fill(context, step->fill, failure);
    struct launch_plan plan;
    return job_check_launch(&context->allocator.scope, kernel->signature, step->launch, &plan,
                            failure);
}

bool recording_check(xpud_recording *recording, struct failure *failure)
{
    xpud_context *context = recording->context;
    if (!allocator_lock(&context->allocator, failure))
        return false;
    bool ok = true;
    for (uint32_t i = 0;
         ok && i < recording->count && recording->checked_at != context->allocator.freed_blocks;
         i++) {
        ok = check_step(context, recording->steps[i].message, recording->steps[i].kernel, failure);
        if (!ok)
            failure_prefix(failure, "step %u", i);
    }
    if (ok)
        recording->checked_at = context->allocator.freed_blocks;
    allocator_unlock(&context->allocator);
    return ok;
}

/* ---- In this part the recording's lock is held ---- */

static size_t step_bytes(const Xpud__Step *message)
{
    return message ? xpud__step__get_packed_size(message) + STEP_OVERHEAD_BYTES : 0;
}

static bool store_step(xpud_recording *recording, struct recorded_step *step,
                       const Xpud__Step *message, struct failure *failure)
{
    size_t bytes = recording->bytes - step_bytes(step->message) + step_bytes(message);
    if (bytes > LIMIT_RECORDING_BYTES)
        return fail(failure, LIMIT, "a recording's steps take at most %u bytes",
                    LIMIT_RECORDING_BYTES);
    Xpud__Step *copy = message_copy(&message->base);
    if (!copy)
        return fail_no_memory(failure);
    message_free(step->message);
    step->message = copy;
    step->version = ++recording->version;
    recording->bytes = bytes;
    return true;
}

static bool append_step(xpud_recording *recording, const Xpud__Step *message,
                        const xpud_kernel *kernel, struct failure *failure)
{
    if (recording->count == LIMIT_RECORDING_STEPS)
        return fail(failure, LIMIT, "a recording has at most %d steps", LIMIT_RECORDING_STEPS);
    if (recording->count == recording->capacity) {
        uint32_t capacity = MAX(2 * recording->capacity, 16);
        struct recorded_step *steps = reallocarray(recording->steps, capacity, sizeof *steps);
        if (!steps)
            return fail_no_memory(failure);
        recording->steps = steps;
        recording->capacity = capacity;
    }
    struct recorded_step step = {.kernel = kernel};
    if (!store_step(recording, &step, message, failure))
        return false;
    if (kernel)
        atomic_fetch_add(&((xpud_module *)kernel->module)->refs, 1);
    recording->steps[recording->count++] = step;
    return true;
}

static bool append_counter_step(xpud_recording *recording, Xpud__Job__BodyCase kind,
                                xpud_counters *counters, const Xpud__Counter *counter,
                                struct failure *failure)
{
    if (recording->counter_step_count == LIMIT_RECORDING_COUNTER_STEPS)
        return fail(failure, LIMIT, "a recording has at most %d signals and waits",
                    LIMIT_RECORDING_COUNTER_STEPS);
    Xpud__Empty empty = XPUD__EMPTY__INIT;
    Xpud__Step boundary = XPUD__STEP__INIT;
    boundary.body_case = XPUD__STEP__BODY_BOUNDARY;
    boundary.boundary = &empty;
    if (!append_step(recording, &boundary, NULL, failure))
        return false;
    struct recorded_step *step = &recording->steps[recording->count - 1];
    atomic_fetch_add(&counters->refs, 1);
    step->counters = counters;
    step->counter_job = kind;
    step->counter = *counter;
    recording->counter_step_count++;
    return true;
}

static bool change_step_arg(xpud_recording *recording, uint32_t number, size_t index,
                            const xpud_arg *arg, struct failure *failure)
{
    if (number >= recording->count || !recording->steps[number].kernel)
        return fail(failure, INVALID_ARGUMENT, "the recording has no launch as step %u", number);
    struct recorded_step *step = &recording->steps[number];
    struct launch_message launch;
    Xpud__Step message = *step->message;
    message.launch = &launch.message;
    return launch_message_init_changed(&launch, recording->context, step->kernel,
                                       step->message->launch, index, arg, failure) &&
           store_step(recording, step, &message, failure);
}

/* ---- Functions that take the recording's lock ---- */

static bool record_step(xpud_recording *recording, const Xpud__Step *message,
                        const xpud_kernel *kernel, uint32_t *number, struct failure *failure)
{
    pthread_mutex_lock(&recording->lock);
    bool ok = append_step(recording, message, kernel, failure);
    if (ok && number)
        *number = recording->count - 1;
    pthread_mutex_unlock(&recording->lock);
    return ok;
}

static xpud_status record_transfer(xpud_recording *recording, const Xpud__Step *message)
{
    struct failure failure;
    if (!allocator_lock(&recording->context->allocator, &failure))
        return error_report(&failure);
    bool ok = check_step(recording->context, message, NULL, &failure);
    allocator_unlock(&recording->context->allocator);
    return error_unless(ok && record_step(recording, message, NULL, NULL, &failure), &failure);
}

xpud_status xpud_record_launch(xpud_recording *recording, const xpud_kernel *kernel,
                               const xpud_range *range, const xpud_arg *args, size_t arg_count,
                               uint32_t *step)
{
    if (!recording || !kernel || !range || (!args && arg_count > 0))
        return error_null();
    struct failure failure;
    struct launch_message launch;
    Xpud__Step message = XPUD__STEP__INIT;
    message.body_case = XPUD__STEP__BODY_LAUNCH;
    message.launch = &launch.message;
    return error_unless(launch_message_init(&launch, recording->context, kernel, range, NULL, args,
                                            arg_count, &failure) &&
                            record_step(recording, &message, kernel, step, &failure),
                        &failure);
}

xpud_status xpud_record_copy(xpud_recording *recording, void *destination, const void *source,
                             size_t size)
{
    if (!recording)
        return error_null();
    Xpud__Copy copy = transfer_describe_copy(destination, source, size);
    Xpud__Step message = XPUD__STEP__INIT;
    message.body_case = XPUD__STEP__BODY_COPY;
    message.copy = &copy;
    return record_transfer(recording, &message);
}

xpud_status xpud_record_fill(xpud_recording *recording, void *destination, const void *pattern,
                             size_t pattern_size, size_t size)
{
    if (!recording || !pattern)
        return error_null();
    Xpud__Fill fill = transfer_describe_fill(destination, pattern, pattern_size, size);
    Xpud__Step message = XPUD__STEP__INIT;
    message.body_case = XPUD__STEP__BODY_FILL;
    message.fill = &fill;
    return record_transfer(recording, &message);
}

static xpud_status record_counter_job(xpud_recording *recording, Xpud__Job__BodyCase kind,
                                      xpud_counters *counters, uint32_t index, uint64_t value)
{
    if (!recording || !counters)
        return error_null();
    struct failure failure;
    Xpud__Counter counter;
    if (!counters_describe(counters, recording->context, index, value, &counter, &failure))
        return error_report(&failure);
    pthread_mutex_lock(&recording->lock);
    bool ok = append_counter_step(recording, kind, counters, &counter, &failure);
    pthread_mutex_unlock(&recording->lock);
    return error_unless(ok, &failure);
}

xpud_status xpud_record_signal(xpud_recording *recording, xpud_counters *counters, uint32_t index,
                               uint64_t value)
{
    return record_counter_job(recording, XPUD__JOB__BODY_SIGNAL, counters, index, value);
}

xpud_status xpud_record_wait(xpud_recording *recording, xpud_counters *counters, uint32_t index,
                             uint64_t value)
{
    return record_counter_job(recording, XPUD__JOB__BODY_WAIT_COUNTER, counters, index, value);
}

xpud_status xpud_recording_set_arg(xpud_recording *recording, uint32_t step, size_t index,
                                   xpud_arg arg)
{
    if (!recording)
        return error_null();
    struct failure failure;
    if (!link_check_owner(recording->context->remote.link, &failure))
        return error_report(&failure);
    pthread_mutex_lock(&recording->lock);
    bool ok = change_step_arg(recording, step, index, &arg, &failure);
    pthread_mutex_unlock(&recording->lock);
    return error_unless(ok, &failure);
}
