/* Memory that the program holds by pointer: shared virtual memory (SVM), and Intel's USM. */
#pragma once

#include "client/opencl/platform/object.h"

struct pointer_block {
    xpud_pointer_info info; /* zeros for memory that is not the context's */
    cl_uint device;         /* the index of the device that has it */
};

struct pointer_block svm_find_block(cl_context context, const void *pointer);

/* Whether the range lies within one block of the context's. */
bool svm_holds(cl_context context, const void *pointer, size_t size);

/* Allocates on the device with that index. Shared memory migrates if it can. */
xpud_status svm_alloc(cl_context context, cl_uint device, xpud_memory_kind kind, size_t size,
                      size_t alignment, void **pointer);

/* libxpud keeps the memory until the jobs that have been submitted so far have ended. */
xpud_status svm_free(cl_context context, void *pointer);
