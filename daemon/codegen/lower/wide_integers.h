/*
 * Integers of more than 64 bits. LLVM splits most of their operations into words, but leaves
 * division, and conversion to and from floating point, to a library. NVIDIA has no such library,
 * and the CPU's stops at 128 bits.
 */
#pragma once

#include <llvm-c/Core.h>

/* Writes out those operations on integers of more than `max_native_bits`, which is at least 64. */
void wide_integers_expand(LLVMModuleRef module, unsigned max_native_bits);
