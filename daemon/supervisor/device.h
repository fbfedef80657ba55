/* A device that a monitor found. Devices are fixed from start-up on. */
#pragma once

#include "daemon/common/readings.h"
#include "daemon/config/config.h"
#include "daemon/supervisor/server.h"
#include "proto/text.h"
#include "proto/worker.pb-c.h"

struct device {
    struct list link; /* in its probe's list, until it has an index */
    const struct driver *driver;
    Xpud__Probe *probe;
    Xpud__Device description; /* a shallow copy of the probe's, completed */
    Xpud__Device denied;      /* the same, as a tenant that may not use it sees it */
    Xpud__DeviceProperties denied_properties;
    struct readings readings; /* its monitor's last sample */
    Xpud__Device measured;    /* the description with them */
    struct reading_messages measured_readings;
    struct short_text uuid_text;
    uint64_t slab_bytes; /* of device memory, in all its workers */
    char problem[512];   /* why its last worker could not start; empty if it could */
};

/* Checks what the monitor sent. Owns `probe`, also on failure. */
struct device *device_new(const struct driver *driver, Xpud__Probe *probe, struct failure *failure);
void device_free(struct device *device);

struct short_text device_index_text(const struct device *device);

/* `problem` is NULL once a worker has started on it. */
void device_set_problem(struct device *device, const char *problem);

/* Fills `list` with each device's description, which lasts until the loop's next turn. */
void device_list_all(struct server *server, const struct limits *limits,
                     Xpud__Device *list[MAX_DEVICES]);

/* The same, with the readings of the devices that are allowed. */
void device_describe_all(struct server *server, const struct limits *limits,
                         Xpud__Device *list[MAX_DEVICES]);
