/*
 * libxpud: run kernels on the devices of an xpud daemon.
 *
 * A connection lists devices. A context, on one device, owns memory, modules and queues. A queue
 * runs copies, fills and launches in order, and each gives an event.
 *
 * Unless a function says otherwise:
 *  - It returns XPUD_OK or the reason for failing, which xpud_last_error() puts in a sentence.
 *    A call that fails has no effect, and sets the handle or event it would have returned to zero.
 *  - Any thread may call it at any time, except with a handle that is being closed.
 *  - It does not block. "Asks the daemon" means that it waits for a reply. Calls that close,
 *    allocate, free or count memory may also ask, to finish a free or unload that waited for jobs.
 *  - It keeps no pointer to the structs and strings that it is given. Those that it returns belong
 *    to the handle they came from.
 *
 * Handles keep their parents alive, so they may be closed in any order; closing accepts NULL. But a
 * kernel ends with its module, and an event with its queue. Handles and memory do not survive
 * fork(): the child gets XPUD_ERROR_DISCONNECTED, and may connect anew. The library never prints,
 * exits or handles a signal.
 *
 * Structs that start with `struct_size` grow at the end in later releases; the others are fixed.
 * An older library returns shorter ones, and `struct_size` says how long they are. It refuses an
 * option that it does not know, unless zero, with XPUD_ERROR_UNSUPPORTED. Enums gain values; their
 * last one only makes them 32 bits wide.
 */
#ifndef XPUD_H
#define XPUD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define XPUD_VERSION_MAJOR 0
#define XPUD_VERSION_MINOR 3
#define XPUD_VERSION_PATCH 0

typedef struct xpud_connection xpud_connection;
typedef struct xpud_context xpud_context;
typedef struct xpud_module xpud_module;
typedef struct xpud_kernel xpud_kernel;
typedef struct xpud_queue xpud_queue;
typedef struct xpud_recording xpud_recording;
typedef struct xpud_counters xpud_counters;

/* For any time in nanoseconds. */
#define XPUD_FOREVER UINT64_MAX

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
    XPUD_ERROR_EXISTS = 23,
    XPUD_STATUS_WIDEST = 0x7fffffff
} xpud_status;

/* "ok", "bad_pointer" and so on, or "unknown". The string is static. */
const char *xpud_status_name(xpud_status status);

/*
 * Why this thread's last failed call failed; never NULL. Valid until its next call that returns
 * anything but XPUD_OK, which includes XPUD_ERROR_NOT_READY.
 */
const char *xpud_last_error(void);

typedef enum xpud_fault {
    XPUD_FAULT_NONE = 0,      /* the failure is not that of a lost or timed-out job */
    XPUD_FAULT_OWN = 1,       /* a kernel of this context, which the sentence names; do not retry */
    XPUD_FAULT_NEIGHBOUR = 2, /* a kernel of another context; running the work again is safe */
    XPUD_FAULT_UNKNOWN = 3,   /* either, or no kernel at all; retry a few times */
    XPUD_FAULT_WIDEST = 0x7fffffff
} xpud_fault;

/*
 * Tells whose kernel caused this thread's last failure. The answer is there for the lost job, for
 * those behind it, and for a submission that the stopped queue refuses. It is valid as long as
 * xpud_last_error's.
 */
xpud_fault xpud_last_fault(void);

/* The library's release, as in "0.3.0". */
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
    XPUD_TYPE_C64 = 13,  /* two floats */
    XPUD_TYPE_C128 = 14, /* two doubles */
    XPUD_TYPE_WIDEST = 0x7fffffff
} xpud_type;

/* Each refuses anything but the fourteen. A NumPy code is as in "f4" or "c16". */
xpud_status xpud_type_size(xpud_type type, size_t *size);
xpud_status xpud_type_to_numpy(xpud_type type, const char **code);
/* Also takes "<f4" and "float32", but no big-endian code. */
xpud_status xpud_type_from_numpy(const char *code, xpud_type *type);

/* ---- Connections and devices ---- */

/*
 * Connects to `socket_path` or, if that is NULL, to $XPUD_SOCKET if it is set, and otherwise to the
 * user's socket or the system's. Asks the daemon.
 */
xpud_status xpud_connect(const char *socket_path, xpud_connection **connection);
void xpud_disconnect(xpud_connection *connection);

/* Returns the connection with one more reference, for xpud_disconnect. */
xpud_connection *xpud_connection_retain(xpud_connection *connection);

typedef struct xpud_uuid {
    uint8_t bytes[16];
} xpud_uuid;

/* The bits of the three fp_config properties. Zero means that the device lacks the type. */
enum {
    XPUD_FP_DENORM = 1 << 0,
    XPUD_FP_INF_NAN = 1 << 1,
    XPUD_FP_ROUND_TO_NEAREST = 1 << 2,
    XPUD_FP_ROUND_TO_ZERO = 1 << 3,
    XPUD_FP_ROUND_TO_INF = 1 << 4,
    XPUD_FP_FMA = 1 << 5,
    XPUD_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT = 1 << 6,
    XPUD_FP_SOFT_FLOAT = 1 << 7
};

