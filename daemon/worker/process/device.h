/* The one device that a worker uses, and the backend through which it does. */
#pragma once

#include "daemon/backend/backend.h"

struct worker_device {
    const struct backend *backend;
    struct backend_device *handle;
    const Xpud__DeviceProperties *properties;
    uint32_t cpu_cores;   /* 0 unless the device is the CPU */
    bool has_spare_cores; /* a thread that spins takes no core from a client or a kernel */
    /*
     * Spans (see backend.h) are numbered from 1 as they go to the device, across all queues. So
     * comparing a span's number with an earlier value of this count tells which came first.
     */
    uint64_t spans_started;
};

/*
 * Loads the driver and opens the device, which may block. `description` and `stamps` must outlive
 * the device. After a failure the process must exit.
 */
bool worker_device_open(struct worker_device *device, const char *driver_name,
                        const char *cache_dir, const Xpud__Device *description,
                        struct device_stamps *stamps, struct failure *failure);

void worker_device_close(struct worker_device *device);
