/*
 * Tells the user of a SYCL program that Level Zero's loader is too old for DPC++, which would only
 * find no device, or crash. No other process knows which loader the program has found.
 */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>

/* Loads nothing: it only looks at a library that the process has already. */
static bool is_loaded_with(const char *library, const char *symbol)
{
    void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    bool found = handle && dlsym(handle, symbol);
    if (handle)
        dlclose(handle);
    return found;
}

/* DPC++ gives up before it calls the driver, so this runs as the loader opens the driver. */
__attribute__((constructor)) static void warn_of_old_loader(void)
{
    if (is_loaded_with("libur_loader.so.0", "urLoaderInit") &&
        is_loaded_with("libze_loader.so.1", "zeInit") &&
        !is_loaded_with("libze_loader.so.1", "zeInitDrivers"))
        fputs("xpud: Level Zero's loader is too old for SYCL, so this program may fail. "
              "Put libze_loader.so.1 of version 1.20 or later in LD_LIBRARY_PATH.\n",
              stderr);
    dlerror(); /* or the program would find our failed search there */
}
