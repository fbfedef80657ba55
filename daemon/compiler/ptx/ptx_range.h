/*
 * Finds the kernels that take a `struct ptx_range` in the PTX of a bundle of xpud 0.2.0, which has
 * no signatures beside it.
 */
#pragma once

#include "daemon/compiler/base/signature.h"

/* Sets each kernel's takes_offset to whether it has the parameter. */
void ptx_range_mark(struct span ptx, const Xpud__CompiledModule *signatures);
