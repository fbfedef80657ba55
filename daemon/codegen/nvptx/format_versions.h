/*
 * Each read of an image branches on its format, and a GPU starts no load before the branches ahead
 * of it. So a kernel that reads floats in a loop, or in several places, gets a version for each
 * common format, in which those branches fold. It runs that version if all the images that it reads
 * have the format.
 */
#pragma once

#include "daemon/codegen/lower/lower.h"

/* Call it after the optimiser. Sets `*added` if there are versions, which need it again. */
bool nvptx_add_format_versions(LLVMValueRef entry, const Xpud__Kernel *signature,
                               LLVMBuilderRef builder, bool *added, struct failure *failure);
