/* A program: what it was made from, and what has been built of it for each device. */
#pragma once

#include <pthread.h>

#include "client/opencl/program/binary.h"

enum program_origin {
    PROGRAM_FROM_SOURCE,
    PROGRAM_FROM_IL,
    PROGRAM_FROM_BINARY,
    PROGRAM_FROM_LINK,
};

/* A loaded module. Commands may still need one that a later build has replaced. */
struct executable {
    atomic_uint refs;
    xpud_module *module;
};

/* The outcome of the latest build, compilation or link for one device. */
struct build {
    cl_build_status status;
    cl_program_binary_type type;
    char *options; /* NULL for none, as is the log */
    char *log;
    struct code code; /* an executable's is fetched when it is first asked for */
    struct executable *executable;
    bool hides_arg_names;
};

struct _cl_program {
    struct object object;
    cl_context context;
    enum program_origin origin;
    struct code input; /* the source or IL */
    cl_uint device_count;
    cl_uint *devices;        /* indexes among the context's */
    atomic_uint kernel_refs; /* the user's references to its kernels, which forbid a new build */

    pthread_mutex_t lock; /* guards `builds`, but is not held while the daemon compiles */
    struct build *builds; /* by the context's devices */
};

struct executable *executable_ref(struct executable *executable);
void executable_unref(struct executable *executable);

void build_fini(struct build *build);

/* For the listed devices, or all of the context's if there is no list. */
cl_int program_new(cl_context context, enum program_origin origin, cl_uint device_count,
                   const cl_device_id *devices, cl_program *program);

/* Gives its index among the context's. False if the program is not for that device. */
bool program_find_device(cl_program program, cl_device_id device, cl_uint *index);

/* With the lock held: the module for one device, or for any. NULL if it is not built. */
const xpud_module *program_module(cl_program program, cl_uint index);
const xpud_module *program_any_module(cl_program program);

const char *program_kernel_name(const xpud_module *module, uint32_t index);