/* Names and meanings are SYCL's. */
typedef struct xpud_device_properties {
    size_t struct_size;
    const char *name;
    const char *device_type; /* "cpu", "gpu" or "accelerator" */
    const char *vendor;
    const char *driver_version;
    const char *version;
    const char *platform_name;
    bool is_available; /* when the connection was made */
    uint64_t max_parameter_size;
    uint32_t max_compute_units;
    uint32_t max_work_item_dimensions;
    uint32_t max_work_item_sizes[3];
    uint32_t max_work_groups[3];
    uint32_t max_work_group_size;
    uint32_t max_num_sub_groups;
    const uint32_t *sub_group_sizes;
    uint32_t sub_group_size_count;
    uint32_t max_clock_frequency; /* MHz */
    uint32_t address_bits;
    uint64_t max_mem_alloc_size;
    uint32_t mem_base_addr_align; /* bits */
    uint32_t half_fp_config;
    uint32_t single_fp_config;
    uint32_t double_fp_config;
    uint64_t global_mem_size;
    const char *global_mem_cache_type; /* "none", "read_only" or "read_write" */
    uint64_t global_mem_cache_size;
    uint32_t global_mem_cache_line_size;
    const char *local_mem_type; /* "none", "local" or "global" */
    uint64_t local_mem_size;
    uint32_t partition_max_sub_devices;
    uint64_t profiling_timer_resolution; /* ns */
    uint32_t preferred_vector_width_char;
    uint32_t preferred_vector_width_short;
    uint32_t preferred_vector_width_int;
    uint32_t preferred_vector_width_long;
    uint32_t preferred_vector_width_float;
    uint32_t preferred_vector_width_double;
    uint32_t preferred_vector_width_half;
    uint32_t native_vector_width_char;
    uint32_t native_vector_width_short;
    uint32_t native_vector_width_int;
    uint32_t native_vector_width_long;
    uint32_t native_vector_width_float;
    uint32_t native_vector_width_double;
    uint32_t native_vector_width_half;
    uint32_t gpu_eu_count;
    uint32_t gpu_eu_count_per_subslice;
    uint32_t gpu_eu_simd_width;
    uint32_t gpu_hw_threads_per_eu;
    const char *const *defaults; /* the names of those that are defaults, not readings */
    uint32_t default_count;
    uint32_t reserved;
} xpud_device_properties;

/* Whether `name` is among the `defaults`. */
bool xpud_property_is_default(const xpud_device_properties *properties, const char *name);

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
    uint64_t uuid_halves[2]; /* bytes 0 to 7 and 8 to 15, each read as little-endian */
    const xpud_device_properties *properties;
    uint64_t is_discrete;    /* not 0: its device memory is its own, and not the host's RAM */
    const char *pci_address; /* as in "0000:3b:00.0"; empty if it has none */
    /* These four are an NVIDIA driver's readings, and 0 on other devices. */
    uint32_t registers_per_group; /* of 32 bits */
    uint32_t copy_engines;        /* how many copies can run beside kernels */
    uint32_t has_watchdog;        /* the driver stops long kernels, as it does for a display */
    uint32_t is_integrated;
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

xpud_status xpud_device_find_uuid(const xpud_connection *connection, const xpud_uuid *uuid,
                                  uint32_t *index);

/* Spreads ranks over the whole GPUs, by rank modulo their number; with none, the default device. */
xpud_status xpud_device_for_rank(const xpud_connection *connection, uint64_t rank, uint32_t *index);

/* Set struct_size to the struct's size. A reading that the device lacks is NaN. */
typedef struct xpud_device_usage {
    size_t struct_size;
    uint64_t memory_bytes; /* the device memory that the tenant may hold */
    uint64_t free_bytes;   /* how much more of it the tenant could get now */
    uint64_t sampled_ns;   /* when the daemon took the readings below, by CLOCK_MONOTONIC */
    double utilization;    /* 0 to 1 */
    double watts;
    double joules; /* since a moment of the driver's choosing */
    double celsius;
    double memory_celsius;
    double hertz;
    double memory_hertz;
} xpud_device_usage;

/* Asks the daemon, and starts no worker. Fills `usage` as xpud_pool_get_stats does. */
xpud_status xpud_device_get_usage(xpud_connection *connection, uint32_t index,
                                  xpud_device_usage *usage);

/* ---- Contexts ---- */

/* Set struct_size to the struct's size, and leave zero what you do not need. */
typedef struct xpud_context_options {
    size_t struct_size;
    /* A slab goes back to the daemon when unused for this time to twice that. 0 means 5 s. */
    uint64_t idle_trim_ns;
    /* Not 0: it gets a worker process to itself, which no other context's fault can interrupt. That
     * costs a whole GPU context, and the time to start one. */
    uint64_t own_worker;
} xpud_context_options;

/* Asks the daemon, which starts a worker if the tenant has none there. `options` may be NULL. */
xpud_status xpud_context_open(xpud_connection *connection, uint32_t device,
                              const xpud_context_options *options, xpud_context **context);

/* The short way to a context: xpud_connect(NULL), xpud_device_find and xpud_context_open. */
xpud_status xpud_open(const char *selector, xpud_context **context);

/* Returns the context with one more reference, for a library that keeps it and closes it later. */
xpud_context *xpud_context_retain(xpud_context *context);

