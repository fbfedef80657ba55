#include "daemon/codegen/cpu/region.h"

#include <stddef.h>
#include <string.h>

#include "daemon/codegen/cpu/strides.h"
#include "daemon/codegen/ir/value.h"
#include "proto/limits.h"

#define KEPT_VALUES offsetof(struct item_memory, kept_values)

struct region {
    struct kernel_plan *plan;
    struct flow *flow;
    struct item_loop loop;
    LLVMBuilderRef builder; /* at the end of the block that is being copied */
    unsigned stamp;
    unsigned block_stamp;
    LLVMValueRef arguments[LIMIT_ARGS + 1]; /* those that have been loaded */
};

/* ---- Kept values ---- */

static LLVMValueRef slot_address(struct region *region, struct value_slot *slot)
{
    if (slot->address_stamp != region->stamp) {
        uint64_t offset = KEPT_VALUES + slot->offset;
        slot->address = slot->is_uniform ? item_loop_memory(&region->loop, offset)
                                         : item_loop_element(&region->loop, offset, slot->type);
        slot->address_stamp = region->stamp;
    }
    return slot->address;
}

/*
 * The variable that holds a kept value within the region. A uniform slot is read before the loops
 * and written after them, so that no work-item sees what an earlier one has left for later.
 */
static LLVMValueRef variable_of(struct region *region, struct flow_value *value)
{
    if (value->variable_stamp == region->stamp)
        return value->variable;
    struct item_loop *loop = &region->loop;
    struct value_slot *slot = value->slot;
    LLVMTypeRef type = LLVMTypeOf(value->instruction);
    LLVMBuilderRef builder = slot->is_uniform ? loop->before : loop->item_start;
    LLVMValueRef stored = LLVMBuildLoad2(builder, slot->type, slot_address(region, slot), "");
    if (type != slot->type)
        stored = LLVMBuildTrunc(builder, stored, type, "");
    value->variable = LLVMBuildAlloca(loop->before, type, "");
    value->variable_stamp = region->stamp;
    LLVMBuildStore(loop->item_start, stored, value->variable);
    return value->variable;
}

static LLVMValueRef load_variable(struct region *region, LLVMBuilderRef builder,
                                  struct flow_value *value)
{
    return LLVMBuildLoad2(builder, LLVMTypeOf(value->instruction), variable_of(region, value), "");
}

static void store_in_slot(struct region *region, LLVMBuilderRef builder, struct flow_value *value)
{
    LLVMValueRef content = load_variable(region, builder, value);
    if (LLVMTypeOf(content) != value->slot->type)
        content = LLVMBuildZExt(builder, content, value->slot->type, "");
    LLVMBuildStore(builder, content, slot_address(region, value->slot));
}

static bool is_in_region(const struct region *region, const struct flow_block *block)
{
    return block->visit == region->flow->visit;
}

/* ---- Operands ---- */

static LLVMValueRef value_for(struct region *region, LLVMValueRef original);

static LLVMValueRef argument_for(struct region *region, LLVMValueRef parameter)
{
    unsigned index = 0;
    while (LLVMGetParam(region->flow->function, index) != parameter)
        index++;
    if (!region->arguments[index])
        region->arguments[index] = item_loop_argument(&region->loop, region->flow->function, index);
    return region->arguments[index];
}

static LLVMValueRef local_variable_for(struct region *region, LLVMValueRef variable)
{
    struct item_loop *loop = &region->loop;
    LLVMValueRef all = item_loop_context(loop, offsetof(struct group_context, local_variables),
                                         LLVMTypeOf(variable));
    LLVMValueRef offset = ir_int64(loop->context, layout_local_offset(loop->layout, variable));
    return LLVMBuildInBoundsGEP2(loop->before, LLVMInt8TypeInContext(loop->context), all, &offset,
                                 1, "");
}

