/*
 * Finds the pointer parameters through which a kernel reaches no memory. It may ignore them,
 * compare them or take them for numbers, so a launch may give them any value.
 */
#pragma once

#include "daemon/codegen/lower/lower.h"

/* Sets `unread` in the signature's parameters. Scalars are in registers by now. */
bool unread_mark_parameters(const struct lowered_kernel *kernel, struct failure *failure);
