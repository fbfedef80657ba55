/*
 * Makes a native binary by running xpud-compile. A worker never needs this, because it
 * is given native binaries. It serves programs that use the driver directly, as tests do.
 */
#pragma once

#include "daemon/code/buffer.h"

/* The caller frees `*log`, which stays NULL if the compiler says nothing. */
bool source_build(const Xpud__ModuleSource *source, struct blob *native, char **log,
                  struct failure *failure);

/* The same, for the input of zeModuleCreate. `flags` may be NULL. */
bool source_build_spirv(struct span spirv, const char *flags, struct blob *native, char **log,
                        struct failure *failure);
