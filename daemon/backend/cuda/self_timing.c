#include "daemon/backend/cuda/self_timing.h"

#include "daemon/backend/cuda/device.h"
#include "daemon/backend/cuda/module.h"

/* How often a launch may fill the GPU. With more, two events cost less on an H200. */
#define MOST_WAVES 4

static uint64_t blocks_per_multiprocessor(struct cuda_kernel *kernel, uint32_t threads,
                                          uint32_t dynamic_bytes)
{
    struct cuda_occupancy *known = &kernel->occupancy;
    if (known->threads != threads || known->dynamic_bytes != dynamic_bytes) {
        *known = (struct cuda_occupancy){.threads = threads, .dynamic_bytes = dynamic_bytes};
        if (cuda.function_occupancy(&known->blocks, kernel->function, (int)threads,
                                    dynamic_bytes) != CU_OK)
            known->blocks = 0;
    }
    return (uint64_t)known->blocks;
}

bool self_timing_suits(const struct backend_job *job)
{
    if (job->kind != JOB_KIND_KERNEL)
        return false;
    const struct launch_plan *plan = job->launch.plan;
    struct cuda_module *module = cuda_module_of_launch(job);
    struct cuda_kernel *kernel = &module->kernels[job->launch.kernel];
    uint32_t dynamic_bytes = cuda_kernel_dynamic_bytes(kernel, plan) + SELF_TIMING_SHARED_BYTES;
    uint64_t blocks = (uint64_t)plan->group_count[0] * plan->group_count[1] * plan->group_count[2];
    if (!kernel->stamps_start || !plan->start_gate || !plan->start_gate->device_stamp ||
        dynamic_bytes > kernel->most_dynamic_bytes || blocks > PTX_EARLY_BLOCKS)
        return false;

    uint64_t most_blocks = (uint64_t)MOST_WAVES * module->device->multiprocessors;
    uint32_t threads = plan->group_size[0] * plan->group_size[1] * plan->group_size[2];
    return blocks <= most_blocks ||
           blocks <= most_blocks * blocks_per_multiprocessor(kernel, threads, dynamic_bytes);
}
