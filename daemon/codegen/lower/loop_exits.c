#include "daemon/codegen/lower/loop_exits.h"

#include <stdlib.h>

#include "daemon/codegen/ir/calls.h"
#include "daemon/codegen/ir/table.h"
#include "daemon/codegen/ir/value.h"
#include "daemon/codegen/lower/library.h"
#include "proto/base/util.h"

/* Parts of the names of the built-in functions whose results depend on which items call them. */
static const char *const non_uniform_names[] = {
    "sub_group_non_uniform_",    "sub_group_ballot",     "sub_group_elect",
    "sub_group_broadcast_first", "sub_group_clustered_",
};

struct exit_gatherer {
    LLVMBuilderRef builder;
    struct ir_table non_uniform; /* the functions that are or call one of those */
    struct ir_table later;       /* the block at hand, and those after it */
};

/* The blocks from a header to the last one that branches back to it. */
struct source_loop {
    LLVMBasicBlockRef header;
    LLVMBasicBlockRef after; /* the block that follows them */
    struct ir_table blocks;
};

/* ---- Finding loops ---- */

static bool is_used_in(const struct ir_table *blocks, LLVMUseRef use)
{
    return ir_table_get(blocks, LLVMGetInstructionParent(LLVMGetUser(use)));
}

static bool is_used_outside(const struct source_loop *loop, LLVMValueRef value)
{
    IR_FOR_EACH_USE (use, value) {
        if (!is_used_in(&loop->blocks, use))
            return true;
    }
    return false;
}

/* The loop has no blocks if nothing branches back to its header. */
static bool find_blocks(const struct exit_gatherer *gatherer, struct source_loop *loop)
{
    size_t back_edges = 0;
    IR_FOR_EACH_USE (use, LLVMBasicBlockAsValue(loop->header))
        back_edges += is_used_in(&gatherer->later, use);
    for (loop->after = loop->header; back_edges; loop->after = LLVMGetNextBasicBlock(loop->after)) {
        LLVMValueRef end = LLVMGetBasicBlockTerminator(loop->after);
        for (unsigned i = 0; i < LLVMGetNumSuccessors(end); i++)
            back_edges -= LLVMGetSuccessor(end, i) == loop->header;
        if (!ir_table_set(&loop->blocks, loop->after, loop->after))
            return false;
    }
    return true;
}

static bool calls_non_uniform(const struct exit_gatherer *gatherer, LLVMBasicBlockRef block)
{
    for (LLVMValueRef i = LLVMGetFirstInstruction(block); i; i = LLVMGetNextInstruction(i)) {
        if (ir_callee(i) && ir_table_get(&gatherer->non_uniform, ir_callee(i)))
            return true;
    }
    return false;
}

static bool ends_iteration(const struct source_loop *loop, LLVMBasicBlockRef target)
{
    return target == loop->header || !ir_table_get(&loop->blocks, target);
}

/* Only the header may be entered from outside, and values may leave only through memory. */
static bool can_redirect(const struct source_loop *loop, LLVMBasicBlockRef block)
{
    if (block != loop->header && is_used_outside(loop, LLVMBasicBlockAsValue(block)))
        return false;
    for (LLVMValueRef i = LLVMGetFirstInstruction(block); i; i = LLVMGetNextInstruction(i)) {
        if (is_used_outside(loop, i))
            return false;
    }
    LLVMValueRef end = LLVMGetBasicBlockTerminator(block);
    for (unsigned i = 0; i < LLVMGetNumSuccessors(end); i++) {
        LLVMBasicBlockRef target = LLVMGetSuccessor(end, i);
        if (ends_iteration(loop, target) && LLVMIsAPHINode(LLVMGetFirstInstruction(target)))
            return false;
    }
    return true;
}

static bool should_gather(const struct exit_gatherer *gatherer, const struct source_loop *loop)
{
    bool has_call = false;
    for (LLVMBasicBlockRef block = loop->header; block != loop->after;
         block = LLVMGetNextBasicBlock(block)) {
        if (!can_redirect(loop, block))
            return false;
        has_call |= calls_non_uniform(gatherer, block);
    }
    return has_call;
}

/* ---- Changing them ---- */

