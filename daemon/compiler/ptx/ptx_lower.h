/*
 * Lowers SPIR-V to PTX in the convention of BACKEND_INPUT_PTX. The translator turns it back into
 * LLVM's form, ptx_ir.c retargets that, and clang links it with ptx_builtins.cl and libclc,
 * optimises it and generates code.
 */
#pragma once

#include "daemon/compiler/base/build.h"
#include "daemon/compiler/spirv/spirv_reader.h"

/* `spirv` is validated and has no state, and the next two describe it. */
bool ptx_lower(struct build_context *build, const struct blob *spirv,
               const Xpud__CompiledModule *signatures, const struct spirv_facts *facts,
               struct blob *ptx, struct failure *failure);
