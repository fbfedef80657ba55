#include "daemon/cpu_driver/pocl/pocl.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/cpu_driver/pocl/code_folder.h"
#include "daemon/cpu_driver/pocl/llvm.h"
#include "proto/base/util.h"

#define POCL_LIBRARY "libpocl.so.2"
#define POCL_PLATFORM_NAME "Portable Computing Language"

struct pocl pocl;

static bool configure(const char *folder, struct failure *failure)
{
    const char *const settings[][2] = {
        {"POCL_DEVICES", "pthread cpu"}, /* "cpu" lets a later release get to check_release */
        {"POCL_CACHE_DIR", folder},
        /* Without this, PoCL removes a program's files itself, which is the code folder's job. */
        {"POCL_KERNEL_CACHE", "1"},
        /* One function then serves every group size. */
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
        {CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, &pocl.group_multiple, sizeof(size_t)},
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

/* The code of later releases expects another layout of struct group_context. */
static bool check_release(struct failure *failure)
{
    return (pocl.major == 3 && pocl.minor == 1) ||
           fail(failure, UNSUPPORTED, "it needs PoCL 3.1, and this is PoCL %u.%u", pocl.major,
                pocl.minor);
}

static bool start(const char *folder, struct failure *failure)
{
    cl_platform_id platform = NULL;
    if (!configure(folder, failure) || !find_platform(&platform, failure))
        return false;
    cl_int error = start_device(platform);
    if (error == CL_SUCCESS)
        error =
            pocl.api->clGetPlatformInfo(platform, CL_PLATFORM_VERSION, sizeof pocl.platform_version,
                                        pocl.platform_version, NULL);
    if (error != CL_SUCCESS)
        return fail(failure, NO_DEVICE, "PoCL cannot start its CPU device: OpenCL error %d", error);
    return read_device(failure) && check_release(failure);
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
