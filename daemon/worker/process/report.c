#include "daemon/worker/process/report.h"

#include <stdlib.h>

#include "daemon/backend/driver.h"
#include "proto/base/text.h"

void report_send(struct channel *supervisor, const Xpud__Report *report, int fd)
{
    channel_send(supervisor, &report->base, &fd, fd >= 0);
}

void report_answer(struct channel *supervisor, uint64_t id, const struct failure *failure)
{
    Xpud__Report report = XPUD__REPORT__INIT;
    Xpud__Failure message;
    report.id = id;
    if (failure) {
        message = failure_to_message(failure);
        report.failure = &message;
    }
    if (id != 0)
        report_send(supervisor, &report, -1);
}

void report_refusal(struct channel *supervisor, const Xpud__Command *command,
                    const struct failure *failure)
{
    if (failure->code == XPUD__CODE__OUT_OF_MEMORY && (command->restoring || command->id == 0))
        worker_abort(failure);
    report_answer(supervisor, command->id, failure);
}

static noreturn void report_and_exit(const struct failure *why, bool driver_hung)
{
    Xpud__Failure message = failure_to_message(why);
    Xpud__Report report = XPUD__REPORT__INIT;
    report.failure = &message;
    report.driver_hung = driver_hung;
    /* If the report cannot be sent, the supervisor reports the exit status instead. */
    struct failure ignored;
    wire_send(CHILD_SOCKET_FD, &report.base, NULL, 0, &ignored);
    _exit(EXIT_FAILURE);
}

void worker_abort(const struct failure *why)
{
    report_and_exit(why, false);
}

void worker_abort_hung(uint64_t timeout_ns)
{
    struct failure why;
    fail(&why, DEVICE_FAULT, DRIVER_HANG_WORDS " within %s", text_duration(timeout_ns).text);
    report_and_exit(&why, true);
}

void worker_abort_if_lost(const struct failure *failure)
{
    if (failure->code == XPUD__CODE__DEVICE_FAULT)
        worker_abort(failure);
}
