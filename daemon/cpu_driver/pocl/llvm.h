/*
 * The part of LLVM's C interface that we use, from the LLVM that PoCL has loaded. Only that one is
 * sure to read PoCL's bitcode, and its release is not known until then. Any thread may use it, each
 * with modules of its own.
 */
#pragma once

#include "daemon/code/span.h"
#include "proto/base/file.h"

typedef struct llvm_attribute *llvm_attribute;
typedef struct llvm_block *llvm_block;
typedef struct llvm_context *llvm_context;
typedef struct llvm_layout *llvm_layout;
typedef struct llvm_memory *llvm_memory;
typedef struct llvm_module *llvm_module;
typedef struct llvm_type *llvm_type;
typedef struct llvm_value *llvm_value;

enum llvm_opcode {
    LLVM_MUL = 12,
    LLVM_SHL = 20,
    LLVM_ALLOCA = 26,
    LLVM_LOAD = 27,
    LLVM_CALL = 45,
};

/* The result, the name without "LLVM", and the parameters. */
#define LLVM_FUNCTIONS(F)                                                                     \
    F(unsigned long long, ABISizeOfType, llvm_layout, llvm_type)                              \
    F(unsigned long long, ConstIntGetZExtValue, llvm_value)                                   \
    F(llvm_context, ContextCreate, void)                                                      \
    F(void, ContextDispose, llvm_context)                                                     \
    F(unsigned, CountParams, llvm_value)                                                      \
    F(llvm_memory, CreateMemoryBufferWithMemoryRangeCopy, const char *, size_t, const char *) \
    F(void, DisposeMemoryBuffer, llvm_memory)                                                 \
    F(unsigned, GetAlignment, llvm_value)                                                     \
    F(llvm_type, GetAllocatedType, llvm_value)                                                \
    F(llvm_value, GetCalledValue, llvm_value)                                                 \
    F(llvm_attribute, GetEnumAttributeAtIndex, llvm_value, unsigned, unsigned)                \
    F(unsigned, GetEnumAttributeKindForName, const char *, size_t)                            \
    F(llvm_block, GetFirstBasicBlock, llvm_value)                                             \
    F(llvm_value, GetFirstInstruction, llvm_block)                                            \
    F(enum llvm_opcode, GetInstructionOpcode, llvm_value)                                     \
    F(llvm_block, GetInstructionParent, llvm_value)                                           \
    F(llvm_layout, GetModuleDataLayout, llvm_module)                                          \
    F(llvm_value, GetNamedFunction, llvm_module, const char *)                                \
    F(llvm_block, GetNextBasicBlock, llvm_block)                                              \
    F(llvm_value, GetNextInstruction, llvm_value)                                             \
    F(llvm_value, GetOperand, llvm_value, unsigned)                                           \
    F(llvm_type, GetTypeAttributeValue, llvm_attribute)                                       \
    F(llvm_value, IsAConstantInt, llvm_value)                                                 \
    F(llvm_value, IsAFunction, llvm_value)                                                    \
    F(int, ParseBitcodeInContext2, llvm_context, llvm_memory, llvm_module *)

#define LLVM_DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
extern struct llvm {
    LLVM_FUNCTIONS(LLVM_DECLARE)
} llvm;

/* Once a process, with PoCL's handle from dlopen. */
bool llvm_load(void *pocl_library, struct failure *failure);

/* A module in a context of its own. */
struct ir {
    llvm_context context;
    llvm_module module;
    llvm_layout layout;
};

/* It ends with ir_fini whether or not this succeeds. */
bool ir_init(struct ir *ir, struct span bitcode, struct failure *failure);
void ir_fini(struct ir *ir);

/* A function's instructions, block after block. Each returns NULL at the end. */
llvm_value ir_first(llvm_value function);
llvm_value ir_next(llvm_value instruction);

/* The function that an instruction calls, or NULL. */
llvm_value ir_callee(llvm_value instruction);
