#include "daemon/codegen/lower/lower.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/codegen/ir/module.h"
#include "daemon/codegen/ir/portable.h"
#include "daemon/codegen/lower/bodies.h"
#include "daemon/codegen/lower/inlining.h"
#include "daemon/codegen/lower/loop_exits.h"
#include "daemon/codegen/lower/printf.h"
#include "daemon/codegen/lower/unread.h"
#include "daemon/codegen/lower/wide_integers.h"
#include "daemon/compiler/base/signature.h"
#include "proto/base/util.h"

#define SUB_GROUP_SIZE PRIMITIVE_PREFIX "sub_group_size"
#define GROUP_SCRATCH PRIMITIVE_PREFIX "group_scratch"

#define SMALLEST_SUB_GROUP 8

/* Callees come first, so each is simplified once, however often it is inlined. */
#define INLINE_PASSES "cgscc(inline<only-mandatory>,function(sroa,instsimplify,simplifycfg))"
#define CLEAN_UP_PASSES "function(early-cse,simplifycfg,adce),globaldce"

struct lowering {
    const struct codegen_request *request;
    const struct lower_target *target;
    struct lowered_module *lowered;
    LLVMModuleRef program;
    struct symbols symbols;
    LLVMValueRef group_scratch; /* NULL until a kernel uses it */
    struct failure *failure;
};

/* ---- Copying the kernels ---- */

static bool open_modules(struct lowering *lowering)
{
    struct lowered_module *lowered = lowering->lowered;
    struct symbols *symbols = &lowering->symbols;
    LLVMTargetMachineRef machine = lowering->target->machine;
    LLVMContextSetDiscardValueNames(lowered->context, true);
    lowered->module = LLVMModuleCreateWithNameInContext("kernels", lowered->context);
    char *triple = LLVMGetTargetMachineTriple(machine);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
    LLVMSetTarget(lowered->module, triple);
    LLVMSetModuleDataLayout(lowered->module, layout);
    LLVMDisposeMessage(triple);
    LLVMDisposeTargetData(layout);

    symbols->module = lowered->module;
    symbols->takes_ptx = lowering->target->takes_ptx;
    symbols->failure = lowering->failure;
    for (int i = 0; i < ORIGIN_COUNT; i++)
        symbols->origins[i].kind = (enum origin_kind)i;
    lowering->program =
        ir_read_lazily(lowered->context, lowering->request->bitcode, lowering->failure);
    if (!lowering->program || !ir_check_portable(lowering->program, lowering->failure) ||
        !variable_layout_init(&symbols->state, lowering->program, lowering->failure))
        return false;
    lowered->has_state = symbols->state.count > 0;
    symbols->library = library_open(lowered->context, lowering->target->layer, symbols->origins,
                                    lowering->failure);
    return symbols->library;
}

static void close_modules(struct lowering *lowering)
{
    struct symbols *symbols = &lowering->symbols;
    library_close(symbols->library);
    variable_layout_fini(&symbols->state);
    for (int i = 0; i < ORIGIN_COUNT; i++)
        origin_fini(&symbols->origins[i]);
    ir_table_fini(&symbols->copies);
    buffer_fini(&symbols->pending);
    if (lowering->program)
        LLVMDisposeModule(lowering->program);
}

/* Objects that were built with and without flushing may have been linked. */
static bool copy_pending(struct lowering *lowering)
{
    struct pending_symbol next;
    while (symbols_take_pending(&lowering->symbols, &next)) {
        if (!body_copy(&lowering->symbols, &next))
            return false;
        if (next.origin->kind == ORIGIN_PROGRAM && LLVMIsAFunction(next.source))
            lowering->lowered->flushes_denormals &= ir_flushes_denormals(next.source);
    }
    return true;
}

/*
 * Kernels written for Intel's sub-group functions, such as OpenCV's matrix product, require
 * work-groups that are 8 wide and then assume that a sub-group is one row.
 */
static uint32_t default_sub_group_size(const struct lowering *lowering, const Xpud__Kernel *kernel)
{
    if (kernel->n_required_group > 0 && kernel->required_group[0] == SMALLEST_SUB_GROUP)
        return SMALLEST_SUB_GROUP;
    return lowering->target->default_sub_group_size;
}

static bool choose_sub_group_size(struct lowering *lowering, struct lowered_kernel *kernel)
{
    LLVMValueRef source = LLVMGetNamedFunction(lowering->program, kernel->signature->name);
    uint32_t size = ir_required_sub_group_size(source);
    size = size ? size : kernel->signature->sub_group_size;
    size = size ? size : default_sub_group_size(lowering, kernel->signature);
    kernel->sub_group_size = size;
    return size == SMALLEST_SUB_GROUP || size == 16 || size == 32 ||
           fail(lowering->failure, BUILD_FAILED,
                "it requires sub-groups of %u work-items, and on %s they have 8, 16 or 32", size,
                lowering->target->devices);
}

