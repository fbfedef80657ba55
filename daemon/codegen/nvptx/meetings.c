#include "daemon/codegen/nvptx/meetings.h"

#include <stdlib.h>

#include "daemon/codegen/flow/loops.h"
#include "daemon/codegen/flow/primitive.h"
#include "daemon/codegen/flow/uniformity.h"
#include "daemon/codegen/ir/value.h"
#include "proto/base/util.h"

#define WARP_SIZE 32

enum meeting {
    MEETING_NONE,
    MEETING_OF_LANES,
    MEETING_BEFORE_BARRIER,
    MEETING_AT_LOOP_END, /* from loop_exits.h; the header's place does its work here */
};

/* What is known of a block, by its index in the flow. */
struct meeting_block {
    bool has_call;
    bool loop_has_call; /* for a header */
    uint32_t loop_places;
    uint32_t next_place; /* for a header: the next free one of its loop's */
};

struct meeting_plan {
    struct flow flow;
    struct meeting_block *blocks;
    LLVMBuilderRef builder;
    LLVMValueRef members; /* the mask of the lane's whole sub-group */
    LLVMValueRef vote;    /* the function of add_vote_function */
    uint32_t last_place;
};

static enum meeting meeting_of(LLVMValueRef instruction)
{
    LLVMValueRef callee = ir_callee(instruction);
    if (callee && span_equals(ir_name(callee), "__xpud_meet_lanes"))
        return LLVMTypeOf(instruction) == LLVMInt32TypeInContext(ir_context_of(callee))
                   ? MEETING_OF_LANES
                   : MEETING_NONE;
    if (callee && span_equals(ir_name(callee), "__xpud_meet_before_barrier"))
        return MEETING_BEFORE_BARRIER;
    return primitive_of_call(instruction) == PRIMITIVE_SUB_GROUP_BARRIER ? MEETING_AT_LOOP_END
                                                                         : MEETING_NONE;
}

static struct meeting_block *about(const struct meeting_plan *plan, const struct flow_block *block)
{
    return &plan->blocks[block - plan->flow.blocks];
}

static bool has_meeting(const struct meeting_plan *plan, const struct flow_block *block)
{
    return about(plan, block)->has_call || about(plan, block)->loop_has_call;
}

/* Returns the number of places. Inner loops come first, and a loop's blocks before its header. */
static uint32_t count_places(struct meeting_plan *plan)
{
    for (size_t i = 0; i < plan->flow.value_count; i++) {
        enum meeting meeting = meeting_of(plan->flow.values[i].instruction);
        about(plan, plan->flow.values[i].block)->has_call |=
            meeting == MEETING_OF_LANES || meeting == MEETING_BEFORE_BARRIER;
    }
    uint32_t total = 0;
    for (size_t i = plan->flow.block_count; i-- > 0;) {
        const struct flow_block *block = &plan->flow.blocks[i];
        struct meeting_block *own = about(plan, block);
        uint32_t places = own->has_call;
        const struct flow_block *loop = block->loop;
        if (loop == block) {
            own->loop_has_call = own->has_call || own->loop_places > 0;
            own->loop_places += own->loop_has_call;
            places = own->loop_places;
            loop = block->outer_loop;
        }
        *(loop ? &about(plan, loop)->loop_places : &total) += places;
    }
    return total;
}

/* ---- Whether lanes can part. Until one is found that does, all are taken to be in step. ---- */

static void vary_phis(struct flow *flow, const struct flow_block *block)
{
    LLVMValueRef phi = LLVMGetFirstInstruction(block->handle);
    for (; LLVMIsAPHINode(phi); phi = LLVMGetNextInstruction(phi))
        flow_value_of(flow, phi)->varies = true;
}

/* Walks from a branch to `end` or the next meetings, and returns how many of those there are. */
static size_t walk_to_meetings(struct meeting_plan *plan, const struct flow_block *block,
                               const struct flow_block *end)
{
    struct flow *flow = &plan->flow;
    size_t meetings = 0;
    flow_begin_walk(flow);
    for (unsigned i = 0; i < block->successor_count; i++)
        flow_add_to_walk(flow, block->successors[i]);
    for (size_t next = 0; next < flow->walk_length; next++) {
        block = flow->walk[next];
        vary_phis(flow, block);
        meetings += block != end && has_meeting(plan, block);
        for (unsigned i = 0;
             block != end && !has_meeting(plan, block) && i < block->successor_count; i++)
            flow_add_to_walk(flow, block->successors[i]);
    }
    return meetings;
}

