/* Turns a status of libxpud into a `struct failure`. */
#pragma once

#include <xpud.h>

#include "proto/base/failure.h"

/* Fails with libxpud's last error unless `status`, from this thread's last call, is XPUD_OK. */
bool library_ok(xpud_status status, struct failure *failure);
