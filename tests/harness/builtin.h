/* What the tests of the built-in kernels share: the module, guarded buffers and ranges to try. */
#pragma once

#include "tests/harness/session.h"

/* A session_case whose tests also have the module. */
TCase *builtin_case(Suite *suite, const char *name);

void builtin_launch(const char *kernel, const xpud_range *range, const xpud_arg *args,
                    size_t arg_count);

/* Returns false, and reports a skip, if the kernel needs double and the device lacks it. */
bool builtin_can_run(const char *kernel);

/*
 * builtin_upload returns device memory with guard bytes on each side. It holds a copy of `data`, or
 * BUILTIN_UNWRITTEN in every byte if `data` is NULL.
 */
#define BUILTIN_UNWRITTEN 0x7b
void *builtin_upload(const void *data, size_t size);

/* Checks the guards, copies the buffer to `data` unless that is NULL, and frees it. */
void builtin_download(void *data, void *buffer, size_t size);

/* 1-D ranges, from one work-item to more than `items`, in groups from 1 to the kernel's largest. */
#define BUILTIN_RANGES 7
xpud_range builtin_range(const char *kernel, int which, uint64_t items);

/* Returns a zeroed array for the caller to free. It is never NULL, even when `count` is 0. */
void *builtin_array(size_t count, size_t size);

/* Random numbers that are the same in every run. */
uint64_t builtin_random(void);
double builtin_random_unit(void); /* from 0, and below 1 */

/* Read and write element `i` of an array of any real type but bool and half. Integers wrap. */
long double builtin_get(xpud_type type, const void *array, size_t i);
void builtin_set(xpud_type type, void *array, size_t i, long double value);
size_t builtin_size(xpud_type type);
