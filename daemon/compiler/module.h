/* A module in the portable forms that backends take, checked, with its kernels' signatures. */
#pragma once

#include "daemon/compiler/base/build.h"
#include "daemon/compiler/frontend/opencl_ir.h"
#include "daemon/compiler/spirv/spirv_reader.h"

struct portable_module {
    struct blob spirv; /* validated and little-endian; empty for hand-written PTX */
    struct blob ptx;   /* followed by a NUL; empty until module_make_ptx, unless it came with it */
    struct blob stateless; /* the SPIR-V without its state, if it has any: see state.h */
    struct spirv_facts facts;
    Xpud__CompiledModule *signatures; /* with the description of its state */
};

/* That of its main file. */
struct span module_source_content(const Xpud__ModuleSource *source);

/* From a source that has a main file. The caller ends with module_fini, also on failure. */
bool module_init(struct portable_module *module, struct build_context *build,
                 const Xpud__ModuleSource *source, struct failure *failure);

/* The same, from what module_compile_source gave. */
bool module_init_from_spirv(struct portable_module *module, struct span spirv,
                            struct failure *failure);

/* OpenCL C to valid SPIR-V. */
bool module_compile_source(struct build_context *build, const Xpud__ModuleSource *source,
                           enum linkage linkage, struct blob *spirv, struct failure *failure);

/* For the other formats: checks the options, and warns if there are any. */
bool module_ignore_options(struct build_context *build, const Xpud__ModuleSource *source,
                           struct failure *failure);

/* The SPIR-V that a driver compiles. It is empty for hand-written PTX. */
const struct blob *module_device_spirv(const struct portable_module *module);

/*
 * Makes PTX from the SPIR-V, unless the module came with PTX. xpud 0.2.0 left program-scope
 * variables in a bundle's PTX, so such PTX is made again if the tools are installed.
 */
bool module_make_ptx(struct portable_module *module, struct build_context *build,
                     struct failure *failure);

void module_fini(struct portable_module *module);