/* Lanes that return are never waited for, so a branch may lead to that and to one meeting. */
static bool branch_parts_lanes(struct meeting_plan *plan, const struct flow_block *block)
{
    return walk_to_meetings(plan, block, block->join) > 0 &&
           walk_to_meetings(plan, block, NULL) > 1;
}

static bool lanes_can_part(struct meeting_plan *plan)
{
    struct flow *flow = &plan->flow;
    for (bool changed = true; changed;) {
        changed = false;
        for (struct flow_value *value = flow->values; value < flow->values + flow->value_count;
             value++) {
            if (value->varies || (!uniformity_varies_by_itself(value->instruction) &&
                                  !uniformity_operand_varies(flow, value)))
                continue;
            value->varies = changed = true;
            if (LLVMIsATerminatorInst(value->instruction) && branch_parts_lanes(plan, value->block))
                return true;
        }
    }
    return false;
}

/* ---- Voting ---- */

static LLVMValueRef read_lane(LLVMBuilderRef builder)
{
    return ir_call_intrinsic(builder, "llvm.nvvm.read.ptx.sreg.laneid", NULL, 0, NULL, 0);
}

static LLVMValueRef has_bit(LLVMBuilderRef builder, LLVMValueRef word, LLVMValueRef bit)
{
    return LLVMBuildTrunc(builder, LLVMBuildLShr(builder, word, bit, ""),
                          LLVMInt1TypeInContext(ir_context_of(word)), "");
}

static LLVMValueRef ballot(LLVMBuilderRef builder, LLVMValueRef members, LLVMValueRef condition)
{
    return ir_call_intrinsic(builder, "llvm.nvvm.vote.ballot.sync", NULL, 0,
                             (LLVMValueRef[]){members, condition}, 2);
}

/* Gives the lanes with the lowest place, which it finds a bit at a time from the highest. */
static LLVMValueRef lowest_lanes(LLVMBuilderRef builder, LLVMValueRef members, LLVMValueRef place,
                                 unsigned bits)
{
    LLVMContextRef context = ir_context_of(members);
    LLVMValueRef yes = LLVMConstAllOnes(LLVMInt1TypeInContext(context));
    LLVMValueRef lanes = LLVMBuildAnd(builder, ballot(builder, members, yes), members, "");
    while (bits-- > 0) {
        LLVMValueRef ones =
            ballot(builder, members, has_bit(builder, place, ir_int32(context, bits)));
        LLVMValueRef lower = LLVMBuildAnd(builder, lanes, LLVMBuildNot(builder, ones, ""), "");
        lanes = LLVMBuildSelect(builder, LLVMBuildIsNull(builder, lower, ""), lanes, lower, "");
    }
    return lanes;
}

/*
 * Adds a function of the sub-group's mask and a place. It returns the lanes at that place, once it
 * is the lowest. It is not inlined, so that all lanes vote with the same instructions.
 */
static LLVMValueRef add_vote_function(LLVMModuleRef module, LLVMBuilderRef builder, unsigned bits)
{
    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMTypeRef word = LLVMInt32TypeInContext(context);
    LLVMValueRef function = LLVMAddFunction(
        module, "vote$", LLVMFunctionType(word, (LLVMTypeRef[]){word, word}, 2, false));
    LLVMSetLinkage(function, LLVMInternalLinkage);
    ir_add_attribute(function, IR_FUNCTION, "convergent", 0);
    ir_add_attribute(function, IR_FUNCTION, "noinline", 0);
    ir_add_attribute(function, IR_FUNCTION, "nounwind", 0);
    LLVMBasicBlockRef entry = LLVMAppendBasicBlockInContext(context, function, "");
    LLVMBasicBlockRef again = LLVMAppendBasicBlockInContext(context, function, "");
    LLVMBasicBlockRef done = LLVMAppendBasicBlockInContext(context, function, "");
    LLVMPositionBuilderAtEnd(builder, entry);
    LLVMBuildBr(builder, again);
    LLVMPositionBuilderAtEnd(builder, again);
    LLVMValueRef lanes =
        lowest_lanes(builder, LLVMGetParam(function, 0), LLVMGetParam(function, 1), bits);
    LLVMBuildCondBr(builder, has_bit(builder, lanes, read_lane(builder)), done, again);
    LLVMPositionBuilderAtEnd(builder, done);
    LLVMBuildRet(builder, lanes);
    return function;
}

