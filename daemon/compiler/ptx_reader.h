/* Reads the declarations of PTX text, which may be anything. The driver checks the rest. */
#pragma once

#include "daemon/compiler/signature.h"

/* Whether its first word, after any comments, is .version. */
bool ptx_detect(struct span text);

/* Adds a kernel to `list` for each .entry. */
bool ptx_read(struct span text, Xpud__CompiledModule *list, struct failure *failure);
