/* A SPIR-V module with specialization constants. */
#pragma once

#include <spirv/unified1/spirv.h>
#include <stdint.h>

enum {
    SPEC_ID_NUMBER = 7, /* a 32-bit integer, which is 30 by default */
    SPEC_ID_FLAG = 9,   /* a bool, which is true by default */
};

#define SPIRV_OP(name, ...) \
    sizeof((uint32_t[]){0, ##__VA_ARGS__}) / sizeof(uint32_t) << 16 | SpvOp##name, ##__VA_ARGS__

/* kernel void k(global int *out) { *out = flag ? number : 1; } */
static const uint32_t specialized_spirv[] = {
    SpvMagicNumber,
    0x10000,
    0,
    13,
    0,
    SPIRV_OP(Capability, SpvCapabilityAddresses),
    SPIRV_OP(Capability, SpvCapabilityKernel),
    SPIRV_OP(MemoryModel, SpvAddressingModelPhysical64, SpvMemoryModelOpenCL),
    SPIRV_OP(EntryPoint, SpvExecutionModelKernel, 1, 'k'),
    SPIRV_OP(Decorate, 6, SpvDecorationSpecId, SPEC_ID_NUMBER),
    SPIRV_OP(Decorate, 7, SpvDecorationSpecId, SPEC_ID_FLAG),
    SPIRV_OP(TypeVoid, 2),
    SPIRV_OP(TypeInt, 3, 32, 0),
    SPIRV_OP(TypeBool, 12),
    SPIRV_OP(TypePointer, 4, SpvStorageClassCrossWorkgroup, 3),
    SPIRV_OP(Constant, 3, 5, 1),
    SPIRV_OP(SpecConstant, 3, 6, 30),
    SPIRV_OP(SpecConstantTrue, 12, 7),
    SPIRV_OP(TypeFunction, 8, 2, 4),
    SPIRV_OP(Function, 2, 1, 0, 8),
    SPIRV_OP(FunctionParameter, 4, 9),
    SPIRV_OP(Label, 10),
    SPIRV_OP(Select, 3, 11, 7, 6, 5),
    SPIRV_OP(Store, 9, 11),
    SPIRV_OP(Return),
    SPIRV_OP(FunctionEnd),
};
