/*
 * Reads the signatures that a bundle holds beside its PTX. The file may come from anywhere, so they
 * are kept to the same limits as those that the compiler finds in code.
 */
#pragma once

#include "daemon/compiler/base/signature.h"

/* Returns the bundle's kernels and state, for message_free, or NULL. */
Xpud__CompiledModule *bundled_signatures_copy(const Xpud__Bundle *bundle, struct failure *failure);
