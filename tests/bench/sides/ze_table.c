#include "tests/bench/sides/ze_table.h"

#include <dlfcn.h>
#include <string.h>

#include "proto/base/util.h"

ze_dditable_t ze;

static const struct {
    const char *name;
    void *client;
} entry_points[] = {
    {"zeInit", &ze.Global.pfnInit},
    {"zeDriverGet", &ze.Driver.pfnGet},
    {"zeDeviceGet", &ze.Device.pfnGet},
    {"zeDeviceGetProperties", &ze.Device.pfnGetProperties},
    {"zeContextCreate", &ze.Context.pfnCreate},
    {"zeContextDestroy", &ze.Context.pfnDestroy},
    {"zeModuleCreate", &ze.Module.pfnCreate},
    {"zeModuleDestroy", &ze.Module.pfnDestroy},
    {"zeModuleGetNativeBinary", &ze.Module.pfnGetNativeBinary},
    {"zeKernelCreate", &ze.Kernel.pfnCreate},
    {"zeKernelDestroy", &ze.Kernel.pfnDestroy},
    {"zeKernelSetGroupSize", &ze.Kernel.pfnSetGroupSize},
    {"zeKernelSetArgumentValue", &ze.Kernel.pfnSetArgumentValue},
    {"zeMemAllocHost", &ze.Mem.pfnAllocHost},
    {"zeMemAllocDevice", &ze.Mem.pfnAllocDevice},
    {"zeMemFree", &ze.Mem.pfnFree},
    {"zeCommandListCreateImmediate", &ze.CommandList.pfnCreateImmediate},
    {"zeCommandListDestroy", &ze.CommandList.pfnDestroy},
    {"zeCommandListAppendLaunchKernel", &ze.CommandList.pfnAppendLaunchKernel},
    {"zeCommandListCreate", &ze.CommandList.pfnCreate},
    {"zeCommandListClose", &ze.CommandList.pfnClose},
    {"zeCommandListReset", &ze.CommandList.pfnReset},
    {"zeCommandListAppendBarrier", &ze.CommandList.pfnAppendBarrier},
    {"zeCommandListAppendMemoryCopy", &ze.CommandList.pfnAppendMemoryCopy},
    {"zeCommandQueueCreate", &ze.CommandQueue.pfnCreate},
    {"zeCommandQueueDestroy", &ze.CommandQueue.pfnDestroy},
    {"zeCommandQueueExecuteCommandLists", &ze.CommandQueue.pfnExecuteCommandLists},
    {"zeFenceCreate", &ze.Fence.pfnCreate},
    {"zeFenceDestroy", &ze.Fence.pfnDestroy},
    {"zeFenceHostSynchronize", &ze.Fence.pfnHostSynchronize},
    {"zeFenceReset", &ze.Fence.pfnReset},
    {"zeEventPoolCreate", &ze.EventPool.pfnCreate},
    {"zeEventPoolDestroy", &ze.EventPool.pfnDestroy},
    {"zeEventCreate", &ze.Event.pfnCreate},
    {"zeEventDestroy", &ze.Event.pfnDestroy},
    {"zeEventHostSynchronize", &ze.Event.pfnHostSynchronize},
    {"zeEventQueryStatus", &ze.Event.pfnQueryStatus},
    {"zeEventHostReset", &ze.Event.pfnHostReset},
    {"zeEventQueryKernelTimestamp", &ze.Event.pfnQueryKernelTimestamp},
};

bool ze_check(ze_result_t result, const char *what, struct failure *failure)
{
    return result == ZE_RESULT_SUCCESS ||
           fail(failure, SYSTEM, "cannot %s: Level Zero error %#x", what, (unsigned)result);
}

bool ze_table_load(struct failure *failure)
{
    void *loader = dlopen(ZE_LOADER_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!loader)
        return fail(failure, NO_DEVICE, "there is no Level Zero loader: %s", dlerror());
    for (size_t i = 0; i < LENGTH(entry_points); i++) {
        void *function = dlsym(loader, entry_points[i].name);
        if (!function)
            return fail(failure, NO_DEVICE, "the loader has no %s", entry_points[i].name);
        memcpy(entry_points[i].client, &function, sizeof function);
    }
    return ze_check(ze.Global.pfnInit(0), "start Level Zero", failure);
}

bool ze_append_launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                      const struct bench_launch *launch, uint32_t groups, ze_event_handle_t signal,
                      ze_event_handle_t *wait, struct failure *failure)
{
    const ze_group_count_t count = {groups, 1, 1};
    const struct {
        size_t size;
        const void *value;
    } args[] = {
        {sizeof launch->result, &launch->result},
        {sizeof launch->value, &launch->value},
        {sizeof launch->length, &launch->length},
    };
    for (uint32_t i = 0; i < LENGTH(args) && i < kernel_infos[launch->kernel].arg_count; i++) {
        if (!ze_check(ze.Kernel.pfnSetArgumentValue(kernel, i, args[i].size, args[i].value),
                      "set an argument", failure))
            return false;
    }
    return ze_check(
        ze.CommandList.pfnAppendLaunchKernel(list, kernel, &count, signal, wait ? 1 : 0, wait),
        "launch", failure);
}