static LLVMValueRef add_variable(LLVMBuilderRef builder, LLVMValueRef function, LLVMTypeRef type)
{
    LLVMPositionBuilderBefore(builder, ir_first_instruction(function));
    return LLVMBuildAlloca(builder, type, "");
}

/* Makes a `return` a branch to the function's end, and so a way out like any other. */
static void move_return(LLVMBuilderRef builder, LLVMValueRef end)
{
    LLVMValueRef function = ir_function_of(end);
    LLVMBasicBlockRef last = LLVMAppendBasicBlockInContext(ir_context_of(end), function, "");
    LLVMValueRef value = LLVMGetNumOperands(end) ? LLVMGetOperand(end, 0) : NULL;
    LLVMValueRef result = value ? add_variable(builder, function, LLVMTypeOf(value)) : NULL;
    LLVMPositionBuilderBefore(builder, end);
    if (value)
        LLVMBuildStore(builder, value, result);
    LLVMBuildBr(builder, last);
    LLVMInstructionEraseFromParent(end);
    LLVMPositionBuilderAtEnd(builder, last);
    if (value)
        LLVMBuildRet(builder, LLVMBuildLoad2(builder, LLVMTypeOf(value), result, ""));
    else
        LLVMBuildRetVoid(builder);
}

/* Adds a block, and puts the builder there. */
static LLVMBasicBlockRef begin_block(LLVMBuilderRef builder, LLVMBasicBlockRef before)
{
    LLVMContextRef context = ir_context_of(LLVMBasicBlockAsValue(before));
    LLVMBasicBlockRef block = LLVMInsertBasicBlockInContext(context, before, "");
    LLVMPositionBuilderAtEnd(builder, block);
    return block;
}

/* Adds a barrier, and a switch on `way` that has no cases yet. */
static LLVMValueRef meet_and_switch(LLVMBuilderRef builder, LLVMValueRef way,
                                    LLVMBasicBlockRef otherwise)
{
    LLVMContextRef context = ir_context_of(way);
    LLVMValueRef barrier =
        ir_declare(LLVMGetGlobalParent(ir_function_of(way)), PRIMITIVE_PREFIX "sub_group_barrier",
                   LLVMFunctionType(LLVMVoidTypeInContext(context), NULL, 0, false));
    ir_add_attribute(barrier, IR_FUNCTION, "nounwind", 0);
    ir_add_attribute(barrier, IR_FUNCTION, "convergent", 0);
    ir_add_attribute(ir_call(builder, barrier, NULL, 0), IR_FUNCTION, "nomerge", 0);
    LLVMValueRef chosen = LLVMBuildLoad2(builder, LLVMGetAllocatedType(way), way, "");
    return LLVMBuildSwitch(builder, chosen, otherwise, 1);
}

/* An item notes its way in a variable: 0 for the next iteration, or the number of an exit. */
static void redirect_edges(LLVMBuilderRef builder, const struct source_loop *loop)
{
    LLVMValueRef function = LLVMGetBasicBlockParent(loop->header);
    LLVMContextRef context = ir_context_of(function);
    LLVMValueRef way = add_variable(builder, function, LLVMInt32TypeInContext(context));
    LLVMBasicBlockRef never = begin_block(builder, loop->after);
    LLVMBuildUnreachable(builder);
    LLVMBasicBlockRef loop_end = begin_block(builder, never);
    LLVMValueRef exits = meet_and_switch(builder, way, never);
    LLVMBasicBlockRef iteration_end = begin_block(builder, loop_end);
    LLVMAddCase(meet_and_switch(builder, way, loop_end), ir_int32(context, 0), loop->header);

    uint32_t exit_count = 0;
    for (LLVMBasicBlockRef block = loop->header; ir_table_get(&loop->blocks, block);
         block = LLVMGetNextBasicBlock(block)) {
        LLVMValueRef end = LLVMGetBasicBlockTerminator(block);
        for (unsigned i = 0; i < LLVMGetNumSuccessors(end); i++) {
            LLVMBasicBlockRef target = LLVMGetSuccessor(end, i);
            if (!ends_iteration(loop, target))
                continue;
            LLVMValueRef number = ir_int32(context, target == loop->header ? 0 : ++exit_count);
            if (target != loop->header)
                LLVMAddCase(exits, number, target);
            LLVMSetSuccessor(end, i, begin_block(builder, iteration_end));
            LLVMBuildStore(builder, number, way);
            LLVMBuildBr(builder, iteration_end);
        }
    }
}

