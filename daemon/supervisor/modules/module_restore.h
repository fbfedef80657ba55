/* Gives modules to another process: a worker's next one, or that of another worker. */
#pragma once

#include "daemon/supervisor/modules/module.h"

/* Gives a new process the modules that are held, with the kernels that have been loaded for them.
 */
void module_restore_all(struct worker *worker);

/*
 * Returns a reference to the module's replica in `worker`, which has the same handle and the same
 * loaded kernels. That worker must have no process.
 */
struct module *module_replicate(const struct module *module, struct worker *worker,
                                struct failure *failure);
