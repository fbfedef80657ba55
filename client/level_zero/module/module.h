/*
 * A module: SPIR-V, and its load in the daemon. The daemon makes a kernel's device code when the
 * kernel is first created, and caches it. So the native binary is just the specialized SPIR-V.
 */
#pragma once

#include "client/level_zero/context/context.h"
#include "client/level_zero/module/code.h"

/* A load, with its variables. Modules that were linked dynamically share one. */
struct module_load {
    struct handle handle;
    xpud_module *module;
    size_t part_count;
    struct module_code *parts[]; /* references to all that was linked into it */
};

struct _ze_module_handle_t {
    struct handle handle;
    ze_context_handle_t context;
    struct module_code *code;

    /* Guarded by records_lock. */
    struct module_load *load; /* NULL while it waits for a link */
    bool is_linked;           /* its imports have been resolved */
    bool is_in_use;           /* a kernel or a variable has been given out, so `load` is final */
};

/* Loads `code`, which is made of `parts`. The caller ends with handle_unref. */
xpud_status module_load_new(xpud_context *context, const struct module_code *code,
                            struct module_code *const *parts, size_t part_count,
                            struct module_load **load);

/* Gives the loaded module, which from now on lasts as long as `module`. */
ze_result_t module_use(ze_module_handle_t module, const xpud_module **loaded);
