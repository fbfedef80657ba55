/*
 * The header that every OpenCL handle starts with: its kind, and its reference counts.
 *
 * This file also includes OpenCL's own headers. Our entry points have the names that <CL/cl.h>
 * gives them, so the compiler checks each one against its declaration.
 */
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_2_0_APIS
#define CL_USE_DEPRECATED_OPENCL_2_1_APIS
#define CL_USE_DEPRECATED_OPENCL_2_2_APIS

#include <CL/cl_icd.h>
#include <stdatomic.h>
#include <xpud.h>

/* The values are unlikely numbers, so that a freed or wrong handle is usually recognised. */
enum object_kind {
    OBJECT_PLATFORM = 0x78707501,
    OBJECT_DEVICE,
    OBJECT_CONTEXT,
    OBJECT_QUEUE,
    OBJECT_BUFFER, /* also an image */
    OBJECT_SAMPLER,
    OBJECT_PROGRAM,
    OBJECT_KERNEL,
    OBJECT_EVENT,
};

struct object {
    const cl_icd_dispatch *dispatch; /* first, as cl_khr_icd requires */
    enum object_kind kind;
    atomic_uint user_refs; /* the program's references, which info queries report */
    atomic_uint refs;      /* all of them; but an event's are counted by the runtime */
    void (*destroy)(struct object *object);
    /* Whether `destroy` would call the program's destructor callbacks. NULL stands for no. */
    bool (*has_destructors)(const struct object *object);
};

extern const cl_icd_dispatch dispatch_table;

/* Initialises the header with one reference, which is the program's. */
void object_init(struct object *object, enum object_kind kind, void (*destroy)(struct object *));

/* Whether `handle` is a live object of that kind. It may be NULL, or another platform's handle. */
bool object_is(const void *handle, enum object_kind kind);

/* Add and drop the platform's own references. Both accept NULL. object_ref returns `handle`. */
void *object_ref(void *handle);
void object_unref(void *handle);

/*
 * Drops a reference and returns true, unless it is the last and the program's destructor callbacks
 * would run. Returns true for NULL.
 */
bool object_unref_without_callbacks(void *handle);

/* Add and drop the program's references, as every clRetain and clRelease function does. */
cl_int object_retain(void *handle, enum object_kind kind);
cl_int object_release(void *handle, enum object_kind kind);

/* Ends an entry point that returns a handle: stores `error`, and returns NULL if there is one. */
void *object_or_error(void *handle, cl_int error, cl_int *errcode_ret);

/* The error for a handle that is not a live object of that kind. */
cl_int object_error_for_invalid(enum object_kind kind);
