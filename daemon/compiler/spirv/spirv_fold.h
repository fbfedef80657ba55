/*
 * Computes the scalar integer operations of OpSpecConstantOp. An array's length or a work-group's
 * size may be one, and both are needed before LLVM sees the module.
 */
#pragma once

#include "daemon/code/spirv.h"

struct spirv_value {
    uint64_t bits;      /* of a scalar; those above its width are 0 */
    uint32_t width;     /* 1 for a bool, and 0 for what is no scalar */
    uint32_t composite; /* the place of the instruction that lists its members, or 0 */
    bool is_plain;      /* nothing is left to compute */
};

/*
 * Sets `result->bits`, whose width the caller has set. `values` is indexed by id. Returns false for
 * an operation or operands that it leaves to LLVM.
 */
bool spirv_fold(const struct spirv *spirv, const struct spirv_value *values,
                struct instruction operation, struct spirv_value *result);
