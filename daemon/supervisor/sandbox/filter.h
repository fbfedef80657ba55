/* The system calls that a confined child is refused. */
#pragma once

#include "proto/base/file.h"

/* Builds the seccomp program, in the form that bubblewrap reads. */
bool sandbox_filter_build(struct blob *program, struct failure *failure);
