/*
 * Turns SPIR-V into a native binary by running xpud-compile. A worker never needs this, because it
 * is given native binaries. It serves programs that use the driver directly, as tests do.
 */
#pragma once

#include "daemon/code/buffer.h"

/* `flags` may be NULL. The caller frees `*log`, which stays NULL if the compiler says nothing. */
bool spirv_build(struct span spirv, const char *flags, struct blob *native, char **log,
                 struct failure *failure);
