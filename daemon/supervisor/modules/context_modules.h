/* The modules that a context holds, which are the only ones whose kernels its jobs may launch. */
#pragma once

#include "daemon/supervisor/modules/module.h"
#include "daemon/supervisor/workers/context.h"

/*
 * Gives the context the caller's reference to the module, which is dropped on failure.
 * context_send_grant then tells the worker.
 */
bool context_add_module(struct context *context, struct module *module, struct failure *failure);

/* Undoes one context_add_module. After the last, the worker revokes the context's use of it. */
bool context_remove_module(struct context *context, uint64_t id, struct failure *failure);

/* Drops all modules of a context that is closing. */
void context_release_modules(struct context *context);

/* Finds a module that the context holds. */
struct module *context_find_module(const struct context *context, uint64_t id,
                                   struct failure *failure);
