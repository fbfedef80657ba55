/* Kernels, and the arguments set on them. One thread at a time uses a kernel's handle. */
#pragma once

#include "daemon/backend/range_extension.h"
#include "daemon/cpu_driver/module.h"

struct argument {
    size_t size; /* 0 until it is set */
    void *value; /* NULL for local memory */
};

struct kernel {
    struct cpu_module *module;
    const struct kernel_code *code;
    atomic_uint live_launches;

    size_t group[3];
    uint32_t offset[3];
    struct range_extension range;
    struct argument arguments[]; /* one for each of code->params */
};

bool kernel_group_fits(const struct kernel *kernel, const size_t group[3]);

void kernel_fill_table(ze_kernel_dditable_t *table);
void kernel_fill_experimental_table(ze_kernel_exp_dditable_t *table);
