/*
 * Reads the declarations of PTX text, which may be anything. The driver checks the rest.
 *
 * A parameter's declaration says what it takes. A .ptr takes a pointer, and any other 64-bit
 * integer takes a pointer or a number. A smaller .u type takes either sign, since compilers write
 * .u32 for int. A .s or .f type takes just that type, and a .b type or an array any value of its
 * size.
 */
#pragma once

#include "daemon/compiler/base/signature.h"

/* Whether its first word, after any comments, is .version. */
bool ptx_detect(struct span text);

/* Adds a kernel to `list` for each .entry. If any function calls vprintf, each may print. */
bool ptx_read(struct span text, Xpud__CompiledModule *list, struct failure *failure);
