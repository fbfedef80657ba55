/*
 * What CL_PROGRAM_BINARIES gives, and clCreateProgramWithBinary takes: a header, and then code that
 * libxpud can load or link. docs/protocol.md has the layout.
 */
#pragma once

#include "client/opencl/platform/object.h"

/* Bytes of its owner's, with a zero after them; `data` is NULL if there are none. */
struct code {
    char *data;
    size_t size;
};

bool code_copy(struct code *code, const void *data, size_t size);
void code_fini(struct code *code);
bool code_is_spirv(const void *data, size_t size);

/* Zero for no code. */
size_t binary_size(const struct code *code);
void binary_write(void *binary, cl_program_binary_type type, const struct code *code);

/* Also takes SPIR-V, a bundle or PTX with no header, as an executable. */
cl_int binary_read(cl_device_id device, const void *binary, size_t size,
                   cl_program_binary_type *type, struct code *code);
