/*
 * A Level Zero device, and the driver handle that lists it. Both last as long as the process.
 *
 * Each device has a driver handle of its own, so a context has exactly one device. The reason is
 * that all of a context's devices must be able to use its host memory, and xpud's memory belongs to
 * one device.
 */
#pragma once

#include "client/level_zero/base/handle.h"
#include "client/level_zero/base/result.h"

/* A device has one group of queues, for kernels and copies alike, with this many indexes. */
#define DEVICE_QUEUE_COUNT 1
#define DEVICE_LARGEST_FILL_PATTERN 128

struct _ze_driver_handle_t {
    struct handle handle;
    ze_device_handle_t device;
    _Atomic(ze_context_handle_t) default_context; /* made when it is first asked for */
};

/* Sensors that one call lists are next to each other. */
enum sensor_kind {
    SENSOR_MEMORY,
    SENSOR_ENGINE,
    SENSOR_POWER,
    SENSOR_TEMPERATURE,
    SENSOR_MEMORY_TEMPERATURE,
    SENSOR_FREQUENCY,
    SENSOR_MEMORY_FREQUENCY,
    SENSOR_KIND_COUNT,
};

/* What each of Sysman's handles for a component points to. */
struct sensor {
    struct handle handle;
    ze_device_handle_t device;
    enum sensor_kind kind;
    double total; /* of a counter that sensors.c makes from a rate; guarded by records_lock */
    uint64_t total_at_ns;
};

struct _ze_device_handle_t {
    struct handle handle;
    struct _ze_driver_handle_t driver;
    const xpud_device_info *info;
    struct sensor sensors[SENSOR_KIND_COUNT];
};
