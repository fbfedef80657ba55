/* A kernel object: a name in a built program, and the arguments that have been set. */
#pragma once

#include "client/opencl/platform/object.h"

enum kernel_arg_kind {
    KERNEL_ARG_UNSET,
    KERNEL_ARG_VALUE,
    KERNEL_ARG_LOCAL,
    KERNEL_ARG_BUFFER,
    KERNEL_ARG_SVM,
};

struct kernel_arg {
    enum kernel_arg_kind kind;
    size_t size; /* of a value, or of local memory */
    union {
        void *value;     /* the kernel's own copy */
        cl_mem buffer;   /* NULL for a null pointer; the kernel holds no reference, as specified */
        const void *svm; /* may be NULL */
    };
};

struct _cl_kernel {
    struct object object;
    cl_context context;
    cl_program program;
    const xpud_kernel **on_device; /* by device index; NULL where the program is not built */
    const xpud_kernel_info *info;  /* from any one device, for the name and the parameters */
    struct kernel_arg *args;
    bool hides_arg_names;
    struct executable **executables; /* by device index; they keep `on_device` loaded */
};