static bool copy_kernel(struct lowering *lowering, struct lowered_kernel *kernel)
{
    LLVMValueRef source = LLVMGetNamedFunction(lowering->program, kernel->signature->name);
    if (!source || !ir_is_kernel(source))
        return fail(lowering->failure, BAD_MODULE, "the bitcode has no such kernel");
    if (LLVMCountParams(source) != kernel->signature->n_params)
        return fail(lowering->failure, BAD_MODULE,
                    "its signature has %zu parameters, and its bitcode %u",
                    kernel->signature->n_params, LLVMCountParams(source));
    kernel->function = symbols_add_kernel(&lowering->symbols, source, kernel->signature);
    return kernel->function && copy_pending(lowering);
}

/* ---- What only a kernel can supply ---- */

static LLVMValueRef group_scratch(struct lowering *lowering)
{
    if (lowering->group_scratch)
        return lowering->group_scratch;
    LLVMTypeRef type = LLVMArrayType(LLVMInt64TypeInContext(lowering->lowered->context),
                                     lowering->target->max_group_size / SMALLEST_SUB_GROUP);
    LLVMValueRef variable = LLVMAddGlobalInAddressSpace(
        lowering->lowered->module, type, IR_OWN_PREFIX "group_scratch", LOWERED_SPACE_LOCAL);
    LLVMSetLinkage(variable, LLVMInternalLinkage);
    LLVMSetAlignment(variable, sizeof(uint64_t));
    LLVMSetInitializer(variable, LLVMGetUndef(type));
    return lowering->group_scratch = variable;
}

/* What replaces a call, or NULL. */
static LLVMValueRef value_for_call(struct lowering *lowering, const struct lowered_kernel *kernel,
                                   struct span callee)
{
    if (span_equals(callee, SYMBOL_STATE))
        return LLVMGetLastParam(kernel->function);
    if (span_equals(callee, SUB_GROUP_SIZE))
        return ir_int32(lowering->lowered->context, kernel->sub_group_size);
    return span_equals(callee, GROUP_SCRATCH) ? group_scratch(lowering) : NULL;
}

static struct span callee_name(LLVMValueRef instruction)
{
    LLVMValueRef callee = ir_callee(instruction);
    return callee ? ir_name(callee) : span_of_text("");
}

static bool supply_values(struct lowering *lowering, struct lowered_kernel *kernel)
{
    ir_remove_attribute(kernel->function, IR_FUNCTION, "alwaysinline");
    IR_FOR_EACH_INSTRUCTION (instruction, kernel->function) {
        LLVMValueRef value = value_for_call(lowering, kernel, callee_name(instruction));
        if (value && LLVMTypeOf(value) == LLVMTypeOf(instruction))
            ir_replace(instruction, value);
    }
    IR_FOR_EACH_INSTRUCTION (instruction, kernel->function) {
        if (span_equals(callee_name(instruction), SYMBOL_PRINTF) &&
            !printf_lower(instruction, &lowering->symbols.state, lowering->failure))
            return false;
    }
    return true;
}

static bool check_nothing_missing(struct lowering *lowering, struct lowered_kernel *kernel)
{
    IR_FOR_EACH_INSTRUCTION (instruction, kernel->function) {
        struct span symbol = callee_name(instruction);
        if (!span_skip(&symbol, SYMBOL_MISSING))
            continue;
        struct span name = ir_plain_name(symbol);
        if (!span_starts(symbol, "_"))
            return fail(lowering->failure, BUILD_FAILED,
                        "the function %.*s is used but not defined", SPAN_ARGS(name));
        return fail(lowering->failure, BUILD_FAILED,
                    "the built-in function %.*s is not available on %s, or not for the types that "
                    "it is called with",
                    SPAN_ARGS(name), lowering->target->devices);
    }
    return true;
}

static bool mark_unread(struct lowering *lowering, struct lowered_kernel *kernel)
{
    return unread_mark_parameters(kernel, lowering->failure);
}

/* ---- The order of the passes ---- */

/* Names the kernel in the failure, and records that in its signature if it is the kernel's own. */
static bool blame(const struct lowering *lowering, const struct lowered_kernel *kernel)
{
    struct failure *failure = lowering->failure;
    failure_prefix(failure, "kernel %.1000s", kernel->signature->name);
    return (failure->code == XPUD__CODE__BUILD_FAILED ||
            failure->code == XPUD__CODE__UNSUPPORTED) &&
           signature_set_failure(kernel->signature, failure, failure);
}

