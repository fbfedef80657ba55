/*
 * Mends how LLVM's translator writes constants that hold the address of a variable. It puts those
 * of an integer type before the variable, and names a variable as a member of a composite, where
 * SPIR-V takes only constants.
 */
#pragma once

#include "daemon/code/spirv.h"

/* `spirv` is a view of `blob`, and may be invalid. Both are replaced. */
bool spirv_mend_addresses(struct blob *blob, struct spirv *spirv, struct failure *failure);
