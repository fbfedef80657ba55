/* PTX to a cubin, and a cubin or PTX to kernels that are ready to launch. Any thread may call. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/backend/cuda/api.h"
#include "proto/base/list.h"

struct cuda_kernel {
    struct cu_function *function;
    uint32_t first_local_offset; /* the first aligned one in dynamic shared memory */
    bool takes_range;
    bool stamps_start;
};

struct backend_module {
    struct backend_device *device;
    struct cu_module *handle;
    size_t stack_bytes;    /* what its kernels need, or 0 if the usual stack will do */
    struct list deep_link; /* in the device's `deep_modules`, unless that is 0 */
    struct cuda_kernel kernels[];
};

bool cuda_compile(const uint8_t uuid[UUID_BYTES], const struct blob *input, struct blob *image,
                  char **log, struct failure *failure);
struct backend_module *cuda_module_load(struct backend_device *device, const struct blob *image,
                                        Xpud__Kernel **kernels, size_t kernel_count,
                                        struct failure *failure);
void cuda_module_unload(struct backend_device *device, struct backend_module *module);
