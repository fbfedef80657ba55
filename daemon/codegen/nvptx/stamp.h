/* Makes a kernel stamp its own start, as `struct ptx_stamp` in daemon/code/ptx_convention.h says.
 */
#pragma once

#include "daemon/codegen/nvptx/entry.h"

/* Puts the code before all of the entry point's own. The entry must have the parameter. */
void nvptx_add_stamp(const struct nvptx_entry *entry, LLVMBuilderRef builder);
