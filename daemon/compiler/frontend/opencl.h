/* Compiles OpenCL C to the portable bitcode of daemon/codegen/codegen.h, with clang. */
#pragma once

#include "daemon/compiler/base/build.h"

/* Starts the clang of the build's first source, so that it has loaded when the source comes. */
void opencl_preload(struct build_context *build);

/* The source sees the macros of the features of the build's device. */
bool opencl_compile(struct build_context *build, const Xpud__ModuleSource *source,
                    struct blob *bitcode, struct failure *failure);
