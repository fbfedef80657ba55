/* Starts one launch, copy or fill on a stream. */
#pragma once

#include "daemon/backend/cuda/device.h"

/*
 * A launch in the form that the driver takes. It points into itself and into the job, so it must
 * not be copied.
 */
struct cuda_launch {
    struct cu_kernel_node node;
    void *params[LIMIT_ARGS + 2];
    uint64_t local_offsets[LIMIT_ARGS];
    struct ptx_range range;
    struct ptx_stamp stamp;
};

/* Here and below, `times` is where a launch that times itself reports; or else NULL. */
void cuda_launch_init(struct cuda_launch *launch, const struct backend_job *job,
                      struct ptx_times *times);

bool cuda_job_start(const struct cuda_device *device, const struct backend_job *job,
                    struct ptx_times *times, struct cu_stream *stream, struct failure *failure);

/*
 * Refuses a copy or fill into memory that is read-only for the device. cuda_job_start makes this
 * check itself.
 */
bool cuda_job_check(const struct backend_job *job, struct failure *failure);
