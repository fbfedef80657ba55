/* Gives a module's specialization constants their final values. */
#pragma once

#include "daemon/code/spirv.h"

/*
 * Replaces valid SPIR-V with a module in which each specialization constant, and each integer that
 * is computed from them, is a plain constant. Those that are not given keep their defaults, and of
 * two values for one id the later counts. Refuses an id that the module lacks, or a wrong size.
 */
bool spirv_specialize(struct blob *module, Xpud__SpecConstant *const *constants, size_t count,
                      struct failure *failure);
