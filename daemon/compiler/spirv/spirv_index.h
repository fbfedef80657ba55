/*
 * What a SPIR-V module says of each of its ids. It trusts nothing: an id that is out of range or
 * not defined reads as one of which nothing is known, and no walk can loop.
 */
#pragma once

#include "daemon/code/spirv.h"

enum spirv_mark {
    MARK_PACKED = 1 << 0,
    MARK_BY_VALUE = 1 << 1,
    MARK_SIGNED = 1 << 2,
    MARK_UNSIGNED = 1 << 3,
    MARK_BUILT_IN = 1 << 4,
    MARK_CONST = 1 << 5,
    MARK_RESTRICT = 1 << 6,
    MARK_VOLATILE = 1 << 7,
    MARK_CONSTANT_VARIABLE = 1 << 8,
    MARK_PRINTS = 1 << 9, /* spirv_follow_calls sets this one */
    MARK_SPEC_ID = 1 << 10,
};

/* The first seven are word indices of instructions, or 0. */
struct spirv_id {
    uint32_t definition; /* of a type, constant, variable, function, label or instruction set */
    uint32_t name;
    uint32_t import;
    uint32_t export;
    uint32_t group_size; /* this and the next two are an entry point's execution modes */
    uint32_t group_hint;
    uint32_t type_hint;
    uint32_t sub_group_size; /* that an entry point requires, or 0 */
    uint32_t type;           /* of a value */
    uint32_t spec_id;        /* with MARK_SPEC_ID */
    uint32_t size;           /* of a type, as OpenCL C lays it out; 0 if it has none */
    uint32_t built_in;       /* which one, with MARK_BUILT_IN */
    uint16_t alignment;
    uint16_t marks;
};

struct spirv_index {
    const struct spirv *spirv;
    struct spirv_id *ids;
    bool is_from_cpp; /* its source language is C++, as SYCL's is */
};

bool spirv_index_init(struct spirv_index *index, const struct spirv *spirv,
                      struct failure *failure);
void spirv_index_fini(struct spirv_index *index);

struct spirv_id spirv_id(const struct spirv_index *index, uint32_t id);
struct instruction spirv_definition(const struct spirv_index *index, uint32_t id);
struct span spirv_name(const struct spirv_index *index, uint32_t id);

/* The name under which an id is exported or imported, or else its own name. */
struct span spirv_symbol(const struct spirv_index *index, uint32_t id);

/* Whether an integer has another width than 8, 16, 32 or 64 bits. */
bool spirv_is_odd_width(uint32_t bits);

/* What a type of number, or a vector of them, is made of. Other types have the width 0. */
struct spirv_shape {
    uint32_t width; /* of one lane, in bits */
    uint32_t lanes;
    bool is_odd; /* its lanes are integers of an odd width */
};

struct spirv_shape spirv_shape(const struct spirv_index *index, uint32_t type_id);

/* The value of an integer constant, at most UINT32_MAX; 0 for anything else. */
uint32_t spirv_constant(const struct spirv_index *index, uint32_t id);