/*
 * Drops a reference. Once its queues, modules and recordings are closed too, the last one frees all
 * its memory. Asks the daemon.
 */
void xpud_context_close(xpud_context *context);

/* From any handle up to its device. These add no reference. */
const xpud_device_info *xpud_context_device(const xpud_context *context);
xpud_connection *xpud_context_connection(const xpud_context *context);
xpud_context *xpud_queue_context(const xpud_queue *queue);
xpud_context *xpud_module_context(const xpud_module *module);
const xpud_module *xpud_kernel_module(const xpud_kernel *kernel);

/* ---- Memory ---- */

typedef enum xpud_memory_kind {
    XPUD_MEMORY_UNKNOWN = 0,
    XPUD_MEMORY_HOST = 1,   /* pinned, for copies; kernels can reach it too */
    XPUD_MEMORY_DEVICE = 2, /* for kernels and copies only: the program must not touch it */
    XPUD_MEMORY_SHARED = 3, /* for the program and kernels alike */
    XPUD_MEMORY_WIDEST = 0x7fffffff
} xpud_memory_kind;

/*
 * Allocates a block of at least one byte, aligned to 256, that has the same address in the program
 * and in kernels. It holds zeros or what this context left there. Asks the daemon when the pool
 * must grow; if memory is short, it first gives back what it can, waiting up to 10 s for jobs that
 * use freed blocks. Past the tenant's quota it is XPUD_ERROR_LIMIT. With $XPUD_NO_PINNED=1, host
 * memory is always XPUD_ERROR_OUT_OF_MEMORY.
 */
xpud_status xpud_alloc(xpud_context *context, xpud_memory_kind kind, size_t size, void **pointer);

/* Set struct_size to the struct's size, and leave zero what you do not need. */
typedef struct xpud_alloc_options {
    size_t struct_size;
    size_t alignment;      /* a power of two up to 1 GiB; up to 2 MiB if publishable */
    bool device_read_only; /* shared memory that only the program writes, never a job */
    bool publishable;      /* for xpud_buffer_publish; it takes whole 2 MiB, outside the pool */
    uint8_t reserved[6];   /* zeros */
    uint64_t migrating;    /* not 0: shared memory that xpud_migrate moves; it takes whole pages */
} xpud_alloc_options;

/* `options` may be NULL. */
xpud_status xpud_alloc_with(xpud_context *context, xpud_memory_kind kind, size_t size,
                            const xpud_alloc_options *options, void **pointer);

/*
 * Jobs that are already submitted may still use the block, except those that are older than the
 * block and go on waiting for a counter. NULL is ignored, and anything else but a block's start is
 * XPUD_ERROR_BAD_POINTER. Asks the daemon for a publishable or named block.
 */
xpud_status xpud_free(xpud_context *context, void *pointer);

typedef struct xpud_pointer_info {
    xpud_memory_kind kind;
    void *base; /* of its block */
    size_t size;
} xpud_pointer_info;

/* For any pointer at all. Outside this context's blocks, the kind is unknown and the rest zero. */
xpud_pointer_info xpud_pointer_query(xpud_context *context, const void *pointer);

/* Set struct_size to the struct's size. Named and publishable buffers are not counted. */
typedef struct xpud_pool_stats {
    size_t struct_size;
    uint64_t used_bytes; /* by live blocks, as they were asked for */
    uint64_t peak_used_bytes;
    uint64_t block_count;
    uint64_t pending_bytes;   /* freed, but submitted jobs may still use them */
    uint64_t leased_bytes;    /* all that the pool has from the daemon */
    uint64_t trimmable_bytes; /* what xpud_pool_trim would give back */
} xpud_pool_stats;

/* Leaves in struct_size how many bytes it knew how to fill, and zeros the rest. */
xpud_status xpud_pool_get_stats(xpud_context *context, xpud_memory_kind kind,
                                xpud_pool_stats *stats);

/* Gives the daemon back each slab that holds no block. Asks the daemon. */
xpud_status xpud_pool_trim(xpud_context *context);

/* ---- Named buffers ----
 *
 * Memory that the processes of one tenant share, on one device, at one address. A name is UTF-8 of
 * up to 255 bytes. Each of these asks the daemon.
 */

typedef enum xpud_buffer_lifetime {
    XPUD_BUFFER_WITH_MAKER = 0,    /* the name goes when its maker frees the block or exits */
    XPUD_BUFFER_UNTIL_REMOVED = 1, /* or until the daemon stops */
    XPUD_BUFFER_WIDEST = 0x7fffffff
} xpud_buffer_lifetime;

/* Names a publishable block; wait for the jobs that fill it first. XPUD_ERROR_EXISTS if taken. */
xpud_status xpud_buffer_publish(xpud_context *context, void *pointer, const char *name,
                                xpud_buffer_lifetime lifetime);

/*
 * Names any block of host or device memory, publishable or not, as XPUD_BUFFER_WITH_MAKER does.
 * Those who open it hold its whole slab, so a stray index of theirs can reach this context's other
 * blocks. Once the block is freed, its place is not used again until the slab is empty.
 */
