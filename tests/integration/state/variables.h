/* What the tests of program-scope variables share. */
#pragma once

#include "tests/harness/opencl.h"
#include "tests/harness/server.h"

#define MIB (1ULL << 20)
#define VERSION_2 "-cl-std=CL2.0"

/* Its kernel k counts from 1. */
extern const char counter_source[];

/* Has initial values of every kind, a kernel `change`, and a kernel `show`. */
extern const char initial_source[];

xpud_status try_load(const struct session *session, const char *source, xpud_module **module);
xpud_module *load(const struct session *session, const char *source);
const xpud_kernel *kernel_of(const xpud_module *module, const char *name);

/* Runs one work-item of a kernel that takes a zeroed array of 64 ints, and returns the array. */
const int32_t *run_for_all(const struct session *session, const xpud_module *module,
                           const char *name);

int32_t run(const struct session *session, const xpud_module *module, const char *name);

/* The module has a kernel k that counts from `first` on. This unloads it. */
void assert_counts_from(xpud_module *module, int32_t first);

void lose_worker(const struct daemon *daemon);

/* This unloads the module. */
void assert_variables_lost(xpud_module *module);

void assert_initial_source_shows(const xpud_module *module, bool changed);

int32_t run_in_opencl(cl_program program);
cl_program build_from_binary(const unsigned char *binary, size_t size);
size_t variable_bytes(cl_program program);

/* Starts `server` with a quota of 16 MiB, and opens `the` on it. */
void start_with_quota(void);

/* Closes `the`, and stops `server`. */
void stop_server(void);

/* `source` has 10 MiB of variables, and a kernel that counts from `first` on. */
void assert_charged_until_unloaded(const char *source, int32_t first);
