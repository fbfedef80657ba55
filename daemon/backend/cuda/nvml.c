#include "daemon/backend/cuda/nvml.h"

#include <dlfcn.h>
#include <string.h>

#include "proto/base/util.h"

#define NVML_LIBRARY "libnvidia-ml.so.1"

struct nvml_api nvml;

static const struct {
    const char *name;
    void *member;
    bool required;
} entry_points[] = {
    {"nvmlInit_v2", &nvml.init, true},
    {"nvmlErrorString", &nvml.error_text, true},
    {"nvmlDeviceGetHandleByUUID", &nvml.find_device, true},
    {"nvmlDeviceGetUtilizationRates", &nvml.utilization, false},
    {"nvmlDeviceGetMemoryInfo", &nvml.memory_v1, false},
    {"nvmlDeviceGetMemoryInfo_v2", &nvml.memory_v2, false},
    {"nvmlDeviceGetPowerUsage", &nvml.power, false},
    {"nvmlDeviceGetTotalEnergyConsumption", &nvml.energy, false},
    {"nvmlDeviceGetTemperature", &nvml.temperature, false},
    {"nvmlDeviceGetClockInfo", &nvml.clock, false},
    {"nvmlDeviceGetTotalEccErrors", &nvml.ecc_errors, false},
    {"nvmlDeviceGetFieldValues", &nvml.fields, false},
    {"nvmlDeviceGetComputeRunningProcesses_v2", &nvml.compute_processes, false},
    {"nvmlDeviceGetGraphicsRunningProcesses_v2", &nvml.graphics_processes, false},
    {"nvmlDeviceGetProcessUtilization", &nvml.process_samples, false},
};

_Static_assert(LENGTH(entry_points) * sizeof(void *) == sizeof nvml, "every member has a name");

static bool load_and_initialize(struct failure *failure)
{
    void *library = dlopen(NVML_LIBRARY, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        return fail(failure, NOT_AVAILABLE, "NVML is not installed: %s", dlerror());
    const char *missing = NULL;
    for (size_t i = 0; i < LENGTH(entry_points); i++) {
        void *function = dlsym(library, entry_points[i].name);
        memcpy(entry_points[i].member, &function, sizeof function);
        if (!function && entry_points[i].required)
            missing = entry_points[i].name;
    }
    dlclose(library);
    if (missing)
        return fail(failure, NOT_AVAILABLE, NVML_LIBRARY " has no %s", missing);
    int result = nvml.init();
    return result == NVML_OK ||
           fail(failure, NOT_AVAILABLE, "NVML does not start: %s", nvml.error_text(result));
}

bool nvml_load(struct failure *failure)
{
    static bool tried;
    static bool started;
    static struct failure why_not;
    if (!tried)
        started = load_and_initialize(&why_not);
    tried = true;
    if (!started)
        *failure = why_not;
    return started;
}
