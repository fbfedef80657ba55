/*
 * libxpud: run kernels on the devices of an xpud daemon.
 *
 * A connection lists devices. A context, on one device, owns memory, modules and queues. A queue
 * runs copies, fills and launches in order, and each gives an event.
 *
 * Unless a function says otherwise:
 *  - It returns XPUD_OK or the reason for failing, which xpud_last_error() puts in a sentence.
 *    A call that fails has no effect, and sets the handle it would have returned to NULL.
 *  - Any thread may call it at any time, except with a handle that is being closed.
 *  - It does not block. "Asks the daemon" means that it waits for a reply.
 *  - Structs and strings that it returns belong to the handle they came from.
 *
 * Handles keep their parents alive, so they may be closed in any order; closing accepts NULL.
 * They do not survive fork(): the child gets XPUD_ERROR_DISCONNECTED, and may connect anew.
 * The library never prints, exits or handles a signal.
 *
 * Structs that start with `struct_size` grow at the end in later releases; the others are fixed.
 */
#ifndef XPUD_H
#define XPUD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct xpud_connection xpud_connection;
typedef struct xpud_context xpud_context;
typedef struct xpud_module xpud_module;
typedef struct xpud_kernel xpud_kernel;
typedef struct xpud_queue xpud_queue;

/* ---- Errors ---- */

typedef enum xpud_status {
    XPUD_OK = 0,
    XPUD_ERROR_INVALID_ARGUMENT = 1,
    XPUD_ERROR_NO_DAEMON = 2,    /* nothing answers at the socket */
    XPUD_ERROR_DISCONNECTED = 3, /* the daemon has gone; close the handles and connect again */
    XPUD_ERROR_PROTOCOL = 4,     /* a message made no sense */
    XPUD_ERROR_NOT_FOUND = 5,    /* no such kernel, file or name */
    XPUD_ERROR_NO_DEVICE = 6,    /* no such device, or it cannot be started */
    XPUD_ERROR_OUT_OF_MEMORY = 7,
    XPUD_ERROR_LIMIT = 8, /* the sentence names the limit */
    XPUD_ERROR_DENIED = 9,
    XPUD_ERROR_BAD_MODULE = 10,   /* damaged, or of no known format */
    XPUD_ERROR_BUILD_FAILED = 11, /* the build log follows the sentence */
    XPUD_ERROR_BAD_POINTER = 12,  /* not this context's memory, or past the end of a block */
    XPUD_ERROR_BAD_GEOMETRY = 13, /* a range or work-group that the device cannot run */
    XPUD_ERROR_UNSUPPORTED = 14,
    XPUD_ERROR_NOT_READY = 15,     /* the job has not ended yet */
    XPUD_ERROR_NOT_AVAILABLE = 16, /* there is no such measurement */
    XPUD_ERROR_DEVICE_FAULT = 17,  /* the worker crashed or lost its device */
    XPUD_ERROR_JOB_TIMEOUT = 18,   /* the job ran past its queue's limit and was stopped */
    XPUD_ERROR_CANCELLED = 19,     /* not run, because a job before it failed */
    XPUD_ERROR_MEMORY_LOST = 20,   /* device memory did not survive a fault; open a new context */
    XPUD_ERROR_SHUTTING_DOWN = 21,
    XPUD_ERROR_SYSTEM = 22, /* a system call or the driver failed */
    XPUD_ERROR_EXISTS = 23
} xpud_status;

/* "ok", "bad_pointer" and so on. */
const char *xpud_status_name(xpud_status status);

/* Why this thread's last failed call failed. Valid until its next one fails; never NULL. */
const char *xpud_last_error(void);

/* The library's release, as in "0.1.0". */
const char *xpud_version(void);

/* ---- Element types ---- */

typedef enum xpud_type {
    XPUD_TYPE_UNKNOWN = 0,
    XPUD_TYPE_BOOL = 1,
    XPUD_TYPE_I8 = 2,
    XPUD_TYPE_U8 = 3,
    XPUD_TYPE_I16 = 4,
    XPUD_TYPE_U16 = 5,
    XPUD_TYPE_I32 = 6,
    XPUD_TYPE_U32 = 7,
    XPUD_TYPE_I64 = 8,
    XPUD_TYPE_U64 = 9,
    XPUD_TYPE_F16 = 10,
    XPUD_TYPE_F32 = 11,
    XPUD_TYPE_F64 = 12,
    XPUD_TYPE_C64 = 13, /* two floats */
    XPUD_TYPE_C128 = 14 /* two doubles */
} xpud_type;

/* ---- Connections and devices ---- */

/*
 * Connects to `socket_path` or, if that is NULL, to $XPUD_SOCKET if it is set, and otherwise to the
 * user's socket or the system's. Asks the daemon.
 */
xpud_status xpud_connect(const char *socket_path, xpud_connection **connection);
void xpud_disconnect(xpud_connection *connection);

