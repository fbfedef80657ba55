/* Kernels, and the arguments set on them. One thread at a time uses a kernel's handle. */
#pragma once

#include "daemon/backend/range_extension.h"
#include "daemon/cpu_driver/module.h"

#define PRIMED_GROUP_SLOTS 13

enum param_kind {
    PARAM_VALUE,
    PARAM_POINTER,
    PARAM_LOCAL,
};

struct param {
    enum param_kind kind;
    size_t size; /* of its argument; 0 until it has one */
    void *value; /* NULL for local memory */
};

struct kernel {
    struct module *module;
    char name[MAX_KERNEL_NAME_BYTES + 1];
    cl_kernel checker; /* asked which arguments fit, by the handle's user */
    cl_kernel runner;  /* given each launch's arguments, by whichever thread starts it */
    atomic_uint live_launches;
    atomic_uint_least64_t primed_groups[PRIMED_GROUP_SLOTS]; /* see launch.c */

    size_t required_group[3];
    size_t max_group_size;
    size_t group_multiple;
    cl_ulong local_bytes;
    uint64_t private_bytes;

    size_t group[3];
    uint32_t offset[3];
    struct range_extension range;
    cl_uint param_count;
    struct param *params;
};

bool kernel_group_fits(const struct kernel *kernel, const size_t group[3]);

void kernel_fill_table(ze_kernel_dditable_t *table);
void kernel_fill_experimental_table(ze_kernel_exp_dditable_t *table);
