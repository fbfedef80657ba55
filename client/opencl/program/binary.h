/*
 * Reads and writes program binaries, as CL_PROGRAM_BINARIES gives them and
 * clCreateProgramWithBinary takes them: a header, and then code that libxpud can load or link.
 * docs/opencl.md has the layout.
 */
#pragma once

#include "client/opencl/platform/object.h"

/* Source or compiled code in memory from malloc, with a zero after it. `data` is NULL for none. */
struct program_code {
    char *data;
    size_t size;
};

bool code_copy(struct program_code *code, const void *data, size_t size);
void code_fini(struct program_code *code);
bool code_is_spirv(const void *data, size_t size);

/* Returns the size of the binary that would hold `code`, or 0 if there is no code. */
size_t binary_size(const struct program_code *code);
void binary_write(void *binary, cl_program_binary_type type, const struct program_code *code);

/* Checks a binary and copies its code. Bare SPIR-V, PTX or a bundle counts as an executable. */
cl_int binary_read(cl_device_id device, const void *binary, size_t size,
                   cl_program_binary_type *type, struct program_code *code);
