#include "daemon/worker/engine/pause.h"

/* The supervisor forgets a waiting job of which it hears no more, since that may be cancelled. */
#define REPORT_INTERVAL_NS (250 * NS_PER_MS)

static bool has_job_on_device(const struct queue_set *queues)
{
    for (size_t i = 0; i < LENGTH(queues->running_by_priority); i++) {
        if (queues->running_by_priority[i] > 0)
            return true;
    }
    return false;
}

static void refuse(struct queue_set *queues, uint64_t command_id)
{
    struct failure failure;
    fail(&failure, NOT_READY, "a job is running");
    report_answer(queues->supervisor, command_id, &failure);
}

void pause_begin(struct queue_set *queues, const Xpud__Command *command)
{
    if (command->pause->only_if_idle && has_job_on_device(queues)) {
        refuse(queues, command->id);
        return;
    }
    queues->pause = (struct pause){.on = true, .command_id = command->id};
    pause_answer_if_quiet(queues);
}

void pause_end(struct queue_set *queues)
{
    refuse(queues, queues->pause.command_id);
    queues->pause = (struct pause){0};
    queues->busy_at_ns = monotonic_ns();
}

void pause_answer_if_quiet(struct queue_set *queues)
{
    if (queues->pause.command_id == 0 || has_job_on_device(queues))
        return;
    report_answer(queues->supervisor, queues->pause.command_id, NULL);
    queues->pause.command_id = 0;
}

void pause_report_waiting_job(struct queue_set *queues)
{
    uint64_t now_ns = monotonic_ns();
    if (queues->pause.reported_ns && now_ns - queues->pause.reported_ns < REPORT_INTERVAL_NS)
        return;
    Xpud__Empty empty = XPUD__EMPTY__INIT;
    Xpud__Report report = XPUD__REPORT__INIT;
    report.body_case = XPUD__REPORT__BODY_JOB_WAITS;
    report.job_waits = &empty;
    report_send(queues->supervisor, &report, -1);
    queues->pause.reported_ns = now_ns;
}
