#include "daemon/codegen/nvptx/nvptx.h"

#include <llvm-c/Target.h>
#include <stdlib.h>

#include "daemon/codegen/ir/module.h"
#include "daemon/codegen/ir/value.h"
#include "daemon/codegen/nvptx/atomics.h"
#include "daemon/codegen/nvptx/entry.h"
#include "daemon/codegen/nvptx/format_versions.h"
#include "daemon/codegen/nvptx/local_null.h"
#include "daemon/codegen/nvptx/meetings.h"
#include "daemon/codegen/nvptx/primitives.h"
#include "daemon/codegen/nvptx/rotates.h"
#include "daemon/codegen/nvptx/stamp.h"

#define TRIPLE "nvptx64-nvidia-cuda"

/* Volta and every later GPU: the driver compiles this PTX for the one that it has. */
#define PROCESSOR "sm_70"
#define FEATURES "+ptx63"

#define WARP_SIZE 32

static LLVMTargetMachineRef create_machine(struct failure *failure)
{
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    LLVMTargetRef target;
    char *message;
    if (LLVMGetTargetFromTriple(TRIPLE, &target, &message)) {
        fail(failure, UNSUPPORTED, "LLVM cannot generate PTX: %s", message);
        LLVMDisposeMessage(message);
        return NULL;
    }
    /* In a smaller code model a table of strings becomes offsets, which this target cannot load. */
    return LLVMCreateTargetMachine(target, TRIPLE, PROCESSOR, FEATURES, LLVMCodeGenLevelAggressive,
                                   LLVMRelocDefault, LLVMCodeModelLarge);
}

/* A source's names may be invalid in PTX, or be those of entry points. LLVM numbers the new one. */
static void hide(LLVMValueRef global)
{
    if (LLVMIsDeclaration(global) || span_starts(ir_name(global), "llvm."))
        return;
    ir_set_name(global, "module$");
    LLVMSetLinkage(global, LLVMInternalLinkage);
    LLVMSetVisibility(global, LLVMDefaultVisibility);
}

static bool is_scalar(LLVMTypeRef type)
{
    LLVMTypeKind kind = LLVMGetTypeKind(type);
    return (kind == LLVMIntegerTypeKind && !ir_is_odd_integer(type)) || kind == LLVMFloatTypeKind ||
           kind == LLVMDoubleTypeKind;
}

/* What the library's shared functions for images return. */
static bool is_pixel_or_void(LLVMTypeRef type)
{
    LLVMContextRef context = LLVMGetTypeContext(type);
    return type == LLVMVoidTypeInContext(context) ||
           type == LLVMVectorType(LLVMFloatTypeInContext(context), 4) ||
           type == LLVMVectorType(LLVMInt32TypeInContext(context), 4);
}

static bool passes_only_scalars(LLVMValueRef function)
{
    for (unsigned i = 0; i < LLVMCountParams(function); i++) {
        if (!is_scalar(LLVMTypeOf(LLVMGetParam(function, i))))
            return false;
    }
    LLVMTypeRef result = LLVMGetReturnType(LLVMGlobalGetValueType(function));
    return is_scalar(result) ||
           (ir_attribute(function, IR_FUNCTION, "noinline") && is_pixel_or_void(result));
}

/*
 * A call hides which memory its pointers are in, and keeps private arrays out of registers. LLVM 15
 * also misreads some vectors and odd integers as parameters. So the optimiser may keep only calls
 * that pass ordinary scalars.
 */
static void choose_inlining(LLVMValueRef function)
{
    if (LLVMIsDeclaration(function) || passes_only_scalars(function))
        return;
    ir_remove_attribute(function, IR_FUNCTION, "optnone");
    ir_remove_attribute(function, IR_FUNCTION, "noinline");
    ir_add_attribute(function, IR_FUNCTION, "alwaysinline", 0);
}

static void prepare_definitions(LLVMModuleRef module)
{
    IR_FOR_EACH_VARIABLE (variable, module)
        hide(variable);
    IR_FOR_EACH_FUNCTION (function, module) {
        hide(function);
        choose_inlining(function);
    }
}

static void flush_denormals(LLVMModuleRef module)
{
    IR_FOR_EACH_FUNCTION (function, module) {
        if (!LLVMIsDeclaration(function))
            LLVMAddTargetDependentFunctionAttr(function, "denormal-fp-math-f32",
                                               "preserve-sign,preserve-sign");
    }
}

static bool optimise(const struct lowered_module *lowered, LLVMTargetMachineRef machine,
                     LLVMBuilderRef builder, const struct nvptx_entry *entries,
                     struct failure *failure)
{
    if (!ir_run_passes(lowered->module, "default<O3>", machine, failure))
        return false;
    bool has_versions = false;
    for (size_t i = 0; i < lowered->kernel_count; i++) {
        if (!nvptx_add_format_versions(entries[i].function, lowered->kernels[i].signature, builder,
                                       &has_versions, failure))
            return false;
    }
    return !has_versions || ir_run_passes(lowered->module, "default<O3>", machine, failure);
}

/* The stamps come last, so that they cost the optimiser no time and change none of its choices. */
static bool transform(const struct lowered_module *lowered, LLVMTargetMachineRef machine,
                      LLVMBuilderRef builder, struct nvptx_entry *entries, struct failure *failure)
{
    for (size_t i = 0; i < lowered->kernel_count; i++) {
        if (!nvptx_arrange_meetings(&lowered->kernels[i], builder, failure))
            return false;
    }
    prepare_definitions(lowered->module);
    for (size_t i = 0; i < lowered->kernel_count; i++) {
        if (!nvptx_entry_create(&entries[i], &lowered->kernels[i], builder, failure))
            return false;
        nvptx_replace_primitives(&entries[i], builder);
    }
    if (lowered->flushes_denormals)
        flush_denormals(lowered->module);
    if (!optimise(lowered, machine, builder, entries, failure))
        return false;
    nvptx_prepare_atomics(lowered->module, builder);
    nvptx_mask_rotation_counts(lowered->module, builder);
    nvptx_keep_local_null_free(lowered->module, builder);
    for (size_t i = 0; i < lowered->kernel_count; i++) {
        if (entries[i].stamp)
            nvptx_add_stamp(&entries[i], builder);
    }
    return ir_verify(lowered->module, failure);
}

static bool write_ptx(const struct lowered_module *lowered, LLVMTargetMachineRef machine,
                      struct blob *code, struct failure *failure)
{
    struct nvptx_entry *entries = calloc(lowered->kernel_count + 1, sizeof *entries);
    if (!entries)
        return fail_no_memory(failure);
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(lowered->context);
    bool ok = transform(lowered, machine, builder, entries, failure) &&
              ir_emit(lowered->module, machine, LLVMAssemblyFile, code, failure);
    LLVMDisposeBuilder(builder);
    free(entries);
    return ok;
}

bool nvptx_generate(const struct codegen_request *request, struct blob *code,
                    struct failure *failure)
{
    LLVMTargetMachineRef machine = create_machine(failure);
    if (!machine)
        return false;
    const struct lower_target target = {
        .machine = machine,
        .layer = "nvptx",
        .devices = "NVIDIA devices",
        .default_sub_group_size = WARP_SIZE,
        .max_group_size = NVPTX_MAX_GROUP_SIZE,
        .max_native_bits = 64,
        .takes_ptx = true,
    };
    struct lowered_module lowered = {0};
    bool ok = lower_module(request, &target, &lowered, failure) &&
              write_ptx(&lowered, machine, code, failure);
    lowered_module_fini(&lowered);
    LLVMDisposeTargetMachine(machine);
    return ok;
}
