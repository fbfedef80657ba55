/* A native binary that has been loaded into the process. Any thread may call these. */
#pragma once

#include "daemon/cpu_code/kernel_code.h"
#include "proto/base/file.h"

/* It starts zeroed, and ends with program_fini whether or not it was loaded. */
struct program {
    struct blob native;
    void *library;
    const struct module_code *code;
};

bool program_load(struct program *program, const uint8_t *native, size_t size,
                  struct failure *failure);
void program_fini(struct program *program);

/* NULL if it has no kernel of that name. */
const struct kernel_code *program_find_kernel(const struct program *program, const char *name);
