/*
 * Builds, compiles or links a program for one device, which is named by its index in the context.
 */
#pragma once

#include "client/opencl/program/program.h"

struct build_task;
typedef cl_int build_step_fn(const struct build_task *task, cl_uint device,
                             struct device_build *build);

/* One call of clBuildProgram, clCompileProgram or clLinkProgram. */
struct build_task {
    build_step_fn *step;
    cl_int failure;     /* the error to return if the code does not build */
    cl_int bad_options; /* the error to return if the options are wrong */
    cl_program program;
    const char *options;
    cl_uint input_count; /* headers, or objects to link */
    const cl_program *inputs;
    const char **input_names;
    bool create_library;
};

/*
 * The work of clBuildProgram, clCompileProgram and clLinkProgram for one device. Each fills in a
 * new `build`, and does so in part if it fails.
 */
build_step_fn build_step_load;
build_step_fn build_step_compile;
build_step_fn build_step_link;

bool build_is_linkable(const struct device_build *build);
