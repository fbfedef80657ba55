/* The entry points of extensions, which programs find by name. */
#include <string.h>

#include "client/opencl/commands/variable.h"
#include "client/opencl/platform/debug.h"
#include "client/opencl/platform/platform.h"
#include "proto/base/util.h"

void *clGetExtensionFunctionAddress(const char *func_name)
{
    static const struct {
        const char *name;
        void *function;
    } functions[] = {
        {"clIcdGetPlatformIDsKHR", clIcdGetPlatformIDsKHR},
        {"clCreateProgramWithILKHR", clCreateProgramWithIL},
        {"clGetKernelSubGroupInfoKHR", clGetKernelSubGroupInfo},
        {"clHostMemAllocINTEL", clHostMemAllocINTEL},
        {"clDeviceMemAllocINTEL", clDeviceMemAllocINTEL},
        {"clSharedMemAllocINTEL", clSharedMemAllocINTEL},
        {"clMemFreeINTEL", clMemFreeINTEL},
        {"clMemBlockingFreeINTEL", clMemBlockingFreeINTEL},
        {"clGetMemAllocInfoINTEL", clGetMemAllocInfoINTEL},
        {"clSetKernelArgMemPointerINTEL", clSetKernelArgMemPointerINTEL},
        {"clEnqueueMemFillINTEL", clEnqueueMemFillINTEL},
        {"clEnqueueMemsetINTEL", clEnqueueMemsetINTEL},
        {"clEnqueueMemcpyINTEL", clEnqueueMemcpyINTEL},
        {"clEnqueueMigrateMemINTEL", clEnqueueMigrateMemINTEL},
        {"clEnqueueMemAdviseINTEL", clEnqueueMemAdviseINTEL},
        {"clEnqueueReadGlobalVariableINTEL", clEnqueueReadGlobalVariableINTEL},
        {"clEnqueueWriteGlobalVariableINTEL", clEnqueueWriteGlobalVariableINTEL},
    };
    for (size_t i = 0; func_name && i < LENGTH(functions); i++) {
        if (strcmp(func_name, functions[i].name) == 0)
            return functions[i].function;
    }
    return NULL;
}

void *clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *func_name)
{
    if (platform != &the_platform || !func_name)
        return NULL;
    void *function = clGetExtensionFunctionAddress(func_name);
    if (!function)
        debug_printf("%s is not supported", func_name);
    return function;
}
