/*
 * Writes the conversions of SPV_INTEL_bfloat16_conversion as integer arithmetic, which the
 * validator and every driver know.
 */
#pragma once

#include "daemon/code/spirv.h"

/* It is safe on a module that has not been validated. */
bool spirv_expand_bfloat16(struct blob *module, struct failure *failure);
