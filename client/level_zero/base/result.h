/* Results, and the sentence that zeDriverGetLastErrorDescription gives for this thread's last. */
#pragma once

#include "client/level_zero/base/api.h"
#include "client/level_zero/base/handle.h"

/*
 * Returns `result`, an error, and keeps the sentence for this thread. With
 * $XPUD_LEVEL_ZERO_DEBUG=1 it also prints it.
 */
ze_result_t result_fail(ze_result_t result, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/*
 * Prints this thread's last sentence, unless `has_printed` was set, and sets it. This is for errors
 * that a user must hear of: DPC++ shows only a number, and some of its calls drop even that.
 */
void result_print_once(atomic_bool *has_printed);

/* Gives the nearest result to a status, and keeps no sentence. */
ze_result_t result_nearest(xpud_status status);

/*
 * Translates the status of the libxpud call that this thread has just made. If that is an error, it
 * keeps xpud_last_error() as the sentence.
 */
ze_result_t result_from_status(xpud_status status);

/* Fail for a handle that is NULL or of the wrong kind, a NULL pointer, and a failed malloc. */
ze_result_t result_bad_handle(void);
ze_result_t result_null_pointer(void);
ze_result_t result_no_memory(void);

/* Returns this thread's last sentence, or "". */
const char *result_last_description(void);

/* Checks a call's handle, and a pointer that must not be NULL. */
static inline ze_result_t handle_check(const void *object, enum handle_kind kind,
                                       const void *pointer)
{
    if (!handle_is(object, kind))
        return result_bad_handle();
    return pointer ? ZE_RESULT_SUCCESS : result_null_pointer();
}

/* The body of an entry point that destroys a handle: drops the program's reference. */
static inline ze_result_t handle_release(void *object, enum handle_kind kind)
{
    if (!handle_is(object, kind))
        return result_bad_handle();
    handle_unref(object);
    return ZE_RESULT_SUCCESS;
}

/* The body of an entry point that gives one of a handle's values in `*out`. */
#define HANDLE_ANSWER(object, kind, out, value)       \
    (!handle_is(object, kind) ? result_bad_handle()   \
     : !(out)                 ? result_null_pointer() \
                              : (*(out) = (value), ZE_RESULT_SUCCESS))