xpud_status xpud_buffer_publish_any(xpud_context *context, void *pointer, const char *name);

/*
 * The block stays until you xpud_free it, once for each opening, whatever becomes of its name.
 * `size` may be NULL. XPUD_ERROR_EXISTS if this process has something else at its address.
 */
xpud_status xpud_buffer_open(xpud_context *context, const char *name, void **pointer, size_t *size);

xpud_status xpud_buffer_remove(xpud_connection *connection, const char *name);

/* ---- Modules and kernels ---- */

/*
 * Loads OpenCL C, SPIR-V, PTX or a bundle, told apart by content. `options` are the compiler's,
 * as in "-DN=4 -I include", quoted as in a shell, or NULL. Headers are read here, beside the file
 * that includes them and in -I folders. Asks the daemon, which checks the whole source. It
 * may leave a kernel's device code to be made when the kernel is first looked up.
 */
xpud_status xpud_module_load_file(xpud_context *context, const char *path, const char *options,
                                  xpud_module **module);

/* The same from memory. `name` stands for its path, and may be NULL. */
xpud_status xpud_module_load(xpud_context *context, const char *name, const void *data, size_t size,
                             const char *options, xpud_module **module);

/* A file in memory. Only a header needs a name. */
typedef struct xpud_source {
    const char *name;
    const void *data;
    size_t size;
} xpud_source;

/* The value of one of a SPIR-V module's specialization constants. */
typedef struct xpud_spec_constant {
    uint32_t id;   /* its SpecId */
    uint32_t size; /* of the constant's type; 1 for a bool */
    const void *value;
} xpud_spec_constant;

typedef struct xpud_module_options {
    size_t struct_size;
    const char *build_options; /* as for xpud_module_load */
    const xpud_spec_constant
        *spec_constants; /* constants that are not listed keep their defaults */
    size_t spec_constant_count;
    uint64_t eager; /* not 0: make every kernel's code now, so that no lookup asks the daemon */
} xpud_module_options;

/* Like xpud_module_load, with `options`, which may be NULL. */
xpud_status xpud_module_load_with(xpud_context *context, const xpud_source *source,
                                  const xpud_module_options *options, xpud_module **module);

/* Loads the kernels that come with xpud. Asks the daemon. */
xpud_status xpud_module_load_builtin(xpud_context *context, xpud_module **module);

/* Ends the module's kernel handles. Launches that were submitted still run. Asks the daemon. */
void xpud_module_unload(xpud_module *module);

typedef struct xpud_module_info {
    size_t struct_size;
    uint32_t kernel_count;
    bool cached;           /* nothing had to be compiled */
    const char *build_log; /* the compiler's warnings, or "" */
    uint64_t state_bytes;  /* of the program-scope variables that this load has to itself */
} xpud_module_info;

const xpud_module_info *xpud_module_get_info(const xpud_module *module);

/*
 * Gives the device address and the size of a program-scope variable of this load of the module. The
 * context's copies, fills and launches can use it as device memory until the module is unloaded.
 * `size` may be NULL. XPUD_ERROR_UNSUPPORTED where the driver keeps the variables itself, as it
 * does for PTX and on Intel GPUs.
 */
xpud_status xpud_module_variable(const xpud_module *module, const char *name, void **address,
                                 size_t *size);

/*
 * Give a kernel that is ready to launch, by its name or its index. The first lookup of a kernel may
 * ask the daemon to make its code. A kernel that the device cannot run fails here, by name, and the
 * module's others still work. If there is no such name, the sentence lists those that exist.
 */
xpud_status xpud_module_find_kernel(const xpud_module *module, const char *name,
                                    const xpud_kernel **kernel);
xpud_status xpud_module_get_kernel(const xpud_module *module, uint32_t index,
                                   const xpud_kernel **kernel);

/*
 * Has the daemon start making a kernel's code in the background, beside others, so that a later
 * lookup waits less. Asks the daemon, but does not wait for the compiler.
 */
xpud_status xpud_module_prefetch_kernel(const xpud_module *module, uint32_t index);

typedef enum xpud_arg_kind {
    XPUD_ARG_VALUE = 0,
    XPUD_ARG_POINTER = 1,
    XPUD_ARG_LOCAL = 2,
    XPUD_ARG_WORD = 3,  /* a PTX parameter that takes a pointer or a 64-bit integer */
    XPUD_ARG_IMAGE = 5, /* this and the next are parameters that the OpenCL platform fills */
    XPUD_ARG_SAMPLER = 6,
    XPUD_ARG_WIDEST = 0x7fffffff
} xpud_arg_kind;

/* What a parameter's declaration says of the memory that it points to. */
enum {
    XPUD_PARAM_CONSTANT_SPACE = 1 << 0, /* `constant` and not `global` */
    XPUD_PARAM_CONST = 1 << 1,
    XPUD_PARAM_RESTRICT = 1 << 2,
    XPUD_PARAM_VOLATILE = 1 << 3,
    /* Of an image. A `read_write` one has both of the first two. */
    XPUD_PARAM_IMAGE_READ = 1 << 4,
    XPUD_PARAM_IMAGE_WRITE = 1 << 5,
    XPUD_PARAM_IMAGE_1D = 1 << 6,
    XPUD_PARAM_IMAGE_2D = 1 << 7,
    XPUD_PARAM_IMAGE_3D = 1 << 8,
    XPUD_PARAM_IMAGE_ARRAY = 1 << 9,  /* with 1D or 2D */
    XPUD_PARAM_IMAGE_BUFFER = 1 << 10 /* with 1D */
};

