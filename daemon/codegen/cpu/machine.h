/* The host as LLVM's target, and the step from a finished module to the driver's native binary. */
#pragma once

#include <llvm-c/TargetMachine.h>

#include "daemon/tools/scratch.h"
#include "proto/base/file.h"

LLVMTargetMachineRef cpu_machine_new(struct failure *failure);

bool cpu_machine_make_binary(LLVMTargetMachineRef machine, LLVMModuleRef module,
                             const struct scratch *scratch, struct blob *binary,
                             struct failure *failure);