typedef struct xpud_uuid {
    uint8_t bytes[16];
} xpud_uuid;

#define XPUD_NO_PARENT UINT32_MAX

typedef struct xpud_device_info {
    size_t struct_size;
    uint32_t index;
    uint32_t parent; /* the index of the device that this is a part of, or XPUD_NO_PARENT */
    xpud_uuid uuid;
    const char *uuid_text;
    const char *name;
    const char *backend; /* "level_zero" or "cuda" */
    bool is_gpu;
} xpud_device_info;

uint32_t xpud_device_count(const xpud_connection *connection);
xpud_status xpud_device_get_info(const xpud_connection *connection, uint32_t index,
                                 const xpud_device_info **info);

/*
 * Finds a device by an index, a UUID or the start of one, "gpu" or "cpu". NULL stands for
 * $XPUD_DEVICE or, if that is not set, the default: the first GPU, or else the CPU.
 */
xpud_status xpud_device_find(const xpud_connection *connection, const char *selector,
                             uint32_t *index);

/* ---- Contexts ---- */

/* Set struct_size to the struct's size, and leave zero what you do not need. */
typedef struct xpud_context_options {
    size_t struct_size;
} xpud_context_options;

/* Asks the daemon, which starts a worker if the tenant has none there. `options` may be NULL. */
xpud_status xpud_context_open(xpud_connection *connection, uint32_t device,
                              const xpud_context_options *options, xpud_context **context);

/* The short way to a context: xpud_connect(NULL), xpud_device_find and xpud_context_open. */
xpud_status xpud_open(const char *selector, xpud_context **context);

/* Once its queues and modules are closed too, this frees all its memory. Asks the daemon. */
void xpud_context_close(xpud_context *context);

const xpud_device_info *xpud_context_device(const xpud_context *context);

/* ---- Memory ---- */

typedef enum xpud_memory_kind {
    XPUD_MEMORY_UNKNOWN = 0,
    XPUD_MEMORY_HOST = 1,   /* pinned, for copies; kernels can reach it too */
    XPUD_MEMORY_DEVICE = 2, /* for kernels and copies only: the program must not touch it */
    XPUD_MEMORY_SHARED = 3  /* for the program and kernels alike; it stays in host pages */
} xpud_memory_kind;

/*
 * Allocates a block, aligned to 256 bytes, that has the same address in the program and in kernels.
 * It holds zeros or what this context left there. Asks the daemon only when the pool must grow.
 */
xpud_status xpud_alloc(xpud_context *context, xpud_memory_kind kind, size_t size, void **pointer);

/* Jobs that are already submitted may still use the block. NULL is ignored. */
xpud_status xpud_free(xpud_context *context, void *pointer);

/* ---- Modules and kernels ---- */

/*
 * Loads OpenCL C, SPIR-V, PTX or a bundle, told apart by content. `options` are the compiler's,
 * as in "-DN=4 -I include", quoted as in a shell, or NULL. Headers are read here, beside the file
 * that includes them and in -I folders. Asks the daemon, which compiles what it has not cached.
 */
xpud_status xpud_module_load_file(xpud_context *context, const char *path, const char *options,
                                  xpud_module **module);

/* The same from memory. `name` stands for its path, and may be NULL. */
xpud_status xpud_module_load(xpud_context *context, const char *name, const void *data, size_t size,
                             const char *options, xpud_module **module);

/* Loads the kernels that come with xpud. Asks the daemon. */
xpud_status xpud_module_load_builtin(xpud_context *context, xpud_module **module);

/* Ends the module's kernel handles. Launches that are already submitted still run. */
void xpud_module_unload(xpud_module *module);

typedef struct xpud_module_info {
    size_t struct_size;
    uint32_t kernel_count;
    bool cached;           /* nothing had to be compiled */
    const char *build_log; /* the compiler's warnings, or "" */
} xpud_module_info;

const xpud_module_info *xpud_module_get_info(const xpud_module *module);

/* If there is no such kernel, the sentence lists those that exist. */
xpud_status xpud_module_find_kernel(const xpud_module *module, const char *name,
                                    const xpud_kernel **kernel);
xpud_status xpud_module_get_kernel(const xpud_module *module, uint32_t index,
                                   const xpud_kernel **kernel);

typedef enum xpud_arg_kind {
    XPUD_ARG_VALUE = 0,
    XPUD_ARG_POINTER = 1,
    XPUD_ARG_LOCAL = 2,
    XPUD_ARG_WORD = 3 /* a PTX parameter that takes a pointer or a 64-bit integer */
} xpud_arg_kind;

