/* Collects, while a backend lists its devices, why it leaves some of them out. */
#pragma once

#include "proto/base/failure.h"

/*
 * Appends the sentence of `reason` to that of `all`, whose code is OK at first. The code becomes
 * UNSUPPORTED while xpud merely cannot use those devices, and SYSTEM once the driver has failed.
 */
void left_out_add(struct failure *all, const struct failure *reason);
