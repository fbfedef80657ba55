/*
 * Integers of other widths than 8, 16, 32 and 64 bits, here called odd. DPC++ writes them for
 * bit-fields and _BitInt, under SPV_INTEL_arbitrary_precision_integers. LLVM's translator
 * takes them, but the validator does not. These functions are safe on any module.
 */
#pragma once

#include "daemon/code/spirv.h"

/*
 * Removes the capability for integers of any width from a module that lacks its extension. Some
 * translators declare it for no reason.
 */
bool spirv_drop_stray_capability(struct blob *module, struct failure *failure);

/*
 * DPC++ writes only the low 32 bits of each case of a switch on an odd integer, so the values are
 * lost. This makes such a switch valid, and puts before it a call of a function that nothing
 * defines. So only the kernels that reach it fail, and with the reason.
 */
bool spirv_mark_cut_switches(struct blob *module, struct failure *failure);

/*
 * Gives each odd integer 32 bits, if the module has the capability. It checks the widths of casts,
 * which the validator then cannot. The result is only for the validator.
 */
bool spirv_hide_odd_widths(struct blob *module, struct failure *failure);
