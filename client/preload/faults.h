/*
 * The SIGSEGV handler. It is installed when the runtime attaches. From then on the program's own
 * action for that signal is only recorded, and is taken for each fault that the runtime declines.
 */
#pragma once

#include "client/preload/preload.h"

/* The hooks of the runtime that has attached, or NULL. */
extern const struct preload_hooks *_Atomic attached_hooks;
