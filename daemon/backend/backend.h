/*
 * What a GPU API must provide. Each backend is a plug-in that exports one `struct backend` named
 * `xpud_backend`, so a missing vendor library costs only that backend. Only the daemon's children
 * load one: the monitor lists devices and reads sensors, the compiler compiles, and the worker does
 * the rest.
 *
 * Threads: in the worker, one thread makes every queue call, and none of those may wait for the
 * device. Memory and module calls come from a pool of other threads, several at once, and may
 * block. Nothing is released while a job that uses it is in flight.
 *
 * The code DEVICE_FAULT, from any call, means that the device is lost to this process: the worker
 * exits without further calls and is replaced. Any other failure leaves the device usable.
 */
#pragma once

#include "daemon/backend/readings.h"
#include "daemon/backend/start_gate.h"
#include "proto/base/failure.h"
#include "proto/base/file.h"
#include "proto/job/job.h"
#include "proto/limits.h"

/*
 * A queue's jobs end in spans: a job that is timed by itself is one, and otherwise so are all the
 * jobs of one `submit`. These are the most spans between `submit` and the `poll` that ends them,
 * and the most jobs in one `submit`.
 */
#define BACKEND_QUEUE_DEPTH 64
#define BACKEND_BATCH_JOBS 64

/* Each backend defines these for itself. */
struct backend_device;
struct backend_module;
struct backend_queue;
struct backend_sensors;
struct backend_recording;

enum backend_input {
    BACKEND_INPUT_SPIRV, /* validated, little-endian */
    BACKEND_INPUT_PTX,   /* followed by a NUL; a `local` parameter is a 64-bit offset into the
                            launch's dynamic shared memory, a multiple of LOCAL_ARG_ALIGNMENT */
};

/* One slab. Its size, and the address that the caller gives, are multiples of SLAB_UNIT_BYTES. */
struct backend_memory {
    uint64_t address;
    uint64_t size;
    bool device_read_only; /* a hint */
    bool copies_only;      /* set by memory_import where kernels cannot reach the mapping */
    void *state;           /* the backend's own */
};

/* A job that has passed every check of proto/job/job.h. Its size, or its group count, is not zero.
 */
struct backend_job {
    enum job_kind kind;             /* kernel, copy, fill or replay */
    bool prints;                    /* a launch of a kernel that may call printf */
    struct start_gate *replay_gate; /* or NULL. A launch's gate is in its plan */
    union {
        struct {
            struct backend_module *module;
            uint32_t kernel; /* an index into what module_load was given */
            const struct launch_plan *plan;
        } launch;
        const Xpud__Copy *copy;
        const Xpud__Fill *fill;
        struct backend_recording *recording; /* of that queue, with a step or more */
    };
};

struct backend_times {
    bool measured;
    uint64_t started_ns;  /* the device's time, mapped onto CLOCK_MONOTONIC */
    uint64_t duration_ns; /* by the device's own clock */
};

enum backend_progress {
    BACKEND_RUNNING,
    BACKEND_DONE,
    BACKEND_FAILED,
};

/* `device` is valid during the call only. */
typedef void backend_device_fn(const Xpud__Device *device, void *data);

struct backend {
    enum backend_input input;

    /*
     * Reports each device, a parent before its sub-devices, with all but `index`, `backend` and
     * `state` filled in. Fails, saying why, if there is none. On success `failure` says which
     * devices were left out, or its code is OK. Either way, SYSTEM means that the driver is broken.
     */
    bool (*list_devices)(backend_device_fn *found, void *data, struct failure *failure);

    /*
     * Turns `input` into an image that module_load takes with as little work as the driver
     * allows. `*log` becomes the driver's messages, from malloc, or NULL; also on failure.
     */
    bool (*compile)(const uint8_t uuid[UUID_BYTES], const struct blob *input, struct blob *image,
                    char **log, struct failure *failure);

    struct backend_device *(*device_open)(const uint8_t uuid[UUID_BYTES], struct failure *failure);
    void (*device_close)(struct backend_device *device);

    /*
     * Lets kernels write to the table until the device is closed. It comes before any queue is
     * opened. NULL for a backend whose kernels do not stamp their own start.
     */
    bool (*stamps_pin)(struct backend_device *device, struct device_stamps *table,
                       struct failure *failure);

    /*
     * Pins a shared mapping of a memfd, which the caller has made at `memory->address`, and gives
     * it the same address on the device. This is host and shared memory, and also device memory
     * where the device says `uses_host_memory`.
     */
    bool (*memory_import)(struct backend_device *device, struct backend_memory *memory,
                          struct failure *failure);

