#include "daemon/codegen/lower/loop_exits.h"

#include "daemon/codegen/ir/value.h"
#include "daemon/codegen/lower/exit_paths.h"
#include "daemon/codegen/lower/library.h"

struct exit_gatherer {
    LLVMBuilderRef builder;
    const struct partial_calls *calls;
    struct ir_table later; /* the block at hand, and those after it */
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

/* A loop ends with the last block that branches back to its header. If none does, it is empty. */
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
        has_call |= block_calls_any(block, &gatherer->calls->non_uniform);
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

/* Inner loops come first. */
static bool gather_function(struct exit_gatherer *gatherer, LLVMValueRef function)
{
    LLVMBasicBlockRef last = LLVMGetPreviousBasicBlock(LLVMGetLastBasicBlock(function));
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

/* ---- Code that was optimised ---- */

static void move_phi_to_memory(LLVMBuilderRef builder, LLVMValueRef phi)
{
    LLVMValueRef variable = add_variable(builder, ir_function_of(phi), LLVMTypeOf(phi));
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
        LLVMPositionBuilderBefore(builder,
                                  LLVMGetBasicBlockTerminator(LLVMGetIncomingBlock(phi, i)));
        LLVMBuildStore(builder, LLVMGetIncomingValue(phi, i), variable);
    }
    LLVMPositionBuilderBefore(builder, phi);
    ir_replace(phi, LLVMBuildLoad2(builder, LLVMTypeOf(phi), variable, ""));
}

/* Makes the users outside the loop load the value. None of them is a phi. */
static void pass_out_through_memory(LLVMBuilderRef builder, const struct source_loop *loop,
                                    LLVMValueRef value)
{
    LLVMValueRef variable = add_variable(builder, ir_function_of(value), LLVMTypeOf(value));
    LLVMPositionBuilderBefore(builder, LLVMGetNextInstruction(value));
    LLVMBuildStore(builder, value, variable);
    IR_FOR_EACH_USE (use, value) {
        if (is_used_in(&loop->blocks, use))
            continue;
        LLVMValueRef user = LLVMGetUser(use);
        unsigned operand = 0;
        while (LLVMGetOperandUse(user, operand) != use)
            operand++;
        LLVMPositionBuilderBefore(builder, user);
        LLVMSetOperand(user, operand, LLVMBuildLoad2(builder, LLVMTypeOf(value), variable, ""));
    }
}

/* Gives the loop the form that can_redirect asks for. A later pass puts the values in registers. */
static void undo_optimisation(LLVMBuilderRef builder, const struct source_loop *loop)
{
    LLVMValueRef function = LLVMGetBasicBlockParent(loop->header);
    IR_FOR_EACH_INSTRUCTION (instruction, function) {
        if (LLVMIsAPHINode(instruction))
            move_phi_to_memory(builder, instruction);
    }
    for (LLVMBasicBlockRef block = loop->header; block != loop->after;
         block = LLVMGetNextBasicBlock(block)) {
        if (LLVMIsAReturnInst(LLVMGetBasicBlockTerminator(block)))
            move_return(builder, LLVMGetBasicBlockTerminator(block));
        for (LLVMValueRef i = LLVMGetFirstInstruction(block); i; i = LLVMGetNextInstruction(i)) {
            if (is_used_outside(loop, i))
                pass_out_through_memory(builder, loop, i);
        }
    }
}

static bool gather_exit_paths(struct exit_gatherer *gatherer, LLVMValueRef function,
                              struct failure *failure)
{
    struct ir_table done = {0};
    bool ok = true;
    for (bool found = true; ok && found;) {
        struct source_loop loop = {0};
        ok = exit_paths_find_loop(function, gatherer->calls, &done, &loop, failure);
        found = ok && loop.header;
        if (found) {
            undo_optimisation(gatherer->builder, &loop);
            redirect_edges(gatherer->builder, &loop);
            ok = ir_table_set(&done, loop.header, loop.header) || fail_no_memory(failure);
        }
        ir_table_fini(&loop.blocks);
    }
    ir_table_fini(&done);
    return ok;
}

/* ---- Functions ---- */

/* Clang stores each parameter in a variable. Once that is gone, the order of blocks says less. */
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

/* A spare block at the end gives every loop one that follows it. */
static bool visit_function(struct exit_gatherer *gatherer, LLVMValueRef function,
                           struct failure *failure)
{
    LLVMBasicBlockRef never = LLVMAppendBasicBlockInContext(ir_context_of(function), function, "");
    LLVMPositionBuilderAtEnd(gatherer->builder, never);
    LLVMBuildUnreachable(gatherer->builder);
    return (is_optimised(function) || gather_function(gatherer, function) ||
            fail_no_memory(failure)) &&
           gather_exit_paths(gatherer, function, failure);
}

bool loop_exits_gather(LLVMModuleRef module, const struct partial_calls *calls,
                       struct failure *failure)
{
    struct exit_gatherer gatherer = {
        .builder = LLVMCreateBuilderInContext(LLVMGetModuleContext(module)),
        .calls = calls,
    };
    bool ok = true;
    for (size_t i = 0; ok && i < calls->order.count; i++) {
        if (ir_table_get(&calls->non_uniform, calls->order.functions[i]))
            ok = visit_function(&gatherer, calls->order.functions[i], failure);
    }
    ir_table_fini(&gatherer.later);
    LLVMDisposeBuilder(gatherer.builder);
    return ok;
}
