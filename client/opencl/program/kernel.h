/*
 * A kernel object: a name in a built program, and the arguments that have been set.
 *
 * A device's code for it is made when a launch or a query of its limits first needs that. The
 * daemon starts on the code earlier, in the background, once the program shows that it wants this
 * kernel: by creating it by name, or by setting an argument.
 */
#pragma once

#include "client/opencl/platform/object.h"

enum kernel_arg_kind {
    KERNEL_ARG_UNSET,
    KERNEL_ARG_VALUE, /* also a sampler's bits */
    KERNEL_ARG_LOCAL,
    KERNEL_ARG_BUFFER, /* also an image */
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

/* A kernel's place in the program's build for one device. */
struct device_kernel {
    struct executable *executable; /* a reference; NULL where the program is not built */
    uint32_t index;
};

struct _cl_kernel {
    struct object object;
    cl_context context;
    cl_program program;
    struct device_kernel *on_device; /* by device index */
    const xpud_kernel_info *info;    /* the signature on any one device, which has no limits */
    struct kernel_arg *args;
    bool hides_arg_names;
    bool takes_usm; /* so an argument may point outside its block, as SYCL's may */
    atomic_bool prefetched;
};

/*
 * Gives the kernel for the device with this index, and waits for its code to be made. If the device
 * cannot run the kernel, the error is CL_INVALID_PROGRAM_EXECUTABLE and the build log says why.
 */
cl_int kernel_get_code(cl_kernel kernel, cl_uint device, const xpud_kernel **code);

/* The local memory of a launch with today's arguments, counted as the daemon counts it. */
cl_ulong kernel_local_bytes(cl_kernel kernel, const xpud_kernel_info *info);
