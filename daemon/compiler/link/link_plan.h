/*
 * Decides what becomes of the objects' ids. What SPIR-V lets a module declare only once is merged,
 * and each import is matched with the export of its name. Structs and arrays are never merged, so
 * the two may have pointers of different types, which the writer casts.
 */
#pragma once

#include "daemon/compiler/link/link_input.h"
#include "daemon/compiler/spirv/spirv_index.h"

struct link_id {
    uint32_t same_as; /* an earlier id that takes its place, or 0 */
    uint32_t target;  /* for an import, the id that defines it, or 0 */
    bool renamed;     /* it is private to its object, and something else has its name */
    bool waiting;     /* the writer's: it has been put off */
    bool written;     /* the writer's */
};

struct link_plan {
    const struct link_input *input;
    struct spirv_index index;
    struct link_id *ids;
    bool *dropped; /* by the word at which an instruction starts: it repeats an earlier one */
};

/* The caller ends with link_plan_fini, also on failure. */
bool link_plan_init(struct link_plan *plan, const struct link_input *input,
                    struct failure *failure);
void link_plan_fini(struct link_plan *plan);

/* A word of an instruction, as it is to be written. */
uint32_t link_plan_word(const struct link_plan *plan, struct instruction i, uint32_t index);

/* The id that an instruction defines, or 0. */
uint32_t link_plan_result(const struct link_plan *plan, struct instruction i);

/* The OpTypeFunction of a function. */
struct instruction link_plan_function_type(const struct link_plan *plan, uint32_t function);
