#include "daemon/backend/cuda/job.h"

#include <string.h>

#include "daemon/backend/cuda/module.h"
#include "daemon/backend/cuda/self_timing.h"

void cuda_launch_init(struct cuda_launch *launch, const struct backend_job *job,
                      struct ptx_times *times)
{
    const struct launch_plan *plan = job->launch.plan;
    const struct cuda_module *module = cuda_module_of_launch(job);
    const struct cuda_kernel *kernel = &module->kernels[job->launch.kernel];
    uint64_t local_offset = kernel->first_local_offset;
    for (uint32_t i = 0; i < plan->arg_count; i++) {
        const struct launch_arg *arg = &plan->args[i];
        if (arg->kind == XPUD__ARG_KIND__ARG_LOCAL) {
            launch->local_offsets[i] = local_offset;
            local_offset += round_up(arg->size, LOCAL_ARG_ALIGNMENT);
            launch->params[i] = &launch->local_offsets[i];
        } else {
            launch->params[i] = (void *)arg->data;
        }
    }
    /* The range is always passed: the driver reads only as many parameters as a kernel declares. */
    memcpy(launch->range.offset, plan->offset, sizeof plan->offset);
    launch->range.dimensions = plan->dimensions;
    launch->params[plan->arg_count] = &launch->range;
    if (kernel->stamps_start) {
        launch->stamp = stamps_accept_gate(&module->device->stamps, plan->start_gate);
        launch->params[plan->arg_count + 1] = &launch->stamp;
    }
    uint32_t dynamic_bytes = cuda_kernel_dynamic_bytes(kernel, plan);
    if (times) {
        dynamic_bytes += SELF_TIMING_SHARED_BYTES;
        launch->stamp.times = (uintptr_t)times;
        launch->stamp.count_offset = dynamic_bytes - sizeof(uint32_t);
    }

    launch->node = (struct cu_kernel_node){
        .function = kernel->function, .shared_bytes = dynamic_bytes, .params = launch->params};
    memcpy(launch->node.grid, plan->group_count, sizeof launch->node.grid);
    memcpy(launch->node.block, plan->group_size, sizeof launch->node.block);
}

static enum cu_result start_launch(const struct backend_job *job, struct ptx_times *times,
                                   struct cu_stream *stream)
{
    struct cuda_launch launch;
    cuda_launch_init(&launch, job, times);
    const struct cu_kernel_node *node = &launch.node;
    return cuda.launch(node->function, node->grid[0], node->grid[1], node->grid[2], node->block[0],
                       node->block[1], node->block[2], node->shared_bytes, stream, node->params,
                       NULL);
}

/* xpud's fill and copy kernels would fault on a read-only destination, and ruin the context. */
bool cuda_job_check(const struct backend_job *job, struct failure *failure)
{
    if (job->kind == JOB_KIND_KERNEL)
        return true;
    uint64_t address = job->kind == JOB_KIND_COPY ? job->copy->destination : job->fill->destination;
    int access;
    if (cuda.pointer_attribute(&access, CU_POINTER_ACCESS, address) == CU_OK &&
        access == CU_ACCESS_READ)
        return fail(failure, BAD_POINTER, "the %s's destination is read-only for the device",
                    job_kind_name(job->kind));
    return true;
}

bool cuda_job_start(const struct cuda_device *device, const struct backend_job *job,
                    struct ptx_times *times, struct cu_stream *stream, struct failure *failure)
{
    if (!cuda_job_check(job, failure))
        return false;
    enum cu_result result;
    if (job->kind == JOB_KIND_KERNEL)
        result = start_launch(job, times, stream);
    else if (job->kind == JOB_KIND_COPY)
        result = cuda_transfer_copy(&device->transfer, job->copy, stream);
    else
        result = cuda_transfer_fill(&device->transfer, job->fill, stream);
    return result == CU_OK ||
           fail_cuda(failure, result, "cannot start the %s", job_kind_name(job->kind));
}
