/* Starts one launch, copy or fill on a stream. */
#pragma once

#include "daemon/backend/cuda/device.h"

/* A launch as the driver takes it. It points into itself and the job, so it is never copied. */
struct cuda_launch {
    struct cu_kernel_node node;
    void *params[LIMIT_ARGS + 2];
    uint64_t local_offsets[LIMIT_ARGS];
    uint64_t range[4]; /* see daemon/compiler/ptx/ptx_range.h */
    struct stamp_param stamp;
};

void cuda_launch_init(struct cuda_launch *launch, const struct backend_job *job);

bool cuda_job_start(const struct backend_device *device, const struct backend_job *job,
                    struct cu_stream *stream, struct failure *failure);

/* cuda_job_start does this too. */
bool cuda_job_check(const struct backend_job *job, struct failure *failure);
