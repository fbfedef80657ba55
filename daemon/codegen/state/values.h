/* Describes a module's state for the processes that create it: its variables and their values. */
#pragma once

#include "daemon/codegen/codegen.h"

/* See `read_state` in codegen.h. */
bool state_read(struct span bitcode, Xpud__CompiledModule *module, struct failure *failure);
