/*
 * An ordinary OpenCL program, on our platform or on its peer: it builds from source, launches with
 * no events, and reads results with a blocking copy. It calls the platform's table as a loader
 * would, so it needs no loader and sees no other platform. A block of device memory is a cl_mem.
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/prefix.h"
#include "proto/base/util.h"
#include "tests/bench/sides/side.h"

#define MAX_DEVICES 64

struct opencl_session {
    struct bench_session base;
    const cl_icd_dispatch *cl;
    cl_device_id device;
    cl_context context;
    cl_program program;
    cl_kernel kernels[KERNEL_COUNT]; /* made on first use */
    cl_command_queue queue;
};

static struct opencl_session *session_of(struct bench_session *base)
{
    return CONTAINER_OF(base, struct opencl_session, base);
}

static bool check(cl_int error, const char *what, struct failure *failure)
{
    return error == CL_SUCCESS || fail(failure, SYSTEM, "cannot %s: OpenCL error %d", what, error);
}

static bool load_platform(const char *path, cl_platform_id *platform, struct failure *failure)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    void *(*find)(const char *) = library ? dlsym(library, "clGetExtensionFunctionAddress") : NULL;
    if (!find)
        return fail(failure, NO_DEVICE, "%s", dlerror());
    clIcdGetPlatformIDsKHR_fn list = find("clIcdGetPlatformIDsKHR");
    if (!list)
        return fail(failure, NO_DEVICE, "%s is no OpenCL platform", path);
    cl_uint count = 0;
    return check(list(1, platform, &count), "find the platform", failure) &&
           (count > 0 || fail(failure, NO_DEVICE, "%s has no platform", path));
}

/* A platform's only device need not tell its UUID. */
static bool find_device(struct opencl_session *session, cl_platform_id platform,
                        const struct target *target, struct failure *failure)
{
    const cl_icd_dispatch *cl = session->cl;
    cl_device_id devices[MAX_DEVICES];
    cl_uint count = 0;
    if (!check(cl->clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, devices, &count),
               "list the devices", failure))
        return false;
    for (cl_uint i = 0; i < MIN(count, MAX_DEVICES); i++) {
        uint8_t uuid[CL_UUID_SIZE_KHR];
        session->device = devices[i];
        if (count == 1 || (cl->clGetDeviceInfo(devices[i], CL_DEVICE_UUID_KHR, sizeof uuid, uuid,
                                               NULL) == CL_SUCCESS &&
                           memcmp(uuid, target->uuid, sizeof uuid) == 0))
            return true;
    }
    return fail(failure, NO_DEVICE, "the OpenCL platform does not have the daemon's device");
}

static bool build_program(struct opencl_session *session, struct failure *failure)
{
    const cl_icd_dispatch *cl = session->cl;
    char path[PATH_MAX];
    struct blob source;
    if (!prefix_path("tests/bench/kernels.cl", path, failure) ||
        !file_read(path, LIMIT_MODULE_BYTES, &source, failure))
        return false;
    const char *text = (const char *)source.data;
    cl_int error;
    session->program =
        cl->clCreateProgramWithSource(session->context, 1, &text, &source.size, &error);
    blob_fini(&source);
    if (!error)
        error = cl->clBuildProgram(session->program, 1, &session->device, "", NULL, NULL);
    return check(error, "build the kernels", failure);
}

static bool init_with(const char *library, struct opencl_session *session,
                      const struct target *target, struct failure *failure)
{
    cl_platform_id platform = NULL;
    if (!target_export(target, failure) || !load_platform(library, &platform, failure))
        return false;
    /* Every handle starts with its platform's table. */
    const cl_icd_dispatch *cl = session->cl = *(const cl_icd_dispatch **)platform;
    if (!find_device(session, platform, target, failure))
        return false;
    cl_int error;
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                                (cl_context_properties)platform, 0};
    session->context = cl->clCreateContext(properties, 1, &session->device, NULL, NULL, &error);
    if (!check(error, "create a context", failure))
        return false;
    session->queue = cl->clCreateCommandQueue(session->context, session->device, 0, &error);
    return check(error, "create a queue", failure) && build_program(session, failure);
}

