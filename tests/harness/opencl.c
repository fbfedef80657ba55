#include "tests/harness/opencl.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct opencl cl;

void opencl_check(cl_int error, cl_int expected, const char *call, int line)
{
    /* Check writes to a file for each assertion that passes, which would slow loops of commands. */
    if (error != expected)
        ck_abort_msg("line %d: %.300s: expected %d, got %d", line, call, expected, error);
}

/*
 * Finds the platform beside libxpud, since a TSan build has its own libraries but uses another
 * build's daemon.
 */
struct path opencl_library(void)
{
    Dl_info library;
    ck_assert(dladdr(xpud_version(), &library));
    struct path path;
    snprintf(path.text, sizeof path.text, "%.*s/libxpud-opencl.so.1",
             (int)(strrchr(library.dli_fname, '/') - library.dli_fname), library.dli_fname);
    return path;
}

void opencl_use(const struct daemon *daemon)
{
    setenv("OCL_ICD_VENDORS", opencl_library().text, 1);
    setenv("XPUD_SOCKET", daemon->socket.text, 1);
    setenv("XPUD_DEVICE", test_device(), 1);
}

void opencl_find_device(struct opencl *opencl, const struct daemon *daemon)
{
    opencl_use(daemon);
    assert_cl(clGetPlatformIDs(1, &opencl->platform, NULL));
    /* The platform does not wait long for a slow daemon. */
    wait_until(clGetDeviceIDs(opencl->platform, CL_DEVICE_TYPE_DEFAULT, 1, &opencl->device, NULL) ==
               CL_SUCCESS);
}

void opencl_open(struct opencl *opencl, const struct daemon *daemon)
{
    static const cl_queue_properties profiling[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE,
                                                    0};
    cl_int error;
    opencl_find_device(opencl, daemon);
    opencl->context = clCreateContext(NULL, 1, &opencl->device, NULL, NULL, &error);
    assert_cl(error);
    opencl->queue =
        clCreateCommandQueueWithProperties(opencl->context, opencl->device, profiling, &error);
    assert_cl(error);
}

void opencl_close(struct opencl *opencl)
{
    assert_cl(clFinish(opencl->queue));
    assert_cl(clReleaseCommandQueue(opencl->queue));
    assert_cl(clReleaseContext(opencl->context));
    *opencl = (struct opencl){0};
}

cl_program opencl_program(cl_context context, const char *source)
{
    cl_int error;
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &error);
    assert_cl(error);
    return program;
}

const char *opencl_build_log(cl_program program, cl_device_id device)
{
    static char log[1 << 16];
    assert_cl(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL));
    return log;
}

cl_program opencl_build(const struct opencl *opencl, const char *source, const char *options)
{
    cl_program program = opencl_program(opencl->context, source);
    cl_int error = clBuildProgram(program, 0, NULL, options, NULL, NULL);
    ck_assert_msg(error == CL_SUCCESS, "the build gave %d: %.1500s", error,
                  opencl_build_log(program, opencl->device));
    return program;
}

cl_kernel opencl_kernel(cl_program program, const char *name)
{
    cl_int error;
    cl_kernel kernel = clCreateKernel(program, name, &error);
    assert_cl(error);
    return kernel;
}

static void open_cl(void)
{
    opencl_open(&cl, &shared_daemon);
}

static void close_cl(void)
{
    opencl_close(&cl);
}

TCase *opencl_case(Suite *suite, const char *name)
{
    TCase *tcase = session_case(suite, name);
    tcase_add_checked_fixture(tcase, open_cl, close_cl);
    return tcase;
}