static LLVMValueRef private_variable_for(struct region *region, struct flow_value *value)
{
    struct item_loop *loop = &region->loop;
    if (value->variable_stamp == region->stamp)
        return value->variable;
    value->variable_stamp = region->stamp;
    if (region->flow->point_count == 1) {
        loop->uses_stack = true;
        value->variable = LLVMInstructionClone(value->instruction);
        LLVMInsertIntoBuilder(loop->before, value->variable);
        return value->variable;
    }
    LLVMValueRef all = item_loop_context(loop, offsetof(struct group_context, private_variables),
                                         LLVMTypeOf(value->instruction));
    LLVMValueRef bytes = ir_int64(loop->context, layout_private_variable_bytes(value->instruction));
    LLVMValueRef offset =
        LLVMBuildNSWAdd(loop->item_start, LLVMBuildNSWMul(loop->item_start, loop->index, bytes, ""),
                        ir_int64(loop->context, value->private_offset), "");
    value->variable = LLVMBuildInBoundsGEP2(loop->item_start, LLVMInt8TypeInContext(loop->context),
                                            all, &offset, 1, "");
    return value->variable;
}

// NOLINTBEGIN(misc-no-recursion): no deeper than the cost of a value that is computed again

/* What `restrict` promised within one work-item does not hold in a loop over several. */
static LLVMValueRef clone(struct region *region, LLVMValueRef instruction)
{
    static const char *const scopes[] = {"alias.scope", "noalias"};
    LLVMValueRef copy = LLVMInstructionClone(instruction);
    for (int i = 0; i < LLVMGetNumOperands(copy); i++)
        LLVMSetOperand(copy, (unsigned)i, value_for(region, LLVMGetOperand(copy, (unsigned)i)));
    for (size_t i = 0; LLVMHasMetadata(copy) && i < 2; i++)
        LLVMSetMetadata(
            copy,
            LLVMGetMDKindIDInContext(region->loop.context, scopes[i], (unsigned)strlen(scopes[i])),
            NULL);
    LLVMInsertIntoBuilder(region->builder, copy);
    return copy;
}

/* The region's form of an operand, at the end of the current block. */
static LLVMValueRef value_for(struct region *region, LLVMValueRef original)
{
    if (LLVMIsAArgument(original))
        return argument_for(region, original);
    if (layout_is_local_variable(original))
        return local_variable_for(region, original);
    struct flow_value *value = flow_value_of(region->flow, original);
    if (!value)
        return original;
    if (LLVMIsAAllocaInst(original))
        return private_variable_for(region, value);
    if (value->keeping == KEEPING_NONE)
        return value->copy;
    if (value->keeping != KEEPING_RECOMPUTED)
        return load_variable(region, region->builder, value);
    if (value->copy_stamp != region->block_stamp) {
        value->copy = LLVMIsACallInst(original) ? item_loop_geometry(&region->loop, original)
                                                : clone(region, original);
        value->copy_stamp = region->block_stamp;
    }
    return value->copy;
}

// NOLINTEND(misc-no-recursion)

/* ---- Instructions ---- */

static LLVMValueRef exchange_element(struct region *region, size_t array)
{
    return item_loop_element(&region->loop, array, LLVMInt32TypeInContext(region->loop.context));
}

/* Calls a function of the context, with the context and then the operands of `call`. */
static LLVMValueRef call_driver(struct region *region, size_t member, LLVMValueRef call)
{
    struct item_loop *loop = &region->loop;
    LLVMValueRef arguments[3] = {LLVMGetParam(loop->function, 0)};
    LLVMTypeRef types[3] = {LLVMTypeOf(arguments[0])};
    unsigned count = 1;
    for (; count < 3 && count <= LLVMGetNumArgOperands(call); count++) {
        arguments[count] = value_for(region, LLVMGetOperand(call, count - 1));
        types[count] = LLVMTypeOf(arguments[count]);
    }
    LLVMTypeRef type = LLVMFunctionType(LLVMTypeOf(call), types, count, false);
    return LLVMBuildCall2(region->builder, type, item_loop_context(loop, member, types[0]),
                          arguments, count, "");
}

