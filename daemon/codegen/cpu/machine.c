#include "daemon/codegen/cpu/machine.h"

#include <llvm-c/Support.h>
#include <llvm-c/Target.h>
#include <pthread.h>
#include <string.h>

#include "daemon/codegen/cpu/prepare.h"
#include "daemon/codegen/ir/module.h"
#include "daemon/cpu_code/native.h"
#include "daemon/tools/tool.h"
#include "proto/base/util.h"
#include "proto/limits.h"

#define TRIPLE "x86_64-unknown-linux-gnu"

static void start_llvm(void)
{
    static const char *const options[] = {
        "xpud",
        /* Kernels are written for GPUs, where every call is inlined and arrays become registers. */
        "-inline-threshold=1000",
        /* In a parallel loop this reorders one work-item's own accesses, even to one address. */
        "-enable-interleaved-mem-accesses=false",
    };
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMParseCommandLineOptions(LENGTH(options), options, "");
}

/* A processor that is newer than LLVM has its own features, and the tuning of a recent one. */
LLVMTargetMachineRef cpu_machine_new(enum cpu_machine_use use, struct failure *failure)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_llvm);
    LLVMTargetRef target = LLVMGetTargetFromName("x86-64");
    char *name = LLVMGetHostCPUName();
    char *features = LLVMGetHostCPUFeatures();
    for (char *at = features; use == CPU_MACHINE_FOR_OPTIMISER && (at = strstr(at, "+avx512"));)
        *at = '-';
    const char *model = name;
    if (strcmp(name, "generic") == 0)
        model = strstr(features, "+avx2") ? "x86-64-v3" : "x86-64";
    LLVMTargetMachineRef machine =
        target ? LLVMCreateTargetMachine(target, TRIPLE, model, features, LLVMCodeGenLevelDefault,
                                         LLVMRelocPIC, LLVMCodeModelDefault)
               : NULL;
    LLVMDisposeMessage(features);
    LLVMDisposeMessage(name);
    if (!machine)
        fail(failure, UNSUPPORTED, "this LLVM cannot generate code for x86-64");
    return machine;
}

/* What the code calls of libc, libm and libgcc is left for the driver's process to supply. */
static bool link_object(const struct blob *object, const struct scratch *scratch,
                        struct blob *shared, struct failure *failure)
{
    char input[PATH_MAX];
    char output[PATH_MAX];
    if (!scratch_write(scratch, "kernels.o", span_of(object->data, object->size), input, failure) ||
        !scratch_write(scratch, "kernels.so", span_of_text(""), output, failure))
        return false;
    const struct tool_call call = {
        .argv = (const char *[]){TOOL_LINKER, "-shared", "-s", "-z", "noexecstack", "-z",
                                 "noseparate-code", "-o", output, input, NULL},
    };
    struct tool_result result;
    bool ok = tool_run(&call, &result, failure) &&
              file_read(output, LIMIT_COMPILED_BYTES, shared, failure);
    tool_result_fini(&result);
    return ok;
}

bool cpu_machine_make_binary(LLVMTargetMachineRef machine, LLVMModuleRef module,
                             const struct scratch *scratch, struct blob *binary,
                             struct failure *failure)
{
    struct blob object = {0};
    struct blob shared = {0};
    prepare_for_instructions(module);
    bool ok = ir_emit(module, machine, LLVMObjectFile, &object, failure) &&
              link_object(&object, scratch, &shared, failure) &&
              native_wrap(&shared, binary, failure);
    blob_fini(&shared);
    blob_fini(&object);
    return ok;
}
