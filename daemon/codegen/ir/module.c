#include "daemon/codegen/ir/module.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/DebugInfo.h>
#include <llvm-c/ErrorHandling.h>
#include <llvm-c/Support.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/util.h"

/* ---- Contexts ---- */

/* The first error that LLVM has reported to a context. */
struct ir_diagnostics {
    char *error;
};

static void keep_first_error(LLVMDiagnosticInfoRef info, void *data)
{
    struct ir_diagnostics *diagnostics = data;
    if (LLVMGetDiagInfoSeverity(info) == LLVMDSError && !diagnostics->error)
        diagnostics->error = LLVMGetDiagInfoDescription(info);
}

LLVMContextRef ir_context_new(enum ir_pointers pointers, struct failure *failure)
{
    struct ir_diagnostics *diagnostics = calloc(1, sizeof *diagnostics);
    if (!diagnostics) {
        fail_no_memory(failure);
        return NULL;
    }
    LLVMContextRef context = LLVMContextCreate();
    LLVMContextSetDiagnosticHandler(context, keep_first_error, diagnostics);
#if LLVM_VERSION < 17
    LLVMContextSetOpaquePointers(context, pointers == IR_POINTERS_OPAQUE);
#else
    (void)pointers;
#endif
    return context;
}

void ir_context_free(LLVMContextRef context)
{
    if (!context)
        return;
    struct ir_diagnostics *diagnostics = LLVMContextGetDiagnosticContext(context);
    LLVMContextDispose(context);
    LLVMDisposeMessage(diagnostics->error);
    free(diagnostics);
}

/* Fails with the first line of one of LLVM's messages. */
static bool fail_with_message(struct failure *failure, const char *what, const char *message)
{
    return fail(failure, BUILD_FAILED, "%s: %.*s", what, (int)strcspn(message, "\n"), message);
}

static bool take_error(LLVMContextRef context, const char *what, struct failure *failure)
{
    struct ir_diagnostics *diagnostics = LLVMContextGetDiagnosticContext(context);
    if (!diagnostics->error)
        return true;
    fail_with_message(failure, what, diagnostics->error);
    LLVMDisposeMessage(diagnostics->error);
    diagnostics->error = NULL;
    return false;
}

bool ir_check_errors(LLVMContextRef context, struct failure *failure)
{
    return take_error(context, "LLVM reports an error", failure);
}

/* ---- Reading ---- */

static LLVMMemoryBufferRef view_of(struct span bytes)
{
    return LLVMCreateMemoryBufferWithMemoryRange(bytes.start, bytes.size, "", false);
}

static LLVMModuleRef fail_to_read(LLVMContextRef context, struct failure *failure)
{
    if (take_error(context, "cannot read the bitcode", failure))
        fail(failure, BUILD_FAILED, "cannot read the bitcode");
    return NULL;
}

LLVMModuleRef ir_read(LLVMContextRef context, struct span bitcode, struct failure *failure)
{
    LLVMMemoryBufferRef view = view_of(bitcode);
    LLVMModuleRef module;
    bool failed = LLVMParseBitcodeInContext2(context, view, &module);
    LLVMDisposeMemoryBuffer(view);
    if (failed)
        return fail_to_read(context, failure);
    if (ir_verify(module, failure))
        return module;
    LLVMDisposeModule(module);
    return NULL;
}

LLVMModuleRef ir_read_lazily(LLVMContextRef context, struct span bitcode, struct failure *failure)
{
    LLVMMemoryBufferRef view = view_of(bitcode); /* which a module that is read then owns */
    LLVMModuleRef module;
    if (LLVMGetBitcodeModuleInContext2(context, view, &module)) {
        LLVMDisposeMemoryBuffer(view);
        return fail_to_read(context, failure);
    }
    LLVMStripModuleDebugInfo(module);
    return module;
}

/* The C API has no call for this, but a pass manager with no passes reads what it is run on. */
void ir_read_body(LLVMValueRef function)
{
    LLVMPassManagerRef manager =
        LLVMCreateFunctionPassManagerForModule(LLVMGetGlobalParent(function));
    LLVMRunFunctionPassManager(manager, function);
    LLVMDisposePassManager(manager);
}

/* ---- Checking, transforming and writing ---- */

