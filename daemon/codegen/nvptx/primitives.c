#include "daemon/codegen/nvptx/primitives.h"

#include <stdio.h>
#include <string.h>

#include "daemon/code/ptx_convention.h"
#include "daemon/codegen/ir/value.h"
#include "proto/base/util.h"

static const struct {
    const char *primitive;
    const char *name; /* PTX's */
    uint32_t least;
    uint32_t most[3];
} registers[] = {
    [NVPTX_LOCAL_ID] = {"__xpud_local_id", "tid", 0, {1023, 1023, 63}},
    [NVPTX_LOCAL_SIZE] = {"__xpud_local_size", "ntid", 1, {1024, 1024, 64}},
    [NVPTX_GROUP_ID] = {"__xpud_group_id", "ctaid", 0, {INT32_MAX - 1, 65534, 65534}},
    [NVPTX_GROUP_COUNT] = {"__xpud_group_count", "nctaid", 1, {INT32_MAX, 65535, 65535}},
};

static void set_range(LLVMValueRef call, uint32_t least, uint32_t most)
{
    LLVMContextRef context = ir_context_of(call);
    LLVMMetadataRef bounds[] = {LLVMValueAsMetadata(ir_int32(context, least)),
                                LLVMValueAsMetadata(ir_int32(context, most + 1))};
    LLVMMetadataRef node = LLVMMDNodeInContext2(context, bounds, LENGTH(bounds));
    LLVMSetMetadata(call, LLVMGetMDKindIDInContext(context, "range", strlen("range")),
                    LLVMMetadataAsValue(context, node));
}

LLVMValueRef nvptx_read_register(const struct nvptx_entry *entry, LLVMBuilderRef builder,
                                 enum nvptx_register which, unsigned dimension)
{
    uint32_t least = registers[which].least;
    uint32_t most = registers[which].most[dimension];
    if (entry->group_size && which == NVPTX_LOCAL_ID)
        most = entry->group_size[dimension] - 1;
    if (entry->group_size && which == NVPTX_LOCAL_SIZE)
        least = most = entry->group_size[dimension];
    if (least == most)
        return ir_int32(ir_context_of(entry->function), least);

    char name[64];
    snprintf(name, sizeof name, "llvm.nvvm.read.ptx.sreg.%s.%c", registers[which].name,
             "xyz"[dimension]);
    LLVMValueRef call = ir_call_intrinsic(builder, name, NULL, 0, NULL, 0);
    set_range(call, least, most);
    return call;
}

/* A source may call a primitive itself, with any argument. */
static unsigned dimension_of(LLVMValueRef call)
{
    LLVMValueRef constant = LLVMIsAConstantInt(LLVMGetOperand(call, 0));
    return constant ? (unsigned)MIN(LLVMConstIntGetZExtValue(constant), 2) : 0;
}

static LLVMValueRef global_offset(const struct nvptx_entry *entry, LLVMBuilderRef builder,
                                  unsigned dimension)
{
    if (!entry->range)
        return ir_int64(ir_context_of(entry->function), 0);
    return nvptx_load_field(builder, entry->range,
                            offsetof(struct ptx_range, offset) + dimension * sizeof(uint64_t));
}

/* In a kernel that cannot be told the number, trailing dimensions of size 1 are not counted. */
static LLVMValueRef work_dimensions(const struct nvptx_entry *entry, LLVMBuilderRef builder)
{
    if (entry->range)
        return nvptx_load_field(builder, entry->range, offsetof(struct ptx_range, dimensions));
    LLVMContextRef context = ir_context_of(entry->function);
    LLVMValueRef count = ir_int32(context, 1);
    for (unsigned dimension = 1; dimension < 3; dimension++) {
        LLVMValueRef items = nvptx_read_register(entry, builder, NVPTX_LOCAL_SIZE, dimension);
        LLVMValueRef groups = nvptx_read_register(entry, builder, NVPTX_GROUP_COUNT, dimension);
        LLVMValueRef size = LLVMBuildMul(builder, items, groups, "");
        LLVMValueRef counts = LLVMBuildICmp(builder, LLVMIntUGT, size, ir_int32(context, 1), "");
        count = LLVMBuildSelect(builder, counts, ir_int32(context, dimension + 1), count, "");
    }
    return count;
}

static LLVMValueRef test_space(LLVMBuilderRef builder, const char *intrinsic, LLVMValueRef call)
{
    LLVMValueRef pointer = LLVMGetOperand(call, 0);
    return ir_call_intrinsic(builder, intrinsic, NULL, 0, &pointer, 1);
}

/* The driver supplies vprintf, which takes the same arguments as the primitive. */
static LLVMValueRef print(LLVMBuilderRef builder, LLVMValueRef call)
{
    LLVMModuleRef module = LLVMGetGlobalParent(ir_function_of(call));
    LLVMValueRef arguments[] = {LLVMGetOperand(call, 0), LLVMGetOperand(call, 1)};
    return ir_call(builder, ir_declare(module, "vprintf", LLVMGetCalledFunctionType(call)),
                   arguments, LENGTH(arguments));
}

/* Gives an integer of any width, or NULL if `name` is none of our primitives. */
static LLVMValueRef value_of(const struct nvptx_entry *entry, LLVMBuilderRef builder,
                             struct span name, LLVMValueRef call)
{
    for (enum nvptx_register which = 0; which < LENGTH(registers); which++) {
        if (span_equals(name, registers[which].primitive))
            return nvptx_read_register(entry, builder, which, dimension_of(call));
    }
    if (span_equals(name, "__xpud_global_offset"))
        return global_offset(entry, builder, dimension_of(call));
    if (span_equals(name, "__xpud_work_dimensions"))
        return work_dimensions(entry, builder);
    if (span_equals(name, "__xpud_is_local"))
        return test_space(builder, "llvm.nvvm.isspacep.shared", call);
    if (span_equals(name, "__xpud_is_private"))
        return test_space(builder, "llvm.nvvm.isspacep.local", call);
    return span_equals(name, "__xpud_print") ? print(builder, call) : NULL;
}

void nvptx_replace_primitives(const struct nvptx_entry *entry, LLVMBuilderRef builder)
{
    IR_FOR_EACH_INSTRUCTION (call, entry->function) {
        LLVMValueRef callee = ir_callee(call);
        if (!callee || !LLVMIsDeclaration(callee))
            continue;
        LLVMPositionBuilderBefore(builder, call);
        LLVMValueRef value = value_of(entry, builder, ir_name(callee), call);
        if (value)
            ir_replace(call, LLVMBuildIntCast2(builder, value, LLVMTypeOf(call), false, ""));
    }
}
