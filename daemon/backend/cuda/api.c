#include "daemon/backend/cuda/api.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/util.h"

struct cuda_api cuda;

static const struct {
    const char *name;
    void *member;
} entry_points[] = {
    {"cuInit", &cuda.init},
    {"cuDriverGetVersion", &cuda.version},
    {"cuGetErrorName", &cuda.error_name},
    {"cuGetErrorString", &cuda.error_text},
    {"cuDeviceGetCount", &cuda.device_count},
    {"cuDeviceGet", &cuda.device_get},
    {"cuDeviceGetName", &cuda.device_name},
    {"cuDeviceGetUuid_v2", &cuda.device_uuid},
    {"cuDeviceTotalMem_v2", &cuda.device_memory},
    {"cuDeviceGetAttribute", &cuda.device_attribute},
    {"cuDevicePrimaryCtxRetain", &cuda.context_retain},
    {"cuDevicePrimaryCtxRelease_v2", &cuda.context_release},
    {"cuCtxSetCurrent", &cuda.context_set},
    {"cuCtxSynchronize", &cuda.context_wait},
    {"cuCtxGetLimit", &cuda.limit_get},
    {"cuCtxSetLimit", &cuda.limit_set},
    {"cuLinkCreate_v2", &cuda.link_create},
    {"cuLinkAddData_v2", &cuda.link_add},
    {"cuLinkComplete", &cuda.link_complete},
    {"cuLinkDestroy", &cuda.link_destroy},
    {"cuModuleLoadDataEx", &cuda.module_load},
    {"cuModuleUnload", &cuda.module_unload},
    {"cuModuleGetFunction", &cuda.module_function},
    {"cuFuncGetAttribute", &cuda.function_get},
    {"cuFuncSetAttribute", &cuda.function_set},
    {"cuOccupancyMaxActiveBlocksPerMultiprocessor", &cuda.function_occupancy},
    {"cuMemAlloc_v2", &cuda.device_alloc},
    {"cuMemFree_v2", &cuda.device_free},
    {"cuMemAllocHost_v2", &cuda.host_alloc},
    {"cuMemFreeHost", &cuda.host_free},
    {"cuMemHostRegister_v2", &cuda.host_register},
    {"cuMemHostUnregister", &cuda.host_unregister},
    {"cuPointerGetAttribute", &cuda.pointer_attribute},
    {"cuMemAddressReserve", &cuda.address_reserve},
    {"cuMemAddressFree", &cuda.address_free},
    {"cuMemCreate", &cuda.memory_create},
    {"cuMemRelease", &cuda.memory_release},
    {"cuMemExportToShareableHandle", &cuda.memory_export},
    {"cuMemImportFromShareableHandle", &cuda.memory_import},
    {"cuMemMap", &cuda.memory_map},
    {"cuMemUnmap", &cuda.memory_unmap},
    {"cuMemSetAccess", &cuda.memory_allow},
    {"cuStreamCreateWithPriority", &cuda.stream_create},
    {"cuStreamDestroy_v2", &cuda.stream_destroy},
    {"cuStreamSynchronize", &cuda.stream_wait},
    {"cuStreamQuery", &cuda.stream_query},
    {"cuStreamWriteValue32_v2", &cuda.stream_write},
    {"cuEventCreate", &cuda.event_create},
    {"cuEventDestroy_v2", &cuda.event_destroy},
    {"cuEventRecord", &cuda.event_record},
    {"cuEventQuery", &cuda.event_query},
    {"cuEventSynchronize", &cuda.event_wait},
    {"cuEventElapsedTime", &cuda.event_elapsed},
    {"cuLaunchKernel", &cuda.launch},
    {"cuMemcpyAsync", &cuda.copy},
    {"cuMemcpy2DAsync_v2", &cuda.copy_rows},
    {"cuMemsetD8Async", &cuda.set8},
    {"cuMemsetD16Async", &cuda.set16},
    {"cuMemsetD32Async", &cuda.set32},
    {"cuGraphCreate", &cuda.graph_create},
    {"cuGraphDestroy", &cuda.graph_destroy},
    {"cuGraphAddKernelNode", &cuda.graph_add_kernel},
    {"cuGraphAddEventRecordNode", &cuda.graph_add_event},
    {"cuGraphInstantiateWithFlags", &cuda.exec_create},
    {"cuGraphExecDestroy", &cuda.exec_destroy},
    {"cuGraphExecKernelNodeSetParams", &cuda.exec_set_kernel},
    {"cuGraphLaunch", &cuda.exec_launch},
};

_Static_assert(LENGTH(entry_points) * sizeof(void *) == sizeof cuda, "every member has a name");

static bool find_entry_points(void *handle, const char *library, struct failure *failure)
{
    for (size_t i = 0; i < LENGTH(entry_points); i++) {
        void *function = dlsym(handle, entry_points[i].name);
        if (!function)
            return fail(
                failure, SYSTEM,
                "the NVIDIA driver is too old or damaged: %s has no %s, and xpud needs one for "
                "CUDA %d.%d or later",
                library, entry_points[i].name, CUDA_OLDEST_VERSION / 1000,
                CUDA_OLDEST_VERSION % 1000 / 10);
        memcpy(entry_points[i].member, &function, sizeof function);
    }
    /*
     * CUDA 12.8 added this faster variant, which skips a check for errors in pending work that
     * takes microseconds.
     */
    void *quick_elapsed = dlsym(handle, "cuEventElapsedTime_v2");
    if (quick_elapsed)
        memcpy(&cuda.event_elapsed, &quick_elapsed, sizeof quick_elapsed);
    return true;
}

