/* Where a `struct failure` becomes a public status and the calling thread's last error. */
#pragma once

#include <xpud.h>

#include "proto/base/failure.h"

xpud_status error_report(const struct failure *failure);

/* The same, with a build log on the lines after the sentence. */
xpud_status error_report_with_log(const struct failure *failure, const char *log);

static inline xpud_status error_unless(bool ok, const struct failure *failure)
{
    return ok ? XPUD_OK : error_report(failure);
}

/* For a function that was given NULL where it needs something. */
#define error_null() error_report_null(__func__)
xpud_status error_report_null(const char *function);
