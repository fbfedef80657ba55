/* Turns SPIR-V into portable bitcode, with LLVM's translator. */
#pragma once

#include "daemon/compiler/base/build.h"

/* Intel's driver has a translator of its own, which in old releases has the same faults. */
bool spirv_prepare_for_intel(struct blob *module, struct failure *failure);

/*
 * `spirv` has been through spirv_open_valid. Specialization constants that are still open get their
 * defaults. Exported functions and variables keep their names, so the result can be linked.
 */
bool spirv_to_bitcode(struct build_context *build, const struct blob *spirv, struct blob *bitcode,
                      struct failure *failure);
