#include "client/lib/base/error.h"

#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "proto/limits.h"

static_assert((int)XPUD_ERROR_EXISTS == (int)XPUD__CODE__EXISTS, "the two lists of codes agree");
static_assert((int)XPUD_FAULT_UNKNOWN == (int)XPUD__FAULT__FAULT_UNKNOWN,
              "the two lists of faults agree");

/*
 * Each thread's last message is on the heap, so that threads that never fail pay nothing and a
 * build log can have any length.
 */
static pthread_key_t message_key;
static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static bool key_made;
static _Thread_local xpud_status last_status;
static _Thread_local xpud_fault last_fault;

static void make_key(void)
{
    key_made = pthread_key_create(&message_key, free) == 0;
}

static char *get_last_message(void)
{
    pthread_once(&key_once, make_key);
    return key_made ? pthread_getspecific(message_key) : NULL;
}

xpud_status error_report_with_log(const struct failure *failure, const char *log)
{
    char *message;
    char *previous = get_last_message();
    if (asprintf(&message, "%s%s%s", failure->message, log[0] ? "\n" : "", log) < 0)
        message = NULL;
    free(key_made && pthread_setspecific(message_key, message) == 0 ? previous : message);
    last_fault = (xpud_fault)failure->fault;
    last_status = (xpud_status)failure->code;
    return last_status;
}

xpud_status error_report(const struct failure *failure)
{
    return error_report_with_log(failure, "");
}

xpud_status error_report_null(const char *function)
{
    struct failure failure;
    fail(&failure, INVALID_ARGUMENT, "%s was given NULL for a required argument", function);
    return error_report(&failure);
}

const char *xpud_last_error(void)
{
    const char *message = get_last_message();
    if (message)
        return message;
    return last_status == XPUD_OK ? "no error" : xpud_status_name(last_status);
}

xpud_fault xpud_last_fault(void)
{
    return last_fault;
}

const char *xpud_status_name(xpud_status status)
{
    return code_name((Xpud__Code)status);
}

const char *xpud_version(void)
{
    return RELEASE_VERSION;
}
