/* Loads codegen.so, and with it LLVM, for good. Only the process's main thread calls these. */
#pragma once

#include "daemon/codegen/codegen.h"

/*
 * Starts to load it in the background. Loading LLVM takes about as long as clang does for a small
 * source, so the two overlap.
 */
void plugin_preload(void);

/* Waits for plugin_preload's thread, if there is one. */
void plugin_wait(void);

/* If the plug-in or LLVM is missing, returns NULL with an UNSUPPORTED failure. */
const struct codegen *plugin_get(struct failure *failure);
