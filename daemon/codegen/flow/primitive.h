/* Recognises the calls of kernels/library/primitives.h that are left for a target to supply. */
#pragma once

#include <llvm-c/Core.h>
#include <stdbool.h>

enum primitive {
    PRIMITIVE_NONE,

    /* A region knows these wherever it is. */
    PRIMITIVE_LOCAL_ID,
    PRIMITIVE_LOCAL_SIZE,
    PRIMITIVE_GROUP_ID,
    PRIMITIVE_GROUP_COUNT,
    PRIMITIVE_GLOBAL_OFFSET,
    PRIMITIVE_WORK_DIMENSIONS,

    /* The driver answers these. */
    PRIMITIVE_IS_LOCAL,
    PRIMITIVE_IS_PRIVATE,
    PRIMITIVE_PRINT,

    /* Each of these is a point. */
    PRIMITIVE_PAUSE, /* our own: it starts a region where no work-item has to wait */
    PRIMITIVE_BARRIER,
    PRIMITIVE_SUB_GROUP_BARRIER,
    PRIMITIVE_SHUFFLE,
    PRIMITIVE_BALLOT,

    PRIMITIVE_COUNT,
};

const char *primitive_name(enum primitive primitive);
enum primitive primitive_of_function(LLVMValueRef function);

/* The primitive that a value is a call of. */
enum primitive primitive_of_call(LLVMValueRef value);

/* The dimension that a call asks about. */
unsigned primitive_dimension(LLVMValueRef call);

static inline bool primitive_is_geometry(enum primitive primitive)
{
    return primitive >= PRIMITIVE_LOCAL_ID && primitive <= PRIMITIVE_WORK_DIMENSIONS;
}

static inline bool primitive_is_point(enum primitive primitive)
{
    return primitive >= PRIMITIVE_PAUSE;
}
