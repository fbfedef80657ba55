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

/*
 * A loaded module. It is counted, since a command may still need it after the program is rebuilt.
 */
struct executable {
    atomic_uint refs;
    xpud_module *module;
};

/* The outcome of the latest build, compilation or link for one device. */
struct device_build {
    cl_build_status status;
    cl_program_binary_type type;
    char *options;            /* NULL if there are none */
    char *log;                /* NULL if there is none */
    struct program_code code; /* for an executable, fetched when the program first asks */
    struct executable *executable;
    bool hides_arg_names;
};

struct _cl_program {
    struct object object;
    cl_context context;
    enum program_origin origin;
    struct program_code input; /* the source or IL */
    cl_uint device_count;
    cl_uint *devices;        /* their indexes in the context */
    atomic_uint kernel_refs; /* user references to its kernels; any forbids a new build */
    bool failed_to_link;
    cl_program next_kept; /* in the list of destroyed programs that failed to link */

    pthread_mutex_t lock;        /* guards the rest, but is not held while the daemon compiles */
    struct device_build *builds; /* by device index */
    struct program_code specialized; /* the IL with the constants that were set; none before that */
};

struct executable *executable_ref(struct executable *executable);
void executable_unref(struct executable *executable);

void build_fini(struct device_build *build);

/* Creates a program for the listed devices, or for all of the context's if `devices` is NULL. */
cl_int program_new(cl_context context, enum program_origin origin, cl_uint device_count,
                   const cl_device_id *devices, cl_program *program);

/* Gives the device's index in the context. False if the program is not for that device. */
bool program_find_device(cl_program program, cl_device_id device, cl_uint *index);

/* Return the module for one device, or for any; NULL if none is built. The lock is held. */
const xpud_module *program_module(cl_program program, cl_uint index);
const xpud_module *program_any_module(cl_program program);

const char *program_kernel_name(const xpud_module *module, uint32_t index);
