/* An OpenCL program on the test's device, with xpud as the real loader's only platform. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_2_2_APIS

#include <CL/cl_icd.h>

#include "tests/harness/session.h"

#define assert_cl(call) assert_cl_error(call, CL_SUCCESS)
#define assert_cl_error(call, expected) opencl_check(call, expected, #call, __LINE__)
void opencl_check(cl_int error, cl_int expected, const char *call, int line);

struct opencl {
    cl_platform_id platform;
    cl_device_id device;
    cl_context context;
    cl_command_queue queue; /* with profiling */
};

/* The platform's library in this build, wherever that has been unpacked. */
struct path opencl_library(void);

/*
 * Points this process at the platform and the daemon. The OpenCL loader reads its variable once, so
 * a later call changes only the daemon.
 */
void opencl_use(const struct daemon *daemon);

/* Calls opencl_use, and then fills in only `platform` and `device`. */
void opencl_find_device(struct opencl *opencl, const struct daemon *daemon);

void opencl_open(struct opencl *opencl, const struct daemon *daemon);
void opencl_close(struct opencl *opencl);

/* Creates a program from source, and does not build it. */
cl_program opencl_program(cl_context context, const char *source);

/* Returns a program's build log, which is valid until the next call. */
const char *opencl_build_log(cl_program program, cl_device_id device);

/* Creates and builds a program, or fails the test with its log. `options` may be NULL. */
cl_program opencl_build(const struct opencl *opencl, const char *source, const char *options);
cl_kernel opencl_kernel(cl_program program, const char *name);

/* A session_case whose tests also get a new context and queue. */
extern struct opencl cl;
TCase *opencl_case(Suite *suite, const char *name);
