/* Measures the program-scope variables of hand-written PTX, which are part of its code. */
#pragma once

#include "daemon/code/span.h"
#include "proto/base/file.h"

/*
 * Gives the size of the .global variables that hand-written PTX declares, or 0 if they are only
 * nvcc's own small constants. PTX does not say whether any other variable is ever written.
 */
bool ptx_state_measure(struct span ptx, uint64_t *bytes, struct failure *failure);
