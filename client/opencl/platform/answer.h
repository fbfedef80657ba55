/*
 * Writes the result of a clGet...Info query. Every such function ends with the same three
 * parameters, which say where the value goes and where its size does.
 */
#pragma once

#include "client/opencl/platform/object.h"

struct info_answer {
    size_t capacity; /* param_value_size */
    void *value;     /* param_value; NULL if the program wants only the size */
    size_t *size;    /* param_value_size_ret; may be NULL */
};

/* Each returns CL_INVALID_VALUE if the value does not fit. */
cl_int answer_bytes(struct info_answer answer, const void *data, size_t size);
cl_int answer_text(struct info_answer answer, const char *text);
cl_int answer_uint(struct info_answer answer, cl_uint value);   /* also cl_int, cl_bool and enums */
cl_int answer_ulong(struct info_answer answer, cl_ulong value); /* also bit fields */
cl_int answer_size(struct info_answer answer, size_t value);
cl_int answer_pointer(struct info_answer answer, const void *value); /* also handles */
