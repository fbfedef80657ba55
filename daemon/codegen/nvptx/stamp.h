/*
 * Makes a kernel stamp its start and time itself, as `struct ptx_stamp` in
 * daemon/code/ptx_convention.h says.
 */
#pragma once

#include "daemon/codegen/nvptx/entry.h"

/* Puts code before and after all of the entry point's own. The entry must have the parameter. */
void nvptx_add_stamp(const struct nvptx_entry *entry, LLVMBuilderRef builder);
