/*
 * A kernel: its code, and what has been set for its next launch. As the API says, the program must
 * not change a kernel on one thread while another thread uses it, so it has no lock.
 */
#pragma once

#include "client/level_zero/module/module.h"

struct kernel_argument {
    bool is_set;
    size_t local_size; /* for local memory */
    uint32_t offset;   /* of a value's or a pointer's bytes in `values` */
};

struct _ze_kernel_handle_t {
    struct handle handle;
    ze_module_handle_t module;
    const xpud_kernel *code;
    const xpud_kernel_info *info;
    const xpud_device_properties *device;
    uint32_t group[3];
    uint32_t offset[3];
    ze_kernel_indirect_access_flags_t indirect_access;
    uint8_t *values;
    uint32_t value_bytes;
    struct kernel_argument arguments[]; /* followed by `values` */
};

/* Returns the local memory of a launch with the present arguments, counted as the daemon counts it.
 */
uint64_t kernel_local_bytes(ze_kernel_handle_t kernel);
