#include "daemon/codegen/nvptx/entry.h"

#include <llvm-c/Target.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/code/ptx_convention.h"
#include "daemon/codegen/ir/value.h"
#include "proto/base/util.h"
#include "proto/job/job.h"

#define LOCAL_ARGUMENTS "xpud$local_arguments"

/* CUDA's limits for a block. A kernel that requires more is refused when it is launched. */
#define MAX_GROUP_DEPTH 64

enum passing {
    PASSED_DIRECTLY,
    PASSED_AS_OFFSET, /* a `local` pointer */
    PASSED_IN_MEMORY, /* a struct; or a vector or odd integer, which LLVM 15 may misread */
};

struct entry_param {
    enum passing passing;
    uint64_t size;
    unsigned alignment;
};

/* An entry point's parameters. */
struct entry_layout {
    struct entry_param params[NVPTX_MAX_ENTRY_PARAMS];
    LLVMTypeRef types[NVPTX_MAX_ENTRY_PARAMS];
    unsigned count;
    uint64_t bytes;
};

/* ---- Laying out the parameters ---- */

static void add_param(struct entry_layout *layout, LLVMTypeRef type, struct entry_param param)
{
    LLVMContextRef context = LLVMGetTypeContext(type);
    if (param.passing == PASSED_AS_OFFSET)
        type = LLVMInt64TypeInContext(context);
    else if (param.passing == PASSED_IN_MEMORY)
        type = LLVMPointerTypeInContext(context, LOWERED_SPACE_GENERIC);
    layout->types[layout->count] = type;
    layout->params[layout->count++] = param;
    layout->bytes = round_up(layout->bytes, param.alignment) + param.size;
}

static void add_kernel_param(struct entry_layout *layout, LLVMValueRef kernel, unsigned index)
{
    LLVMTargetDataRef data = LLVMGetModuleDataLayout(LLVMGetGlobalParent(kernel));
    LLVMTypeRef type = LLVMTypeOf(LLVMGetParam(kernel, index));
    LLVMAttributeRef by_value = ir_attribute(kernel, index + 1, "byval");
    LLVMTypeRef value_type = by_value ? LLVMGetTypeAttributeValue(by_value) : type;
    struct entry_param param = {PASSED_DIRECTLY, LLVMABISizeOfType(data, value_type),
                                LLVMABIAlignmentOfType(data, value_type)};

    if (ir_is_odd_integer(type)) { /* portable code aligns none beyond a long */
        param.alignment = MIN(param.alignment, sizeof(uint64_t));
        param.size = round_up(LLVMStoreSizeOfType(data, type), param.alignment);
    }

    LLVMAttributeRef alignment = ir_attribute(kernel, index + 1, "align");
    if (by_value && alignment)
        param.alignment = MAX(param.alignment, (unsigned)LLVMGetEnumAttributeValue(alignment));
    if (by_value || LLVMGetTypeKind(type) == LLVMVectorTypeKind || ir_is_odd_integer(type))
        param.passing = PASSED_IN_MEMORY;
    else if (ir_is_pointer(type) && LLVMGetPointerAddressSpace(type) == LOWERED_SPACE_LOCAL)
        param.passing = PASSED_AS_OFFSET;
    add_param(layout, type, param);
}

/* Adds a struct of 64-bit fields, if there is room. The limit on arguments is CUDA's own. */
static bool add_hidden_param(struct entry_layout *layout, LLVMContextRef context, size_t size)
{
    if (round_up(layout->bytes, alignof(uint64_t)) + size > LIMIT_ARG_BYTES)
        return false;
    add_param(layout, LLVMInt64TypeInContext(context),
              (struct entry_param){PASSED_IN_MEMORY, size, alignof(uint64_t)});
    return true;
}

static bool lay_out(struct entry_layout *layout, const struct lowered_kernel *kernel,
                    struct failure *failure)
{
    Xpud__Kernel *signature = kernel->signature;
    unsigned count = LLVMCountParams(kernel->function);
    if (count > LIMIT_ARGS + 1)
        return fail(failure, LIMIT, "kernel %.1000s has more than %d parameters", signature->name,
                    LIMIT_ARGS);
    for (unsigned i = 0; i < count; i++)
        add_kernel_param(layout, kernel->function, i);
    if (layout->bytes > LIMIT_ARG_BYTES)
        return fail(failure, LIMIT,
                    "with their padding, the parameters of kernel %s take more than the %d bytes "
                    "that NVIDIA devices allow",
                    signature->name, LIMIT_ARG_BYTES);

