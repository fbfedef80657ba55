/*
 * The places where devices come from, in the order in which their devices are numbered. A driver
 * is a backend and the environment that it runs in: the CPU device is the Level Zero backend with
 * the loader pointed at our own driver library. A process loads at most one.
 */
#pragma once

#include "daemon/backend/backend.h"

/* What the log and clients are told of a hang, whether the watchdog or the worker notices it. */
#define DRIVER_HANG_WORDS "a driver call did not return"

struct driver {
    const char *name;
    const char *backend;
    const char *level_zero_library; /* under the prefix; NULL leaves the loader its own list */
};

#define DRIVER_COUNT 3
extern const struct driver drivers[DRIVER_COUNT];

const struct driver *driver_find(const char *name, struct failure *failure);

/*
 * Loads the backend's plug-in, for the daemon's children only. It changes the environment, so it
 * comes before any thread starts. Vendor drivers keep their own caches under `cache_dir`, unless
 * that is NULL.
 */
const struct backend *driver_load(const struct driver *driver, const char *cache_dir,
                                  struct failure *failure);
