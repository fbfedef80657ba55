/*
 * A PoCL program whose kernels are all machine code already, with its native binary and its
 * kernels' names and frames. These block, and any thread may call them.
 */
#pragma once

#include "daemon/cpu_driver/frame.h"
#include "daemon/cpu_driver/pocl.h"
#include "proto/base/file.h"

/* It starts zeroed, and ends with program_fini whether or not it was built. */
struct program {
    cl_program handle;
    struct blob native;
    struct unpacked *files;
    const char *frames; /* in `native`, unaligned */
    char *names;        /* each followed by a NUL */
    uint32_t kernel_count;
    char *log; /* the compiler's messages, or NULL; also after a failure */
};

/* Runs the translator, the compiler and the linker. `flags` may be NULL. */
bool program_compile(struct program *program, const uint8_t *spirv, size_t size, const char *flags,
                     struct failure *failure);

/* Runs none of them, now or at a launch. */
bool program_load(struct program *program, const uint8_t *native, size_t size,
                  struct failure *failure);

/* `name` is one of its kernels. */
struct frame program_frame(const struct program *program, const char *name);

void program_fini(struct program *program);
