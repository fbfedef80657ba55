/*
 * The places where devices come from, in the order in which their devices are numbered. A driver
 * is a backend and the environment that it runs in: the CPU device is the Level Zero backend with
 * the loader pointed at our own driver library. A process loads at most one.
 */
#pragma once

#include "daemon/backend/backend.h"

/* The message for a driver call that hangs. The watchdog and the worker both report it so. */
#define DRIVER_HANG_WORDS "a driver call did not return"

struct driver {
    const char *name;
    const char *backend;
    /* Relative to the install prefix; NULL lets the loader find the system's drivers. */
    const char *level_zero_library;
};

#define DRIVER_COUNT 3
extern const struct driver drivers[DRIVER_COUNT];

const struct driver *driver_find(const char *name, struct failure *failure);

/*
 * Loads the driver's backend plug-in. Only the daemon's children call this, and before they start
 * any thread, because it changes the environment. Vendor drivers keep their own caches under
 * `cache_dir`, unless that is NULL.
 */
const struct backend *driver_load(const struct driver *driver, const char *cache_dir,
                                  struct failure *failure);
