/* A caller's struct that starts with `struct_size`, from an older or a newer release. */
#pragma once

#include "proto/base/failure.h"

/* `given` may be NULL. What it lacks becomes zero; a field that we do not know must be zero. */
bool options_copy(void *ours, size_t our_size, const void *given, struct failure *failure);

/* The reverse: fills as much of a caller's struct as both know, and says how much in struct_size.
 */
bool options_fill(void *given, const void *ours, size_t our_size, struct failure *failure);
