#include "daemon/codegen/cpu/item_loop.h"

#include <llvm-c/IRReader.h>
#include <stddef.h>
#include <string.h>

#include "daemon/codegen/ir/value.h"

#define CONTEXT_PARAM 0
#define MEMORY_PARAM 1

/* ---- Metadata ---- */

/*
 * The C API cannot make distinct nodes, so these are parsed. Groups are often narrow, so a vector
 * loop takes one vector at a time. Unrolling would only cost time to compile.
 */
static const char marks_text[] = "!marks = !{!0, !1, !6, !5}\n"
                                 "!0 = distinct !{}\n"
                                 "!1 = distinct !{!1, !2, !3, !4}\n"
                                 "!2 = !{!\"llvm.loop.parallel_accesses\", !0}\n"
                                 "!3 = !{!\"llvm.loop.interleave.count\", i32 1}\n"
                                 "!4 = !{!\"llvm.loop.unroll.disable\"}\n"
                                 "!5 = distinct !{!5, !4}\n"
                                 "!6 = distinct !{!6, !2, !3, !4, !7}\n"
                                 "!7 = !{!\"llvm.loop.vectorize.enable\", i1 true}\n";

bool parallel_marks_init(struct parallel_marks *marks, LLVMContextRef context,
                         struct failure *failure)
{
    LLVMMemoryBufferRef text =
        LLVMCreateMemoryBufferWithMemoryRange(marks_text, strlen(marks_text), "", true);
    LLVMModuleRef module;
    bool discards_names = LLVMContextShouldDiscardValueNames(context);
    LLVMContextSetDiscardValueNames(context, false); /* as the parser demands */
    bool failed = LLVMParseIRInContext(context, text, &module, NULL);
    LLVMContextSetDiscardValueNames(context, discards_names);
    if (failed)
        return fail(failure, BUILD_FAILED, "LLVM cannot read the description of a parallel loop");
    LLVMValueRef nodes[4];
    LLVMGetNamedMetadataOperands(module, "marks", nodes);
    *marks = (struct parallel_marks){nodes[0], nodes[1], nodes[2], nodes[3]};
    LLVMDisposeModule(module);
    return true;
}

static void set_metadata(LLVMValueRef instruction, const char *name, LLVMValueRef node)
{
    LLVMContextRef context = ir_context_of(instruction);
    LLVMSetMetadata(instruction, LLVMGetMDKindIDInContext(context, name, (unsigned)strlen(name)),
                    node);
}

/* ---- The context and item memory ---- */

static LLVMValueRef add_bytes(struct item_loop *loop, LLVMValueRef pointer, uint64_t bytes)
{
    LLVMValueRef offset = ir_int64(loop->context, bytes);
    return LLVMBuildInBoundsGEP2(loop->before, LLVMInt8TypeInContext(loop->context), pointer,
                                 &offset, 1, "");
}

LLVMValueRef item_loop_context(struct item_loop *loop, size_t offset, LLVMTypeRef type)
{
    LLVMValueRef member = add_bytes(loop, LLVMGetParam(loop->function, CONTEXT_PARAM), offset);
    return LLVMBuildLoad2(loop->before, type, member, "");
}

static LLVMValueRef load_number(struct item_loop *loop, size_t offset)
{
    return item_loop_context(loop, offset, LLVMInt64TypeInContext(loop->context));
}

/* Loads a number that is known to lie between `least` and `most`. */
static LLVMValueRef load_within(struct item_loop *loop, size_t offset, uint64_t least,
                                uint64_t most)
{
    LLVMValueRef number = load_number(loop, offset);
    LLVMMetadataRef bounds[] = {LLVMValueAsMetadata(ir_int64(loop->context, least)),
                                LLVMValueAsMetadata(ir_int64(loop->context, most + 1))};
    LLVMMetadataRef range = LLVMMDNodeInContext2(loop->context, bounds, 2);
    set_metadata(number, "range", LLVMMetadataAsValue(loop->context, range));
    return number;
}

