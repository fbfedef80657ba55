/* What building, compiling and linking do for one device, which counts among the context's. */
#pragma once

#include "client/opencl/program/program.h"

struct build_task;
typedef cl_int build_step_fn(const struct build_task *task, cl_uint device, struct build *build);

/* One call of clBuildProgram, clCompileProgram or clLinkProgram. */
struct build_task {
    build_step_fn *step;
    cl_int failure;     /* its error for code that is wrong */
    cl_int bad_options; /* and for options that are */
    cl_program program;
    const char *options;
    cl_uint input_count; /* headers, or objects to link */
    const cl_program *inputs;
    const char **input_names;
    bool create_library;
};

/* Each fills in the type, log, code and executable of a new `build`, as far as it gets. */
build_step_fn build_step_load;
build_step_fn build_step_compile;
build_step_fn build_step_link;

bool build_is_linkable(const struct build *build);
