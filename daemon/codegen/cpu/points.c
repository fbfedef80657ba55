#include "daemon/codegen/cpu/points.h"

#include <stdlib.h>

#include "daemon/codegen/flow/primitive.h"
#include "daemon/codegen/flow/uniformity.h"
#include "daemon/codegen/ir/value.h"

/* A block that more regions than this would reach starts a region of its own. */
#define MAX_COPIES 2

static LLVMValueRef first_after_phis(LLVMBasicBlockRef block)
{
    LLVMValueRef instruction = LLVMGetFirstInstruction(block);
    while (LLVMIsAPHINode(instruction))
        instruction = LLVMGetNextInstruction(instruction);
    return instruction;
}

/* There is none in a block that returns or meets at once, or that only some work-items run. */
static void add_point(LLVMBuilderRef builder, struct flow_block *block, enum primitive kind)
{
    LLVMValueRef first = first_after_phis(block->handle);
    if (LLVMIsAReturnInst(first) || primitive_is_point(primitive_of_call(first)) ||
        (block->is_divergent && !block->is_out_of_step))
        return;
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(ir_context_of(first)), NULL, 0, 0);
    LLVMModuleRef module = LLVMGetGlobalParent(ir_function_of(first));
    LLVMPositionBuilderBefore(builder, first);
    ir_call(builder, ir_declare(module, primitive_name(kind), type), NULL, 0);
    block->has_point = true;
}

/* Lanes that skip a sub-group function must not run on to the next one without the others. */
static void gather_lanes_at_joins(LLVMBuilderRef builder, struct flow *flow)
{
    for (size_t i = 0; i < flow->block_count; i++) {
        const struct flow_block *block = &flow->blocks[i];
        if (block->successor_count < 2 || !block->join || !block->join->is_out_of_step)
            continue;
        flow_walk_until(flow, block, block->join);
        for (size_t between = 0; between < flow->walk_length; between++) {
            if (flow->walk[between]->has_sub_group_point) {
                add_point(builder, block->join, PRIMITIVE_SUB_GROUP_BARRIER);
                break;
            }
        }
    }
}

/* A branch that chooses the next point ends its region, so that each region has one job. */
static void pause_after_choices(LLVMBuilderRef builder, struct flow *flow)
{
    for (size_t i = 0; i < flow->block_count; i++) {
        const struct flow_block *block = &flow->blocks[i];
        if (block->successor_count < 2 || !uniformity_point_depends_on(flow, block))
            continue;
        for (unsigned next = 0; next < block->successor_count; next++)
            add_point(builder, block->successors[next], PRIMITIVE_PAUSE);
    }
}

/* The count is an estimate: it leaves out loops, and regions share the bits of a word. */
static bool pause_where_regions_join(LLVMBuilderRef builder, struct flow *flow)
{
    uint64_t *regions = calloc(flow->block_count, sizeof *regions); /* that leave each block */
    if (!regions)
        return false;
    unsigned region_count = 0;
    for (size_t i = 0; i < flow->block_count; i++) {
        struct flow_block *block = &flow->blocks[i];
        for (unsigned from = 0; from < block->predecessor_count; from++)
            regions[i] |= regions[block->predecessors[from] - flow->blocks];
        if (__builtin_popcountll(regions[i]) > MAX_COPIES)
            add_point(builder, block, PRIMITIVE_PAUSE);
        if (i == 0 || block->has_point)
            regions[i] = 1ULL << (region_count++ % 64);
    }
    free(regions);
    return true;
}

/* What comes before the call moves to a new block, so the phis of the successors stay right. */
static void split_before(LLVMBuilderRef builder, LLVMValueRef call)
{
    LLVMBasicBlockRef tail = LLVMGetInstructionParent(call);
    LLVMBasicBlockRef head = LLVMInsertBasicBlockInContext(ir_context_of(call), tail, "");
    for (LLVMUseRef use; (use = LLVMGetFirstUse(LLVMBasicBlockAsValue(tail)));) {
        LLVMValueRef branch = LLVMGetUser(use);
        for (unsigned i = 0; i < LLVMGetNumSuccessors(branch); i++) {
            if (LLVMGetSuccessor(branch, i) == tail)
                LLVMSetSuccessor(branch, i, head);
        }
    }
    LLVMPositionBuilderAtEnd(builder, head);
    for (LLVMValueRef first; (first = LLVMGetFirstInstruction(tail)) != call;) {
        LLVMInstructionRemoveFromParent(first);
        LLVMInsertIntoBuilder(builder, first);
    }
    LLVMBuildBr(builder, tail);
}

static bool analyse(LLVMValueRef kernel, struct flow *flow, struct failure *failure)
{
    if (!flow_init(flow, kernel, failure))
        return false;
    uniformity_find(flow);
    return true;
}

bool points_place(LLVMValueRef kernel, struct flow *flow, struct failure *failure)
{
    if (!analyse(kernel, flow, failure))
        return false;
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(ir_context_of(kernel));
    gather_lanes_at_joins(builder, flow);
    pause_after_choices(builder, flow);
    bool ok = pause_where_regions_join(builder, flow) || fail_no_memory(failure);
    IR_FOR_EACH_INSTRUCTION (instruction, kernel) {
        if (primitive_is_point(primitive_of_call(instruction)))
            split_before(builder, instruction);
    }
    LLVMDisposeBuilder(builder);
    flow_fini(flow);
    return ok && analyse(kernel, flow, failure);
}
