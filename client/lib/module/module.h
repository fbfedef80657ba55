/*
 * xpud_module: code that the daemon has loaded, with its kernels. Each kernel's signature is kept
 * both as the daemon's message, for the job validator, and as the public structs.
 */
#pragma once

#include "client/lib/context/context.h"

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
    struct retired_object retired;
    uint64_t id;        /* the daemon's handle; 0 if loading failed */
    Xpud__Reply *reply; /* owns the signatures and strings */
    xpud_module_info info;
    struct xpud_kernel *kernels;
};
