/*
 * Drives the real plug-in as a worker would. A process can start Level Zero only once, so each
 * test, being a process of its own, sets its environment and then calls rig_load.
 */
#pragma once

#include "daemon/backend/backend.h"
#include "proto/base/util.h"
#include "tests/support/test.h"
#include "tests/unit/level_zero/spy.h"

#define MIB (1ULL << 20)
#define GIB (1ULL << 30)

/* The kernels of tests/kernels/basic.cl that these tests load. */
enum rig_kernel {
    KERNEL_EMPTY,
    KERNEL_SAXPY,
    KERNEL_APPEND_DIGIT,
    KERNEL_COORDINATES,
    KERNEL_THREE_LOCALS,
    KERNEL_ECHO_ARGUMENTS,
    KERNEL_SUM_LIST,
    KERNEL_HOLD,
    KERNEL_COUNT,
};

struct rig {
    const struct backend *backend;
    Xpud__Device *devices[16];
    size_t device_count;
    const Xpud__Device *opened;
    struct backend_device *device;
    struct backend_queue *queue;
    struct backend_module *module;
    Xpud__Kernel kernels[KERNEL_COUNT];
};

extern struct rig rig;

/* Adds a case whose tests may use the rig, and have it taken down for them. */
TCase *rig_case(Suite *suite, const char *name);

#define INTEL_DRIVER "libze_intel_gpu.so.1"
bool rig_has_intels_driver(void);

void rig_set(const char *variable, const char *value);

/* Chooses Intel's driver, in the mode that needs no GPU, with two tiles to a device. */
void rig_simulate_intel(const char *family, const char *layout);

/* Turns on the loader's validation layer, with every check that the loader has. */
void rig_validate(void);

/* Loads the plug-in for "level_zero" or "cpu", and lists the devices. */
void rig_load(const char *driver);

/* Opens a device and a queue. */
void rig_open(size_t index);

bool rig_is_default(const Xpud__DeviceProperties *properties, const char *name);

struct blob rig_spirv(const char *source_path);

/* Compiles basic.cl for the open device, or takes the image that an earlier test left. */
struct blob rig_image(void);
struct backend_module *rig_try_module(const struct blob *image, struct failure *failure);
void rig_load_module(void);

/*
 * Make host memory or device memory that lasts until the device is closed. A test can reach device
 * memory only through jobs.
 */
struct backend_memory *rig_import(uint64_t size);
struct backend_memory *rig_create(uint64_t size);

struct launch_arg rig_value(const void *data, uint32_t size);
struct launch_arg rig_pointer(const uint64_t *address);
struct launch_arg rig_local(uint32_t size);

/* Returns the plan of a launch with one group of one work-item. */
struct launch_plan rig_plan(const struct launch_arg *args, size_t count);

bool rig_try_launch(enum rig_kernel kernel, const struct launch_plan *plan,
                    struct failure *failure);
void rig_launch(enum rig_kernel kernel, const struct launch_plan *plan);
void rig_copy(uint64_t destination, uint64_t source, uint64_t size);
void rig_fill(uint64_t destination, uint64_t size, const void *pattern, size_t width);

/* Closes the rig's queue, and opens one of this priority in its place. */
void rig_reopen_queue(Xpud__Priority priority);

struct backend_recording *rig_record(const struct backend_job *jobs, size_t count);
void rig_replay(struct backend_recording *recording, Xpud__Timing timing);

/* Submits the jobs, and fails the test unless all of them start. */
void rig_submit(const struct backend_job *jobs, size_t count, Xpud__Timing timing);

/* Let KERNEL_HOLD end: at once, or when it has been seen to run for `hold_ns`. */
void rig_release_hold(uint64_t flags_address);
void rig_release_hold_after(uint64_t flags_address, uint64_t hold_ns);

/* Polls the oldest job until it leaves the queue. */
enum backend_progress rig_wait(struct backend_times *times, struct failure *failure);
struct backend_times rig_finish(void);