typedef struct xpud_param_info {
    size_t struct_size;
    const char *name;      /* "" if the module does not say */
    const char *type_name; /* as in "float4*" */
    xpud_arg_kind kind;
    xpud_type type;    /* of the value or of what is pointed to; unknown for a struct or void */
    uint32_t lanes;    /* 1, or the length of a vector */
    uint32_t size;     /* of the argument; 0 for local memory */
    bool sign_unknown; /* an integer that the module does not mark as signed or unsigned */
    uint8_t reserved[7];
    uint64_t qualifiers; /* XPUD_PARAM_ bits */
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
    /* The kernel's attributes, as in "vec_type_hint(float4) reqd_work_group_size(8,8,1)", or "". */
    const char *attributes;
    uint64_t sub_group_size; /* the work-items in each of its sub-groups */
} xpud_kernel_info;

const xpud_kernel_info *xpud_kernel_get_info(const xpud_kernel *kernel);

/*
 * Gives what the source says of a kernel without making its code, or NULL if there is no such
 * index. The fields from max_group_size to private_bytes, and sub_group_size, are zero.
 */
const xpud_kernel_info *xpud_module_get_signature(const xpud_module *module, uint32_t index);

/* ---- Compiling and linking ----
 *
 * The calls that give a binary ask the daemon. A binary is SPIR-V, which suits every device,
 * and xpud_module_load takes it once nothing in it is left undefined. It is yours until
 * xpud_binary_free, and outlives the handle that it came from.
 */

typedef struct xpud_binary {
    size_t struct_size;
    const void *data;
    size_t size;
    const char *build_log; /* the compiler's warnings, or "" */
} xpud_binary;

/*
 * Compiles OpenCL C that may use functions and variables of other sources. An #include finds
 * `headers` by their names, before it looks for files as xpud_module_load does.
 */
xpud_status xpud_compile(xpud_context *context, const xpud_source *source,
                         const xpud_source *headers, size_t header_count, const char *options,
                         xpud_binary **binary);

/* Joins SPIR-V modules into one, which may be linked again. Their names are for messages. */
xpud_status xpud_link(xpud_context *context, const xpud_source *objects, size_t object_count,
                      xpud_binary **binary);

/* Gives a module's SPIR-V. XPUD_ERROR_NOT_AVAILABLE for a module that was loaded from PTX alone. */
xpud_status xpud_module_get_binary(const xpud_module *module, xpud_binary **binary);

/*
 * Like the three calls above, but the binary is in xpud's portable form: SPIR-V or a bundle. Only
 * xpud reads it, on any device. It is quicker to make, and holds kernels that the SPIR-V translator
 * cannot write. xpud_link_portable takes objects in either form.
 */
xpud_status xpud_compile_portable(xpud_context *context, const xpud_source *source,
                                  const xpud_source *headers, size_t header_count,
                                  const char *options, xpud_binary **binary);
xpud_status xpud_link_portable(xpud_context *context, const xpud_source *objects,
                               size_t object_count, xpud_binary **binary);
xpud_status xpud_module_get_portable(const xpud_module *module, xpud_binary **binary);

/* Accepts NULL. */
void xpud_binary_free(xpud_binary *binary);

/* ---- Queues ---- */

/* Among a tenant's queues on one device. A job that runs is not stopped, and no queue starves. */
typedef enum xpud_priority {
    XPUD_PRIORITY_NORMAL = 0,
    XPUD_PRIORITY_LOW = 1,
    XPUD_PRIORITY_HIGH = 2,
    XPUD_PRIORITY_WIDEST = 0x7fffffff
} xpud_priority;

/*
 * What is timed. With either of the last two, a backlog of very short jobs runs faster. Results and
 * order stay the same, but the jobs of a batch end together, and a replay's steps are not timed.
 */
typedef enum xpud_profiling {
    XPUD_PROFILING_JOBS = 0,
    XPUD_PROFILING_BATCHES = 1, /* the history has each batch's duration, and a lone job's */
    XPUD_PROFILING_NONE = 2,    /* jobs are only counted */
    XPUD_PROFILING_WIDEST = 0x7fffffff
} xpud_profiling;

/* Set struct_size to the struct's size, and leave zero what you do not need. */
typedef struct xpud_queue_options {
    size_t struct_size;
    /*
     * Counted from when the job before it ends, so waiting for a busy device counts too. 0, or more
     * than the tenant's limit, means that limit, which counts only the time that a job runs.
     */
    uint64_t job_timeout_ns;
    xpud_priority priority;
    xpud_profiling profiling;
    /* Not 0: what the queue's kernels print is kept for xpud_queue_read_output. */
    uint64_t keep_output;
} xpud_queue_options;

/* Asks the daemon. `options` may be NULL. It fails if $XPUD_LABEL is no valid label. */
xpud_status xpud_queue_open(xpud_context *context, const xpud_queue_options *options,
                            xpud_queue **queue);

