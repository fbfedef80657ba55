/* The host as LLVM's target, and the step from a finished module to the driver's native binary. */
#pragma once

#include <llvm-c/TargetMachine.h>

#include "daemon/tools/scratch.h"
#include "proto/base/file.h"

enum cpu_machine_use {
    CPU_MACHINE_HOST,

    /*
     * The host without AVX-512. With it, LLVM chooses vectors that are longer than many groups'
     * rows, and gathers and scatters that are several times slower than plain loads and stores.
     */
    CPU_MACHINE_FOR_OPTIMISER,
};

LLVMTargetMachineRef cpu_machine_new(enum cpu_machine_use use, struct failure *failure);

bool cpu_machine_make_binary(LLVMTargetMachineRef machine, LLVMModuleRef module,
                             const struct scratch *scratch, struct blob *binary,
                             struct failure *failure);
