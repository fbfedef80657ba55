/* A loaded module, and its kernels' signatures in the daemon's form and the public one. */
#pragma once

#include "client/lib/memory/retire.h"

struct xpud_kernel {
    const xpud_module *module;
    uint32_t index;
    const Xpud__Kernel *signature;
    xpud_kernel_info info;
    xpud_param_info *params;
    const xpud_param_info **param_pointers;
};

struct xpud_module {
    atomic_size_t refs; /* the program's, and one for each recorded launch */
    xpud_context *context;
    struct retiree retiree;
    uint64_t id;
    Xpud__Reply *reply;
    xpud_module_info info;
    struct xpud_kernel *kernels;
};
