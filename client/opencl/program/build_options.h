/*
 * OpenCL's option strings. The specification hardly says how they are quoted, so this follows what
 * programs rely on: double quotes group words and are removed, and a backslash escapes only a
 * double quote or a space. Single quotes group only around a whole word or folder, so -DC='c' keeps
 * them.
 */
#pragma once

#include "client/opencl/platform/object.h"

/*
 * Rewrites the options for libxpud, into a string that the caller frees. It checks only the
 * quoting, and leaves the rest to the daemon: CL_INVALID_BUILD_OPTIONS if a quote is never closed.
 * `options` may be NULL.
 */
cl_int build_options_translate(const char *options, cl_device_id device, char **translated);

/* Reads clLinkProgram's options, which may be NULL. CL_INVALID_LINKER_OPTIONS for a wrong one. */
cl_int build_options_read_for_link(const char *options, bool *create_library);
