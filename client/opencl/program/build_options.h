/*
 * OpenCL's option strings. The specification hardly says how they are quoted, so this follows what
 * programs rely on: double quotes group words and are removed, and a backslash escapes only a
 * double quote or a space. Single quotes group only around a whole word or folder, so -DC='c' keeps
 * them.
 */
#pragma once

#include "client/opencl/platform/object.h"

/*
 * Gives the options for libxpud, to be freed; the daemon judges them. CL_INVALID_BUILD_OPTIONS if a
 * quote is never closed. `options` may be NULL.
 */
cl_int build_options_translate(const char *options, cl_device_id device, char **translated);

/* CL_INVALID_LINKER_OPTIONS unless all are the linker's. `options` may be NULL. */
cl_int build_options_read_for_link(const char *options, bool *create_library);
