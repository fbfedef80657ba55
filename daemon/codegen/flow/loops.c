#include "daemon/codegen/flow/loops.h"

/* Blocks are in reverse post-order, so only an edge that closes a loop leads to an earlier one. */
void loop_walk(struct flow *flow, struct flow_block *header)
{
    flow_begin_walk(flow);
    const struct flow_block *block = header;
    for (size_t next = 0; block; block = next < flow->walk_length ? flow->walk[next++] : NULL) {
        for (unsigned i = 0; i < block->predecessor_count; i++) {
            if (block->predecessors[i] >= header)
                flow_add_to_walk(flow, block->predecessors[i]);
        }
    }
    if (flow->walk_length > 0)
        flow_add_to_walk(flow, header);
}

/* Inner loops come first. */
void loops_find(struct flow *flow)
{
    for (size_t i = flow->block_count; i-- > 0;) {
        struct flow_block *header = &flow->blocks[i];
        loop_walk(flow, header);
        for (size_t next = 0; next < flow->walk_length; next++) {
            struct flow_block *block = flow->walk[next];
            if (!block->loop)
                block->loop = header;
            else if (block->loop == block && !block->outer_loop)
                block->outer_loop = header;
        }
    }
}

bool loop_contains(const struct flow_block *header, const struct flow_block *block)
{
    const struct flow_block *loop = block->loop;
    while (loop && loop != header)
        loop = loop->outer_loop;
    return loop;
}
