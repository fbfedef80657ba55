/* How the entry points of features that we lack refuse. */
#pragma once

#include "client/opencl/platform/object.h"

/* Says that the calling function is absent. Returns `error`, or the error for an invalid handle. */
#define absent_refuse(handle, kind, error) absent_refuse_call(__func__, handle, kind, error)
cl_int absent_refuse_call(const char *call, void *handle, enum object_kind kind, cl_int error);
