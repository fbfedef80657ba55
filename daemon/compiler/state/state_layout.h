/*
 * Which variables move to a module's block of state, and where each lies in it. The PTX in bundles
 * was compiled for these places, so a change to them needs a new convention in bundle.c.
 */
#pragma once

#include "daemon/compiler/spirv/spirv_index.h"

/* Constants of up to this size together stay with the code, unless there is writable state. */
#define STATE_SHARED_CONSTANT_BYTES (2U << 20)

/* Every variable starts at a multiple of this. */
#define STATE_WORD_BYTES 8

/* How deeply initial values and constant addresses may be nested. */
#define STATE_MAX_DEPTH 1024

struct state_place {
    bool moved;
    uint64_t offset;
};

struct state_layout {
    struct spirv_index index;
    struct state_place *places; /* by id */
    uint32_t *variables;        /* the ids of those that moved, in the order of their offsets */
    size_t count;               /* 0 if the module has no state */
    uint64_t bytes;
};

/*
 * In a module that `prints`, short strings stay with the code, where drivers look for printf's.
 * The caller ends with state_layout_fini, also on failure.
 */
bool state_layout_init(struct state_layout *layout, const struct spirv *spirv, bool prints,
                       struct failure *failure);

/* Moves a variable to the end of the block, unless it has a place already. */
bool state_layout_move(struct state_layout *layout, uint32_t variable, struct failure *failure);

void state_layout_fini(struct state_layout *layout);
