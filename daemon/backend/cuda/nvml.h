/*
 * The part of NVML, NVIDIA's sensor library, that xpud uses. It is declared here so that building
 * needs no toolkit.
 */
#pragma once

#include <stdint.h>

#include "proto/base/failure.h"

#define NVML_OK 0
#define NVML_NOT_FOUND 6
#define NVML_NO_VALUE UINT64_MAX

#define NVML_SENSOR_DIE 0
#define NVML_CLOCK_OF_GRAPHICS 0
#define NVML_CLOCK_OF_MEMORY 2
#define NVML_ERRORS_CORRECTED 0
#define NVML_ERRORS_UNCORRECTED 1
#define NVML_SINCE_DRIVER_LOAD 0
#define NVML_FIELD_MEMORY_TEMPERATURE 82

struct nvml_device;

struct nvml_utilization {
    uint32_t kernels_percent;
    uint32_t memory_percent;
};

struct nvml_memory_v1 {
    uint64_t total;
    uint64_t free;
    uint64_t used;
};

struct nvml_memory_v2 {
    uint32_t version;
    uint64_t total;
    uint64_t reserved;
    uint64_t free;
    uint64_t used;
};

#define NVML_MEMORY_V2 ((uint32_t)sizeof(struct nvml_memory_v2) | 2U << 24)

enum nvml_value_type {
    NVML_DOUBLE = 0,
    NVML_UINT = 1,
    NVML_ULONG = 2,
    NVML_ULONG_LONG = 3,
    NVML_LONG_LONG = 4,
    NVML_INT = 5,
};

struct nvml_field {
    uint32_t id;
    uint32_t scope;
    int64_t timestamp_us;
    int64_t latency_us;
    enum nvml_value_type type;
    int result;
    union {
        double real;
        int32_t i32;
        uint32_t u32;
        int64_t i64;
        uint64_t u64;
    } value;
};

struct nvml_process {
    uint32_t pid;
    uint64_t memory_bytes; /* or NVML_NO_VALUE */
    uint32_t gpu_instance;
    uint32_t compute_instance;
};

struct nvml_process_sample {
    uint32_t pid;
    uint64_t timestamp_us; /* Unix time */
    uint32_t kernels_percent;
    uint32_t memory_percent;
    uint32_t encoder_percent;
    uint32_t decoder_percent;
};

typedef int nvml_processes_fn(struct nvml_device *device, uint32_t *count,
                              struct nvml_process *processes);

_Static_assert(sizeof(struct nvml_process) == 24 && sizeof(struct nvml_process_sample) == 32 &&
                   sizeof(struct nvml_memory_v2) == 40 && sizeof(struct nvml_field) == 40,
               "these are NVML's layouts");

struct nvml_api {
    int (*init)(void);
    const char *(*error_text)(int result);
    int (*find_device)(const char *uuid, struct nvml_device **device);

    /* Each of the remaining entry points is NULL if the library lacks it. */
    int (*utilization)(struct nvml_device *device, struct nvml_utilization *utilization);
    int (*memory_v1)(struct nvml_device *device, struct nvml_memory_v1 *memory);
    int (*memory_v2)(struct nvml_device *device, struct nvml_memory_v2 *memory);
    int (*power)(struct nvml_device *device, uint32_t *milliwatts);
    int (*energy)(struct nvml_device *device, uint64_t *millijoules);
    int (*temperature)(struct nvml_device *device, int sensor, uint32_t *celsius);
    int (*clock)(struct nvml_device *device, int clock, uint32_t *megahertz);
    int (*ecc_errors)(struct nvml_device *device, int kind, int since, uint64_t *count);
    int (*fields)(struct nvml_device *device, int count, struct nvml_field *fields);
    nvml_processes_fn *compute_processes;
    nvml_processes_fn *graphics_processes;
    int (*process_samples)(struct nvml_device *device, struct nvml_process_sample *samples,
                           uint32_t *count, uint64_t after_us);
};

extern struct nvml_api nvml;

/*
 * Fills in `nvml` and starts the library, for the life of the process. Later calls repeat the first
 * call's result.
 */
bool nvml_load(struct failure *failure);
