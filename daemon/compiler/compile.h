/* The compiler's jobs: a bundle, SPIR-V to be linked, and a module for one device. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/compiler/base/build.h"
#include "daemon/tools/compile.pb-c.h"

struct compile_target {
    const char *driver;
    uint8_t device[UUID_BYTES];
    const char *device_version;
    const char *cache_dir;
};

bool compile_bundle(struct build_context *build, const Xpud__ModuleSource *source,
                    struct blob *bundle, struct failure *failure);

/* Links the source's objects, or else compiles its main file to one. */
bool compile_binary(struct build_context *build, const Xpud__ModuleSource *source,
                    const char *cache_dir, struct blob *spirv, struct failure *failure);

/*
 * Gives a packed CompiledModule, and describes it in `result`. Unless it is cached, this loads the
 * driver, for good.
 */
bool compile_for_device(struct build_context *build, const Xpud__ModuleSource *source,
                        const struct compile_target *target, struct blob *compiled,
                        Xpud__CompileResult *result, struct failure *failure);
