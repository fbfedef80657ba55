/*
 * Lets clang read `asm` statements that are written for NVIDIA. For SPIR it does not know that
 * PTX's constraints h, l, f and d name registers, and so refuses them for outputs. It accepts "=lr"
 * for
 * "=l", and the code generator takes the `r` away again.
 */
#pragma once

#include "daemon/code/buffer.h"

/* Adds a source or a header to `out`, with that `r` in each such constraint. */
void inline_asm_add_source(struct span source, struct buffer *out);
