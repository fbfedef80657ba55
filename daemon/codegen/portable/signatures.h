/* Reads kernels' signatures from the metadata that clang writes for -cl-kernel-arg-info. */
#pragma once

#include "daemon/codegen/codegen.h"

/* See `read_signatures` in codegen.h. */
bool portable_read_signatures(struct span bitcode, Xpud__CompiledModule *module,
                              struct failure *failure);
