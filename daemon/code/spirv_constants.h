/*
 * Finds a SPIR-V module's specialization constants, and changes their defaults in place. It is safe
 * on a module that has not been validated.
 */
#pragma once

#include "daemon/code/spirv.h"

struct spirv_spec_constant {
    uint32_t id;   /* its SpecId */
    uint32_t size; /* of its value: 1 for a bool, and 0 if it is malformed */
    uint32_t at;   /* the first word of its instruction */
};

/* Sorted by id. A linked module may have several constants with one id. */
struct spirv_spec_constants {
    struct spirv_spec_constant *all; /* from malloc */
    size_t count;
};

bool spirv_list_spec_constants(const struct spirv *spirv, struct spirv_spec_constants *list,
                               struct failure *failure);

/* Returns the part of `list` that has this id. */
struct spirv_spec_constants spirv_find_spec_constants(struct spirv_spec_constants list,
                                                      uint32_t id);

/* `value` has the constant's size. */
void spirv_set_default(struct spirv *spirv, struct spirv_spec_constant constant, const void *value);
