/*
 * Tells each sub-group instruction which lanes take part in it.
 *
 * Usually that is the whole sub-group. But some functions may be called by a part of it, and the
 * GPU promises nothing about which of a warp's threads run together. So where lanes may reach
 * different instructions, they vote before each one on who goes next. The places are numbered in
 * the order of the control flow, and the lowest goes first while the others vote again. A loop's
 * header counts as its last place, so that an iteration ends before the next begins. Barriers come
 * last of all.
 */
#pragma once

#include "daemon/codegen/lower/lower.h"

/* Replaces the kernel's calls of the two primitives that nvptx.cl declares for this. */
bool nvptx_arrange_meetings(const struct lowered_kernel *kernel, LLVMBuilderRef builder,
                            struct failure *failure);