/* LLVM 15's C API can neither change nor delete named metadata, so this is its C++ method. */
void llvm_erase_named_node(LLVMNamedMDNodeRef node) __asm__(
    "_ZN4llvm11NamedMDNode15eraseFromParentEv");

void ir_erase_named_metadata(LLVMModuleRef module, const char *name)
{
    LLVMNamedMDNodeRef node = LLVMGetNamedMetadata(module, name, strlen(name));
    if (node)
        llvm_erase_named_node(node);
}

bool ir_verify(LLVMModuleRef module, struct failure *failure)
{
    char *message = NULL;
    bool ok = !LLVMVerifyModule(module, LLVMReturnStatusAction, &message) ||
              fail_with_message(failure, "the LLVM IR is invalid", message);
    LLVMDisposeMessage(message);
    return ok;
}

bool ir_run_passes(LLVMModuleRef module, const char *pipeline, LLVMTargetMachineRef machine,
                   struct failure *failure)
{
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMPassBuilderOptionsSetSLPVectorization(options, true); /* as clang does from -O2 on */
    LLVMErrorRef error = LLVMRunPasses(module, pipeline, machine, options);
    LLVMDisposePassBuilderOptions(options);
    if (!error)
        return ir_check_errors(LLVMGetModuleContext(module), failure);
    char *message = LLVMGetErrorMessage(error);
    fail_with_message(failure, "cannot run LLVM's passes", message);
    LLVMDisposeErrorMessage(message);
    return false;
}

void ir_allow_sinking(bool allows)
{
    static bool allowed = true;
    const char *const options[] = {
        "xpud",
        allows ? "-instcombine-code-sinking=1" : "-instcombine-code-sinking=0",
        allows ? "-disable-machine-sink=0" : "-disable-machine-sink=1",
    };
    if (allows != allowed)
        LLVMParseCommandLineOptions(LENGTH(options), options, "");
    allowed = allows;
}

static bool copy_to_blob(LLVMMemoryBufferRef bytes, struct blob *out, struct failure *failure)
{
    return blob_copy(LLVMGetBufferStart(bytes), LLVMGetBufferSize(bytes), out, failure);
}

bool ir_write(LLVMModuleRef module, struct blob *bitcode, struct failure *failure)
{
    LLVMMemoryBufferRef bytes = LLVMWriteBitcodeToMemoryBuffer(module);
    bool ok = copy_to_blob(bytes, bitcode, failure);
    LLVMDisposeMemoryBuffer(bytes);
    return ok;
}

bool ir_emit(LLVMModuleRef module, LLVMTargetMachineRef machine, LLVMCodeGenFileType type,
             struct blob *code, struct failure *failure)
{
    char *message;
    LLVMMemoryBufferRef bytes = NULL;
    bool ok = !LLVMTargetMachineEmitToMemoryBuffer(machine, module, type, &message, &bytes);
    if (!ok) {
        fail_with_message(failure, "cannot generate code", message);
        LLVMDisposeMessage(message);
    }
    ok = ok && ir_check_errors(LLVMGetModuleContext(module), failure) &&
         copy_to_blob(bytes, code, failure);
    LLVMDisposeMemoryBuffer(bytes);
    return ok;
}

/* ---- Fatal errors ---- */

/* Where a fatal error on this thread goes. */
struct ir_catcher {
    jmp_buf resume;
    struct failure *failure;
};

static __thread struct ir_catcher *catcher;

/* LLVM ends the process if this returns. */
static void leave_llvm(const char *reason)
{
    if (!catcher) {
        fprintf(stderr, "LLVM failed: %s\n", reason);
        return;
    }
    fail_with_message(catcher->failure, "LLVM failed", reason);
    longjmp(catcher->resume, 1);
}

bool ir_catch_fatal_errors(bool (*work)(void *data, struct failure *failure), void *data,
                           struct failure *failure)
{
    struct ir_catcher *outer = catcher;
    struct ir_catcher inner = {.failure = failure};
    LLVMResetFatalErrorHandler();
    LLVMInstallFatalErrorHandler(leave_llvm);
    if (setjmp(inner.resume)) {
        catcher = outer;
        return false;
    }
    catcher = &inner;
    bool ok = work(data, failure);
    catcher = outer;
    return ok;
}
