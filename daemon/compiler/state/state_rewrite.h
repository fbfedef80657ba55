/*
 * Rewrites SPIR-V so that it finds its variables in a block of state. Every function gets the
 * block's address as its last parameter, and passes it on to those that it calls. The variables
 * go, with the constants that hold their addresses, and a function starts by computing the ones
 * that it uses.
 */
#pragma once

#include "daemon/compiler/state/state_layout.h"

/* `code` is validated. */
bool state_rewrite(const struct state_layout *layout, struct blob *code, struct failure *failure);
