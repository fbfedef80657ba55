/*
 * Reports failures to the program. Inside libxpud a function fills a `struct failure`; a public
 * function turns that into its xpud_status, and keeps the message for xpud_last_error.
 */
#pragma once

#include <xpud.h>

#include "proto/base/failure.h"

/* Makes `failure` this thread's last error, and returns its status. */
xpud_status error_report(const struct failure *failure);

/* Like error_report, with a build log on the lines after the message. */
xpud_status error_report_with_log(const struct failure *failure, const char *log);

/* Returns XPUD_OK if `ok`, and otherwise reports `failure`. */
static inline xpud_status error_unless(bool ok, const struct failure *failure)
{
    return ok ? XPUD_OK : error_report(failure);
}

/* Reports that the calling public function was given NULL for a required argument. */
#define error_null() error_report_null(__func__)
xpud_status error_report_null(const char *function);
