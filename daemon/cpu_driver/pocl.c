#include "daemon/cpu_driver/pocl.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/cpu_driver/code_folder.h"
#include "daemon/cpu_driver/frame.h"
#include "daemon/cpu_driver/llvm.h"
#include "proto/base/util.h"

#define POCL_LIBRARY "libpocl.so.2"
#define POCL_PLATFORM_NAME "Portable Computing Language"

struct pocl pocl;

static bool configure(const char *folder, struct failure *failure)
{
    const char *const settings[][2] = {
        {"POCL_DEVICES", "pthread cpu"}, /* its name before PoCL 4, and since */
        {"POCL_CACHE_DIR", folder},
        /* Without this, releasing a module removes files that a second load of it still needs. */
        {"POCL_KERNEL_CACHE", "1"},
        /* Without this, the first launch with each group size runs the compiler and the linker. */
        {"POCL_WORK_GROUP_SPECIALIZATION", "0"},
        /* This puts each kernel's final bitcode in the binary, where we measure its frame. */
        {"POCL_LEAVE_KERNEL_COMPILER_TEMP_FILES", "1"},
    };
    for (size_t i = 0; i < LENGTH(settings); i++) {
        if (setenv(settings[i][0], settings[i][1], 1) != 0)
            return fail_errno(failure, "cannot set %s", settings[i][0]);
    }
    return true;
}

/* A distribution's PoCL has a library for each kind of processor; any other has one for this. */
static unsigned find_register_bytes(UNUSED void *library)
{
#ifdef __x86_64__
    const char *(*get_name)(void) = dlsym(library, "pocl_get_distro_kernellib_name");
    const char *name = get_name ? get_name() : NULL;
    if (name ? strstr(name, "avx512") != NULL : __builtin_cpu_supports("avx512f"))
        return 64;
    if (name ? strstr(name, "avx") != NULL : __builtin_cpu_supports("avx"))
        return 32;
    return 16;
#else
    return 0;
#endif
}

static bool find_platform(cl_platform_id *platform, struct failure *failure)
{
    const char *path = getenv("XPUD_CPU_POCL");
    if (!path || !path[0])
        path = POCL_LIBRARY;
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        return fail(failure, UNSUPPORTED, "cannot load PoCL (Debian's package is libpocl2): %s",
                    dlerror());

    void *(*find)(const char *) = dlsym(library, "clGetExtensionFunctionAddress");
    clIcdGetPlatformIDsKHR_fn get_platforms = find ? find("clIcdGetPlatformIDsKHR") : NULL;
    char name[64] = "";
    if (get_platforms && get_platforms(1, platform, NULL) == CL_SUCCESS) {
        /* cl_khr_icd: every object starts with a pointer to the table. */
        pocl.api = *(const cl_icd_dispatch **)*platform;
        pocl.api->clGetPlatformInfo(*platform, CL_PLATFORM_NAME, sizeof name, name, NULL);
        pocl.register_bytes = find_register_bytes(library);
    }
    if (strcmp(name, POCL_PLATFORM_NAME) != 0)
        return fail(failure, UNSUPPORTED, "%s is not PoCL", path);
    return llvm_load(library, failure);
}

/*
 * Starting the device makes LLVM take over the fatal signals, SIGTERM and SIGUSR1, so we take them
 * back. SIGFPE stays PoCL's, because a kernel may divide by zero without trapping.
 */
static cl_int start_device(cl_platform_id platform)
{
    struct sigaction actions[SIGSYS + 1];
    stack_t stack;
    for (int number = 1; number <= SIGSYS; number++)
        sigaction(number, NULL, &actions[number]);
    sigaltstack(NULL, &stack);

    cl_int error = pocl.api->clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &pocl.device, NULL);
    if (error == CL_SUCCESS)
        pocl.context = pocl.api->clCreateContext(NULL, 1, &pocl.device, NULL, NULL, &error);

    sigaltstack(&stack, NULL);
    for (int number = 1; number <= SIGSYS; number++) {
        if (number != SIGFPE && number != SIGKILL && number != SIGSTOP)
            sigaction(number, &actions[number], NULL);
    }
    return error;
}

/* PoCL's threads take the process's default stack, which would otherwise follow `ulimit -s`. */
static cl_int start_device_with_large_stacks(cl_platform_id platform)
{
    pthread_attr_t usual;
    pthread_attr_t large;
    if (pthread_getattr_default_np(&usual) != 0)
        return CL_OUT_OF_HOST_MEMORY;
    pthread_attr_init(&large);
    pthread_attr_setstacksize(&large, FRAME_STACK_BYTES);
    pthread_attr_setguardsize(&large, FRAME_GUARD_BYTES);
    cl_int error =
        pthread_setattr_default_np(&large) == 0 ? start_device(platform) : CL_OUT_OF_HOST_MEMORY;
    pthread_setattr_default_np(&usual);
    pthread_attr_destroy(&large);
    pthread_attr_destroy(&usual);
    return error;
}

