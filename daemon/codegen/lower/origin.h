/*
 * Code comes to a lowered module from the program, from our library and from libclc, which numbers
 * its address spaces in its own way. This gives the lowered form of each origin's types.
 */
#pragma once

#include <llvm-c/Core.h>

#include "daemon/code/buffer.h"
#include "daemon/codegen/ir/table.h"

enum origin_kind {
    ORIGIN_PROGRAM,
    ORIGIN_LIBRARY,
    ORIGIN_LIBCLC,
    ORIGIN_COUNT,
};

struct origin {
    enum origin_kind kind;
    struct ir_table types;     /* the lowered form of each struct or function type so far */
    struct ir_table constants; /* and of each constant, where that is a constant too */
    bool out_of_memory;        /* if set, a result of origin_lower_type was wrong */
};

LLVMTypeRef origin_lower_type(struct origin *origin, LLVMTypeRef type);

/*
 * Lowers the type of an element of an array or a struct. An integer of more than 64 bits becomes an
 * array of longs, because portable code aligns it to 8 bytes, and a target may align it to 16.
 */
LLVMTypeRef origin_lower_member_type(struct origin *origin, LLVMTypeRef type);

/* Adds an intrinsic function's name, whose suffixes hold the address spaces of its pointers. */
void origin_lower_intrinsic_name(const struct origin *origin, struct span name, struct buffer *out);

void origin_fini(struct origin *origin);
