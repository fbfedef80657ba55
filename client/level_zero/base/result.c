#include "client/level_zero/base/result.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/refusals.h"

static __thread char description[1024];

static bool prints_every_error(void)
{
    const char *debug = secure_getenv("XPUD_LEVEL_ZERO_DEBUG");
    return debug && strcmp(debug, "1") == 0;
}

/* Other errors also answer a program that only probes, as DPC++ does with pointers and names. */
static bool is_refusal(ze_result_t result)
{
    return result == ZE_RESULT_ERROR_UNSUPPORTED_FEATURE ||
           result == ZE_RESULT_ERROR_MODULE_BUILD_FAILURE ||
           result == ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY || result == ZE_RESULT_ERROR_DEVICE_LOST;
}

ze_result_t result_fail(ze_result_t result, const char *format, ...)
{
    char text[sizeof description]; /* An argument may be the last description. */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(description, text, strlen(text) + 1);

    if (is_refusal(result))
        refusal_note(description);
    if (prints_every_error())
        fprintf(stderr, "xpud: %s\n", description);
    return result;
}

void result_print_once(atomic_bool *has_printed)
{
    if (!atomic_exchange(has_printed, true) && !prints_every_error())
        fprintf(stderr, "xpud: %s\n", description);
}

ze_result_t result_nearest(xpud_status status)
{
    switch (status) {
    case XPUD_OK:
        return ZE_RESULT_SUCCESS;
    case XPUD_ERROR_NOT_READY:
        return ZE_RESULT_NOT_READY;
    case XPUD_ERROR_INVALID_ARGUMENT:
    case XPUD_ERROR_BAD_POINTER:
    case XPUD_ERROR_NOT_FOUND:
    case XPUD_ERROR_EXISTS:
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    case XPUD_ERROR_OUT_OF_MEMORY:
    case XPUD_ERROR_LIMIT:
        return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    case XPUD_ERROR_DENIED:
        return ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS;
    case XPUD_ERROR_BAD_MODULE:
        return ZE_RESULT_ERROR_INVALID_NATIVE_BINARY;
    case XPUD_ERROR_BUILD_FAILED:
        return ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
    case XPUD_ERROR_BAD_GEOMETRY:
        return ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION;
    case XPUD_ERROR_UNSUPPORTED:
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    case XPUD_ERROR_NOT_AVAILABLE:
        return ZE_RESULT_ERROR_NOT_AVAILABLE;
    case XPUD_ERROR_NO_DAEMON:
    case XPUD_ERROR_DISCONNECTED:
    case XPUD_ERROR_NO_DEVICE:
    case XPUD_ERROR_DEVICE_FAULT:
    case XPUD_ERROR_JOB_TIMEOUT:
    case XPUD_ERROR_CANCELLED:
    case XPUD_ERROR_MEMORY_LOST:
    case XPUD_ERROR_SHUTTING_DOWN:
        return ZE_RESULT_ERROR_DEVICE_LOST;
    default:
        return ZE_RESULT_ERROR_UNKNOWN;
    }
}

ze_result_t result_from_status(xpud_status status)
{
    if (status == XPUD_OK || status == XPUD_ERROR_NOT_READY)
        return result_nearest(status);
    return result_fail(result_nearest(status), "%s", xpud_last_error());
}

ze_result_t result_bad_handle(void)
{
    return result_fail(ZE_RESULT_ERROR_INVALID_NULL_HANDLE,
                       "a handle is NULL, destroyed, or of the wrong kind");
}

ze_result_t result_null_pointer(void)
{
    return result_fail(ZE_RESULT_ERROR_INVALID_NULL_POINTER, "a required pointer is NULL");
}

ze_result_t result_no_memory(void)
{
    return result_fail(ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, "this process is out of memory");
}

const char *result_last_description(void)
{
    return description;
}