/*
 * Reports why dlopen failed. Only dlerror's text tells an absent library from one that is damaged
 * or lacks a dependency.
 */
static bool fail_to_open(const char *library, struct failure *failure)
{
    const char *error = dlerror();
    char absent[PATH_MAX];
    snprintf(absent, sizeof absent, "%s: cannot open shared object file: %s", library,
             strerror(ENOENT));
    if (strcmp(error, absent) == 0)
        return fail(failure, NO_DEVICE, "no NVIDIA driver is installed: %s", error);
    return fail(failure, SYSTEM, "the NVIDIA driver is broken: %s", error);
}

static bool initialize_driver(struct failure *failure)
{
    enum cu_result result = cuda.init(0);
    if (result == CU_OK)
        return true;
    if (result == CU_NO_DEVICE)
        return fail(failure, NO_DEVICE, "the NVIDIA driver has no device");
    fail_cuda(failure, result, "the NVIDIA driver is broken: %s",
              result == CU_DRIVER_MISMATCH
                  ? "its library and its kernel module are of different releases, as after an "
                    "upgrade with no reboot"
                  : "it does not start");
    failure->code = XPUD__CODE__SYSTEM;
    return false;
}

bool cuda_load(const char *library, struct failure *failure)
{
    /* A driver that has started threads cannot be unloaded. */
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!handle)
        return fail_to_open(library, failure);
    bool found = find_entry_points(handle, library, failure);
    dlclose(handle);
    return found && initialize_driver(failure);
}

void cuda_release_name(char *text, size_t capacity)
{
    /* No API call gives the release, but the library's file is named after it. */
    static const char stem[] = "/libcuda.so.";
    Dl_info library;
    char path[PATH_MAX];
    if (dladdr(cuda.init, &library) && realpath(library.dli_fname, path)) {
        const char *name = strstr(path, stem);
        if (name && strspn(name + strlen(stem), "0123456789") >= 3) {
            snprintf(text, capacity, "%s", name + strlen(stem));
            return;
        }
    }
    int version = 0;
    cuda.version(&version);
    snprintf(text, capacity, "CUDA %d.%d", version / 1000, version % 1000 / 10);
}

static Xpud__Code failure_code_of(enum cu_result result)
{
    switch (result) {
    case CU_OUT_OF_MEMORY:
        return XPUD__CODE__OUT_OF_MEMORY;
    case CU_INVALID_PTX:
    case CU_INVALID_SOURCE:
    case CU_UNSUPPORTED_PTX_VERSION:
        return XPUD__CODE__BUILD_FAILED;
    case CU_INVALID_IMAGE:
    case CU_NO_BINARY_FOR_GPU:
        return XPUD__CODE__BAD_MODULE;
    case CU_NOT_FOUND:
        return XPUD__CODE__NOT_FOUND;
    case CU_LAUNCH_OUT_OF_RESOURCES:
        return XPUD__CODE__BAD_GEOMETRY;
    case CU_NOT_SUPPORTED:
        return XPUD__CODE__UNSUPPORTED;
    /* These errors are sticky: after one of them, every CUDA call in the process fails. */
    case CU_DEINITIALIZED:
    case CU_ECC_UNCORRECTABLE:
    case CU_NVLINK_UNCORRECTABLE:
    case CU_CONTAINED:
    case CU_ILLEGAL_ADDRESS:
    case CU_LAUNCH_TIMEOUT:
    case CU_CONTEXT_IS_DESTROYED:
    case CU_ASSERT:
    case CU_HARDWARE_STACK_ERROR:
    case CU_ILLEGAL_INSTRUCTION:
    case CU_MISALIGNED_ADDRESS:
    case CU_INVALID_ADDRESS_SPACE:
    case CU_INVALID_PC:
    case CU_LAUNCH_FAILED:
    case CU_TENSOR_MEMORY_LEAK:
    case CU_MPS_RPC_FAILURE:
    case CU_MPS_CLIENT_TERMINATED:
    case CU_EXTERNAL_DEVICE:
    case CU_UNKNOWN:
        return XPUD__CODE__DEVICE_FAULT;
    default:
        return XPUD__CODE__SYSTEM;
    }
}

void cuda_failure_set(struct failure *failure, enum cu_result result, const char *format, ...)
{
    char words[sizeof failure->message];
    va_list args;
    va_start(args, format);
    vsnprintf(words, sizeof words, format, args);
    va_end(args);

    const char *name;
    const char *text;
    if (cuda.error_name(result, &name) == CU_OK && cuda.error_text(result, &text) == CU_OK)
        failure_set(failure, failure_code_of(result), "%s: %s (%s)", words, text, name);
    else
        failure_set(failure, failure_code_of(result), "%s: CUDA error %d", words, (int)result);
}
