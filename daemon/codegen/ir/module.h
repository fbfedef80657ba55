/*
 * Reading, checking, transforming and writing whole modules through LLVM's C API. LLVM reports
 * errors in three ways: as results, to a context's handler, and by ending the process. Here each of
 * them becomes a `struct failure`.
 */
#pragma once

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>

#include "daemon/code/buffer.h"

enum ir_pointers {
    IR_POINTERS_OPAQUE,
    IR_POINTERS_FOR_TRANSLATOR, /* typed on LLVM 15, whose SPIR-V translator needs that */
};

/* Creates a context that keeps its first error for ir_check_errors, and prints nothing. */
LLVMContextRef ir_context_new(enum ir_pointers pointers, struct failure *failure);

/* Frees a context with the modules that are still in it. Accepts NULL. */
void ir_context_free(LLVMContextRef context);

/* Fails if LLVM has reported an error to the context since the last check. */
bool ir_check_errors(LLVMContextRef context, struct failure *failure);

/* Reads and verifies all of a module. */
LLVMModuleRef ir_read(LLVMContextRef context, struct span bitcode, struct failure *failure);

/*
 * Reads a module's variables and the names and types of its functions, and leaves out debug
 * information. A function has no blocks or metadata until ir_read_body is called for it. Nothing is
 * verified, and `bitcode` must outlive the module.
 */
LLVMModuleRef ir_read_lazily(LLVMContextRef context, struct span bitcode, struct failure *failure);

/* Reads a function's body, unless it has been read. Damaged bitcode is a fatal error. */
void ir_read_body(LLVMValueRef function);

/* Deletes a module's named metadata, if it has any of this name. */
void ir_erase_named_metadata(LLVMModuleRef module, const char *name);

bool ir_verify(LLVMModuleRef module, struct failure *failure);

/* For pipelines. From LLVM 18 on, plain "instcombine" is fatal unless one round finds everything.
 */
#if LLVM_VERSION < 18
#define IR_COMBINE "instcombine"
#else
#define IR_COMBINE "instcombine<no-verify-fixpoint>"
#endif

/* Runs a pipeline, written as for `opt -passes=`. `machine` may be NULL. */
bool ir_run_passes(LLVMModuleRef module, const char *pipeline, LLVMTargetMachineRef machine,
                   struct failure *failure);

bool ir_write(LLVMModuleRef module, struct blob *bitcode, struct failure *failure);

/* Says whether passes may move instructions down to the block of their use, for all modules. */
void ir_allow_sinking(bool allows);

/* Generates an object file or assembly. The bytes are followed by a NUL that is not counted. */
bool ir_emit(LLVMModuleRef module, LLVMTargetMachineRef machine, LLVMCodeGenFileType type,
             struct blob *code, struct failure *failure);

/*
 * Calls `work`, and turns a fatal error of LLVM's inside it into a failure with LLVM's reason. What
 * `work` held at that moment is never freed, so the process should end soon afterwards.
 */
bool ir_catch_fatal_errors(bool (*work)(void *data, struct failure *failure), void *data,
                           struct failure *failure);