/* Waits for its jobs to end first. Its events end with it. From one of its own host tasks, this
 * returns at once and closes it later. */
void xpud_queue_close(xpud_queue *queue);

/*
 * Names the jobs that are submitted from now on, in the history and in traces: UTF-8 of up to 63
 * bytes, as in "frame 12". It is copied. NULL or "" takes the label away. A queue starts with
 * that of $XPUD_LABEL.
 */
xpud_status xpud_queue_set_label(xpud_queue *queue, const char *label);

/*
 * Waits for all that is submitted so far, as xpud_event_wait does for one job. On a stopped queue
 * it returns the failure of the job that stopped it.
 */
xpud_status xpud_queue_wait(xpud_queue *queue, uint64_t timeout_ns);

/*
 * A job that fails stops its queue: those behind it end, and new ones are refused, with
 * XPUD_ERROR_CANCELLED until this is called. Failed events stay failed. Memory and modules stay
 * valid, or else this returns XPUD_ERROR_MEMORY_LOST. If the queue is stopped, this asks the
 * daemon, and waits for cancelled host tasks and until a job that timed out has left the device.
 */
xpud_status xpud_queue_clear_error(xpud_queue *queue);

/*
 * A descriptor for your event loop; it belongs to the queue. It becomes readable when a job ends,
 * and stays so until xpud_queue_acknowledge. Call that first, and then test your events.
 */
xpud_status xpud_queue_get_fd(xpud_queue *queue, int *fd);

/* Returns the failure that has stopped the queue, if one has; that asks the daemon. */
xpud_status xpud_queue_acknowledge(xpud_queue *queue);

/*
 * Returns how many jobs of the largest size can be submitted now without waiting for room in the
 * queue. A program that has yet to satisfy one of the queue's waits can ask this first.
 */
size_t xpud_queue_room(xpud_queue *queue);

/* The most that is kept of what one job prints. A longer text ends with a line that says so. */
#define XPUD_OUTPUT_BYTES (1024 * 1024)

/*
 * Takes up to `capacity` bytes of what the jobs that have ended wrote with printf, and adds no NUL.
 * `*size` is 0 if there are none.
 */
xpud_status xpud_queue_read_output(xpud_queue *queue, char *buffer, size_t capacity, size_t *size);

/* ---- Jobs ----
 *
 * Submitting checks a job and returns; one that is refused leaves the queue working. It blocks
 * while the queue holds thousands of jobs, and may ask the daemon if the queue has stopped.
 * Arguments and patterns are copied, but blocks are read when the job runs. `event` may be NULL.
 */

/* A plain value, which needs no freeing. */
typedef struct xpud_event {
    xpud_queue *queue;
    uint64_t sequence;
} xpud_event;

/*
 * The two ranges must not overlap. Either may be plain memory, as from malloc; the call then blocks
 * until it has finished with that memory. For a destination that means waiting for the queue, and
 * for a source, for the queue's host tasks and waits. Such a copy may fail half way, and is refused
 * in a host task of that queue.
 */
xpud_status xpud_copy(xpud_queue *queue, void *destination, const void *source, size_t size,
                      xpud_event *event);

/*
 * A queue copies plain memory through pinned memory, which it allocates at its first such copy.
 * This sets 2 MiB aside for all of the context's queues, so that those copies still work, though
 * one at a time, when the quota is full. Once it has succeeded, further calls cost nothing.
 */
xpud_status xpud_context_reserve_staging(xpud_context *context);

/* Bytes from the start of one row to that of the next, and likewise for slices. */
typedef struct xpud_pitches {
    uint64_t row;   /* at least a row's bytes; 0 for just that */
    uint64_t slice; /* at least the rows' pitches together; 0 for just that */
} xpud_pitches;

/* If any of the three counts is 0, nothing is copied: a flat region has 1 slice. */
typedef struct xpud_region {
    uint64_t row_bytes;
    uint64_t rows; /* in each slice */
    uint64_t slices;
    xpud_pitches destination;
    xpud_pitches source;
} xpud_region;

/*
 * Like xpud_copy, for a box within a two- or three-dimensional array; each pointer is the box's
 * first byte. If the two sides have the same pitches, their rows may lie between each other's.
 */
xpud_status xpud_copy_region(xpud_queue *queue, void *destination, const void *source,
                             const xpud_region *region, xpud_event *event);

/*
 * `pattern_size` is 1, 2, 4 ... 128; `destination` and `size`, in bytes, are multiples of it. Plain
 * memory is refused.
 */
xpud_status xpud_fill(xpud_queue *queue, void *destination, const void *pattern,
                      size_t pattern_size, size_t size, xpud_event *event);

typedef enum xpud_direction {
    XPUD_TO_DEVICE = 0,
    XPUD_TO_HOST = 1,
    XPUD_DIRECTION_WIDEST = 0x7fffffff
} xpud_direction;

/*
 * On a discrete device, a block allocated as `migrating` has two copies at one address, and is
 * charged for both. Jobs use the one in device memory, and the program the one in host pages. This
 * job brings a range of one copy up to date from the other. For any other shared memory it does
 * nothing.
 */
