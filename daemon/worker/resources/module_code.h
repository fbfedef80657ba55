/*
 * A module's kernels, and the code that the driver has loaded for them. A whole module has one
 * image for all the kernels that the device can run. A lazy module has none: its kernels are loaded
 * later in batches, each as a module of its own, and then attached.
 */
#pragma once

#include "daemon/tools/compile.h"
#include "daemon/tools/compile.pb-c.h"
#include "daemon/worker/process/device.h"

struct resource;

/* Where the driver has one kernel. */
struct kernel_code {
    struct backend_module *module; /* NULL if the kernel has no code */
    uint32_t index;                /* in that module */
    struct resource *attached;     /* the resource that owns `module`, for a lazy module's kernel */
};

/* Starts zeroed. */
struct module_code {
    struct backend_module *image; /* NULL for a lazy module */
    Xpud__Kernel **kernels;       /* as clients see them, without the parameter for the variables */
    struct kernel_code *kernel_code; /* one for each of `kernels` */
    size_t kernel_count;
    Xpud__ModuleState *state; /* the variables' initial values; NULL with no such parameter */
};

/* Reads a CompiledModule from `fd`, and loads its image unless it is `lazy`. This may block. */
bool module_code_load(struct module_code *code, const struct worker_device *device, int fd,
                      bool lazy, struct failure *failure);

/* Unloads the image. This may block. */
void module_code_unload(struct module_code *code, const struct worker_device *device);

/* Frees what is left after module_code_unload, or after a failed load. */
void module_code_fini(struct module_code *code);

/* Checks that the kernels of `batch` are the lazy module's kernels `indexes`, which lack code. */
bool module_code_check_batch(const struct module_code *code, const uint32_t *indexes, size_t count,
                             const struct module_code *batch, struct failure *failure);

/* Gives kernel `index` the code and the limits, or the failure, of a checked batch's kernel. */
void module_code_attach(struct module_code *code, uint32_t index, struct module_code *batch,
                        uint32_t position);

/* Checks that a kernel has code. The failure names the kernel, and says why it has none. */
bool module_code_check_kernel(const struct module_code *code, uint32_t index,
                              struct failure *failure);
