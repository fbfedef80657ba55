#include "daemon/common/driver.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/prefix.h"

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

static bool set_environment(const struct driver *driver, const char *cache_dir,
                            struct failure *failure)
{
    if (cache_dir && !(set_variable("XDG_CACHE_HOME", cache_dir, failure) &&
                       set_variable("CUDA_CACHE_PATH", cache_dir, failure)))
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