xpud_status xpud_migrate(xpud_queue *queue, void *pointer, size_t size, xpud_direction direction,
                         xpud_event *event);

/*
 * Gives a second address of a byte of the program's copy, or NULL unless its block has two copies.
 * It stays accessible if you mprotect the block, to notice when the program touches it.
 */
void *xpud_host_copy_address(xpud_context *context, const void *pointer);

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
xpud_arg xpud_arg_scalar(xpud_type type, const void *value); /* copies `*value` */
/* A struct or vector. Only its size is checked; `data` must last until the launch is submitted. */
xpud_arg xpud_arg_bytes(const void *data, size_t size);

/*
 * The kernel must be of the queue's context, and `args` must match its parameters in number, kind
 * and type. Signed and unsigned integers of one size stand in for each other if the value fits.
 * A pointer that the kernel's code never follows may have any value, except on Intel GPUs.
 */
xpud_status xpud_launch(xpud_queue *queue, const xpud_kernel *kernel, const xpud_range *range,
                        const xpud_arg *args, size_t arg_count, xpud_event *event);

/* Set struct_size to the struct's size, and leave zero what you do not need. */
typedef struct xpud_launch_options {
    size_t struct_size;
    uint64_t global_offset[3]; /* the first work-item's global id */
    /* Not 0: a pointer outside the context's blocks is passed on. Following it may be a fault. */
    uint64_t allow_stray_pointers;
    /* Not 0: with no `local`, a small range gets smaller groups, so as to use more of a GPU. */
    uint64_t spread_groups;
} xpud_launch_options;

/*
 * Like xpud_launch, with `options`, which may be NULL. Returns XPUD_ERROR_UNSUPPORTED for an offset
 * that the kernel cannot take, as one written in PTX.
 */
xpud_status xpud_launch_with(xpud_queue *queue, const xpud_kernel *kernel, const xpud_range *range,
                             const xpud_launch_options *options, const xpud_arg *args,
                             size_t arg_count, xpud_event *event);

/*
 * `status` is XPUD_OK, or says why the task's turn never came; it should then only clean up. If it
 * returns anything but XPUD_OK, the queue stops there with XPUD_ERROR_CANCELLED.
 */
typedef xpud_status xpud_host_fn(void *data, xpud_status status);

/*
 * Unless it returns an error, this calls `function` exactly once, on a thread of the queue's own,
 * when the jobs before it have ended; `data` must last until then. Its event, and later jobs of
 * this queue, wait for it, also after a failure. It may call the library, but waiting for that
 * queue's later jobs is refused.
 */
xpud_status xpud_host_task(xpud_queue *queue, xpud_host_fn *function, void *data,
                           xpud_event *event);

/*
 * Makes later jobs of `queue` wait for a job of any other queue, and cancels them if it fails. If
 * it already has, that failure is returned instead.
 */
xpud_status xpud_queue_wait_for_event(xpud_queue *queue, xpud_event other);

/* ---- Recordings ----
 *
 * Jobs that are recorded once, and replayed with one submission. Each step is checked and copied
 * as it is recorded. Steps count from 0, up to 4096 of them and 1 MiB in all.
 */

xpud_status xpud_recording_open(xpud_context *context, xpud_recording **recording);

/* Replays that are already submitted still run. */
void xpud_recording_close(xpud_recording *recording);

/* The recording keeps the kernel's module loaded. `step` gets the step's number, or is NULL. */
xpud_status xpud_record_launch(xpud_recording *recording, const xpud_kernel *kernel,
                               const xpud_range *range, const xpud_arg *args, size_t arg_count,
                               uint32_t *step);

/* Between the context's blocks only: plain memory is refused. */
xpud_status xpud_record_copy(xpud_recording *recording, void *destination, const void *source,
                             size_t size);

xpud_status xpud_record_fill(xpud_recording *recording, void *destination, const void *pattern,
                             size_t pattern_size, size_t size);

/* Changes a launch's argument, counting from 0, for the replays that are submitted from now on. */
xpud_status xpud_recording_set_arg(xpud_recording *recording, uint32_t step, size_t index,
                                   xpud_arg arg);

/*
 * Submits the steps as one job, with one duration and one timeout, to any queue of the context.
 * The first replay on a queue takes longer. XPUD_ERROR_BAD_POINTER if a step uses a freed block.
 */
xpud_status xpud_replay(xpud_queue *queue, xpud_recording *recording, xpud_event *event);

/* ---- Counters ----
 *
 * A counter is a 64-bit value in shared memory, which the host and queues set and wait for. A wait
 * may be submitted before anything that will satisfy it. Counters come in sets, start at 0, and are
 * known by their index. A counter whose signal was cancelled or lost has failed: reading it and
 * waiting for it return that failure, until it is set again. A wait that has begun is satisfied
 * even if the counter is lowered once before the waiter has woken.
 */

#define XPUD_MAX_COUNTERS 65536 /* in one set */

/* Asks the daemon. */
xpud_status xpud_counters_open(xpud_context *context, uint32_t count, xpud_counters **counters);

/*
 * Gives the set a name, which lasts as long as any context has the set open. A name is UTF-8 of up
 * to 255 bytes; XPUD_ERROR_EXISTS if it is taken, or if the set has one. Asks the daemon.
 */
