/* Builds OpenCL C in the shared session, and runs kernels whose only parameter is a pointer. */
#pragma once

#include <stdio.h>

#include "tests/harness/builtin.h"

/* A suite with one session_case, or with a reported skip and a NULL case if there is no compiler.
 */
Suite *source_suite(const char *name, TCase **tcase);

/* Loads a file of this folder as OpenCL C 2.0. The module is unloaded when the test ends. */
void source_load_file(const char *name);
void source_load_bytes(const void *data, size_t size, const char *options);
void source_load(const char *text, const char *options);

/* source_begin returns a stream for the text, which source_finish loads as OpenCL C 2.0. */
FILE *source_begin(void);
void source_finish(FILE *text);

xpud_module *source_module(void);
const xpud_kernel *source_kernel(const char *name);

/* Runs a kernel of the loaded module on a copy of `data` in device memory, and copies that back. */
void source_run(const char *kernel, const xpud_range *range, void *data, size_t size);
