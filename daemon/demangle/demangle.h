/*
 * Readable names for C++ kernels, as the history shows them.
 *
 * The demangler is GCC's, which a hostile name can crash or keep busy. So only the sandboxed
 * compiler gives it a client's names; the supervisor never links it.
 */
#pragma once

#include <stdbool.h>

#include "proto/limits.h"

struct readable_name {
    char text[LIMIT_READABLE_NAME_BYTES + 1];
};

/*
 * Returns false if `symbol` is no mangled name. Where the result leaves out a part of the name, it
 * ends with a hash of `symbol`, as in "main()::{lambda#1} @3fa2c1", to keep kernels apart.
 */
bool demangle_kernel(const char *symbol, struct readable_name *name);
