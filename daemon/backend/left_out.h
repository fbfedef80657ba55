/* Collects, while a backend lists its devices, why it leaves some of them out. */
#pragma once

#include "proto/base/failure.h"

/*
 * Appends the message of `reason` to the message of `all`, whose code starts as OK. That code
 * becomes UNSUPPORTED while xpud merely cannot use the devices, and SYSTEM once the driver has
 * failed.
 */
void left_out_add(struct failure *all, const struct failure *reason);
