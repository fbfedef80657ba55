/*
 * xpud_module: code that the daemon has loaded, with its kernels. Each kernel's signature is kept
 * both as the daemon's message, for the job validator, and as the public structs.
 *
 * The daemon may make a kernel's code only when it is asked to. The program gets a kernel's handle
 * only after that, so nothing that takes a handle has to wait, lock or check.
 */
#pragma once

#include "client/lib/context/context.h"

struct xpud_kernel {
    const xpud_module *module;
    uint32_t index;
    xpud_kernel_info declared; /* what the source says, without what depends on the code */
    xpud_param_info *params;
    const xpud_param_info **param_pointers;
    atomic_bool requested; /* the daemon has been asked to make the code, or to prefetch it */

    /* Written once under the module's lock, which `ready` then publishes. */
    const Xpud__Kernel *signature;
    xpud_kernel_info info;
    Xpud__Reply *reply; /* owns `signature` if the code was made after the load; otherwise NULL */
    atomic_bool ready;
};

struct xpud_module {
    atomic_size_t refs; /* the program's, and one for each recorded launch */
    xpud_context *context;
    struct retired_object retired;
    uint64_t id;        /* the daemon's handle; 0 if loading failed */
    Xpud__Reply *reply; /* owns the signatures and strings */
    xpud_module_info info;
    struct xpud_kernel *kernels;
    pthread_mutex_t lock; /* is never held while waiting for the daemon */
    atomic_uint lookups;  /* how often a lookup has had to ask the daemon for code */
};

/*
 * Sends a request that is answered with a Module. If the daemon lacks memory for variables or
 * stacks, this returns what the context has freed, and tries again. Follow with link_call_fini.
 */
bool module_call(xpud_context *context, struct link_call *call, struct failure *failure);

/* Reports the failure of module_call, with the build's log if the reply has one. */
xpud_status module_report_refusal(const struct link_call *call, const struct failure *failure);

/* Fills in a kernel, whose `module` and `index` are set, from the module's description of it. */
bool kernel_init(struct xpud_kernel *kernel, const Xpud__Kernel *signature);
void kernel_fini(struct xpud_kernel *kernel);
