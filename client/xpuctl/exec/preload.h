/* Has a program start with libxpud-preload.so, without which its shared memory cannot migrate. */
#pragma once

#include <xpud.h>

#include "proto/base/failure.h"

/* Changes the environment, unless no device is discrete or $XPUD_MIGRATE is 0. */
bool preload_pass(const xpud_connection *connection, struct failure *failure);