static bool init_ours(struct bench_session *base, const struct target *target,
                      struct failure *failure)
{
    char library[PATH_MAX];
    return prefix_path("lib/libxpud-opencl.so.1", library, failure) &&
           init_with(library, session_of(base), target, failure);
}

static bool init_peer(struct bench_session *base, const struct target *target,
                      struct failure *failure)
{
    return init_with(target->opencl_peer, session_of(base), target, failure);
}

static void fini(struct bench_session *base)
{
    struct opencl_session *session = session_of(base);
    for (size_t i = 0; i < KERNEL_COUNT; i++) {
        if (session->kernels[i])
            session->cl->clReleaseKernel(session->kernels[i]);
    }
    if (session->program)
        session->cl->clReleaseProgram(session->program);
    if (session->queue)
        session->cl->clReleaseCommandQueue(session->queue);
    if (session->context)
        session->cl->clReleaseContext(session->context);
}

static bool alloc(struct bench_session *base, enum memory kind, size_t size, void **pointer,
                  struct failure *failure)
{
    const struct opencl_session *session = session_of(base);
    if (kind == MEMORY_PINNED) {
        *pointer = malloc(size);
        return *pointer || fail_no_memory(failure);
    }
    cl_int error;
    *pointer = session->cl->clCreateBuffer(session->context, CL_MEM_READ_WRITE, size, NULL, &error);
    return check(error, "create a buffer", failure);
}

static bool free_block(struct bench_session *base, enum memory kind, void *pointer,
                       struct failure *failure)
{
    if (kind != MEMORY_PINNED)
        return check(session_of(base)->cl->clReleaseMemObject(pointer), "release a buffer",
                     failure);
    free(pointer);
    return true;
}

static bool launch(struct bench_session *base, const struct bench_launch *job,
                   struct failure *failure)
{
    static const size_t one = 1;
    struct opencl_session *session = session_of(base);
    const cl_icd_dispatch *cl = session->cl;
    cl_kernel *kernel = &session->kernels[job->kernel];
    cl_int error = CL_SUCCESS;
    if (!*kernel)
        *kernel = cl->clCreateKernel(session->program, kernel_infos[job->kernel].name, &error);
    if (!error)
        error = cl->clSetKernelArg(*kernel, 0, sizeof job->result, &job->result);
    if (!error)
        error = cl->clSetKernelArg(*kernel, 1, sizeof job->value, &job->value);
    if (!error)
        error =
            cl->clEnqueueNDRangeKernel(session->queue, *kernel, 1, NULL, &one, &one, 0, NULL, NULL);
    return check(error, "launch", failure);
}

/* Only from the device. */
static bool copy(struct bench_session *base, void *destination, const void *source, size_t size,
                 struct failure *failure)
{
    const struct opencl_session *session = session_of(base);
    return check(session->cl->clEnqueueReadBuffer(session->queue, (cl_mem)source, CL_TRUE, 0, size,
                                                  destination, 0, NULL, NULL),
                 "read a buffer", failure);
}

static bool wait_all(struct bench_session *base, uint64_t *device_ns, struct failure *failure)
{
    const struct opencl_session *session = session_of(base);
    *device_ns = 0;
    return check(session->cl->clFinish(session->queue), "wait", failure);
}

const struct side side_xpud_opencl = {
    .name = "xpud_opencl",
    .session_bytes = sizeof(struct opencl_session),
    .init = init_ours,
    .fini = fini,
    .alloc = alloc,
    .free = free_block,
    .launch = launch,
    .copy = copy,
    .wait = wait_all,
};

const struct side side_peer_opencl = {
    .name = "peer_opencl",
    .session_bytes = sizeof(struct opencl_session),
    .init = init_peer,
    .fini = fini,
    .alloc = alloc,
    .free = free_block,
    .launch = launch,
    .copy = copy,
    .wait = wait_all,
};
