/* The forms of one module that do not depend on a particular device. Any of them may be empty. */
#pragma once

#include "daemon/code/ptx_convention.h"
#include "daemon/tools/compile.pb-c.h"
#include "proto/base/file.h"

/* How PTX takes its arguments. Bundles hold these numbers. */
enum ptx_convention {
    PTX_HAND_WRITTEN = 0,
    PTX_PLAIN = 1,                /* xpud 0.2.0 made it, and its variables are in its code */
    PTX_WITH_RANGE = 2,           /* the same, and kernels may have the parameter of ptx_range.h */
    PTX_CURRENT = PTX_CONVENTION, /* as codegen.so makes it */
};

struct portable_module {
    struct blob bitcode;
    struct blob spirv; /* little-endian */
    struct blob ptx;   /* followed by a NUL */
    enum ptx_convention ptx_convention;
    Xpud__CompiledModule *signatures; /* its kernels and its state; NULL until they are known */
};

void portable_module_fini(struct portable_module *module);