    LLVMContextRef context = ir_context_of(kernel->function);
    signature->takes_offset = add_hidden_param(layout, context, sizeof(struct ptx_range));
    signature->stamps_start =
        signature->takes_offset && add_hidden_param(layout, context, sizeof(struct ptx_stamp));
    return true;
}

/* ---- Declaring the entry point ---- */

/* LLVM copies a parameter field by field, which would lose what a union has in another's padding.
 */
static LLVMTypeRef type_without_padding(LLVMContextRef context, const struct entry_param *param)
{
    unsigned word = MIN(param->alignment, sizeof(uint64_t));
    while (param->size % word)
        word /= 2;
    return LLVMArrayType(LLVMIntTypeInContext(context, 8 * word), (unsigned)(param->size / word));
}

/* With `noalias` and `readonly`, a buffer is read through the faster cache for constant data. */
static void copy_pointer_attributes(LLVMValueRef entry, LLVMValueRef kernel, unsigned index)
{
    static const char *const names[] = {"noalias", "readonly", "align"};
    for (size_t i = 0; i < LENGTH(names); i++) {
        LLVMAttributeRef attribute = ir_attribute(kernel, index + 1, names[i]);
        if (attribute)
            LLVMAddAttributeAtIndex(entry, index + 1, attribute);
    }
}

static LLVMValueRef declare(const char *name, struct entry_layout *layout, LLVMValueRef kernel)
{
    LLVMContextRef context = ir_context_of(kernel);
    LLVMTypeRef type =
        LLVMFunctionType(LLVMVoidTypeInContext(context), layout->types, layout->count, false);
    LLVMValueRef entry = LLVMAddFunction(LLVMGetGlobalParent(kernel), name, type);
    LLVMSetFunctionCallConv(entry, LLVMPTXKernelCallConv);
    ir_add_attribute(entry, IR_FUNCTION, "convergent", 0);
    ir_add_attribute(entry, IR_FUNCTION, "nounwind", 0);
    for (unsigned i = 0; i < layout->count; i++) {
        const struct entry_param *param = &layout->params[i];
        if (param->passing == PASSED_IN_MEMORY) {
            ir_add_type_attribute(entry, i + 1, "byval", type_without_padding(context, param));
            ir_add_attribute(entry, i + 1, "align", param->alignment);
        } else if (param->passing == PASSED_DIRECTLY) {
            copy_pointer_attributes(entry, kernel, i);
        }
    }
    return entry;
}

static void annotate(LLVMValueRef entry, const char *key, uint32_t number)
{
    LLVMContextRef context = ir_context_of(entry);
    LLVMMetadataRef items[] = {
        LLVMValueAsMetadata(entry),
        LLVMMDStringInContext2(context, key, strlen(key)),
        LLVMValueAsMetadata(ir_int32(context, number)),
    };
    LLVMMetadataRef node = LLVMMDNodeInContext2(context, items, LENGTH(items));
    LLVMAddNamedMetadataOperand(LLVMGetGlobalParent(entry), "nvvm.annotations",
                                LLVMMetadataAsValue(context, node));
}

/* A known group size lets the driver use as many registers as that size allows, and no more. */
static const uint32_t *declare_group_size(LLVMValueRef entry, const Xpud__Kernel *signature)
{
    const uint32_t *size = signature->required_group;
    if (signature->n_required_group != 3 || !size[0] || !size[1] || !size[2] ||
        size[2] > MAX_GROUP_DEPTH || (uint64_t)size[0] * size[1] > NVPTX_MAX_GROUP_SIZE / size[2])
        return NULL;
    annotate(entry, "maxntidx", size[0]);
    annotate(entry, "maxntidy", size[1]);
    annotate(entry, "maxntidz", size[2]);
    return size;
}

/* ---- Moving the code ---- */