typedef struct xpud_param_info {
    size_t struct_size;
    const char *name;      /* "" if the module does not say */
    const char *type_name; /* as in "float4*" */
    xpud_arg_kind kind;
    xpud_type type;    /* of the value or of what is pointed to; unknown for a struct or void */
    uint32_t lanes;    /* 1, or the length of a vector */
    uint32_t size;     /* of the argument; 0 for local memory */
    bool sign_unknown; /* an integer that the module does not mark as signed or unsigned */
} xpud_param_info;

typedef struct xpud_kernel_info {
    size_t struct_size;
    const char *name;
    const xpud_param_info *const *params;
    uint32_t param_count;
    uint32_t required_group[3]; /* zeros unless it has reqd_work_group_size */
    uint32_t max_group_size;
    uint32_t group_size_multiple; /* what the device prefers */
    uint64_t local_bytes;         /* work-group memory that it declares itself */
    uint64_t private_bytes;
} xpud_kernel_info;

const xpud_kernel_info *xpud_kernel_get_info(const xpud_kernel *kernel);

/* ---- Queues ---- */

/* Set struct_size to the struct's size, and leave zero what you do not need. */
typedef struct xpud_queue_options {
    size_t struct_size;
    /* Stopping a job restarts the worker, which interrupts the tenant's other jobs too. */
    uint64_t job_timeout_ns;
} xpud_queue_options;

/* Asks the daemon. `options` may be NULL. */
xpud_status xpud_queue_open(xpud_context *context, const xpud_queue_options *options,
                            xpud_queue **queue);

/* Waits for its jobs to end first. Its events end with it. */
void xpud_queue_close(xpud_queue *queue);

#define XPUD_FOREVER UINT64_MAX

/* Waits for all that is submitted so far, as xpud_event_wait does for one job. */
xpud_status xpud_queue_wait(xpud_queue *queue, uint64_t timeout_ns);

/*
 * A job that fails stops its queue: those behind it are cancelled and new ones refused, until this
 * is called. Memory and modules stay valid, and failed events stay failed. Asks the daemon.
 */
xpud_status xpud_queue_clear_error(xpud_queue *queue);

/* ---- Jobs ----
 *
 * Submitting checks a job and returns; it blocks only while the queue holds thousands of jobs.
 * Arguments and patterns are copied. `event` may be NULL.
 */

/* A plain value, which needs no freeing. */
typedef struct xpud_event {
    xpud_queue *queue;
    uint64_t sequence;
} xpud_event;

/* The two ranges must not overlap. */
xpud_status xpud_copy(xpud_queue *queue, void *destination, const void *source, size_t size,
                      xpud_event *event);

/* `pattern_size` is 1, 2, 4 ... 128; `destination` and `size` are multiples of it. */
xpud_status xpud_fill(xpud_queue *queue, void *destination, const void *pattern,
                      size_t pattern_size, size_t size, xpud_event *event);

typedef struct xpud_range {
    uint32_t dimensions; /* 1 to 3 */
    uint32_t local[3];   /* the work-group, which must divide `global`; zeros to have it chosen */
    uint64_t global[3];  /* work-items; with a zero, nothing runs */
} xpud_range;

/* Made by the functions below. */
typedef struct xpud_arg {
    xpud_arg_kind kind;
    xpud_type type;
    size_t size;
    union {
        const void *pointer; /* also to the bytes of a value whose type is unknown */
        uint8_t scalar[16];
    } value;
} xpud_arg;

xpud_arg xpud_arg_pointer(const void *pointer); /* into one of the context's blocks, or NULL */
xpud_arg xpud_arg_local(size_t size);           /* so many bytes of work-group memory */
xpud_arg xpud_arg_i32(int32_t value);
xpud_arg xpud_arg_u32(uint32_t value);
xpud_arg xpud_arg_i64(int64_t value);
xpud_arg xpud_arg_u64(uint64_t value);
xpud_arg xpud_arg_f32(float value);
xpud_arg xpud_arg_f64(double value);
xpud_arg xpud_arg_scalar(xpud_type type, const void *value);
/* A struct or vector. Only its size is checked; `data` must last until the launch is submitted. */
xpud_arg xpud_arg_bytes(const void *data, size_t size);

xpud_status xpud_launch(xpud_queue *queue, const xpud_kernel *kernel, const xpud_range *range,
                        const xpud_arg *args, size_t arg_count, xpud_event *event);

/* ---- Events ---- */

/* Blocks until the job ends, and returns how it did; XPUD_ERROR_NOT_READY after the timeout. */
xpud_status xpud_event_wait(xpud_event event, uint64_t timeout_ns);

/* The same with no waiting. */
xpud_status xpud_event_test(xpud_event event);

/*
 * How long a finished job ran, by the device's clock. XPUD_ERROR_NOT_AVAILABLE if the device had
 * nothing to do for it, or once the queue has ended 4096 later jobs or had an error cleared.
 */
xpud_status xpud_event_duration(xpud_event event, uint64_t *duration_ns);

#ifdef __cplusplus
}
#endif

#endif
