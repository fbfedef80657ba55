/* The last three parameters of every clGet...Info function, and the ways to fill them. */
#pragma once

#include "client/opencl/platform/object.h"

struct answer {
    size_t capacity;
    void *value;
    size_t *size;
};

/* Each returns CL_INVALID_VALUE if the value does not fit. */
cl_int answer_bytes(struct answer answer, const void *data, size_t size);
cl_int answer_text(struct answer answer, const char *text);
cl_int answer_uint(struct answer answer, cl_uint value);   /* also cl_int, cl_bool and enums */
cl_int answer_ulong(struct answer answer, cl_ulong value); /* also bit fields */
cl_int answer_size(struct answer answer, size_t value);
cl_int answer_pointer(struct answer answer, const void *value); /* also handles */
