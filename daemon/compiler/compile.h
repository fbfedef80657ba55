/* The compiler's two jobs: a bundle from any module, and a module for one device. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/compiler/build.h"

struct compile_target {
    const char *driver;
    uint8_t device[UUID_BYTES];
    const char *device_version;
    const char *cache_dir;
};

bool compile_bundle(struct build *build, const Xpud__ModuleSource *source, struct blob *bundle,
                    struct failure *failure);

/* Gives a packed CompiledModule. Unless that is cached, it loads the driver, for good. */
bool compile_for_device(struct build *build, const Xpud__ModuleSource *source,
                        const struct compile_target *target, struct blob *compiled, bool *cached,
                        struct failure *failure);