static bool read_device(struct failure *failure)
{
    char extensions[4096] = "";
    char version[128] = "";
    const struct {
        cl_device_info name;
        void *value;
        size_t size;
    } readings[] = {
        {CL_DRIVER_VERSION, version, sizeof version},
        {CL_DEVICE_EXTENSIONS, extensions, sizeof extensions},
        {CL_DEVICE_VERSION, pocl.device_version, sizeof pocl.device_version},
        {CL_DEVICE_NAME, pocl.name, sizeof pocl.name},
        {CL_DEVICE_VENDOR, pocl.vendor, sizeof pocl.vendor},
        {CL_DEVICE_IL_VERSION, pocl.il_versions, sizeof pocl.il_versions},
        {CL_DEVICE_MAX_COMPUTE_UNITS, &pocl.threads, sizeof(cl_uint)},
        {CL_DEVICE_MAX_CLOCK_FREQUENCY, &pocl.clock_mhz, sizeof(cl_uint)},
        {CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, &pocl.float_lanes, sizeof(cl_uint)},
        {CL_DEVICE_GLOBAL_MEM_SIZE, &pocl.memory_bytes, sizeof(cl_ulong)},
        {CL_DEVICE_MAX_MEM_ALLOC_SIZE, &pocl.max_allocation_bytes, sizeof(cl_ulong)},
        {CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, &pocl.cache_bytes, sizeof(cl_ulong)},
        {CL_DEVICE_LOCAL_MEM_SIZE, &pocl.local_bytes, sizeof(cl_ulong)},
        {CL_DEVICE_MAX_WORK_GROUP_SIZE, &pocl.max_group_size, sizeof(size_t)},
        {CL_DEVICE_MAX_WORK_ITEM_SIZES, pocl.max_group_sides, sizeof pocl.max_group_sides},
        {CL_DEVICE_MAX_PARAMETER_SIZE, &pocl.max_argument_bytes, sizeof(size_t)},
        {CL_DEVICE_PRINTF_BUFFER_SIZE, &pocl.printf_bytes, sizeof(size_t)},
        {CL_DEVICE_SINGLE_FP_CONFIG, &pocl.float_config, sizeof(cl_device_fp_config)},
        {CL_DEVICE_DOUBLE_FP_CONFIG, &pocl.double_config, sizeof(cl_device_fp_config)},
    };
    for (size_t i = 0; i < LENGTH(readings); i++) {
        cl_int error = pocl.api->clGetDeviceInfo(pocl.device, readings[i].name, readings[i].size,
                                                 readings[i].value, NULL);
        if (error != CL_SUCCESS)
            return fail(failure, UNSUPPORTED, "PoCL answers device query %#x with error %d",
                        readings[i].name, error);
    }

    if (strstr(extensions, "cl_khr_fp16"))
        pocl.api->clGetDeviceInfo(pocl.device, CL_DEVICE_HALF_FP_CONFIG, sizeof pocl.half_config,
                                  &pocl.half_config, NULL);
    pocl.has_int64_atomics = strstr(extensions, "cl_khr_int64_base_atomics") &&
                             strstr(extensions, "cl_khr_int64_extended_atomics");
    char *end;
    pocl.major = (unsigned)strtoul(version, &end, 10);
    pocl.minor = *end == '.' ? (unsigned)strtoul(end + 1, NULL, 10) : 0;
    return true;
}

static bool start(const char *folder, struct failure *failure)
{
    cl_platform_id platform = NULL;
    if (!configure(folder, failure) || !find_platform(&platform, failure))
        return false;
    cl_int error = start_device_with_large_stacks(platform);
    if (error == CL_SUCCESS)
        pocl.calls = pocl.api->clCreateCommandQueue(pocl.context, pocl.device,
                                                    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, &error);
    if (error == CL_SUCCESS)
        error =
            pocl.api->clGetPlatformInfo(platform, CL_PLATFORM_VERSION, sizeof pocl.platform_version,
                                        pocl.platform_version, NULL);
    if (error != CL_SUCCESS)
        return fail(failure, NO_DEVICE, "PoCL cannot start its CPU device: OpenCL error %d", error);
    return read_device(failure);
}

bool pocl_load(struct failure *failure)
{
    const char *folder = code_folder_init(failure);
    if (!folder)
        return false;
    bool started = start(folder, failure);
    code_folder_release();
    return started;
}

/* PoCL's clock is its own, so its times count from the moment that both clocks saw. */
void pocl_read_times(cl_event event, uint64_t enqueued_ns, uint64_t *started_ns, uint64_t *ended_ns)
{
    cl_ulong queued = 0;
    cl_ulong started = 0;
    cl_ulong ended = 0;
    pocl.api->clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_QUEUED, sizeof queued, &queued,
                                      NULL);
    pocl.api->clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof started, &started,
                                      NULL);
    pocl.api->clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof ended, &ended, NULL);
    uint64_t now = monotonic_ns();
    *ended_ns = MIN(enqueued_ns + (ended - queued), now);
    *started_ns = MIN(enqueued_ns + (started - queued), *ended_ns);
}

bool pocl_call(void (*function)(void *))
{
    char nothing = 0;
    if (pocl.api->clEnqueueNativeKernel(pocl.calls, function, &nothing, sizeof nothing, 0, NULL,
                                        NULL, 0, NULL, NULL) != CL_SUCCESS)
        return false;
    pocl.api->clFlush(pocl.calls);
    return true;
}

ze_result_t pocl_result(cl_int error)
{
    if (error == CL_SUCCESS)
        return ZE_RESULT_SUCCESS;
    return error == CL_OUT_OF_HOST_MEMORY ? ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY
                                          : ZE_RESULT_ERROR_UNKNOWN;
}
