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

#include "daemon/backend/processes.h"
#include "daemon/backend/readings.h"
#include "daemon/backend/start_gate.h"
#include "proto/base/failure.h"
#include "proto/base/file.h"
#include "proto/job/job.h"
#include "proto/limits.h"

/*
 * A span is a group of a queue's jobs whose end a backend reports at once: one job if each job is
 * timed, and otherwise all the jobs that one `submit` started.
 *
 * BACKEND_QUEUE_DEPTH is the most spans that a queue may have in flight, and BACKEND_BATCH_JOBS is
 * the most jobs in one `submit`.
 */
#define BACKEND_QUEUE_DEPTH 96
#define BACKEND_BATCH_JOBS 64

/*
 * Opaque handles, which are never defined. Each backend casts them to and from types of its own,
 * such as `struct cuda_device`.
 */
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

/*
 * One slab of memory. Its size, and the address that the caller gives, are multiples of
 * SLAB_UNIT_BYTES.
 */
struct backend_memory {
    uint64_t address;
    uint64_t size;
    bool device_read_only; /* a hint, which a backend may ignore */
    bool copies_only;      /* set by memory_import where kernels cannot reach the mapping */
    void *state;           /* private to the backend */
};

/*
 * A job that has passed every check of proto/job/job.h. A copy or fill has at least one byte, and a
 * launch at least one work-group.
 */
struct backend_job {
    enum job_kind kind;             /* kernel, copy, fill or replay */
    bool prints;                    /* a launch of a kernel that may call printf */
    struct start_gate *replay_gate; /* for a replay, or NULL; a launch's gate is in its plan */
    union {
        struct {
            struct backend_module *module;
            uint32_t kernel; /* an index into what module_load was given */
            const struct launch_plan *plan;
        } launch;
        const Xpud__Copy *copy;
        const Xpud__Fill *fill;
        /* To replay: opened on the same queue, and not empty. */
        struct backend_recording *recording;
    };
};

/* When a span started on the device, and how long it ran. */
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

/* Receives each device that list_devices finds. `device` is valid during the call only. */
typedef void backend_device_fn(const Xpud__Device *device, void *data);

struct backend {
    enum backend_input input;

    /*
     * Calls `found` for each device, a parent before its sub-devices, with every field but `index`,
     * `backend` and `state` filled in. Fails, saying why, if there is no device. On success
     * `failure` says which devices were left out, or its code is OK. Either way, the code SYSTEM
     * means that the driver is broken.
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
     * Lets kernels write start stamps to `table` until the device is closed. Called before any
     * queue is opened. NULL for a backend whose kernels do not stamp their own start.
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
     * memory_restore, or -1 where the driver cannot do that. A device that says `moves_memory`
     * does both, also at the address of memory that has been released.
     */
    bool (*memory_create)(struct backend_device *device, struct backend_memory *memory, int *fd,
                          struct failure *failure);

    /* Maps the memory that an earlier worker created, at the same address. Does not close `fd`. */
    bool (*memory_restore)(struct backend_device *device, struct backend_memory *memory, int fd,
                           struct failure *failure);

    /* Zeroes created or restored memory. Waits for the zeroing, but not for other jobs. */
    bool (*memory_zero)(struct backend_device *device, struct backend_memory *memory,
                        struct failure *failure);

    /*
     * Copies between created or restored memory and the caller's own, in either direction. That is
     * fastest if the caller's memory is imported. Waits for the copy, but not for other jobs.
     */
    bool (*memory_copy)(struct backend_device *device, uint64_t destination, uint64_t source,
                        size_t size, struct failure *failure);

    /* Undoes memory_import, memory_create or memory_restore. */
    void (*memory_release)(struct backend_device *device, struct backend_memory *memory);

    /*
     * Loads an image that `compile` made. Looks up each of `kernels` by name, and fills in its
     * max_group_size, group_size_multiple, local_bytes and private_bytes; and takes_offset, if that
     * depends on the driver and not on the code. Keeps no pointer to its arguments.
     */
    struct backend_module *(*module_load)(struct backend_device *device, const struct blob *image,
                                          Xpud__Kernel **kernels, size_t kernel_count,
                                          struct failure *failure);
    void (*module_unload)(struct backend_device *device, struct backend_module *module);

    /* Jobs of one queue run one after another, each seeing all that the one before wrote. */
    struct backend_queue *(*queue_open)(struct backend_device *device, Xpud__Priority priority,
                                        struct failure *failure);
    void (*queue_close)(struct backend_queue *queue); /* with no job in flight, and no recording */

    /*
     * Drops whatever the queue has cached of earlier launches, because a module that they used is
     * about to be unloaded. May be NULL.
     */
    void (*queue_forget)(struct backend_queue *queue);

    /*
     * Makes the driver write what the queue's kernels printed to standard output, or into its stdio
     * buffer. No job of the queue may be in flight. May be NULL.
     */
    void (*queue_flush_output)(struct backend_queue *queue);

    /* Creates an empty recording: a list of jobs that is prepared once, to be cheap to replay. */
    struct backend_recording *(*recording_open)(struct backend_queue *queue,
                                                struct failure *failure);

    /*
     * Appends a launch, copy or fill to a recording that has not been replayed yet. Keeps no
     * pointer into `job`. After recording_add or recording_change fails, the recording may only be
     * closed.
     */
    bool (*recording_add)(struct backend_recording *recording, const struct backend_job *job,
                          struct failure *failure);

    /*
     * Replaces a step for the replays that are submitted from now on. Where this fails, or is
     * NULL, the worker makes a new recording.
     */
    bool (*recording_change)(struct backend_recording *recording, uint32_t index,
                             const struct backend_job *job, struct failure *failure);

    /*
     * Closes a recording. Its replays in flight go on, and once they have ended the backend no
     * longer refers to the modules and slabs that it used.
     */
    void (*recording_close)(struct backend_recording *recording);

    /*
     * Starts the first of `jobs`, and as many of the rest as possible, and returns how many
     * started. Fills `failure` if none did, or if the device is lost. A replay is always the only
     * job of a call. Keeps no pointer into `jobs`.
     */
    size_t (*submit)(struct backend_queue *queue, const struct backend_job *jobs, size_t count,
                     Xpud__Timing timing, struct failure *failure);

    /*
     * Checks the oldest span in flight, and removes it from the queue unless it is still running.
     * What its jobs wrote to imported memory is then visible to every process. `times` run from the
     * start of its first job to the end of its last, and are not measured for TIMING_NONE.
     */
    enum backend_progress (*poll)(struct backend_queue *queue, struct backend_times *times,
                                  struct failure *failure);

    /*
     * A process that reads sensors has one thread, and makes no other call of this table. The
     * sensor calls may block, and create no context. Opening fails, saying why, if the device has
     * no sensors.
     */
    struct backend_sensors *(*sensors_open)(const uint8_t uuid[UUID_BYTES],
                                            struct failure *failure);

    /* Sets the readings that are available now. A rate may cover the time since the last call. */
    void (*sensors_read)(struct backend_sensors *sensors, struct readings *readings);

    /* Lists the processes that use the device. False if the driver does not say, or has too many.
     */
    bool (*sensors_list_processes)(struct backend_sensors *sensors,
                                   struct driver_processes *processes);
    void (*sensors_close)(struct backend_sensors *sensors); /* accepts NULL */
};

extern const struct backend xpud_backend;
