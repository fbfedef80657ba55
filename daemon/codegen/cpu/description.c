#include "daemon/codegen/cpu/description.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/codegen/ir/value.h"
#include "proto/base/util.h"

/* The array stays external until the end, so that the optimiser does not delete it. */
static LLVMValueRef add_constant(LLVMModuleRef module, LLVMValueRef content)
{
    LLVMValueRef variable = LLVMAddGlobal(module, LLVMTypeOf(content), "description");
    LLVMSetInitializer(variable, content);
    LLVMSetGlobalConstant(variable, true);
    LLVMSetAlignment(variable, sizeof(uint64_t));
    return variable;
}

/* Frees the elements. */
static LLVMValueRef add_array(LLVMModuleRef module, LLVMValueRef *elements, size_t count)
{
    LLVMValueRef array =
        LLVMConstStructInContext(LLVMGetModuleContext(module), elements, (unsigned)count, false);
    free(elements);
    return add_constant(module, array);
}

static enum point_kind kind_of_point(const struct flow_block *block)
{
    switch (primitive_of_call(LLVMGetFirstInstruction(block->handle))) {
    case PRIMITIVE_BARRIER:
        return POINT_BARRIER;
    case PRIMITIVE_SUB_GROUP_BARRIER:
        return POINT_SUB_GROUP_BARRIER;
    case PRIMITIVE_SHUFFLE:
        return POINT_SHUFFLE;
    case PRIMITIVE_BALLOT:
        return POINT_BALLOT;
    default:
        return POINT_PAUSE;
    }
}

/* Whatever lies between a branch and its join is deeper than that join. */
static uint64_t depth_of_point(const struct flow_block *block)
{
    uint64_t depth = 0;
    for (; block->is_out_of_step && block->join; block = block->join)
        depth++;
    return depth;
}

static LLVMValueRef describe_point(const struct flow_block *block, LLVMValueRef region)
{
    LLVMContextRef context = ir_context_of(region);
    LLVMValueRef members[] = {ir_int64(context, kind_of_point(block)),
                              ir_int64(context, depth_of_point(block)), region};
    _Static_assert(sizeof(struct point_code) == 3 * sizeof(uint64_t), "as above");
    return LLVMConstStructInContext(context, members, LENGTH(members), false);
}

static LLVMValueRef describe_param(LLVMValueRef kernel, unsigned index)
{
    LLVMContextRef context = ir_context_of(kernel);
    LLVMValueRef parameter = LLVMGetParam(kernel, index);
    LLVMAttributeRef by_value = ir_attribute(kernel, index + 1, "byval");
    LLVMTypeRef type = by_value ? LLVMGetTypeAttributeValue(by_value) : LLVMTypeOf(parameter);
    enum param_kind kind = PARAM_VALUE;
    if (!by_value && ir_is_pointer(type))
        kind = ir_space_of(parameter) == LOWERED_SPACE_LOCAL ? PARAM_LOCAL : PARAM_POINTER;
    uint64_t bytes = LLVMABISizeOfType(LLVMGetModuleDataLayout(LLVMGetGlobalParent(kernel)), type);
    LLVMValueRef members[] = {ir_int64(context, kind), ir_int64(context, bytes)};
    _Static_assert(sizeof(struct param_code) == 2 * sizeof(uint64_t), "as above");
    return LLVMConstStructInContext(context, members, LENGTH(members), false);
}

bool description_add_arrays(struct cpu_kernel *kernel, const struct flow *flow,
                            struct failure *failure)
{
    LLVMModuleRef module = LLVMGetGlobalParent(flow->function);
    LLVMValueRef *points = calloc(flow->point_count, sizeof(LLVMValueRef));
    if (!points)
        return fail_no_memory(failure);
    for (unsigned i = 0; i < flow->point_count; i++)
        points[i] = describe_point(flow->points[i], kernel->regions[i]);
    kernel->points = add_array(module, points, flow->point_count);

    kernel->param_count = LLVMCountParams(flow->function);
    LLVMValueRef *params = calloc(kernel->param_count + 1, sizeof(LLVMValueRef));
    if (!params)
        return fail_no_memory(failure);
    for (unsigned i = 0; i < kernel->param_count; i++)
        params[i] = describe_param(flow->function, i);
    kernel->params = add_array(module, params, kernel->param_count);
    return true;
}

static LLVMValueRef describe_kernel(const struct lowered_module *lowered,
                                    const struct cpu_kernel *kernel)
{
    LLVMContextRef context = lowered->context;
    const char *name = kernel->lowered->signature->name;
    const struct kernel_layout *layout = &kernel->layout;
    LLVMValueRef members[] = {
        add_constant(lowered->module,
                     LLVMConstStringInContext(context, name, (unsigned)strlen(name), false)),
        ir_int64(context, layout->required_group[0]),
        ir_int64(context, layout->required_group[1]),
        ir_int64(context, layout->required_group[2]),
        ir_int64(context, layout->max_group_size),
        ir_int64(context, kernel->lowered->sub_group_size),
        ir_int64(context, layout->item_bytes + kernel->stack_bytes),
        ir_int64(context, layout->local_bytes),
        ir_int64(context, lowered->flushes_denormals),
        ir_int64(context, kernel->param_count),
        kernel->params,
        kernel->points,
    };
    _Static_assert(sizeof(struct kernel_code) == LENGTH(members) * sizeof(uint64_t), "as above");
    return LLVMConstStructInContext(context, members, LENGTH(members), false);
}

/* A name from the source could otherwise capture a call that LLVM makes, such as of memcpy. */
static void hide(LLVMValueRef global)
{
    if (LLVMIsDeclaration(global))
        return;
    LLVMSetLinkage(global, LLVMPrivateLinkage);
    ir_set_name(global, "");
}

bool description_add_module(const struct lowered_module *lowered, const struct cpu_kernel *kernels,
                            struct failure *failure)
{
    LLVMValueRef *all = calloc(lowered->kernel_count + 1, sizeof(LLVMValueRef));
    if (!all)
        return fail_no_memory(failure);
    for (size_t i = 0; i < lowered->kernel_count; i++)
        all[i] = describe_kernel(lowered, &kernels[i]);
    LLVMValueRef members[] = {ir_int64(lowered->context, lowered->kernel_count),
                              add_array(lowered->module, all, lowered->kernel_count)};
    IR_FOR_EACH_FUNCTION (function, lowered->module)
        hide(function);
    IR_FOR_EACH_VARIABLE (variable, lowered->module)
        hide(variable);
    LLVMValueRef module = LLVMConstStructInContext(lowered->context, members, 2, false);
    ir_set_name(add_constant(lowered->module, module), MODULE_CODE_SYMBOL);
    return true;
}