LLVMValueRef item_loop_geometry(struct item_loop *loop, LLVMValueRef call)
{
    enum primitive primitive = primitive_of_call(call);
    if (primitive == PRIMITIVE_WORK_DIMENSIONS) {
        LLVMValueRef count = load_within(loop, offsetof(struct group_context, dimensions), 1, 3);
        return LLVMBuildTrunc(loop->before, count, LLVMTypeOf(call), "");
    }
    unsigned axis = primitive_dimension(call);
    size_t element = axis * sizeof(uint64_t);
    switch (primitive) {
    case PRIMITIVE_LOCAL_ID:
        return loop->local_id[axis];
    case PRIMITIVE_LOCAL_SIZE:
        return loop->size[axis];
    case PRIMITIVE_GROUP_ID:
        return load_within(loop, offsetof(struct group_context, group_id) + element, 0, UINT32_MAX);
    case PRIMITIVE_GROUP_COUNT:
        return load_within(loop, offsetof(struct group_context, group_count) + element, 1,
                           UINT32_MAX);
    default:
        return load_number(loop, offsetof(struct group_context, offset) + element);
    }
}

LLVMValueRef item_loop_argument(struct item_loop *loop, LLVMValueRef kernel, unsigned index)
{
    LLVMTypeRef pointer = LLVMPointerTypeInContext(loop->context, LOWERED_SPACE_GENERIC);
    LLVMTypeRef type = LLVMTypeOf(LLVMGetParam(kernel, index));
    LLVMValueRef all = item_loop_context(loop, offsetof(struct group_context, arguments), pointer);
    LLVMValueRef entry = add_bytes(loop, all, index * sizeof(void *));
    if (ir_attribute(kernel, index + 1, "byval"))
        return LLVMBuildLoad2(loop->before, type, entry, "");
    return LLVMBuildLoad2(loop->before, type, LLVMBuildLoad2(loop->before, pointer, entry, ""), "");
}

LLVMValueRef item_loop_memory(struct item_loop *loop, uint64_t offset)
{
    return add_bytes(loop, LLVMGetParam(loop->function, MEMORY_PARAM), offset);
}

LLVMValueRef item_loop_element(struct item_loop *loop, uint64_t offset, LLVMTypeRef type)
{
    return LLVMBuildInBoundsGEP2(loop->item_start, type, item_loop_memory(loop, offset),
                                 &loop->index, 1, "");
}

static bool is_in_item_memory(LLVMValueRef function, LLVMValueRef address)
{
    while (LLVMIsAGetElementPtrInst(address))
        address = LLVMGetOperand(address, 0);
    return address == LLVMGetParam(function, MEMORY_PARAM);
}

/* A work-item loads from item memory only at its start, and stores there only at its end. */
void item_loop_drop_idle_stores(LLVMValueRef function)
{
    IR_FOR_EACH_INSTRUCTION (instruction, function) {
        if (!LLVMIsAStoreInst(instruction))
            continue;
        LLVMValueRef load = LLVMIsALoadInst(LLVMGetOperand(instruction, 0));
        LLVMValueRef address = LLVMGetOperand(instruction, 1);
        if (load && LLVMGetOperand(load, 0) == address && is_in_item_memory(function, address))
            LLVMInstructionEraseFromParent(instruction);
    }
}

/* ---- The loops ---- */

static LLVMValueRef add_function(LLVMModuleRef module)
{
    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMTypeRef pointer = LLVMPointerTypeInContext(context, LOWERED_SPACE_GENERIC);
    LLVMTypeRef params[] = {pointer, pointer};
    LLVMValueRef function = LLVMAddFunction(
        module, "region", LLVMFunctionType(LLVMInt32TypeInContext(context), params, 2, false));
    ir_add_attribute(function, IR_FUNCTION, "nounwind", 0);
    ir_add_attribute(function, IR_FUNCTION, "null_pointer_is_valid", 0);
    ir_add_attribute(function, MEMORY_PARAM + 1, "noalias", 0);
    ir_add_attribute(function, MEMORY_PARAM + 1, "align", GROUP_MEMORY_ALIGNMENT);
    return function;
}

