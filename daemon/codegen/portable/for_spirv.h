/*
 * Rewrites clang's bitcode so that its meaning survives LLVM's SPIR-V translator:
 *
 * - Parameters' types lose their typedefs, which would hide their sign.
 * - Functions and variables become private, unless other objects may use them.
 * - Work-item functions get defined results past dimension 2.
 * - A fence's flags, a memory order or a scope that is a variable gets its strongest value.
 * - An array that is declared with no length gets one.
 * - Linked objects agree on one version of OpenCL C.
 */
#pragma once

#include "daemon/codegen/codegen.h"

/* See `prepare_for_spirv` in codegen.h. */
bool portable_prepare_for_spirv(struct span bitcode, enum codegen_linkage linkage,
                                struct blob *prepared, struct blob *notes, struct failure *failure);
