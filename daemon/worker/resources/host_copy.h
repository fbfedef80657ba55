/*
 * Copies device memory to a tenant's host files, or back. Pinning those files would take far longer
 * than the copy, and one core cannot keep up with the bus. So several threads each take the next
 * stripe, and pass it through a small pinned buffer.
 */
#pragma once

#include <stdatomic.h>

#include "daemon/worker/process/device.h"
#include "daemon/worker/resources/host_stripes.h"

struct host_copy {
    const struct worker_device *device;
    bool to_host;
    int files[HOST_FILE_COUNT];
    struct host_range ranges[HOST_COPY_SLABS];
    size_t range_count;
    atomic_bool *progressed; /* set after each stripe */
};

/* Blocks until all is copied. */
bool host_copy_run(const struct host_copy *copy, struct failure *failure);
