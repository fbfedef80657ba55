#include "daemon/codegen/lower/exit_paths.h"

#include "daemon/codegen/flow/loops.h"
#include "daemon/codegen/ir/value.h"

static bool leaves_loop(const struct flow_block *header, const struct flow_block *block)
{
    for (unsigned i = 0; i < block->successor_count; i++) {
        if (!loop_contains(header, block->successors[i]))
            return true;
    }
    return false;
}

/* A loop tests its condition at its end if it can leave there, and otherwise in its header. */
static bool tests_condition(const struct flow_block *header, const struct flow_block *block)
{
    bool tests_at_end = false;
    for (unsigned i = 0; i < header->predecessor_count; i++) {
        const struct flow_block *latch = header->predecessors[i];
        if (latch < header || !leaves_loop(header, latch))
            continue;
        if (latch == block)
            return true;
        tests_at_end = true;
    }
    return block == header && !tests_at_end;
}

/* Lists what lies from the header to the loop's last block. It is empty if one lies before. */
static bool list_range(struct flow *flow, struct flow_block *header, struct ir_table *range)
{
    loop_walk(flow, header);
    size_t left = flow->walk_length;
    for (LLVMBasicBlockRef at = header->handle; at && left > 0; at = LLVMGetNextBasicBlock(at)) {
        struct flow_block *block = flow_block_of(flow, at);
        left -= block && block->visit == flow->visit;
        if (block && !ir_table_set(range, at, block))
            return false;
    }
    if (left > 0)
        ir_table_fini(range);
    return true;
}

static bool starts_what_follows(const struct flow_block *header, const struct flow_block *block,
                                const struct ir_table *range)
{
    for (unsigned i = 0; i < block->predecessor_count; i++) {
        const struct flow_block *before = block->predecessors[i];
        if (!ir_table_get(range, before->handle) ||
            (loop_contains(header, before) &&
             (before->join == block || tests_condition(header, before))))
            return true;
    }
    return block == header->join;
}

/* Walks over the blocks of the range that come after the loop. */
static void walk_what_follows(struct flow *flow, const struct flow_block *header,
                              const struct ir_table *range)
{
    flow_begin_walk(flow);
    for (size_t i = 0; i < range->capacity; i++) {
        struct flow_block *block = range->slots[i].value;
        if (block && !loop_contains(header, block) && starts_what_follows(header, block, range))
            flow_add_to_walk(flow, block);
    }
    for (size_t next = 0; next < flow->walk_length; next++) {
        for (unsigned i = 0; i < flow->walk[next]->successor_count; i++) {
            struct flow_block *block = flow->walk[next]->successors[i];
            if (ir_table_get(range, block->handle) && !loop_contains(header, block))
                flow_add_to_walk(flow, block);
        }
    }
}

/* Moves the blocks that are not in the walk together, and keeps their order. */
static bool take_blocks(const struct flow *flow, const struct ir_table *range,
                        struct source_loop *loop)
{
    LLVMBasicBlockRef last = NULL;
    LLVMBasicBlockRef next = loop->header;
    for (size_t left = range->count; left > 0;) {
        LLVMBasicBlockRef at = next;
        const struct flow_block *block = ir_table_get(range, at);
        next = LLVMGetNextBasicBlock(at);
        left -= block != NULL;
        if (!block || block->visit == flow->visit)
            continue;
        if (!ir_table_set(&loop->blocks, at, at))
            return false;
        if (last)
            LLVMMoveBasicBlockAfter(at, last);
        last = at;
    }
    loop->after = LLVMGetNextBasicBlock(last);
    return true;
}

static bool try_loop(struct flow *flow, struct flow_block *header,
                     const struct partial_calls *calls, struct source_loop *loop)
{
    struct ir_table range = {0};
    bool ok = list_range(flow, header, &range);
    if (ok)
        walk_what_follows(flow, header, &range);
    for (size_t i = 0; ok && i < range.capacity; i++) {
        const struct flow_block *block = range.slots[i].value;
        if (block && block->visit != flow->visit && !loop_contains(header, block) &&
            block_calls_any(block->handle, &calls->non_uniform))
            loop->header = header->handle;
    }
    ok = ok && (!loop->header || take_blocks(flow, &range, loop));
    ir_table_fini(&range);
    return ok;
}

bool exit_paths_find_loop(LLVMValueRef function, const struct partial_calls *calls,
                          const struct ir_table *done, struct source_loop *loop,
                          struct failure *failure)
{
    struct flow flow;
    bool ok = flow_init(&flow, function, failure);
    if (ok)
        loops_find(&flow);
    for (size_t i = flow.block_count; ok && !loop->header && i-- > 0;) {
        struct flow_block *block = &flow.blocks[i];
        if (block->loop == block && !ir_table_get(done, block->handle))
            ok = try_loop(&flow, block, calls, loop) || fail_no_memory(failure);
    }
    flow_fini(&flow);
    return ok;
}
