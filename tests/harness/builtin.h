/* What the tests of the built-in kernels share: the module, guarded buffers and ranges to try. */
#pragma once

#include "tests/harness/session.h"

/* A session_case whose tests also have the module. */
TCase *builtin_case(Suite *suite, const char *name);

void builtin_launch(const char *kernel, const xpud_range *range, const xpud_arg *args,
                    size_t arg_count);

/* False, and reported as a skip, for a kernel that needs double on a device without it. */
bool builtin_can_run(const char *kernel);

/* Device memory with a copy of `data`, or else BUILTIN_UNWRITTEN, and guard bytes on each side. */
#define BUILTIN_UNWRITTEN 0x7b
void *builtin_upload(const void *data, size_t size);

/* Checks the guards, copies the buffer to `data` unless that is NULL, and frees it. */
void builtin_download(void *data, void *buffer, size_t size);

/* 1-D ranges, from one work-item to more than `items`, in groups from 1 to the kernel's largest. */
#define BUILTIN_RANGES 7
xpud_range builtin_range(const char *kernel, int which, uint64_t items);

/* Zeroed memory for free(), also when `count` is 0. */
void *builtin_array(size_t count, size_t size);

/* The same numbers in every run. */
uint64_t builtin_random(void);
double builtin_random_unit(void); /* from 0, and below 1 */

/* Element `i` of an array of any real type but bool and half. Integers wrap. */
long double builtin_get(xpud_type type, const void *array, size_t i);
void builtin_set(xpud_type type, void *array, size_t i, long double value);
size_t builtin_size(xpud_type type);
