#include "daemon/worker/process/device.h"

#include <string.h>

#include "daemon/backend/driver.h"
#include "proto/transport/spin.h"

bool worker_device_open(struct worker_device *device, const char *driver_name,
                        const char *cache_dir, const Xpud__Device *description,
                        struct device_stamps *stamps, struct failure *failure)
{
    const struct driver *driver = driver_find(driver_name, failure);
    const struct backend *backend = driver ? driver_load(driver, cache_dir, failure) : NULL;
    if (!backend)
        return false;
    *device = (struct worker_device){
        .backend = backend,
        .handle = backend->device_open(description->uuid.data, failure),
        .properties = description->properties,
    };
    if (!device->handle ||
        (backend->stamps_pin && !backend->stamps_pin(device->handle, stamps, failure)))
        return false;
    if (strcmp(device->properties->device_type, "cpu") == 0)
        device->cpu_cores = device->properties->max_compute_units;
    device->has_spare_cores = spin_judge_cores(description->properties) == CORES_SPARE;
    return true;
}

void worker_device_close(struct worker_device *device)
{
    device->backend->device_close(device->handle);
}
