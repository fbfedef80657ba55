#include "daemon/cpu_driver/pocl/llvm.h"

#include <dlfcn.h>

#include "proto/base/util.h"

struct llvm llvm;

#define LLVM_SYMBOL(result, name, ...) {"LLVM" #name, (void **)&llvm.name},
static const struct {
    const char *name;
    void **address;
} symbols[] = {LLVM_FUNCTIONS(LLVM_SYMBOL)};

bool llvm_load(void *pocl_library, struct failure *failure)
{
    for (size_t i = 0; i < LENGTH(symbols); i++) {
        *symbols[i].address = dlsym(pocl_library, symbols[i].name);
        if (!*symbols[i].address)
            return fail(failure, UNSUPPORTED, "PoCL does not use a shared LLVM that has %s",
                        symbols[i].name);
    }
    return true;
}

bool ir_init(struct ir *ir, struct span bitcode, struct failure *failure)
{
    *ir = (struct ir){.context = llvm.ContextCreate()};
    llvm_memory memory =
        llvm.CreateMemoryBufferWithMemoryRangeCopy(bitcode.start, bitcode.size, "");
    int failed = llvm.ParseBitcodeInContext2(ir->context, memory, &ir->module);
    llvm.DisposeMemoryBuffer(memory);
    if (failed)
        return fail(failure, BUILD_FAILED, "PoCL's LLVM cannot read the module's bitcode");
    ir->layout = llvm.GetModuleDataLayout(ir->module);
    return true;
}

void ir_fini(struct ir *ir)
{
    llvm.ContextDispose(ir->context);
}

llvm_value ir_first(llvm_value function)
{
    llvm_block block = llvm.GetFirstBasicBlock(function);
    return block ? llvm.GetFirstInstruction(block) : NULL;
}

llvm_value ir_next(llvm_value instruction)
{
    llvm_value next = llvm.GetNextInstruction(instruction);
    if (next)
        return next;
    llvm_block block = llvm.GetNextBasicBlock(llvm.GetInstructionParent(instruction));
    return block ? llvm.GetFirstInstruction(block) : NULL;
}

llvm_value ir_callee(llvm_value instruction)
{
    if (llvm.GetInstructionOpcode(instruction) != LLVM_CALL)
        return NULL;
    return llvm.IsAFunction(llvm.GetCalledValue(instruction));
}
