/*
 * Edits the LLVM assembly that clang makes of OpenCL C, so that its meaning survives the
 * translator: parameter types lose their typedefs, which would hide their sign; helper functions
 * and variables become private definitions; work-item functions get defined results past dimension
 * 2; and a fence's flags, a memory order or a scope that is a variable gets its strongest value.
 */
#pragma once

#include "daemon/compiler/span.h"
#include "proto/file.h"

bool opencl_ir_prepare(struct span ir, struct blob *out, struct failure *failure);
