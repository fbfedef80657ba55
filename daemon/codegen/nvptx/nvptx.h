/* The target for NVIDIA GPUs. Its PTX follows daemon/code/ptx_convention.h. */
#pragma once

#include "daemon/codegen/codegen.h"

/* Does what codegen.h's `generate` says, for CODEGEN_TARGET_NVPTX. */
bool nvptx_generate(const struct codegen_request *request, struct blob *code,
                    struct failure *failure);
