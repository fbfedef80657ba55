#include "client/runtime/jobs.h"

#include "client/runtime/queue.h"

/* ---- Looking ahead ---- */

static bool job_is_pending(xpud_event job)
{
    return job.queue && xpud_event_test(job) == XPUD_ERROR_NOT_READY;
}

/* Whether the device must wait for a dependency. Its job may have ended without being retired. */
static bool must_wait_for(const struct runtime_event *event, const struct runtime_event *other)
{
    if (other->queue == event->queue || !other->job.queue || !queue_pin_for_event(other))
        return false;
    bool has_succeeded = xpud_event_test(other->job) == XPUD_OK;
    queue_unpin(other->queue);
    return !has_succeeded;
}

static bool waits_for_other_queues(const struct runtime_event *event)
{
    for (uint32_t i = 0; i < event->dependency_count; i++) {
        if (must_wait_for(event, event->dependencies[i].event))
            return true;
    }
    return false;
}

/* Whether the device has nothing to do or to wait for before it comes to the event's own jobs. */
static bool is_next_on_device(const struct submission *submission)
{
    return !waits_for_other_queues(submission->event) &&
           (!submission->earlier_job.queue || xpud_event_test(submission->earlier_job) == XPUD_OK);
}

bool jobs_counters_are_reached(const struct runtime_command *command)
{
    for (uint32_t i = 0; i < command->wait_count; i++) {
        const struct runtime_counter *wait = &command->waits[i];
        uint64_t value;
        if (xpud_counter_read(wait->set, wait->index, &value) || value < wait->value)
            return false;
    }
    return true;
}

void jobs_prepare(struct submission *submission)
{
    const struct runtime_command *command = submission->event->command;
    if (submission->last_wait.queue && xpud_event_test(submission->last_wait) == XPUD_OK)
        submission->last_wait = (xpud_event){0};
    /* An earlier job may still lower a counter, so its value counts only if there is none. */
    submission->skips_waits = !submission->event->waits_for_counters ||
                              (is_next_on_device(submission) && jobs_counters_are_reached(command));

    struct migration_job *migration = &submission->migration;
    *migration = (struct migration_job){
        .queue = submission->backing,
        .access = &command->access,
        .is_behind_wait = !submission->skips_waits || submission->last_wait.queue,
    };
    submission->awaits_migration = migration->is_behind_wait && migration_begin_job(migration);
}

void jobs_postpone(struct submission *submission)
{
    migration_end_job(&submission->migration, (xpud_event){0});
}

bool jobs_would_block(const struct submission *submission)
{
    const struct runtime_event *event = submission->event;
    const struct runtime_command *command = event->command;
    if (command->blocks || submission->awaits_migration ||
        (command->start == RUNTIME_START_AFTER_ALL && !is_next_on_device(submission)))
        return true;
    if (command->start == RUNTIME_START_AFTER_WAITS &&
        (job_is_pending(submission->last_dependent) || waits_for_other_queues(event)))
        return true;
    if (submission->skips_waits && !submission->last_wait.queue)
        return false;
    /* Behind a counter wait, a full ring may stay full until the program acts. */
    size_t jobs = (size_t)event->dependency_count + command->wait_count + RUNTIME_COMMAND_JOBS +
                  command->signal_count;
    return command->start != RUNTIME_START_ANY_TIME || xpud_queue_room(submission->backing) < jobs;
}

/* ---- Submitting ---- */

static xpud_status report(const struct submission *submission, xpud_status status)
{
    if (status)
        context_report_failure(submission->event->context, status);
    return status;
}

/* Notes the outcome of a libxpud call that should have submitted `job`. */
static xpud_status note_job(struct submission *submission, xpud_status status,
                            const xpud_event *job)
{
    if (!status)
        submission->last_job = *job;
    return report(submission, status);
}

static xpud_status wait_for_other_queue(struct submission *submission, struct runtime_event *other)
{
    if (!must_wait_for(submission->event, other) || !queue_pin_for_event(other))
        return other->error ? RUNTIME_ERROR_DEPENDENCY : XPUD_OK;
    xpud_status status = xpud_queue_wait_for_event(submission->backing, other->job);
    if (status && xpud_event_test(other->job) == status)
        status = RUNTIME_ERROR_DEPENDENCY;
    else if (!report(submission, status))
        submission->event->device_waits = true;
    queue_unpin(other->queue);
    return status;
}

