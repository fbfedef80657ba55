/*
 * The parameter through which lowered PTX learns what CUDA's registers do not tell. It follows a
 * kernel's own, and holds four 64-bit words: the global offset in x, y and z, and the number of
 * dimensions. The code reads it by name, and it is declared here, once LLVM has written the
 * PTX. A kernel without it is launched in the same way.
 */
#pragma once

#include "daemon/compiler/base/signature.h"
#include "proto/base/file.h"

#define PTX_RANGE_NAME "xpud$range"
#define PTX_RANGE_NAME_IN_ASSEMBLY "xpud$$range" /* LLVM's inline form doubles the sign */
#define PTX_RANGE_WORDS 4

/*
 * `ptx` is as LLVM prints it, with every function inlined. In a kernel that has no room for the
 * parameter, its words become zeros.
 */
bool ptx_range_declare(struct span ptx, struct blob *out, struct failure *failure);

/* Sets each kernel's takes_offset to whether it has it. */
void ptx_range_mark(struct span ptx, const Xpud__CompiledModule *signatures);
