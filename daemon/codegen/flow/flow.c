#include "daemon/codegen/flow/flow.h"

#include <stdlib.h>

#include "daemon/codegen/flow/primitive.h"
#include "daemon/codegen/ir/value.h"

struct flow_block *flow_block_of(const struct flow *flow, LLVMBasicBlockRef block)
{
    return ir_table_get(&flow->records, block);
}

struct flow_value *flow_value_of(const struct flow *flow, LLVMValueRef value)
{
    return LLVMIsAInstruction(value) ? ir_table_get(&flow->records, value) : NULL;
}

/* ---- Walks ---- */

void flow_begin_walk(struct flow *flow)
{
    flow->visit++;
    flow->walk_length = 0;
}

void flow_add_to_walk(struct flow *flow, struct flow_block *block)
{
    if (block->visit == flow->visit)
        return;
    block->visit = flow->visit;
    flow->walk[flow->walk_length++] = block;
}

void flow_walk_until(struct flow *flow, const struct flow_block *block,
                     const struct flow_block *end)
{
    flow_begin_walk(flow);
    for (size_t next = 0; block; block = next < flow->walk_length ? flow->walk[next++] : NULL) {
        for (unsigned i = 0; i < block->successor_count; i++) {
            if (block->successors[i] != end)
                flow_add_to_walk(flow, block->successors[i]);
        }
    }
}

void flow_walk_region(struct flow *flow, unsigned point)
{
    flow_begin_walk(flow);
    flow_add_to_walk(flow, flow->points[point]);
    for (size_t next = 0; next < flow->walk_length; next++) {
        const struct flow_block *block = flow->walk[next];
        for (unsigned i = 0; i < block->successor_count; i++) {
            if (!block->successors[i]->point)
                flow_add_to_walk(flow, block->successors[i]);
        }
    }
}

/* ---- Blocks and values ---- */

struct search_step {
    LLVMBasicBlockRef block;
    unsigned successors_left;
};

static struct search_step begin_step(LLVMBasicBlockRef block)
{
    return (struct search_step){block, LLVMGetNumSuccessors(LLVMGetBasicBlockTerminator(block))};
}

/* A depth-first search, which leaves the blocks in post-order. */
static bool list_blocks(struct flow *flow)
{
    struct search_step *path = calloc(LLVMCountBasicBlocks(flow->function), sizeof *path);
    struct ir_table seen = {0};
    size_t depth = 0;
    bool ok = path != NULL;
    if (ok)
        path[depth++] = begin_step(LLVMGetEntryBasicBlock(flow->function));
    while (ok && depth > 0) {
        struct search_step *step = &path[depth - 1];
        if (step->successors_left == 0) {
            flow->blocks[flow->block_count++].handle = step->block;
            depth--;
            continue;
        }
        LLVMBasicBlockRef next =
            LLVMGetSuccessor(LLVMGetBasicBlockTerminator(step->block), --step->successors_left);
        if (!ir_table_get(&seen, next)) {
            ok = ir_table_set(&seen, next, next);
            path[depth++] = begin_step(next);
        }
    }
    ir_table_fini(&seen);
    free(path);
    return ok;
}

static void reverse_blocks(struct flow *flow)
{
    for (size_t i = 0; i < flow->block_count / 2; i++) {
        struct flow_block *opposite = &flow->blocks[flow->block_count - 1 - i];
        LLVMBasicBlockRef handle = opposite->handle;
        opposite->handle = flow->blocks[i].handle;
        flow->blocks[i].handle = handle;
    }
}

static bool add_records(struct flow *flow, struct flow_block *block)
{
    LLVMValueRef first = LLVMGetFirstInstruction(block->handle);
    if (block == flow->blocks || primitive_is_point(primitive_of_call(first))) {
        block->point = flow->point_count++;
        flow->points[block->point] = block;
    }
    for (LLVMValueRef at = first; at; at = LLVMGetNextInstruction(at)) {
        struct flow_value *value = &flow->values[flow->value_count++];
        *value = (struct flow_value){.instruction = at, .block = block};
        enum primitive primitive = primitive_of_call(at);
        block->has_point |= primitive_is_point(primitive);
        block->has_sub_group_point |= primitive >= PRIMITIVE_SUB_GROUP_BARRIER;
        if (!ir_table_set(&flow->records, at, value))
            return false;
    }
    return ir_table_set(&flow->records, block->handle, block);
}

