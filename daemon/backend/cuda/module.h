/*
 * Compiles PTX to a cubin, and loads a cubin or PTX as kernels ready to launch. Any thread may
 * call.
 */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/backend/cuda/api.h"
#include "proto/base/list.h"

struct cuda_device;

/* How many blocks of a kernel one multiprocessor holds, for the last launch that asked. */
struct cuda_occupancy {
    uint32_t threads;
    uint32_t dynamic_bytes;
    int blocks;
};

struct cuda_kernel {
    struct cu_function *function;
    uint32_t first_local_offset; /* where `local` arguments start in dynamic shared memory */
    uint32_t most_dynamic_bytes; /* of shared memory */
    bool stamps_start;
    struct cuda_occupancy occupancy;
};

struct cuda_module {
    struct cuda_device *device;
    struct cu_module *handle;
    size_t stack_bytes;           /* what its kernels need, or 0 if the default stack will do */
    struct list large_stack_link; /* in `large_stack_modules`, unless `stack_bytes` is 0 */
    struct cuda_kernel kernels[];
};

/* The module whose kernel a launch runs. */
static inline struct cuda_module *cuda_module_of_launch(const struct backend_job *job)
{
    return (struct cuda_module *)job->launch.module;
}

/* The dynamic shared memory that a launch's `local` arguments take. */
static inline uint32_t cuda_kernel_dynamic_bytes(const struct cuda_kernel *kernel,
                                                 const struct launch_plan *plan)
{
    return plan->local_bytes ? kernel->first_local_offset + plan->local_bytes : 0;
}

bool cuda_compile(const uint8_t uuid[UUID_BYTES], const struct blob *input, struct blob *image,
                  char **log, struct failure *failure);
struct cuda_module *cuda_module_load(struct cuda_device *device, const struct blob *image,
                                     Xpud__Kernel **kernels, size_t kernel_count,
                                     struct failure *failure);
void cuda_module_unload(struct cuda_device *device, struct cuda_module *module);