static bool gather_loop(struct exit_gatherer *gatherer, struct source_loop *loop)
{
    if (!ir_table_set(&gatherer->later, loop->header, loop->header) || !find_blocks(gatherer, loop))
        return false;
    if (!should_gather(gatherer, loop))
        return true;
    redirect_edges(gatherer->builder, loop);
    for (LLVMBasicBlockRef block = loop->header; block != loop->after;
         block = LLVMGetNextBasicBlock(block)) {
        if (!ir_table_set(&gatherer->later, block, block))
            return false;
    }
    return true;
}

/* Inner loops come first. A spare block at the end gives every loop one that follows it. */
static bool gather_function(struct exit_gatherer *gatherer, LLVMValueRef function)
{
    LLVMBasicBlockRef last = LLVMGetLastBasicBlock(function);
    LLVMBasicBlockRef never = LLVMAppendBasicBlockInContext(ir_context_of(function), function, "");
    LLVMPositionBuilderAtEnd(gatherer->builder, never);
    LLVMBuildUnreachable(gatherer->builder);
    bool ok = true;
    for (LLVMBasicBlockRef block = last; ok && block; block = LLVMGetPreviousBasicBlock(block)) {
        if (LLVMIsAReturnInst(LLVMGetBasicBlockTerminator(block)))
            move_return(gatherer->builder, LLVMGetBasicBlockTerminator(block));
        struct source_loop loop = {.header = block};
        ok = gather_loop(gatherer, &loop);
        ir_table_fini(&loop.blocks);
    }
    return ok;
}

/* ---- Functions ---- */

/* Clang stores each parameter in a variable. Once that is gone, the order of blocks says nothing.
 */
static bool is_optimised(LLVMValueRef function)
{
    for (unsigned i = 0; i < LLVMCountParams(function); i++) {
        LLVMUseRef use = LLVMGetFirstUse(LLVMGetParam(function, i));
        LLVMValueRef store = use ? LLVMIsAStoreInst(LLVMGetUser(use)) : NULL;
        if (store && !LLVMGetNextUse(use) && LLVMIsAAllocaInst(LLVMGetOperand(store, 1)))
            return false;
    }
    return LLVMCountParams(function) > 0 &&
           (LLVMCountParams(function) > 1 || !ir_attribute(function, 1, "byval"));
}

static bool has_non_uniform_name(LLVMValueRef function)
{
    for (size_t i = 0; i < LENGTH(non_uniform_names); i++) {
        if (span_starts(ir_name(function), IR_OWN_PREFIX "_Z") &&
            span_starts(ir_plain_name(ir_name(function)), non_uniform_names[i]))
            return true;
    }
    return false;
}

static bool visit_function(struct exit_gatherer *gatherer, LLVMValueRef function)
{
    if (has_non_uniform_name(function))
        return ir_table_set(&gatherer->non_uniform, function, function);
    IR_FOR_EACH_BLOCK (block, function) {
        if (calls_non_uniform(gatherer, block))
            return ir_table_set(&gatherer->non_uniform, function, function) &&
                   (is_optimised(function) || gather_function(gatherer, function));
    }
    return true;
}

bool loop_exits_gather(LLVMModuleRef module, struct failure *failure)
{
    struct exit_gatherer gatherer = {
        .builder = LLVMCreateBuilderInContext(LLVMGetModuleContext(module)),
    };
    struct ir_call_order order;
    bool ok = ir_order_calls(module, &order, failure);
    for (size_t i = 0; ok && i < order.count; i++)
        ok = visit_function(&gatherer, order.functions[i]) || fail_no_memory(failure);
    free(order.functions);
    ir_table_fini(&gatherer.non_uniform);
    ir_table_fini(&gatherer.later);
    LLVMDisposeBuilder(gatherer.builder);
    return ok;
}