static LLVMValueRef is_in_memory(struct region *region, LLVMValueRef call, enum memory_kind kind)
{
    LLVMValueRef found = call_driver(region, offsetof(struct group_context, find_memory), call);
    LLVMValueRef same = LLVMBuildICmp(region->builder, LLVMIntEQ, found,
                                      LLVMConstInt(LLVMTypeOf(found), kind, false), "");
    return LLVMBuildZExt(region->builder, same, LLVMTypeOf(call), "");
}

/* Hints about memory, which mean nothing for variables that have left the stack. */
static bool is_outdated_hint(const struct region *region, LLVMValueRef instruction)
{
    LLVMValueRef callee = ir_callee(instruction);
    struct span name = callee ? ir_name(callee) : span_of_text("");
    return span_starts(name, "llvm.experimental.noalias.") ||
           (span_starts(name, "llvm.lifetime.") && region->flow->point_count > 1);
}

/* NULL for an instruction that leaves nothing behind. */
static LLVMValueRef translate(struct region *region, LLVMValueRef instruction)
{
    enum primitive primitive = primitive_of_call(instruction);
    switch (primitive) {
    case PRIMITIVE_NONE:
        return is_outdated_hint(region, instruction) ? NULL : clone(region, instruction);
    case PRIMITIVE_IS_LOCAL:
        return is_in_memory(region, instruction, MEMORY_LOCAL);
    case PRIMITIVE_IS_PRIVATE:
        return is_in_memory(region, instruction, MEMORY_PRIVATE);
    case PRIMITIVE_PRINT:
        return call_driver(region, offsetof(struct group_context, print), instruction);
    case PRIMITIVE_SHUFFLE:
    case PRIMITIVE_BALLOT:
        return LLVMBuildLoad2(region->builder, LLVMTypeOf(instruction),
                              exchange_element(region, offsetof(struct item_memory, received)), "");
    default:
        return primitive_is_point(primitive) ? NULL
                                             : item_loop_geometry(&region->loop, instruction);
    }
}

/* A phi has its copy already. */
static void copy_instruction(struct region *region, struct flow_value *value)
{
    if (value->keeping == KEEPING_RECOMPUTED || LLVMIsAAllocaInst(value->instruction))
        return;
    if (!LLVMIsAPHINode(value->instruction))
        value->copy = translate(region, value->instruction);
    if (value->slot)
        LLVMBuildStore(region->builder, value->copy, variable_of(region, value));
}

/* ---- The ends of blocks ---- */

static void stop_at(struct region *region, const struct flow_block *point)
{
    static const size_t arrays[] = {offsetof(struct item_memory, sent),
                                    offsetof(struct item_memory, lane)};
    LLVMValueRef call = LLVMGetFirstInstruction(point->handle);
    for (unsigned i = 0; i < 2 && i < LLVMGetNumArgOperands(call); i++)
        LLVMBuildStore(region->builder, value_for(region, LLVMGetOperand(call, i)),
                       exchange_element(region, arrays[i]));
    for (const struct kept_value *kept = region->plan->kept.at_point[point->point]; kept;
         kept = kept->next) {
        if (kept->value->keeping == KEEPING_EACH_ITEM && is_in_region(region, kept->value->block))
            store_in_slot(region, region->builder, kept->value);
    }
    item_loop_leave(&region->loop, region->builder, point->point);
}

/* A switch may have several edges to one block, and a phi must have one value for all of them. */
static void feed_phis(struct region *region, struct flow_block *block,
                      const struct flow_block *successor)
{
    for (LLVMValueRef phi = LLVMGetFirstInstruction(successor->handle); LLVMIsAPHINode(phi);
         phi = LLVMGetNextInstruction(phi)) {
        LLVMValueRef incoming = NULL;
        for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
            if (LLVMGetIncomingBlock(phi, i) != block->handle)
                continue;
            incoming = incoming ? incoming : value_for(region, LLVMGetIncomingValue(phi, i));
            LLVMAddIncoming(flow_value_of(region->flow, phi)->copy, &incoming, &block->copy, 1);
        }
    }
}

