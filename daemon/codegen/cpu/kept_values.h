/*
 * Decides how each value gets from one region to a later one: it is computed again if that is
 * cheap, and otherwise it is kept in a slot of the group's item memory.
 */
#pragma once

#include "daemon/codegen/flow/flow.h"

/* A place for one value at a time. A phi shares it with its operands where it can. */
struct value_slot {
    struct value_slot *merged_into;
    uint64_t *points; /* a bit for each point at which it is in use */
    LLVMTypeRef type;
    bool is_uniform;
    uint64_t offset; /* in `kept_values` of struct item_memory */

    /* See region.c. */
    LLVMValueRef address;
    unsigned address_stamp;
};

/* That a value is in its slot at a point. */
struct kept_value {
    struct kept_value *next; /* of the same point */
    struct flow_value *value;
};

struct kept_values {
    struct kept_value **at_point;
    unsigned point_count;
    struct value_slot *slots; /* the first `slot_count`, of which some are merged into others */
    size_t slot_count;
};

/* Sets `keeping` and `slot` of the flow's values. The caller ends with kept_values_fini. */
bool kept_values_find(struct kept_values *kept, struct flow *flow, struct failure *failure);

void kept_values_fini(struct kept_values *kept);