static void connect_blocks(struct flow *flow)
{
    struct flow_block **edge = flow->edges;
    struct flow_block *const end = flow->blocks + flow->block_count;
    for (struct flow_block *block = flow->blocks; block < end; block++) {
        LLVMValueRef terminator = LLVMGetBasicBlockTerminator(block->handle);
        block->successors = edge;
        block->successor_count = LLVMGetNumSuccessors(terminator);
        for (unsigned i = 0; i < block->successor_count; i++, edge++) {
            *edge = flow_block_of(flow, LLVMGetSuccessor(terminator, i));
            (*edge)->predecessor_count++;
        }
    }
    for (struct flow_block *block = flow->blocks; block < end; block++) {
        block->predecessors = edge;
        edge += block->predecessor_count;
        block->predecessor_count = 0;
    }
    for (struct flow_block *block = flow->blocks; block < end; block++) {
        for (unsigned i = 0; i < block->successor_count; i++) {
            struct flow_block *successor = block->successors[i];
            successor->predecessors[successor->predecessor_count++] = block;
        }
    }
}

/* ---- Post-dominators, by the iteration of Cooper, Harvey and Kennedy ---- */

/*
 * A block's rank is its place, from 1, in a breadth-first walk backwards from the returns. The
 * kernel's end has rank 0, and a post-dominator's rank is always the lower one. A block from which
 * the kernel never returns is not in the walk, and no work-item that goes there joins the others.
 */
static size_t common_join(const size_t *joins, size_t left, size_t right)
{
    while (left != right) {
        if (left > right)
            left = joins[left];
        else
            right = joins[right];
    }
    return left;
}

static void walk_back_from_returns(struct flow *flow)
{
    flow_begin_walk(flow);
    for (size_t i = 0; i < flow->block_count; i++) {
        if (LLVMIsAReturnInst(LLVMGetBasicBlockTerminator(flow->blocks[i].handle)))
            flow_add_to_walk(flow, &flow->blocks[i]);
    }
    for (size_t next = 0; next < flow->walk_length; next++) {
        for (unsigned i = 0; i < flow->walk[next]->predecessor_count; i++)
            flow_add_to_walk(flow, flow->walk[next]->predecessors[i]);
    }
}

/* Only successors of rank `known` or lower have a join yet. */
static size_t join_of_successors(const struct flow *flow, const struct flow_block *block,
                                 const size_t *ranks, const size_t *joins, size_t known)
{
    size_t join = 0;
    bool is_first = true;
    for (unsigned i = 0; i < block->successor_count; i++) {
        size_t rank = ranks[block->successors[i] - flow->blocks];
        if (rank == 0 || rank > known)
            continue;
        join = is_first ? rank : common_join(joins, join, rank);
        is_first = false;
    }
    return join;
}

static bool find_joins(struct flow *flow)
{
    size_t *ranks = calloc(2 * flow->block_count + 1, sizeof *ranks);
    if (!ranks)
        return false;
    size_t *joins = ranks + flow->block_count; /* by rank */
    walk_back_from_returns(flow);
    for (size_t i = 0; i < flow->walk_length; i++)
        ranks[flow->walk[i] - flow->blocks] = i + 1;
    size_t known = 0;
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t rank = 1; rank <= flow->walk_length; rank++) {
            struct flow_block *block = flow->walk[rank - 1];
            size_t join = join_of_successors(flow, block, ranks, joins, known);
            changed |= rank > known || join != joins[rank];
            known += rank > known;
            joins[rank] = join;
            block->join = join ? flow->walk[join - 1] : NULL;
        }
    }
    free(ranks);
    return true;
}

/* ---- The whole ---- */

static bool allocate(struct flow *flow)
{
    size_t blocks = LLVMCountBasicBlocks(flow->function);
    size_t values = 1;
    size_t edges = 1;
    IR_FOR_EACH_INSTRUCTION (instruction, flow->function) {
        values++;
        if (LLVMIsATerminatorInst(instruction))
            edges += LLVMGetNumSuccessors(instruction);
    }
    flow->blocks = calloc(blocks, sizeof *flow->blocks);
    flow->values = calloc(values, sizeof *flow->values);
    flow->points = calloc(blocks, sizeof(struct flow_block *));
    flow->walk = calloc(blocks, sizeof(struct flow_block *));
    flow->edges = calloc(2 * edges, sizeof(struct flow_block *));
    return flow->blocks && flow->values && flow->points && flow->walk && flow->edges;
}

bool flow_init(struct flow *flow, LLVMValueRef function, struct failure *failure)
{
    *flow = (struct flow){.function = function};
    if (!allocate(flow) || !list_blocks(flow))
        return fail_no_memory(failure);
    reverse_blocks(flow);
    for (size_t i = 0; i < flow->block_count; i++) {
        if (!add_records(flow, &flow->blocks[i]))
            return fail_no_memory(failure);
    }
    connect_blocks(flow);
    return find_joins(flow) || fail_no_memory(failure);
}

void flow_fini(struct flow *flow)
{
    ir_table_fini(&flow->records);
    free(flow->edges);
    free(flow->walk);
    free(flow->points);
    free(flow->values);
    free(flow->blocks);
    *flow = (struct flow){0};
}
