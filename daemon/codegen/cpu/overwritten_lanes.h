/*
 * LLVM 15's SLP vectoriser can loop for ever on a chain of insertelement that sets a lane twice.
 * instcombine removes such a first write only if it is among the ten before the second, so it stays
 * where a vector of 16 lanes is filled twice.
 */
#pragma once

#include <llvm-c/Core.h>

/* Takes the overwritten writes out of each chain. The module must have no unreachable blocks. */
void overwritten_lanes_drop(LLVMModuleRef module);
