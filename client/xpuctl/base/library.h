/* Where a status of libxpud becomes a `struct failure`. */
#pragma once

#include <xpud.h>

#include "proto/base/failure.h"

/* For a call that this thread has just made. It fails unless the status is XPUD_OK. */
bool library_ok(xpud_status status, struct failure *failure);
