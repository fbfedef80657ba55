/* Where PTX has its program-scope variables: behind a parameter, or in its own code. */
#pragma once

#include "daemon/code/span.h"
#include "proto/base/file.h"

/* Adds a comment to PTX that was lowered from state_separate's code. The next one looks for it. */
bool ptx_state_note_passed(struct blob *ptx, struct failure *failure);
bool ptx_state_is_passed(struct span ptx);

/*
 * Gives the size of the .global variables that hand-written PTX declares, or 0 if they are only
 * nvcc's own small constants. PTX does not say whether any other variable is ever written.
 */
bool ptx_state_measure(struct span ptx, uint64_t *bytes, struct failure *failure);
