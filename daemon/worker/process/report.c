#include "daemon/worker/process/report.h"

#include <stdlib.h>

#include "daemon/backend/driver.h"
#include "proto/base/text.h"

void worker_report(struct worker *worker, const Xpud__Report *report, int fd)
{
    channel_send(worker->supervisor, &report->base, &fd, fd >= 0);
}

void worker_answer(struct worker *worker, uint64_t id, const struct failure *failure)
{
    Xpud__Report report = XPUD__REPORT__INIT;
    Xpud__Failure message;
    report.id = id;
    if (failure) {
        message = failure_to_message(failure);
        report.failure = &message;
    }
    if (id != 0)
        worker_report(worker, &report, -1);
}

void worker_refuse(struct worker *worker, const Xpud__Command *command,
                   const struct failure *failure)
{
    if (failure->code == XPUD__CODE__OUT_OF_MEMORY && (command->restoring || command->id == 0))
        worker_abort(failure);
    worker_answer(worker, command->id, failure);
}

static noreturn void exit_with_last_word(const struct failure *why, bool driver_hung)
{
    Xpud__Failure message = failure_to_message(why);
    Xpud__Report report = XPUD__REPORT__INIT;
    report.failure = &message;
    report.driver_hung = driver_hung;
    /* If this is not sent, the supervisor reports the exit status instead. */
    struct failure ignored;
    wire_send(CHILD_SOCKET_FD, &report.base, NULL, 0, &ignored);
    _exit(EXIT_FAILURE);
}

void worker_abort(const struct failure *why)
{
    exit_with_last_word(why, false);
}

void worker_abort_hung(uint64_t timeout_ns)
{
    struct failure why;
    fail(&why, DEVICE_FAULT, DRIVER_HANG_WORDS " within %s", text_duration(timeout_ns).text);
    exit_with_last_word(&why, true);
}

void worker_abort_if_lost(const struct failure *failure)
{
    if (failure->code == XPUD__CODE__DEVICE_FAULT)
        worker_abort(failure);
}
