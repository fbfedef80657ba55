/* A loaded module, and its kernels' signatures in the daemon's form and the public one. */
#pragma once

#include "client/lib/context.h"

struct xpud_kernel {
    const xpud_module *module;
    uint32_t index;
    const Xpud__Kernel *signature;
    xpud_kernel_info info;
    xpud_param_info *params;
    const xpud_param_info **param_pointers;
};

struct xpud_module {
    xpud_context *context;
    struct list node; /* once it is retired */
    uint64_t id;
    Xpud__Reply *reply;
    xpud_module_info info;
    struct xpud_kernel *kernels;
};

/* Tells the daemon too. It does not drop the module's reference to its context. */
void module_free(xpud_module *module);
