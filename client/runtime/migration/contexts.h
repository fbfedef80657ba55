/* The migration lock, and the records of the process's contexts, which it guards. */
#pragma once

#include "client/runtime/migration/block.h"

/* Guards all that this folder keeps. It is never held while waiting for a job of the program's. */
void migration_lock(void);
void migration_unlock(void);

/* Whether this context's blocks can migrate: the device is discrete, and touches can be caught. */
bool contexts_can_migrate(const xpud_context *context);

/* ---- With the lock held ---- */

/* Returns the context's record, or NULL. contexts_find_or_add fails only if malloc does. */
struct migration_context *contexts_find(const xpud_context *context);
struct migration_context *contexts_find_or_add(xpud_context *context);