/* A failure leaves functions half copied, so no other kernel can be tried. */
static bool copy_kernels(struct lowering *lowering)
{
    for (size_t i = 0; i < lowering->lowered->kernel_count; i++) {
        if (!copy_kernel(lowering, &lowering->lowered->kernels[i])) {
            blame(lowering, &lowering->lowered->kernels[i]);
            return false;
        }
    }
    return true;
}

/* Goes on after a kernel fails, so that the caller learns of all that it has to leave out. */
static bool for_each_kernel(struct lowering *lowering,
                            bool (*step)(struct lowering *, struct lowered_kernel *))
{
    bool ok = true;
    for (size_t i = 0; i < lowering->lowered->kernel_count; i++) {
        if (step(lowering, &lowering->lowered->kernels[i]))
            continue;
        if (!blame(lowering, &lowering->lowered->kernels[i]))
            return false;
        ok = false;
    }
    return ok;
}

static bool run_passes(const struct lowering *lowering, const char *pipeline)
{
    return ir_run_passes(lowering->lowered->module, pipeline, lowering->target->machine,
                         lowering->failure);
}

/* A layer may define __xpud_print, which has callers only now. */
static bool inline_print(const struct lowering *lowering)
{
    LLVMValueRef print = LLVMGetNamedFunction(lowering->lowered->module, SYMBOL_PRINT);
    if (!print || LLVMIsDeclaration(print))
        return true;
    LLVMSetLinkage(print, LLVMInternalLinkage);
    return run_passes(lowering, INLINE_PASSES);
}

static bool prepare_partial_calls(const struct lowering *lowering)
{
    struct lowered_module *lowered = lowering->lowered;
    struct partial_calls calls;
    bool ok = partial_calls_find(lowered->module, &calls, lowering->failure) &&
              loop_exits_gather(lowered->module, &calls, lowering->failure);
    for (size_t i = 0; ok && i < lowered->kernel_count; i++)
        lowered->kernels[i].has_partial_calls =
            ir_table_get(&calls.partial, lowered->kernels[i].function);
    partial_calls_fini(&calls);
    return ok;
}

static bool takes_images(const struct lowered_module *lowered)
{
    for (size_t k = 0; k < lowered->kernel_count; k++) {
        const Xpud__Kernel *signature = lowered->kernels[k].signature;
        for (size_t i = 0; i < signature->n_params; i++) {
            if (signature->params[i]->kind == XPUD__ARG_KIND__ARG_IMAGE)
                return true;
        }
    }
    return false;
}

static bool lower(struct lowering *lowering)
{
    LLVMModuleRef module = lowering->lowered->module;
    if (!copy_kernels(lowering))
        return false;
    /*
     * Each read of an image branches on its format. LLVM would move a sum of many reads below the
     * last of those branches, and so keep every pixel in registers until then.
     */
    ir_allow_sinking(!takes_images(lowering->lowered));
    wide_integers_expand(module, lowering->target->max_native_bits);
    return for_each_kernel(lowering, choose_sub_group_size) &&
           ir_verify(module, lowering->failure) && prepare_partial_calls(lowering) &&
           inlining_mark(module, lowering->failure) && run_passes(lowering, INLINE_PASSES) &&
           for_each_kernel(lowering, supply_values) && inline_print(lowering) &&
           run_passes(lowering, CLEAN_UP_PASSES) &&
           for_each_kernel(lowering, check_nothing_missing) &&
           for_each_kernel(lowering, mark_unread);
}

bool lower_module(const struct codegen_request *request, const struct lower_target *target,
                  struct lowered_module *lowered, struct failure *failure)
{
    *lowered = (struct lowered_module){
        .kernels = calloc(request->kernel_count + 1, sizeof *lowered->kernels),
        .flushes_denormals = request->kernel_count > 0,
    };
    if (!lowered->kernels)
        return fail_no_memory(failure);
    lowered->kernel_count = request->kernel_count;
    for (size_t i = 0; i < request->kernel_count; i++)
        lowered->kernels[i].signature = request->kernels[i];
    lowered->context = ir_context_new(IR_POINTERS_OPAQUE, failure);
    struct lowering lowering = {request, target, lowered, .failure = failure};
    bool ok = lowered->context && open_modules(&lowering) && lower(&lowering);
    close_modules(&lowering);
    return ok;
}

void lowered_module_fini(struct lowered_module *lowered)
{
    ir_context_free(lowered->context);
    free(lowered->kernels);
    *lowered = (struct lowered_module){0};
}