xpud_status xpud_counters_publish(xpud_counters *counters, const char *name);

/* Opens a set that any process of the tenant has published, on any device. Asks the daemon. */
xpud_status xpud_counters_open_named(xpud_context *context, const char *name,
                                     xpud_counters **counters);

/* Jobs that are already submitted, and recordings, may still use the set. Asks the daemon. */
void xpud_counters_close(xpud_counters *counters);

uint32_t xpud_counters_count(const xpud_counters *counters);

/* Sets the counter now, to a higher or a lower value, and releases the waits that it satisfies. */
xpud_status xpud_counter_set(xpud_counters *counters, uint32_t index, uint64_t value);

/* Makes the counter fail with `status`, which is not XPUD_OK, as a lost signal does. */
xpud_status xpud_counter_fail(xpud_counters *counters, uint32_t index, xpud_status status);

xpud_status xpud_counter_read(xpud_counters *counters, uint32_t index, uint64_t *value);

/* Blocks until the counter is at least `value`; XPUD_ERROR_NOT_READY after the timeout. */
xpud_status xpud_counter_wait(xpud_counters *counters, uint32_t index, uint64_t value,
                              uint64_t timeout_ns);

/*
 * Gives the Unix times at which the job before the counter's last signal started and ended. Both
 * are the time of the signal itself if the host set the counter, if that job was not timed by
 * itself, or if a wait came between them. Both are 0 for a counter that was never set.
 */
xpud_status xpud_counter_times(xpud_counters *counters, uint32_t index, int64_t *started_ns,
                               int64_t *ended_ns);

/*
 * Submits a job that sets the counter to `value` when the jobs before it have ended. The set must
 * have been opened in the queue's context. Signals and waits are not in the history.
 */
xpud_status xpud_queue_signal(xpud_queue *queue, xpud_counters *counters, uint32_t index,
                              uint64_t value, xpud_event *event);

/*
 * Submits a job that holds the queue's later jobs back until the counter is at least `value`. It
 * looks at the counter only once the jobs before it have ended, and has no time limit. If the
 * counter fails, the queue stops there with XPUD_ERROR_CANCELLED. Closing the queue cancels the job
 * too, unless the context's other queues satisfy it before they come to a wait or a host task.
 */
xpud_status xpud_queue_wait_for_counter(xpud_queue *queue, xpud_counters *counters, uint32_t index,
                                        uint64_t value, xpud_event *event);

/*
 * The same as steps of a recording, which keeps the set open, and takes 1024 of them. The steps
 * between two of these are replayed as a job of their own. The replay's event is its last job's.
 */
xpud_status xpud_record_signal(xpud_recording *recording, xpud_counters *counters, uint32_t index,
                               uint64_t value);
xpud_status xpud_record_wait(xpud_recording *recording, xpud_counters *counters, uint32_t index,
                             uint64_t value);

/* ---- Launch geometry: arithmetic only ---- */

/* The most work-items that you want in a group, by the type of device; 0 for no cap. */
typedef struct xpud_group_caps {
    uint32_t cpu;
    uint32_t gpu;
} xpud_group_caps;

/* The device's largest group within `caps`. NULL means 256 on a CPU and no cap on a GPU. */
uint32_t xpud_largest_group(const xpud_device_info *device, const xpud_group_caps *caps);

#define XPUD_DEFAULT_LOCAL_RESERVE 1024

/* The device's local memory less `reserve_bytes`, or 0 if it has no more than that. */
uint64_t xpud_usable_local_memory(const xpud_device_info *device, uint64_t reserve_bytes);

/*
 * The smallest range of whole groups that covers `problem`, when each work-item does `per_item` of
 * it. Each array has `dimensions` values; `per_item` may be NULL for ones.
 */
xpud_status xpud_range_cover(uint32_t dimensions, const uint64_t *problem, const uint32_t *group,
                             const uint32_t *per_item, xpud_range *range);

/* Halves `*block_size` until `block_count` times it fits an int32_t. */
xpud_status xpud_fit_block_size(uint64_t block_count, uint32_t *block_size);

/* ---- Events ---- */

/*
 * Blocks until the job ends, and returns how it did; XPUD_ERROR_NOT_READY after the timeout.
 * Whatever the timeout, it waits up to 2 s for a job that ran past its limit to leave the device.
 * One that takes longer may write to memory until xpud_queue_clear_error returns.
 */
xpud_status xpud_event_wait(xpud_event event, uint64_t timeout_ns);

/* The same with a timeout of 0. */
xpud_status xpud_event_test(xpud_event event);

/*
 * How long a job ran, by the device's clock. Unless it has succeeded, this returns what
 * xpud_event_test does. XPUD_ERROR_NOT_AVAILABLE if it was not timed by itself, if the device had
 * nothing to do for it, or once the queue has ended 4096 later jobs or had an error cleared.
 */
xpud_status xpud_event_duration(xpud_event event, uint64_t *duration_ns);

/* Gives the Unix time at which a job started. It is available when the duration is. */
xpud_status xpud_event_start_time(xpud_event event, int64_t *started_ns);

#ifdef __cplusplus
}
#endif

#endif
