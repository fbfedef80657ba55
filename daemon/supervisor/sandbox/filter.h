/* The system calls that a confined child is refused. */
#pragma once

#include "proto/base/file.h"

/* A seccomp program, as bubblewrap reads it. */
bool sandbox_filter_build(struct blob *program, struct failure *failure);
