/* The jobs that make a packed CompiledModule for the build's device. */
#pragma once

#include "daemon/compiler/base/build.h"
#include "daemon/tools/compile.pb-c.h"

/* With `lazy`, the image may be left out. A build for a GPU loads its driver, for good. */
bool make_module(struct build_context *build, const Xpud__ModuleSource *source, bool lazy,
                 struct blob *compiled, struct failure *failure);

/* Makes one kernel of a module that has no image. It changes that kernel's signature. */
bool make_kernel(struct build_context *build, const Xpud__CompiledModule *module, uint64_t index,
                 struct blob *compiled, struct failure *failure);
