/*
 * A kernel's control flow, with a record for each block and instruction in which the later steps
 * note what they find. Blocks that the entry does not reach have no record.
 */
#pragma once

#include <llvm-c/Core.h>

#include "daemon/codegen/ir/table.h"
#include "proto/base/failure.h"

/* How a region gets a value that an earlier region computed. */
enum keeping {
    KEEPING_NONE,       /* no later region uses it */
    KEEPING_RECOMPUTED, /* it computes the value again */
    KEEPING_UNIFORM,    /* from one place for the whole group */
    KEEPING_EACH_ITEM,  /* from an array with an element for each work-item */
};

struct flow_value {
    LLVMValueRef instruction;
    struct flow_block *block;
    bool varies;     /* among the work-items of a group; see uniformity.h */
    uint64_t stride; /* see strides.h */

    /* See kept_values.h. */
    enum keeping keeping;
    unsigned cost; /* the instructions that would compute it again; 0 if they cannot */
    struct value_slot *slot;

    /* See layout.h. */
    uint64_t private_offset;

    /* See region.c. Each holds only while its stamp is that of the current region or block. */
    LLVMValueRef copy;
    unsigned copy_stamp;
    LLVMValueRef variable;
    unsigned variable_stamp;
};

struct flow_block {
    LLVMBasicBlockRef handle;
    struct flow_block **successors; /* as in its terminator, so one may come twice */
    struct flow_block **predecessors;
    unsigned successor_count;
    unsigned predecessor_count;
    struct flow_block *join; /* its nearest post-dominator; NULL if that is the kernel's end */
    bool has_point;
    bool has_sub_group_point;
    unsigned point; /* the number of the point that it starts with, or 0 */
    unsigned visit; /* of the last walk that came here */

    /* See loops.h. */
    struct flow_block *loop;       /* the innermost that it is in, or NULL */
    struct flow_block *outer_loop; /* for a header, the loop around its own */

    /* See uniformity.h. */
    bool is_divergent;
    bool is_out_of_step;

    /* See region.c. */
    LLVMBasicBlockRef copy;
    unsigned fed_stamp; /* that of the last block that gave its phis their operands */
};

struct flow {
    LLVMValueRef function;
    struct flow_block *blocks; /* in reverse post-order */
    size_t block_count;
    struct flow_value *values; /* in the order of the blocks */
    size_t value_count;
    struct flow_block **points; /* the entry, and then each block that starts with a point */
    unsigned point_count;

    struct flow_block **walk; /* the blocks of the current walk, in the order of their finding */
    size_t walk_length;
    unsigned visit;

    struct flow_block **edges;
    struct ir_table records;
};

/* The caller ends with flow_fini, also on failure. */
bool flow_init(struct flow *flow, LLVMValueRef function, struct failure *failure);
void flow_fini(struct flow *flow);

struct flow_block *flow_block_of(const struct flow *flow, LLVMBasicBlockRef block);

/* NULL for what is not an instruction. */
struct flow_value *flow_value_of(const struct flow *flow, LLVMValueRef value);

/* A walk lists blocks, each at most once. The caller reads `flow->walk` while it grows. */
void flow_begin_walk(struct flow *flow);
void flow_add_to_walk(struct flow *flow, struct flow_block *block);

/* Walks over what may run after a block and before `end`, which may be NULL. */
void flow_walk_until(struct flow *flow, const struct flow_block *block,
                     const struct flow_block *end);

/* Walks over the region that starts at a point. A block comes after those that dominate it. */
void flow_walk_region(struct flow *flow, unsigned point);
