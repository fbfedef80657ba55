/* Confines workers and compilers, which run users' code. docs/security.md says from what. */
#pragma once

#include "daemon/supervisor/options.h"

struct sandbox;

/* For start-up: it blocks while it tries the sandbox out. If that fails it returns NULL, and why.
 */
struct sandbox *sandbox_new(const struct options *options, struct failure *failure);
void sandbox_free(struct sandbox *sandbox);

/* How one child is confined. */
struct confinement {
    const struct sandbox *sandbox; /* NULL: not at all */
    const struct driver *driver;   /* whose device files it needs */
    const char *cache_dir;         /* its tenant's: the only lasting thing that it can write */
};