    /*
     * Allocates device memory, not zeroed, at `memory->address` if the driver lets us choose, and
     * otherwise changes the address. `*fd` becomes a descriptor that keeps the memory alive for
     * memory_restore, or -1 where the driver cannot do that.
     */
    bool (*memory_create)(struct backend_device *device, struct backend_memory *memory, int *fd,
                          struct failure *failure);

    /* Maps what an earlier process created, at the same address. It does not close `fd`. */
    bool (*memory_restore)(struct backend_device *device, struct backend_memory *memory, int fd,
                           struct failure *failure);

    /* Zeroes created or restored memory, and waits for that alone. */
    bool (*memory_zero)(struct backend_device *device, struct backend_memory *memory,
                        struct failure *failure);

    /* Copies the caller's bytes into created or restored memory, and waits for that alone. */
    bool (*memory_write)(struct backend_device *device, uint64_t address, const void *data,
                         size_t size, struct failure *failure);

    /* Undoes memory_import, memory_create or memory_restore. */
    void (*memory_release)(struct backend_device *device, struct backend_memory *memory);

    /*
     * Looks up each kernel by name, and fills in its max_group_size, group_size_multiple,
     * local_bytes and private_bytes; and takes_offset, if that depends on the driver and not on the
     * code. It keeps no pointer to its arguments.
     */
    struct backend_module *(*module_load)(struct backend_device *device, const struct blob *image,
                                          Xpud__Kernel **kernels, size_t kernel_count,
                                          struct failure *failure);
    void (*module_unload)(struct backend_device *device, struct backend_module *module);

    /* Jobs of one queue run one after another, each seeing all that the one before wrote. */
    struct backend_queue *(*queue_open)(struct backend_device *device, Xpud__Priority priority,
                                        struct failure *failure);
    void (*queue_close)(struct backend_queue *queue); /* with no job in flight, and no recording */

    /* Drops what it kept of earlier launches, since one of their modules will go. May be NULL. */
    void (*queue_forget)(struct backend_queue *queue);

    /*
     * With no job of the queue in flight, has the driver write what they printed to standard
     * output, or into its stdio buffer. May be NULL.
     */
    void (*queue_flush_output)(struct backend_queue *queue);

    /* A list of jobs, prepared once so that replaying it is cheap. It starts empty. */
    struct backend_recording *(*recording_open)(struct backend_queue *queue,
                                                struct failure *failure);

    /*
     * Adds a step, which is no replay; all of them come before the first replay. It keeps no
     * pointer into `job`. After a failure here or in the next, the recording is only closed.
     */
    bool (*recording_add)(struct backend_recording *recording, const struct backend_job *job,
                          struct failure *failure);

    /*
     * Replaces a step for the replays that are submitted from now on. Where this fails, or is
     * NULL, the worker makes a new recording.
     */
    bool (*recording_change)(struct backend_recording *recording, uint32_t index,
                             const struct backend_job *job, struct failure *failure);

    /* Replays in flight go on. It holds nothing of a module or a slab once they have ended. */
    void (*recording_close)(struct backend_recording *recording);

    /*
     * Starts the first of `jobs`, and as many of the rest as it can; returns how many. It fills
     * `failure` if that is none, or the device is lost. A replay comes alone. It keeps no pointer
     * into `jobs`.
     */
    size_t (*submit)(struct backend_queue *queue, const struct backend_job *jobs, size_t count,
                     Xpud__Timing timing, struct failure *failure);

    /*
     * Looks at the oldest span in flight, which leaves the queue unless it is still running. What
     * its jobs wrote to imported memory is then visible to every process. `times` run from the
     * start of its first job to the end of its last, and are not measured for TIMING_NONE.
     */
    enum backend_progress (*poll)(struct backend_queue *queue, struct backend_times *times,
                                  struct failure *failure);

    /*
     * A process that reads sensors has one thread, and makes no other call of this table. These
     * may block, and create no context. Opening fails, saying why, if the device has no sensors.
     */
    struct backend_sensors *(*sensors_open)(const uint8_t uuid[UUID_BYTES],
                                            struct failure *failure);

    /* Sets the readings that are available now. A rate may cover the time since the last call. */
    void (*sensors_read)(struct backend_sensors *sensors, struct readings *readings);
    void (*sensors_close)(struct backend_sensors *sensors); /* accepts NULL */
};

extern const struct backend xpud_backend;
