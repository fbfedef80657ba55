/*
 * Compiles OpenCL C to SPIR-V. No LLVM pass runs on the way: optimised code holds types and
 * intrinsics that the translator rejects, and every driver optimises what it is given.
 */
#pragma once

#include "daemon/compiler/base/build.h"
#include "daemon/compiler/frontend/opencl_ir.h"
#include "daemon/compiler/frontend/options.h"

/* The result is not validated yet. */
bool opencl_compile(struct build_context *build, const Xpud__ModuleSource *source,
                    const struct build_options *options, enum linkage linkage, struct blob *spirv,
                    struct failure *failure);