static LLVMValueRef vote_before(const struct meeting_plan *plan, LLVMValueRef instruction,
                                uint32_t place)
{
    LLVMPositionBuilderBefore(plan->builder, instruction);
    LLVMValueRef arguments[] = {plan->members, ir_int32(ir_context_of(instruction), place)};
    return ir_call(plan->builder, plan->vote, arguments, LENGTH(arguments));
}

/* Lanes stay together within a block, so one vote serves until the next barrier. */
static void add_votes_to_block(const struct meeting_plan *plan, const struct flow_block *block,
                               uint32_t place)
{
    LLVMValueRef first = LLVMGetFirstInstruction(block->handle);
    while (LLVMIsAPHINode(first))
        first = LLVMGetNextInstruction(first);
    LLVMValueRef lanes = block->loop == block ? vote_before(plan, first, place) : NULL;
    IR_FOR_EACH(LLVMValueRef, call, first, LLVMGetNextInstruction)
    {
        if (meeting_of(call) == MEETING_BEFORE_BARRIER) {
            vote_before(plan, call, plan->last_place);
            lanes = NULL;
        } else if (meeting_of(call) == MEETING_OF_LANES) {
            lanes = lanes ? lanes : vote_before(plan, call, place);
            ir_replace(call, lanes);
        }
    }
}

/* A loop takes a run of places from the one around it, so whatever follows it comes after them. */
static void add_votes(struct meeting_plan *plan)
{
    uint32_t outside = 0;
    for (size_t i = 0; i < plan->flow.block_count; i++) {
        const struct flow_block *block = &plan->flow.blocks[i];
        if (!has_meeting(plan, block))
            continue;
        bool is_header = block->loop == block;
        const struct flow_block *loop = is_header ? block->outer_loop : block->loop;
        uint32_t *next = loop ? &about(plan, loop)->next_place : &outside;
        about(plan, block)->next_place = *next;
        *next += is_header ? about(plan, block)->loop_places : 1;
        add_votes_to_block(plan, block, *next - 1);
    }
}

static bool vote_if_lanes_part(struct meeting_plan *plan, LLVMValueRef kernel,
                               struct failure *failure)
{
    if (!flow_init(&plan->flow, kernel, failure))
        return false;
    plan->blocks = calloc(plan->flow.block_count, sizeof *plan->blocks);
    if (!plan->blocks)
        return fail_no_memory(failure);
    loops_find(&plan->flow);
    plan->last_place = count_places(plan);
    if (!lanes_can_part(plan))
        return true;
    unsigned bits = 32 - (unsigned)__builtin_clz(plan->last_place);
    plan->vote = add_vote_function(LLVMGetGlobalParent(kernel), plan->builder, bits);
    add_votes(plan);
    return true;
}

/* ---- The pass ---- */

static LLVMValueRef sub_group_mask(const struct lowered_kernel *kernel, LLVMBuilderRef builder)
{
    LLVMContextRef context = ir_context_of(kernel->function);
    uint32_t others = WARP_SIZE - kernel->sub_group_size;
    LLVMPositionBuilderBefore(builder, ir_first_instruction(kernel->function));
    LLVMValueRef first = LLVMBuildAnd(builder, read_lane(builder), ir_int32(context, others), "");
    return LLVMBuildShl(builder, ir_int32(context, UINT32_MAX >> others), first, "");
}

bool nvptx_arrange_meetings(const struct lowered_kernel *kernel, LLVMBuilderRef builder,
                            struct failure *failure)
{
    struct meeting_plan plan = {.builder = builder, .members = sub_group_mask(kernel, builder)};
    bool ok = !kernel->has_partial_calls || vote_if_lanes_part(&plan, kernel->function, failure);
    flow_fini(&plan.flow);
    free(plan.blocks);
    IR_FOR_EACH_INSTRUCTION (call, kernel->function) {
        if (meeting_of(call) == MEETING_OF_LANES)
            ir_replace(call, plan.members);
        else if (meeting_of(call) != MEETING_NONE && !LLVMGetFirstUse(call))
            LLVMInstructionEraseFromParent(call);
    }
    return ok;
}
