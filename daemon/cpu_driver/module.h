/* Modules and their build logs. Any thread may use them. */
#pragma once

#include <stdatomic.h>

#include "daemon/cpu_driver/api.h"
#include "daemon/cpu_driver/program.h"

struct cpu_module {
    ze_context_handle_t context;
    struct program program;
    atomic_uint live_kernels;
};

void module_fill_table(ze_module_dditable_t *table);
void module_fill_log_table(ze_module_build_log_dditable_t *table);
