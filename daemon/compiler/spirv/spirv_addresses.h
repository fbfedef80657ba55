/*
 * Mends how LLVM's translator writes constants that hold the address of a variable. It puts those
 * of an integer type before the variable, and names a variable as a member of a composite, where
 * SPIR-V takes only constants. From release 18 on, it writes an offset in bytes as an index of the
 * variable's own type, which the validator does not notice.
 */
#pragma once

#include "daemon/code/spirv.h"

/* Mends the offsets. It is safe on a module that has not been validated. */
bool spirv_mend_offsets(struct blob *module, struct failure *failure);

/* Mends the rest. `spirv` is a view of `blob`, and may be invalid. Both are replaced. */
bool spirv_mend_addresses(struct blob *blob, struct spirv *spirv, struct failure *failure);
