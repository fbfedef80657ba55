/*
 * A loaded native binary: the description of each kernel, and its machine code in the code folder.
 * Nothing here calls PoCL or runs a tool. These block, and any thread may call them.
 */
#pragma once

#include "daemon/code/span.h"
#include "daemon/cpu_driver/base/kernel_code.h"
#include "proto/base/file.h"

/* It starts zeroed, and ends with program_fini whether or not it was loaded. */
struct program {
    struct blob native;
    struct unpacked *files;
    struct kernel_code *kernels;
    uint32_t kernel_count;
};

/* A kernel's machine code, mapped into the process. It starts zeroed. */
struct kernel_function {
    void *library;
    work_group_fn *run_group;
};

bool program_load(struct program *program, const uint8_t *native, size_t size,
                  struct failure *failure);
void program_fini(struct program *program);

/* NULL if it has no kernel of that name. */
const struct kernel_code *program_find_kernel(const struct program *program, const char *name);

bool program_open_function(const struct program *program, const struct kernel_code *kernel,
                           struct kernel_function *function, struct failure *failure);
void program_close_function(struct kernel_function *function);