static LLVMBuilderRef new_block(struct item_loop *loop)
{
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(loop->context);
    LLVMPositionBuilderAtEnd(builder,
                             LLVMAppendBasicBlockInContext(loop->context, loop->function, ""));
    return builder;
}

static void add_incoming(LLVMValueRef phi, LLVMValueRef value, LLVMBuilderRef from)
{
    LLVMBasicBlockRef block = LLVMGetInsertBlock(from);
    LLVMAddIncoming(phi, &value, &block, 1);
}

static LLVMValueRef add_counter(LLVMBuilderRef builder, LLVMValueRef first, LLVMBuilderRef from)
{
    LLVMValueRef counter = LLVMBuildPhi(builder, LLVMTypeOf(first), "");
    add_incoming(counter, first, from);
    return counter;
}

/* The first value of a counter, which is a member of the range of items. */
static LLVMValueRef first_value(struct item_loop *loop, size_t offset, bool runs_whole_groups)
{
    if (runs_whole_groups)
        return ir_int64(loop->context, 0);
    return load_within(loop, offset, 0, GROUP_MAX_ITEMS - 1);
}

#define RANGE_MEMBER(name) \
    (offsetof(struct group_context, items) + offsetof(struct item_range, name))

static void find_ends(struct item_loop *loop, bool runs_whole_groups)
{
    for (size_t axis = 0; axis < 3; axis++) {
        uint64_t required = loop->layout->required_group[axis];
        size_t offset = offsetof(struct group_context, group_size) + axis * sizeof(uint64_t);
        loop->size[axis] = required ? ir_int64(loop->context, required)
                                    : load_within(loop, offset, 1, GROUP_MAX_ITEMS);
    }
    if (runs_whole_groups) {
        loop->x_end = loop->size[0];
        loop->row_end = LLVMBuildNUWMul(loop->before, loop->size[1], loop->size[2], "");
    } else {
        loop->x_end = load_within(loop, RANGE_MEMBER(x_end), 1, GROUP_MAX_ITEMS);
        loop->row_end = load_within(loop, RANGE_MEMBER(row_end), 1, GROUP_MAX_ITEMS);
    }
}

void item_loop_begin(struct item_loop *loop, LLVMModuleRef module,
                     const struct kernel_layout *layout, bool runs_whole_groups)
{
    *loop =
        (struct item_loop){LLVMGetModuleContext(module), add_function(module), .layout = layout};
    loop->before = new_block(loop);
    find_ends(loop, runs_whole_groups);

    LLVMBuilderRef row = new_block(loop);
    loop->row_start = LLVMGetInsertBlock(row);
    loop->row = add_counter(row, first_value(loop, RANGE_MEMBER(row_begin), runs_whole_groups),
                            loop->before);
    loop->local_id[1] =
        add_counter(row, first_value(loop, RANGE_MEMBER(y), runs_whole_groups), loop->before);
    loop->local_id[2] =
        add_counter(row, first_value(loop, RANGE_MEMBER(z), runs_whole_groups), loop->before);
    LLVMValueRef row_index = LLVMBuildNSWMul(row, loop->row, loop->size[0], "");

    loop->item_start = new_block(loop);
    LLVMBuildBr(row, LLVMGetInsertBlock(loop->item_start));
    loop->local_id[0] = add_counter(
        loop->item_start, first_value(loop, RANGE_MEMBER(x_begin), runs_whole_groups), row);
    loop->index = LLVMBuildNSWAdd(loop->item_start, row_index, loop->local_id[0], "");
    LLVMDisposeBuilder(row);

    LLVMBuilderRef end = new_block(loop);
    loop->item_end = LLVMGetInsertBlock(end);
    loop->next_point = LLVMBuildPhi(end, LLVMInt32TypeInContext(loop->context), "");
    LLVMDisposeBuilder(end);
}

