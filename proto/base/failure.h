/*
 * Why something failed, as a code and a sentence. Functions that can fail return false or NULL and
 * fill the `struct failure` that is their last parameter. Sentences start in lower case and have no
 * full stop, so that callers can put their own words in front.
 */
#pragma once

#include <stdbool.h>

#include "proto/xpud.pb-c.h"

struct failure {
    Xpud__Code code;
    char message[2048];
    Xpud__Fault fault; /* failure_set makes it FAULT_NONE, so set it afterwards */
};

void failure_set(struct failure *failure, Xpud__Code code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/*
 * Sets the sentence, with ": " and the text of errno after it. The code is SYSTEM, or OUT_OF_MEMORY
 * for ENOMEM.
 */
void failure_set_errno(struct failure *failure, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Puts the text and ": " before the sentence. */
void failure_prefix(struct failure *failure, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Copies a failure from a peer's message. A code that is unknown, or OK, becomes SYSTEM. */
void failure_from_message(struct failure *failure, const Xpud__Failure *message);

/* Sets `fault` from a peer's number. A number that is out of range becomes FAULT_UNKNOWN. */
void failure_set_fault(struct failure *failure, uint32_t fault);

/* Makes the protobuf form of a failure. The result points into `failure`. */
Xpud__Failure failure_to_message(const struct failure *failure);

bool code_is_known(Xpud__Code code);

/* "ok", "bad_pointer" and so on: a job's status in the database and the metrics. */
const char *code_name(Xpud__Code code);

/*
 * The value of the `fail` macros. It is a function of its own because the static analyzer does not
 * follow variadic ones, and would not know that the result is false.
 */
static inline bool failure_result(void)
{
    return false;
}

/* For `return fail(failure, NOT_FOUND, "no device %u", index);`. Each fills in the failure, and
 * evaluates to false. */
#define fail(failure, code, ...) \
    (failure_set(failure, XPUD__CODE__##code, __VA_ARGS__), failure_result())
#define fail_errno(failure, ...) (failure_set_errno(failure, __VA_ARGS__), failure_result())
#define fail_no_memory(failure) fail(failure, OUT_OF_MEMORY, "out of host memory")
