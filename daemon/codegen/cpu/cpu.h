/*
 * The CPU target. It optimises each kernel as the code of one work-item, cuts it into regions at
 * the points where work-items meet, and puts a loop over the work-items around each region, which
 * LLVM then vectorises. daemon/cpu_code/kernel_code.h describes the result.
 */
#pragma once

#include "daemon/codegen/codegen.h"

/* As `generate` of codegen.h. `code` is a native binary of the CPU driver. */
bool cpu_generate(const struct codegen_request *request, struct blob *code,
                  struct failure *failure);
