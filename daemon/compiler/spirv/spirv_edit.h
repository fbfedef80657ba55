/* Writes a changed copy of a SPIR-V module, one instruction at a time. */
#pragma once

#include "daemon/code/spirv_writer.h"
#include "daemon/compiler/spirv/spirv_index.h"
#include "proto/base/util.h"

/* It points into itself. */
struct spirv_edit {
    struct spirv spirv; /* the module as it was */
    struct spirv_index index;
    struct buffer globals;   /* all that comes before the first function */
    struct buffer functions; /* the rest */
    struct buffer *out;      /* the one of those two that the current instruction belongs in */
    uint32_t next_id;
};

/* Writes what is to stand in place of `i`. It may also add to `edit->globals`. */
typedef bool spirv_edit_fn(struct spirv_edit *edit, struct instruction i, void *data,
                           struct failure *failure);

/* Calls `rewrite` for each instruction of `module`, which it then replaces with the copy. */
bool spirv_edit(struct blob *module, spirv_edit_fn *rewrite, void *data, struct failure *failure);

void spirv_edit_copy(struct spirv_edit *edit, struct instruction i);

/* Adds an instruction with these operands to a buffer. */
#define SPIRV_ADD(out, opcode, ...)                         \
    spirv_add(out, opcode, (const uint32_t[]){__VA_ARGS__}, \
              sizeof((uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t))
