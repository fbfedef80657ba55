/* The jobs that make a packed CompiledModule for the build's device. */
#pragma once

#include "daemon/compiler/base/build.h"
#include "daemon/tools/compile.h"
#include "daemon/tools/compile.pb-c.h"

/* With `lazy`, the image may be left out. A build for a GPU loads its driver, for good. */
bool make_module(struct build_context *build, const Xpud__ModuleSource *source, bool lazy,
                 struct blob *compiled, struct failure *failure);

/* Makes some kernels of a module that has no image. It changes those kernels' signatures. */
bool make_kernels(struct build_context *build, const Xpud__CompiledModule *module,
                  const struct kernel_batch *batch, struct blob *compiled, struct failure *failure);

/* The results of make_kernels that the cache has for one module. It starts zeroed. */
struct cached_batches {
    size_t count;
    Xpud__CachedCode *list[COMPILE_CACHED_CODE_COUNT]; /* points to `messages` */
    Xpud__CachedCode messages[COMPILE_CACHED_CODE_COUNT];
    struct kernel_batch batches[COMPILE_CACHED_CODE_COUNT];
};

/* Finds as many as the limits of daemon/tools/compile.h allow. */
void cached_batches_find(struct cached_batches *found, struct build_context *build,
                         const Xpud__CompiledModule *module);
void cached_batches_fini(struct cached_batches *found);
