/*
 * Edits the LLVM assembly that clang makes of OpenCL C, so that its meaning survives the
 * translator: parameter types lose their typedefs, which would hide their sign; helper functions
 * and variables become private definitions, unless other objects may use them; work-item functions
 * get defined results past dimension 2; and a fence's flags, a memory order or a scope that is a
 * variable gets its strongest value.
 */
#pragma once

#include "daemon/code/span.h"
#include "proto/base/file.h"

enum linkage {
    LINKAGE_WHOLE,  /* only kernels are exported */
    LINKAGE_OBJECT, /* so is all that is neither `static` nor `inline` */
};

bool opencl_ir_prepare(struct span ir, enum linkage linkage, struct blob *out,
                       struct failure *failure);

/* What the translator would lose, as lines for spirv_add_notes. */
bool opencl_ir_take_notes(struct span ir, bool flushes_denormals, struct blob *notes,
                          struct failure *failure);