static LLVMValueRef local_arguments(LLVMModuleRef module)
{
    LLVMValueRef memory = LLVMGetNamedGlobal(module, LOCAL_ARGUMENTS);
    if (memory)
        return memory;
    LLVMTypeRef type = LLVMArrayType(LLVMInt8TypeInContext(LLVMGetModuleContext(module)), 0);
    memory = LLVMAddGlobalInAddressSpace(module, type, LOCAL_ARGUMENTS, LOWERED_SPACE_LOCAL);
    LLVMSetAlignment(memory, LOCAL_ARG_ALIGNMENT);
    return memory;
}

LLVMValueRef nvptx_point_to_local(LLVMBuilderRef builder, LLVMValueRef offset)
{
    LLVMValueRef function = LLVMGetBasicBlockParent(LLVMGetInsertBlock(builder));
    return LLVMBuildInBoundsGEP2(builder, LLVMInt8TypeInContext(ir_context_of(offset)),
                                 local_arguments(LLVMGetGlobalParent(function)), &offset, 1, "");
}

/* Gives the value of type `wanted` that an entry point's parameter stands for. */
static LLVMValueRef receive(LLVMBuilderRef builder, LLVMValueRef given, enum passing passing,
                            LLVMTypeRef wanted)
{
    if (passing == PASSED_AS_OFFSET) {
        /* The mask changes nothing, but lets neighbouring elements be read in one load. */
        LLVMValueRef mask = ir_int64(ir_context_of(given), -(uint64_t)PTX_LOCAL_OFFSET_UNIT);
        return nvptx_point_to_local(builder, LLVMBuildAnd(builder, given, mask, ""));
    }
    if (passing != PASSED_IN_MEMORY || ir_is_pointer(wanted))
        return given;
    LLVMValueRef value = LLVMBuildLoad2(builder, wanted, given, "");
    if (ir_is_odd_integer(wanted))
        LLVMSetAlignment(value, MIN(LLVMGetAlignment(value), sizeof(uint64_t)));
    return value;
}

static void move_code(LLVMValueRef entry, const struct entry_layout *layout, LLVMValueRef kernel,
                      LLVMBuilderRef builder)
{
    IR_FOR_EACH_BLOCK (block, kernel) {
        LLVMRemoveBasicBlockFromParent(block);
        LLVMAppendExistingBasicBlock(entry, block);
    }
    LLVMPositionBuilderBefore(builder, ir_first_instruction(entry));
    for (unsigned i = 0; i < LLVMCountParams(kernel); i++) {
        LLVMValueRef old = LLVMGetParam(kernel, i);
        LLVMReplaceAllUsesWith(old, receive(builder, LLVMGetParam(entry, i),
                                            layout->params[i].passing, LLVMTypeOf(old)));
    }
}

bool nvptx_entry_create(struct nvptx_entry *entry, const struct lowered_kernel *kernel,
                        LLVMBuilderRef builder, struct failure *failure)
{
    Xpud__Kernel *signature = kernel->signature;
    signature->sub_group_size = kernel->sub_group_size;
    struct entry_layout layout = {0};
    if (!lay_out(&layout, kernel, failure))
        return false;
    char *name = ptx_entry_name(signature->name);
    if (!name)
        return fail_no_memory(failure);
    LLVMValueRef function = declare(name, &layout, kernel->function);
    free(name);
    annotate(function, "kernel", 1);

    unsigned first_hidden = LLVMCountParams(kernel->function);
    *entry = (struct nvptx_entry){
        .function = function,
        .range = signature->takes_offset ? LLVMGetParam(function, first_hidden) : NULL,
        .stamp = signature->stamps_start ? LLVMGetParam(function, first_hidden + 1) : NULL,
        .group_size = declare_group_size(function, signature),
    };
    move_code(function, &layout, kernel->function, builder);
    LLVMDeleteFunction(kernel->function);
    return true;
}

LLVMValueRef nvptx_load_field(LLVMBuilderRef builder, LLVMValueRef parameter, size_t offset)
{
    LLVMContextRef context = ir_context_of(parameter);
    LLVMTypeRef word = LLVMInt64TypeInContext(context);
    LLVMValueRef index = ir_int64(context, offset / sizeof(uint64_t));
    return LLVMBuildLoad2(builder, word,
                          LLVMBuildInBoundsGEP2(builder, word, parameter, &index, 1, ""), "");
}
