/*
 * What every OpenCL handle starts with. Entry points bear the names that <CL/cl.h> gives them, so
 * the compiler checks each against its declaration.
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

/* Unlikely numbers, so that a handle of another kind, or a freed one, is usually recognised. */
enum object_kind {
    OBJECT_PLATFORM = 0x78707501,
    OBJECT_DEVICE,
    OBJECT_CONTEXT,
    OBJECT_QUEUE,
    OBJECT_BUFFER,
    OBJECT_PROGRAM,
    OBJECT_KERNEL,
    OBJECT_EVENT,
};

struct object {
    const cl_icd_dispatch *dispatch; /* first, as cl_khr_icd requires */
    enum object_kind kind;
    atomic_uint user_refs; /* the program's, which the info queries report */
    atomic_uint refs;      /* those, and the ones that other objects and commands hold */
    void (*destroy)(struct object *object);
};

extern const cl_icd_dispatch dispatch_table;

/* The program holds its one reference. */
void object_init(struct object *object, enum object_kind kind, void (*destroy)(struct object *));

/* For any handle, also NULL or another platform's. */
bool object_is(const void *handle, enum object_kind kind);

/* Our own references. Both accept NULL, and the first returns its argument. */
void *object_ref(void *handle);
void object_unref(void *handle);

/* The program's references: the whole of each clRetain and clRelease function. */
cl_int object_retain(void *handle, enum object_kind kind);
cl_int object_release(void *handle, enum object_kind kind);

/* For a function that returns a handle: stores `error`, and returns NULL unless it is a success. */
void *object_or_error(void *handle, cl_int error, cl_int *errcode_ret);

/* For a function that only refuses: `error`, unless the handle is invalid. */
cl_int object_refuse(const void *handle, enum object_kind kind, cl_int error);
