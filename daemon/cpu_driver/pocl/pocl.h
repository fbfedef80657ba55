/*
 * PoCL, which compiles kernels and describes the processor, but runs nothing. It is loaded by name
 * and called through its own dispatch table. No OpenCL loader takes part, so no other platform can
 * enter the process. zeInit fills in `pocl`, and then it is fixed.
 */
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <level_zero/ze_api.h>

#include "proto/base/failure.h"

/* PoCL names files after kernels, and aborts if it cannot. */
#define MAX_KERNEL_NAME_BYTES 240

/* The name of a kernel's work_group_fn. */
#define POCL_FUNCTION_NAME_FORMAT "_pocl_kernel_%s_workgroup"
#define POCL_FUNCTION_NAME_BYTES (MAX_KERNEL_NAME_BYTES + sizeof POCL_FUNCTION_NAME_FORMAT)

struct pocl {
    const cl_icd_dispatch *api;
    cl_device_id device;
    cl_context context;

    unsigned major;
    unsigned minor;
    char platform_version[512]; /* names the builds of PoCL and LLVM */
    char device_version[256];   /* names the target and the processor model */
    char name[ZE_MAX_DEVICE_NAME];
    char vendor[256];
    char il_versions[256]; /* as in "SPIR-V_1.0 SPIR-V_1.1"; empty if it needs the translator */

    unsigned register_bytes; /* of the vectors in its library's calls; 0 unless that is x86-64 */

    cl_uint threads;
    cl_uint clock_mhz;
    cl_uint float_lanes;
    cl_ulong memory_bytes;
    cl_ulong max_allocation_bytes;
    cl_ulong cache_bytes;
    cl_ulong local_bytes;
    size_t max_group_size;
    size_t group_multiple;
    size_t max_group_sides[3];
    size_t max_argument_bytes;
    size_t printf_bytes;
    cl_device_fp_config half_config;
    cl_device_fp_config float_config;
    cl_device_fp_config double_config;
    bool has_int64_atomics;
};

extern struct pocl pocl;

/* Once a process. It sets environment variables, which is the only way to configure PoCL. */
bool pocl_load(struct failure *failure);
