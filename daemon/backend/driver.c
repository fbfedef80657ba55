#include "daemon/backend/driver.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/prefix.h"
#include "proto/base/util.h"

const struct driver drivers[DRIVER_COUNT] = {
    {"level_zero", "level_zero", NULL},
    {"cuda", "cuda", NULL},
    {"cpu", "level_zero", "lib/xpud/libze_xpud_cpu.so"},
};

const struct driver *driver_find(const char *name, struct failure *failure)
{
    for (size_t i = 0; i < DRIVER_COUNT; i++) {
        if (strcmp(drivers[i].name, name) == 0)
            return &drivers[i];
    }
    fail(failure, NOT_FOUND, "there is no driver '%s'; there are level_zero, cuda and cpu", name);
    return NULL;
}

static bool set_variable(const char *name, const char *value, struct failure *failure)
{
    return setenv(name, value, 1) == 0 || fail_errno(failure, "cannot set %s", name);
}

/*
 * Intel's driver pools small allocations and caches freed ones. Both ignore the address of a
 * mapping that it is asked to import, and both keep memory that xpud counts as free. It reads these
 * keys as it loads, and prefers a name with a prefix to the plain one.
 */
static bool turn_off_intels_pools(struct failure *failure)
{
    static const char *const keys[] = {
        "EnableHostUsmAllocationPool",
        "EnableDeviceUsmAllocationPool",
        "ExperimentalEnableHostAllocationCache",
        "ExperimentalEnableDeviceAllocationCache",
    };
    static const char *const prefixes[] = {"NEO_L0_", "NEO_", ""};
    for (size_t key = 0; key < LENGTH(keys); key++) {
        for (size_t prefix = 0; prefix < LENGTH(prefixes); prefix++) {
            char name[64];
            snprintf(name, sizeof name, "%s%s", prefixes[prefix], keys[key]);
            if (!set_variable(name, "0", failure))
                return false;
        }
    }
    return set_variable("NEOReadDebugKeys", "1", failure);
}

static bool set_environment(const struct driver *driver, const char *cache_dir,
                            struct failure *failure)
{
    if (cache_dir && !(set_variable("XDG_CACHE_HOME", cache_dir, failure) &&
                       set_variable("CUDA_CACHE_PATH", cache_dir, failure)))
        return false;
    if (strcmp(driver->backend, "level_zero") == 0 && !turn_off_intels_pools(failure))
        return false;
    char path[PATH_MAX];
    return !driver->level_zero_library || (prefix_path(driver->level_zero_library, path, failure) &&
                                           set_variable("ZE_ENABLE_ALT_DRIVERS", path, failure));
}

const struct backend *driver_load(const struct driver *driver, const char *cache_dir,
                                  struct failure *failure)
{
    char name[64];
    char path[PATH_MAX];
    snprintf(name, sizeof name, "lib/xpud/backend_%s.so", driver->backend);
    if (!set_environment(driver, cache_dir, failure) || !prefix_path(name, path, failure))
        return NULL;

    void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const struct backend *backend = plugin ? dlsym(plugin, "xpud_backend") : NULL;
    if (!backend)
        fail(failure, NO_DEVICE, "cannot load the %s backend: %s", driver->backend, dlerror());
    return backend;
}
