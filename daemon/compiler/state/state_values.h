/* Works out the bytes that a module's block of state starts with. */
#pragma once

#include "daemon/compiler/state/state_layout.h"
#include "daemon/tools/compile.pb-c.h"

/* Fills in `state`. A string whose address is an initial value moves to the block too. */
bool state_find_values(struct state_layout *layout, Xpud__ModuleState *state,
                       struct failure *failure);
