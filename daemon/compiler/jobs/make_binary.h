/* The jobs of --binary: compiling to an object, linking, and a loaded module's SPIR-V. */
#pragma once

#include "daemon/compiler/base/build.h"
#include "daemon/tools/compile.pb-c.h"

enum binary_form {
    BINARY_SPIRV,
    BINARY_PORTABLE, /* a bundle of bitcode, unless some input is SPIR-V */
};

/* Links the source's objects, or else compiles its main file to one. */
bool make_binary(struct build_context *build, const Xpud__ModuleSource *source,
                 enum binary_form form, struct blob *binary, struct failure *failure);

/* Compiles OpenCL C to a bundle of bitcode, and meanwhile loads LLVM for the steps that follow. */
bool make_bitcode_for_device(struct build_context *build, const Xpud__ModuleSource *source,
                             struct blob *bundle, struct failure *failure);

/* Gives the SPIR-V of a module's portable form. */
bool make_binary_of_module(struct build_context *build, const Xpud__CompiledModule *module,
                           struct blob *spirv, struct failure *failure);
