/* A device that a monitor found. Devices are fixed from start-up on. */
#pragma once

#include <limits.h>

#include "daemon/backend/driver.h"
#include "daemon/backend/readings.h"
#include "daemon/ipc/worker.pb-c.h"
#include "daemon/supervisor/turns/arbiter.h"
#include "proto/base/list.h"
#include "proto/base/text.h"

#define MAX_DEVICES 256

struct device {
    struct list link; /* in its probe's list, until it has an index */
    const struct driver *driver;
    Xpud__Probe *probe;
    Xpud__Device description; /* a shallow copy of the probe's, completed */
    struct readings readings; /* its monitor's last sample */
    uint64_t sampled_ns;      /* when that arrived, by the monotonic clock */
    /* That sample, for its processes; NULL while there is none. The monitor owns it. */
    const Xpud__DeviceSample *sample;
    struct { /* the description as the tenant that last asked sees it */
        Xpud__Device description;
        Xpud__DeviceProperties properties;
        struct reading_messages readings;
    } view;
    struct short_text uuid_text;
    struct arbiter *arbiter; /* NULL until its first seat; see tenants/seats.h */
    uint64_t slab_bytes;     /* of device memory, in all its workers */
    uint64_t driver_bytes;   /* the part of that which drivers allocate by themselves */
    char problem[512];       /* why its last worker could not start; empty if it could */
};

/* The devices that were found at start-up, and why some drivers gave none. */
struct device_table {
    struct device *all[MAX_DEVICES]; /* by index */
    size_t count;
    char *
        missing_drivers[DRIVER_COUNT]; /* a sentence for each driver that failed or had no device */
    size_t missing_driver_count;
    char *broken_drivers[DRIVER_COUNT]; /* those sentences above whose code was SYSTEM */
    size_t broken_driver_count;
    char driver_cache[PATH_MAX]; /* the folder where drivers may keep files, in a monitor process */
};

void device_table_fini(struct device_table *table);

/*
 * Creates a device from a monitor's description, which it checks. Takes over `probe` in any case.
 */
struct device *device_new(const struct driver *driver, Xpud__Probe *probe, struct failure *failure);
void device_free(struct device *device);

struct short_text device_index_text(const struct device *device);

bool device_keeps_in_host_memory(const struct device *device, Xpud__MemoryKind kind);

/* Checks that the device's memory can move to the host. A refusal says why it cannot. */
bool device_check_movable(const struct device *device, struct failure *failure);

/* Records why no worker can start on the device. `problem` is NULL once one has started. */
void device_set_problem(struct device *device, const char *problem);

/*
 * Gives the driver's figures for a process on the device, as of `sampled_ns`: about a second ago
 * while the daemon has a client. NULL if the driver does not list the process, or lists it by the
 * id of another PID namespace. The result lasts until the loop's next turn.
 */
const Xpud__DeviceProcess *device_find_process(const struct device *device, uint32_t pid);