void item_loop_leave(struct item_loop *loop, LLVMBuilderRef builder, uint32_t point)
{
    add_incoming(loop->next_point, ir_int32(loop->context, point), builder);
    LLVMBuildBr(builder, loop->item_end);
}

/* Steps a counter, and repeats its loop while it is below `end`. Gives the branch. */
static LLVMValueRef repeat(struct item_loop *loop, LLVMBuilderRef builder, LLVMValueRef counter,
                           LLVMValueRef end)
{
    LLVMValueRef next = LLVMBuildNSWAdd(builder, counter, ir_int64(loop->context, 1), "");
    add_incoming(counter, next, builder);
    LLVMBasicBlockRef after = LLVMAppendBasicBlockInContext(loop->context, loop->function, "");
    LLVMValueRef branch =
        LLVMBuildCondBr(builder, LLVMBuildICmp(builder, LLVMIntULT, next, end, ""),
                        LLVMGetInstructionParent(counter), after);
    LLVMPositionBuilderAtEnd(builder, after);
    return branch;
}

static void step_y_and_z(struct item_loop *loop, LLVMBuilderRef builder)
{
    LLVMValueRef y = LLVMBuildNSWAdd(builder, loop->local_id[1], ir_int64(loop->context, 1), "");
    LLVMValueRef wraps = LLVMBuildICmp(builder, LLVMIntEQ, y, loop->size[1], "");
    LLVMValueRef carry = LLVMBuildZExt(builder, wraps, LLVMTypeOf(y), "");
    add_incoming(loop->local_id[1],
                 LLVMBuildSelect(builder, wraps, ir_int64(loop->context, 0), y, ""), builder);
    add_incoming(loop->local_id[2], LLVMBuildNSWAdd(builder, loop->local_id[2], carry, ""),
                 builder);
}

void item_loop_close(struct item_loop *loop, LLVMBasicBlockRef body,
                     const struct parallel_marks *marks)
{
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(loop->context);
    LLVMPositionBuilderAtEnd(builder, loop->item_end);
    LLVMValueRef result = loop->next_point;
    if (LLVMCountIncoming(result) == 0) { /* the region never ends */
        result = ir_int32(loop->context, POINT_RETURNED);
        LLVMInstructionEraseFromParent(loop->next_point);
    } else if (loop->items_may_part) {
        LLVMBuildStore(
            builder, result,
            item_loop_element(loop, offsetof(struct item_memory, next_point), LLVMTypeOf(result)));
        result = ir_int32(loop->context, POINT_OF_EACH_ITEM);
    }
    LLVMBuildBr(loop->before, loop->row_start);
    LLVMBuildBr(loop->item_start, body);

    set_metadata(repeat(loop, builder, loop->local_id[0], loop->x_end), "llvm.loop",
                 loop->is_regular ? marks->vector_loop : marks->loop);
    step_y_and_z(loop, builder);
    LLVMValueRef next_row = repeat(loop, builder, loop->row, loop->row_end);
    set_metadata(next_row, "llvm.loop", marks->row_loop);
    LLVMPositionBuilderBefore(loop->before, LLVMBuildRet(builder, result));
    LLVMDisposeBuilder(builder);
}

/* Work-items use the variables on the stack in turn, and a generic pointer may point to those. */
void item_loop_end(struct item_loop *loop, const struct parallel_marks *marks)
{
    IR_FOR_EACH_INSTRUCTION (instruction, loop->function) {
        bool is_store = LLVMIsAStoreInst(instruction);
        if (!is_store && !LLVMIsALoadInst(instruction))
            continue;
        if (!loop->uses_stack ||
            ir_space_of(LLVMGetOperand(instruction, is_store)) != LOWERED_SPACE_GENERIC)
            set_metadata(instruction, "llvm.access.group", marks->access_group);
    }
    LLVMDisposeBuilder(loop->item_start);
    LLVMDisposeBuilder(loop->before);
}