static void copy_terminator(struct region *region, struct flow_block *block)
{
    LLVMValueRef terminator = LLVMGetBasicBlockTerminator(block->handle);
    if (LLVMIsAReturnInst(terminator)) {
        item_loop_leave(&region->loop, region->builder, POINT_RETURNED);
        return;
    }
    if (block->successor_count == 1 && block->successors[0]->point) {
        stop_at(region, block->successors[0]);
        return;
    }
    for (unsigned i = 0; i < block->successor_count; i++) {
        struct flow_block *successor = block->successors[i];
        if (successor->fed_stamp != region->block_stamp)
            feed_phis(region, block, successor);
        successor->fed_stamp = region->block_stamp;
    }
    LLVMValueRef copy = clone(region, terminator);
    for (unsigned i = 0; i < block->successor_count; i++)
        LLVMSetSuccessor(copy, i, block->successors[i]->copy);
}

/* ---- Blocks ---- */

static struct flow_value *first_value_of(const struct region *region,
                                         const struct flow_block *block)
{
    return flow_value_of(region->flow, LLVMGetFirstInstruction(block->handle));
}

static void begin_block(struct region *region, struct flow_block *block)
{
    block->copy = LLVMInsertBasicBlockInContext(region->loop.context, region->loop.item_end, "");
    LLVMPositionBuilderAtEnd(region->builder, block->copy);
    for (struct flow_value *phi = first_value_of(region, block); LLVMIsAPHINode(phi->instruction);
         phi++)
        phi->copy = LLVMBuildPhi(region->builder, LLVMTypeOf(phi->instruction), "");
}

static void copy_block(struct region *region, struct flow_block *block)
{
    region->block_stamp = ++region->plan->stamp;
    LLVMPositionBuilderAtEnd(region->builder, block->copy);
    for (struct flow_value *value = first_value_of(region, block);
         !LLVMIsATerminatorInst(value->instruction); value++)
        copy_instruction(region, value);
    copy_terminator(region, block);
}

static void store_uniform_values(struct region *region, const struct flow_block *block)
{
    for (struct flow_value *value = first_value_of(region, block);
         !LLVMIsATerminatorInst(value->instruction); value++) {
        if (value->keeping == KEEPING_UNIFORM)
            store_in_slot(region, region->loop.before, value);
    }
}

LLVMValueRef region_build(struct kernel_plan *plan, unsigned point)
{
    struct flow *flow = &plan->flow;
    struct region region = {.plan = plan, .flow = flow, .stamp = ++plan->stamp};
    item_loop_begin(&region.loop, LLVMGetGlobalParent(flow->function), &plan->layout,
                    !flow->points[point]->is_out_of_step);
    region.builder = LLVMCreateBuilderInContext(region.loop.context);
    flow_walk_region(flow, point);
    region.loop.is_regular = true;
    for (size_t i = 0; i < flow->walk_length; i++) {
        begin_block(&region, flow->walk[i]);
        region.loop.items_may_part |= flow->walk[i]->is_out_of_step;
        region.loop.is_regular &= strides_are_regular(flow, flow->walk[i]);
    }
    for (size_t i = 0; i < flow->walk_length; i++)
        copy_block(&region, flow->walk[i]);
    item_loop_close(&region.loop, flow->points[point]->copy, plan->marks);
    for (size_t i = 0; i < flow->walk_length; i++)
        store_uniform_values(&region, flow->walk[i]);
    LLVMDisposeBuilder(region.builder);
    item_loop_end(&region.loop, plan->marks);
    return region.loop.function;
}
