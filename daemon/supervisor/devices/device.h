/* A device that a monitor found. Devices are fixed from start-up on. */
#pragma once

#include "daemon/backend/readings.h"
#include "daemon/config/config.h"
#include "daemon/ipc/worker.pb-c.h"
#include "daemon/supervisor/server.h"
#include "proto/base/text.h"

struct device {
    struct list link; /* in its probe's list, until it has an index */
    const struct driver *driver;
    Xpud__Probe *probe;
    Xpud__Device description; /* a shallow copy of the probe's, completed */
    struct readings readings; /* its monitor's last sample */
    struct {                  /* the description as the tenant that last asked sees it */
        Xpud__Device description;
        Xpud__DeviceProperties properties;
        struct reading_messages readings;
    } view;
    struct short_text uuid_text;
    uint64_t slab_bytes; /* of device memory, in all its workers */
    char problem[512];   /* why its last worker could not start; empty if it could */
};

/* Checks what the monitor sent. Owns `probe`, also on failure. */
struct device *device_new(const struct driver *driver, Xpud__Probe *probe, struct failure *failure);
void device_free(struct device *device);

struct short_text device_index_text(const struct device *device);

bool device_keeps_in_host_memory(const struct device *device, Xpud__MemoryKind kind);

/* What a worker's own GPU context is reckoned to take of the device's memory. */
uint64_t device_context_bytes(const struct device *device);

/* What it takes more while a kernel is loaded whose work-items have so much private memory. */
uint64_t device_stack_bytes(const struct device *device, uint64_t private_bytes);

/* `problem` is NULL once a worker has started on it. */
void device_set_problem(struct device *device, const char *problem);

/*
 * Fills `list` with each device's description for a tenant with these limits: its sizes of memory
 * are what that tenant can use. The descriptions last until the next call.
 */
void device_list_all(struct server *server, const struct limits *limits,
                     Xpud__Device *list[MAX_DEVICES]);

/* The same, with the readings of the devices that are allowed. */
void device_describe_all(struct server *server, const struct limits *limits,
                         Xpud__Device *list[MAX_DEVICES]);
