/* Turns clang's bitcode into SPIR-V, for Intel GPUs and for users who ask for SPIR-V. */
#pragma once

#include "daemon/codegen/codegen.h"
#include "daemon/compiler/base/build.h"

/* The result is valid. What the translator cannot handle is a BUILD_FAILED failure. */
bool translate_to_spirv(struct build_context *build, struct span bitcode,
                        enum codegen_linkage linkage, struct blob *spirv, struct failure *failure);
