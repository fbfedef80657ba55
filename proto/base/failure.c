#include "proto/base/failure.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "proto/base/util.h"

static const char *const code_names[] = {
    [XPUD__CODE__OK] = "ok",
    [XPUD__CODE__INVALID_ARGUMENT] = "invalid_argument",
    [XPUD__CODE__NO_DAEMON] = "no_daemon",
    [XPUD__CODE__DISCONNECTED] = "disconnected",
    [XPUD__CODE__PROTOCOL] = "protocol",
    [XPUD__CODE__NOT_FOUND] = "not_found",
    [XPUD__CODE__NO_DEVICE] = "no_device",
    [XPUD__CODE__OUT_OF_MEMORY] = "out_of_memory",
    [XPUD__CODE__LIMIT] = "limit",
    [XPUD__CODE__DENIED] = "denied",
    [XPUD__CODE__BAD_MODULE] = "bad_module",
    [XPUD__CODE__BUILD_FAILED] = "build_failed",
    [XPUD__CODE__BAD_POINTER] = "bad_pointer",
    [XPUD__CODE__BAD_GEOMETRY] = "bad_geometry",
    [XPUD__CODE__UNSUPPORTED] = "unsupported",
    [XPUD__CODE__NOT_READY] = "not_ready",
    [XPUD__CODE__NOT_AVAILABLE] = "not_available",
    [XPUD__CODE__DEVICE_FAULT] = "device_fault",
    [XPUD__CODE__JOB_TIMEOUT] = "job_timeout",
    [XPUD__CODE__CANCELLED] = "cancelled",
    [XPUD__CODE__MEMORY_LOST] = "memory_lost",
    [XPUD__CODE__SHUTTING_DOWN] = "shutting_down",
    [XPUD__CODE__SYSTEM] = "system",
    [XPUD__CODE__EXISTS] = "exists",
};

bool code_is_known(Xpud__Code code)
{
    return (size_t)code < LENGTH(code_names);
}

const char *code_name(Xpud__Code code)
{
    return code_is_known(code) ? code_names[code] : "unknown";
}

static void append_cause(struct failure *failure, const char *cause)
{
    size_t used = strlen(failure->message);
    snprintf(failure->message + used, sizeof failure->message - used, ": %s", cause);
}

void failure_set(struct failure *failure, Xpud__Code code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    failure->code = code;
    failure->fault = XPUD__FAULT__FAULT_NONE;
    vsnprintf(failure->message, sizeof failure->message, format, args);
    va_end(args);
}

void failure_set_errno(struct failure *failure, const char *format, ...)
{
    int error = errno;
    va_list args;
    va_start(args, format);
    vsnprintf(failure->message, sizeof failure->message, format, args);
    va_end(args);

    char buffer[128];
    append_cause(failure, strerror_r(error, buffer, sizeof buffer));
    failure->code = error == ENOMEM ? XPUD__CODE__OUT_OF_MEMORY : XPUD__CODE__SYSTEM;
    failure->fault = XPUD__FAULT__FAULT_NONE;
    errno = error;
}

void failure_prefix(struct failure *failure, const char *format, ...)
{
    struct failure cause = *failure;
    va_list args;
    va_start(args, format);
    vsnprintf(failure->message, sizeof failure->message, format, args);
    va_end(args);
    append_cause(failure, cause.message);
}

void failure_from_message(struct failure *failure, const Xpud__Failure *message)
{
    bool is_error = message->code != XPUD__CODE__OK && code_is_known(message->code);
    failure_set(failure, is_error ? message->code : XPUD__CODE__SYSTEM, "%s", message->message);
    failure_set_fault(failure, message->fault);
}

void failure_set_fault(struct failure *failure, uint32_t fault)
{
    failure->fault = (Xpud__Fault)MIN(fault, XPUD__FAULT__FAULT_UNKNOWN);
}

Xpud__Failure failure_to_message(const struct failure *failure)
{
    Xpud__Failure message = XPUD__FAILURE__INIT;
    message.code = failure->code;
    message.fault = failure->fault;
    message.message = (char *)failure->message;
    return message;
}