static xpud_status submit_waits(struct submission *submission)
{
    struct runtime_event *event = submission->event;
    const struct runtime_command *command = event->command;
    xpud_status status = XPUD_OK;
    for (uint32_t i = 0; i < event->dependency_count && !status; i++) {
        struct runtime_event *other = event->dependencies[i].event;
        if (other->queue != event->queue && other->job.queue)
            status = wait_for_other_queue(submission, other);
    }
    for (uint32_t i = 0; i < command->wait_count && !submission->skips_waits && !status; i++) {
        const struct runtime_counter *wait = &command->waits[i];
        xpud_event job;
        status = xpud_queue_wait_for_counter(submission->backing, wait->set, wait->index,
                                             wait->value, &job);
        if (!note_job(submission, status, &job)) {
            submission->last_wait = job;
            event->device_waits = true;
        }
    }
    return status;
}

/* Whether `run` may itself use the program's memory, as a copy with plain memory does. */
static bool works_on_host(const struct runtime_command *command)
{
    return command->blocks || command->start != RUNTIME_START_ANY_TIME;
}

/* Waits for `job`, or for all of the queue's jobs if that is NULL, unless the context is lost. */
static xpud_status wait_unless_lost(const struct submission *submission, const xpud_event *job)
{
    for (;;) {
        xpud_status status = job ? xpud_event_wait(*job, LOSS_CHECK_NS)
                                 : xpud_queue_wait(submission->backing, LOSS_CHECK_NS);
        if (status != XPUD_ERROR_NOT_READY)
            return report(submission, status);
        if (runtime_context_loss(submission->event->context))
            return XPUD_ERROR_CANCELLED;
    }
}

static xpud_status wait_for_start(const struct submission *submission)
{
    const struct runtime_event *event = submission->event;
    bool on_host = works_on_host(event->command);
    if (event->command->start == RUNTIME_START_AFTER_ALL || (on_host && event->device_waits))
        return wait_unless_lost(submission, NULL);
    if ((on_host || submission->awaits_migration) && submission->last_wait.queue)
        return wait_unless_lost(submission, &submission->last_wait);
    return XPUD_OK;
}

static xpud_status move_memory(struct submission *submission)
{
    if (submission->migration.is_behind_wait && !submission->awaits_migration)
        return XPUD_OK; /* jobs_prepare has found that nothing must move */
    submission->migration.is_behind_wait = false;
    return report(submission, migration_begin_job(&submission->migration));
}

static xpud_status run_command(struct submission *submission)
{
    struct runtime_event *event = submission->event;
    struct runtime_command *command = event->command;
    bool on_host = works_on_host(command);
    xpud_status status = on_host ? context_begin_host_work(event->context) : XPUD_OK;
    if (!status && command->run)
        status = command->run(command, submission->backing, &event->timed_job);
    if (on_host)
        context_end_host_work(event->context);
    if (event->timed_job.queue)
        submission->last_job = event->timed_job;
    return status;
}

static xpud_status submit_signals(struct submission *submission)
{
    const struct runtime_command *command = submission->event->command;
    for (; submission->signalled < command->signal_count; submission->signalled++) {
        const struct runtime_counter *signal = &command->signals[submission->signalled];
        xpud_event job;
        xpud_status status =
            xpud_queue_signal(submission->backing, signal->set, signal->index, signal->value, &job);
        if (note_job(submission, status, &job))
            return status;
    }
    return XPUD_OK;
}

xpud_status jobs_submit(struct submission *submission)
{
    xpud_status status = submit_waits(submission);
    if (!status)
        status = wait_for_start(submission);
    if (!status)
        status = move_memory(submission);
    if (!status)
        status = run_command(submission);
    migration_end_job(&submission->migration, submission->event->timed_job);
    if (!status)
        status = submit_signals(submission);
    /* A wait for a queue has no xpud event, so an event with no other job gets an empty copy. */
    if (submission->event->device_waits && !submission->last_job.queue) {
        xpud_status copied = xpud_copy(submission->backing, NULL, NULL, 0, &submission->last_job);
        if (!status)
            status = report(submission, copied);
    }
    return status;
}

void jobs_fail_signals(const struct runtime_command *command, uint32_t first, xpud_status error)
{
    if (error == RUNTIME_ERROR_DEPENDENCY)
        error = XPUD_ERROR_CANCELLED;
    for (uint32_t i = first; i < command->signal_count; i++)
        xpud_counter_fail(command->signals[i].set, command->signals[i].index, error);
}
